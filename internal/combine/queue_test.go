package combine

import (
	"context"
	"runtime"
	"strconv"
	"testing"
	"time"
)

func liveBytes() int64 {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return int64(memory.HeapAlloc)
}

func TestAMillionKeysLeaveNoMemoryBehind(t *testing.T) {
	const keys, atOnce = 1_000_000, 50_000
	var queues Queues
	touched := 0
	// Each call makes the next from inside its turn, so that many rows have a queue at once.
	var touch func(int)
	touch = func(more int) {
		touched++
		turn, _ := queues.Enter(context.Background(), Key{Row: strconv.Itoa(touched)}, new(Call))
		defer turn.End()
		if more > 0 {
			touch(more - 1)
		}
	}
	before := liveBytes()
	for touched < keys {
		touch(atOnce - 1)
	}
	if grown := liveBytes() - before; grown > 256<<10 {
		t.Errorf("%d keys left %d bytes", touched, grown)
	}
	runtime.KeepAlive(&queues)
}

func TestACallThatItsBatchLeftBehindGetsATurnInANewQueue(t *testing.T) {
	ctx, key := context.Background(), Key{Row: "hot"}
	queues := Queues{Limits: func() Limits { return Limits{Width: 1, AtServer: 2, Turn: 80 * time.Millisecond} }}
	await := func(reached func() bool) {
		for !reached() {
			runtime.Gosched()
		}
	}
	stalled, turns := make(chan struct{}), make(chan *Turn)
	slow := &Call{Patience: 10 * time.Second, Serve: func(_ context.Context, batch *Batch) {
		batch.Run(batch.Next(anyJob), 0, func() { <-stalled })
		batch.Finish(nil) // It has no call left to judge.
	}}
	first, _ := queues.Enter(ctx, key, new(Call))
	go func() {
		turn, _ := queues.Enter(ctx, key, slow)
		turns <- turn
	}()
	await(func() bool { return queues.Waiting() == 1 })
	first.End()
	await(func() bool {
		queues.mu.Lock()
		defer queues.mu.Unlock()
		return len(queues.rows) == 0
	})

	other, _ := queues.Enter(ctx, key, new(Call))
	defer other.End()
	close(stalled)
	if <-turns == nil {
		t.Error("the call waited in vain")
	}
}

package hotrow

import (
	"context"
	"runtime"
	"strconv"
	"testing"
)

func liveBytes() int64 {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return int64(memory.HeapAlloc)
}

func TestAMillionKeysLeaveNoMemoryBehind(t *testing.T) {
	const keys, atOnce = 1_000_000, 50_000
	var queues Queues[int]
	touched := 0
	// Each call makes the next from inside its turn, so that many rows have a queue at once.
	var touch func(int)
	touch = func(more int) {
		touched++
		turn, _ := queues.Enter(context.Background(), Key{Row: strconv.Itoa(touched)}, new(Call[int]))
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

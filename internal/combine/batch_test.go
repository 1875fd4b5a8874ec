package combine

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
)

func anyJob(any) bool { return true }

// A rig has one row, whose batches record the calls that they take.
type rig struct {
	queues Queues
	// judge gives the verdict on a call, in a batch of these calls. A call's job is its number.
	judge   func(call int, batch []int) Verdict
	batches [][]int
	// alone has the calls that got a turn, in order.
	alone []int
}

func newRig(turn time.Duration) *rig {
	return &rig{queues: Queues{Limits: func() Limits { return Limits{Width: 1, AtServer: 1, Turn: turn} }}}
}

func (r *rig) serve(_ context.Context, batch *Batch) {
	var taken []int
	for c := batch.Next(anyJob); c != nil; c = batch.Next(anyJob) {
		taken = append(taken, c.Job.(int))
	}
	r.batches = append(r.batches, taken)
	batch.Finish(func(c *Call) (Verdict, error) { return r.judge(c.Job.(int), taken), nil })
}

// run lines up calls in order, and returns their errors once all have ended.
func (r *rig) run(calls ...*Call) []error {
	holder, _ := r.queues.Enter(context.Background(), Key{}, new(Call))
	errs := make([]error, len(calls))
	var callers sync.WaitGroup
	for i, call := range calls {
		call.Job = i
		callers.Add(1)
		go func() {
			defer callers.Done()
			var turn *Turn
			if turn, errs[i] = r.queues.Enter(context.Background(), Key{}, call); turn != nil {
				r.alone = append(r.alone, i)
				turn.End()
			}
		}()
		for r.queues.Waiting() <= i {
			runtime.Gosched()
		}
	}
	holder.End()
	callers.Wait()
	return errs
}

func (r *rig) calls(n int) (calls []*Call) {
	for range n {
		calls = append(calls, &Call{Serve: r.serve})
	}
	return calls
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestABatchThatFailsIsHalvedUntilTheBadCallIsAlone(t *testing.T) {
	r := newRig(time.Hour)
	r.judge = func(_ int, batch []int) Verdict {
		if slices.Contains(batch, 5) {
			return Split
		}
		return Done
	}
	r.run(r.calls(8)...)
	expect(t, r.batches, "[[0 1 2 3 4 5 6 7] [0 1 2 3] [4 5 6 7] [4 5] [4] [5] [6 7]]")
	expect(t, r.alone, "[5]")
}

func TestCallsThatAreSentBackKeepTheirOrder(t *testing.T) {
	r := newRig(time.Hour)
	r.judge = func(call int, batch []int) Verdict {
		switch {
		case call == 2:
			return Alone
		case len(batch) == 5:
			return Again
		}
		return Done
	}
	r.run(r.calls(5)...)
	expect(t, r.batches, "[[0 1 2 3 4] [0 1] [3 4]]")
}

func TestACallThatTakesNoTurnIsToldToRunAlone(t *testing.T) {
	r := newRig(time.Hour)
	r.judge = func(int, []int) Verdict { return Alone }
	errs := r.run(&Call{Serve: r.serve, TakesNoTurn: true}, &Call{Serve: r.serve})
	expect(t, errs, fmt.Sprint([]error{ErrAlone, nil}))
	expect(t, r.alone, "[1]")
}

func TestAnAbandonedBatchLetsGoOfItsCallsThoughItsWorkerIsStuck(t *testing.T) {
	r, stuck, mayCommit := newRig(time.Hour), make(chan struct{}), make(chan bool)
	errs := r.run(&Call{TakesNoTurn: true, Serve: func(_ context.Context, batch *Batch) {
		batch.Bind(batch.Next(anyJob))
		batch.abandon()
		<-stuck
		mayCommit <- batch.Commit()
	}})
	expect(t, errs, fmt.Sprint([]error{ErrAlone}))
	close(stuck)
	expect(t, <-mayCommit, "false")
}

func TestACallLosesPatienceInABatchThatWaitsForItsRow(t *testing.T) {
	var queues Queues
	queues.Limits = newRig(time.Hour).queues.Limits
	_, err := queues.Enter(context.Background(), Key{}, &Call{TakesNoTurn: true, Patience: 10 * time.Millisecond, Serve: func(ctx context.Context, batch *Batch) {
		batch.Next(anyJob)
		_ = batch.AwaitRow(func() error { <-ctx.Done(); return ctx.Err() })
		batch.Finish(nil)
	}})
	expect(t, err, ErrWaited.Error())
}

func TestABatchThatWasHeldUpAndItsCulpritTakeOneTurnBetweenThem(t *testing.T) {
	r := newRig(time.Hour)
	holder, _ := r.queues.Enter(context.Background(), Key{}, new(Call))
	go func() {
		for r.queues.Waiting() == 0 {
			runtime.Gosched()
		}
		holder.End()
	}()
	turn, _ := r.queues.Enter(context.Background(), Key{}, &Call{Serve: func(_ context.Context, batch *Batch) {
		batch.Next(anyJob)
		batch.abandon()
		batch.Finish(nil)
	}})
	defer turn.End()
	limits := r.queues.Limits()
	if left := limits.Turn - time.Since(turn.began); limits.statement()+left > limits.Turn {
		t.Errorf("after a batch of %v, the call can hold up the row for %v more", limits.statement(), left)
	}
}

// The race detector is the judge of this test.
func TestACallThatWasLeftBehindComesBackWhileItsBatchGoesOn(t *testing.T) {
	r, leftBehind := newRig(80*time.Millisecond), make(chan struct{})
	serve := func(_ context.Context, batch *Batch) {
		slow := batch.Next(anyJob)
		batch.BeginServing()
		expect(t, batch.Run(slow, 0, func() { <-leftBehind }), "false")
		close(leftBehind)
		batch.IsOverdue()
		for back := false; !back; runtime.Gosched() {
			r.queues.mu.Lock()
			back = slow.state != dropped
			r.queues.mu.Unlock()
			batch.IsOverdue()
		}
		batch.Finish(nil)
	}
	expect(t, r.run(&Call{Serve: serve}), "[<nil>]")
	expect(t, r.alone, "[0]")
}

package combine

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/record"
)

// A sum is a job that adds to a number, which may not go below zero.
type sum struct {
	delta int64
	// ownWrite stands for a value that only the server can store.
	ownWrite bool
	// whenShown runs where users' code would.
	whenShown func()
	ctx       context.Context
	result    int64
}

// A counter is a LockedRow in memory. It records each state that is written.
type counter struct{ written []int64 }

var errNegative = errors.New("below zero")

func rowOf(n int64) record.Row     { return record.Row{Cells: []driver.Value{n}} }
func valueOf(row record.Row) int64 { return row.Cells[0].(int64) }

func (c *counter) Edit(job any, row record.Row) Edit {
	s := job.(*sum)
	if s.whenShown != nil {
		s.whenShown()
	}
	next := rowOf(valueOf(row) + s.delta)
	switch {
	case valueOf(next) < 0:
		return Edit{Refusal: errNegative}
	case s.ownWrite:
		return Edit{Write: func(ctx context.Context, stored record.Row) (record.Row, error) {
			return c.WriteMerged(ctx, stored, next, 1)
		}}
	}
	return Edit{Next: next, Refusal: c.Keep(job, next)}
}

func (c *counter) Keep(job any, row record.Row) error {
	job.(*sum).result = valueOf(row)
	return nil
}

func (c *counter) WriteMerged(_ context.Context, _, want record.Row, _ int) (record.Row, error) {
	c.written = append(c.written, valueOf(want))
	return want, nil
}

func (c *counter) Complete(foreseen, _ record.Row) (record.Row, bool) { return foreseen, false }
func (c *counter) Failed() bool                                       { return false }

// serve queues the jobs in order, and serves them in one batch whose COMMIT gives this
// error. It returns the states that were written, and what each caller was told.
func serve(commit error, jobs ...*sum) (written []int64, told []string) {
	queues := Queues{Limits: func() Limits { return Limits{Width: 1, AtServer: 1, Turn: time.Hour} }}
	row, key := new(counter), Key{Row: "hot"}
	holder, _ := queues.Enter(context.Background(), key, new(Call))
	told = make([]string, len(jobs))
	var callers sync.WaitGroup
	for i, job := range jobs {
		call := &Call{Job: job, Serve: func(ctx context.Context, batch *Batch) {
			merger := NewMerger(batch)
			merger.Finish(errors.Join(merger.Apply(ctx, row, rowOf(0)), commit))
		}}
		callers.Add(1)
		go func() {
			defer callers.Done()
			told[i] = enterAndTell(&queues, key, call)
		}()
		for queues.Waiting() <= i {
			runtime.Gosched()
		}
	}
	holder.End()
	callers.Wait()
	return row.written, told
}

func enterAndTell(queues *Queues, key Key, call *Call) (told string) {
	defer func() {
		if recover() != nil {
			told = "panic"
		}
	}()
	job := call.Job.(*sum)
	if job.ctx == nil {
		job.ctx = context.Background()
	}
	turn, err := queues.Enter(job.ctx, key, call)
	defer turn.End()
	switch {
	case turn != nil:
		return "alone"
	case errors.Is(err, sqlock.ErrCommitUnknown):
		return "unknown"
	case err != nil:
		return err.Error()
	}
	return fmt.Sprint(job.result)
}

func expect[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNeighboursShareAWriteAndKeepTheirOrder(t *testing.T) {
	written, told := serve(nil, &sum{delta: 1}, &sum{delta: -5}, &sum{delta: 2}, &sum{delta: 10, ownWrite: true}, &sum{delta: -5})
	expect(t, written, 3, 13, 8)
	expect(t, told, "1", "below zero", "3", "13", "8")
}

func TestWhenACallWithdrawsThoseThatSawItsChangeAreShownAnotherRow(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	written, told := serve(nil, &sum{delta: 5, ctx: ctx}, &sum{delta: -5}, &sum{delta: 1, whenShown: cancel})
	expect(t, written, 1)
	expect(t, told, "context canceled", "below zero", "1")
}

func TestAPanicDropsOnlyItsOwnCall(t *testing.T) {
	written, told := serve(nil, &sum{delta: 1}, &sum{delta: 5, whenShown: func() { panic("boom") }}, &sum{delta: 1})
	expect(t, written, 2)
	expect(t, told, "1", "panic", "2")
}

func TestNoOutcomeIsToldThatTheCommitDoesNotBearOut(t *testing.T) {
	_, told := serve(sqlock.ErrConflict, &sum{delta: 1}, &sum{delta: -5})
	expect(t, told, "alone", "alone")
	_, told = serve(&sqlock.CommitUnknownError{Cause: errors.New("cut")}, &sum{delta: 1}, &sum{delta: -5})
	expect(t, told, "unknown", "alone")
}

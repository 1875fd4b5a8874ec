package backend

import (
	"context"
	"runtime"
	"time"
)

// A connection can go silent and never close. These constants say how long sqlock waits for such a connection.
const (
	// ReplyGrace is for COMMIT after the caller's context has ended, since a known outcome
	// is worth a short wait. It is also all the time that ROLLBACK and other tidying get.
	ReplyGrace = 3 * time.Second
	// CancelGrace is for a statement whose context has ended, and which the driver is cancelling.
	CancelGrace = time.Second
	// QuickGrace is for statements that wait for no lock and decide no outcome, such as BEGIN.
	QuickGrace = 250 * time.Millisecond
)

// AfterGrace calls the function named then, once ctx has ended and grace has passed
// after that. Calling stop first prevents the call.
func AfterGrace(ctx context.Context, grace time.Duration, then func()) (stop func()) {
	if ctx.Done() == nil {
		return func() {}
	}
	stopped := make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		if !WaitFor(stopped, grace) {
			then()
		}
	})
	return func() {
		unwatch()
		close(stopped)
	}
}

// WaitFor reports whether done was closed within the limit.
func WaitFor(done <-chan struct{}, limit time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

// Aside runs work, which cannot be interrupted, on another goroutine. If giveUp is closed
// first, late gets the result instead. A panic or a Goexit in work is passed on to the caller.
func Aside[T any](giveUp <-chan struct{}, work func() T, late func(T)) (result T, inTime bool) {
	if giveUp == nil {
		return work(), true
	}
	type ending struct {
		result   T
		returned bool
		panicked any
	}
	ended := make(chan ending)
	go func() {
		var e ending
		defer func() {
			e.panicked = recover()
			select {
			case ended <- e:
			case <-giveUp:
				if e.returned && late != nil {
					late(e.result)
				}
			}
		}()
		e.result = work()
		e.returned = true
	}()
	select {
	case e := <-ended:
		if e.panicked != nil {
			panic(e.panicked)
		}
		if !e.returned {
			runtime.Goexit()
		}
		return e.result, true
	case <-giveUp:
		return result, false
	}
}

package txn

import (
	"context"
	"runtime"
	"time"
)

// A connection can go silent and never close. These say how long it then gets.
const (
	// replyGrace is for COMMIT after the caller's context has ended, since a known outcome
	// is worth a short wait. It is also all the time that ROLLBACK and other tidying get.
	replyGrace = 3 * time.Second
	// cancelGrace is for a statement whose context has ended, and which the driver is cancelling.
	cancelGrace = time.Second
	// quickGrace is for what waits for no lock and decides no outcome, such as BEGIN.
	quickGrace = 250 * time.Millisecond
)

type socketState int

const (
	socketHeld socketState = iota
	// socketCut means that the lease closed it, to end a wait.
	socketCut
	socketGivenBack
)

// cut closes the socket under the driver, which ends any wait on it.
func (l *lease) cut() {
	l.socketMu.Lock()
	defer l.socketMu.Unlock()
	if l.socket == socketHeld && l.session.Socket != nil {
		l.socket = socketCut
		l.closeSocket()
	}
}

func (l *lease) closeSocket() {
	if l.session.Socket != nil {
		_ = l.session.Socket.Close()
	}
}

func (l *lease) wasCut() bool {
	l.socketMu.Lock()
	defer l.socketMu.Unlock()
	return l.socket == socketCut
}

// giveBackSocket keeps a late cut from striking the connection's next user. It fails if there has been one.
func (l *lease) giveBackSocket() bool {
	l.socketMu.Lock()
	defer l.socketMu.Unlock()
	if l.socket == socketHeld {
		l.socket = socketGivenBack
	}
	return l.socket == socketGivenBack
}

// cutAfter cuts the connection once grace has passed since ctx ended, unless stop is called first.
func (l *lease) cutAfter(ctx context.Context, grace time.Duration) (stop func()) {
	return afterGrace(ctx, grace, l.cut)
}

// briefly runs a statement of sqlock's own that has no caller to bound it.
func (l *lease) briefly(run func(ctx context.Context) error) error {
	defer time.AfterFunc(replyGrace, l.cut).Stop()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.ctx), replyGrace+quickGrace)
	defer cancel()
	return run(ctx)
}

// afterGrace calls then once grace has passed since ctx ended, unless stop is called first.
func afterGrace(ctx context.Context, grace time.Duration, then func()) (stop func()) {
	if ctx.Done() == nil {
		return func() {}
	}
	stopped := make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		if !waitFor(stopped, grace) {
			then()
		}
	})
	return func() {
		unwatch()
		close(stopped)
	}
}

// waitFor reports whether done was closed within the limit.
func waitFor(done <-chan struct{}, limit time.Duration) bool {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-done:
		return true
	case <-timer.C:
		return false
	}
}

// aside runs work, which cannot be interrupted, on another goroutine. If giveUp is closed
// first, late gets the result instead. A panic or a Goexit in work is passed on to the caller.
func aside[T any](giveUp <-chan struct{}, work func() T, late func(T)) (result T, inTime bool) {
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

package harness

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/internal/lanes"
	"github.com/sqlock/sqlock/retry"
)

var errOccupied = errors.New("the call only held the row's turn")

// Queued counts the calls that wait in the queues of the test's runner.
func (e *Env) Queued() int { return e.queues().Waiting() }

// SetTurn changes how long one call may hold up a row's queue.
func (e *Env) SetTurn(limit time.Duration) { e.queues().SetTurn(limit) }

func (e *Env) queues() *lanes.Queues { return lanes.QueuesOf(handle.Unwrap(e.Runner).Pool()) }

// Enqueue returns once the call is in a row's queue, so calls line up in a known order.
func Enqueue[T any](ctx context.Context, e *Env, call func(context.Context) (T, error)) (wait func() (T, error)) {
	e.Helper()
	var value T
	before := e.Queued()
	done := Go(func() (err error) {
		value, err = call(ctx)
		return err
	})
	e.AwaitInProcess("the call is queued", func() bool { return e.Queued() > before })
	return func() (T, error) {
		err := done()
		return value, err
	}
}

// A Gate stops a callback until it is opened.
type Gate struct {
	// Reached is closed when the first caller comes.
	Reached chan struct{}
	opened  chan struct{}
	once    sync.Once
}

// NewGate returns a closed gate.
func NewGate() *Gate { return &Gate{Reached: make(chan struct{}), opened: make(chan struct{})} }

// Pass waits until the gate is open.
func (g *Gate) Pass() {
	g.once.Do(func() { close(g.Reached) })
	<-g.opened
}

// Open lets everybody pass, from now on.
func (g *Gate) Open() { close(g.opened) }

// A Modifier is any generated repository.
type Modifier[R, K any] interface {
	Modify(ctx context.Context, key K, change func(*R) error, opts ...retry.Option) (R, error)
}

// Occupy takes a row's turn with a call that writes nothing and locks nothing.
// Until it is released others queue, for however slow the machine is.
func Occupy[R, K any](e *Env, rows Modifier[R, K], key K) (release func()) {
	return OccupyAs(e.Ctx, e, rows, key)
}

// OccupyAs is Occupy for the tenant in ctx.
func OccupyAs[R, K any](ctx context.Context, e *Env, rows Modifier[R, K], key K) (release func()) {
	e.SetTurn(time.Hour)
	return OccupyBriefly(ctx, e, rows, key)
}

// OccupyBriefly is Occupy with the queue's own limits, so the turn must be released within 2 seconds.
func OccupyBriefly[R, K any](ctx context.Context, e *Env, rows Modifier[R, K], key K) (release func()) {
	return occupy(e, func(hold func() error) error {
		_, err := rows.Modify(ctx, key, func(*R) error { return hold() })
		return err
	})
}

// OccupyWith is Occupy for any call. Its callback must return what hold does.
func OccupyWith(e *Env, call func(hold func() error) error) (release func()) {
	e.SetTurn(time.Hour)
	return occupy(e, call)
}

func occupy(e *Env, call func(hold func() error) error) (release func()) {
	g := NewGate()
	ended := make(chan error, 1)
	// On SQLite an earlier call may hold the file. This one then has the turn while it waits for that.
	waitsForFile, waiters := e.SQLite() && e.fileIsLocked(), int64(0)
	if waitsForFile {
		waiters = e.Waiters()
	}
	go func() {
		defer close(ended) // The call may exit its goroutine.
		ended <- call(func() error { g.Pass(); return errOccupied })
	}()
	release = func() {
		g.Open()
		require.ErrorIs(e, <-ended, errOccupied)
	}
	if waitsForFile {
		e.Await("the call waits for the file", func() bool { return e.Waiters() > waiters })
		return release
	}
	select {
	case <-g.Reached:
	case err := <-ended:
		require.FailNow(e, "the call that was to take the turn ended before its callback", "%v", err)
	}
	return release
}

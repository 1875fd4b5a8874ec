package txn

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/sqlock/sqlock/internal/scoped"
	"github.com/sqlock/sqlock/internal/watch"
)

// notes are what an attempt remembers for others. The guard, not these, says whether the attempt has failed.
type notes struct {
	// switched is set if a statement has chosen another schema, database or role.
	switched atomic.Bool
	// ranOthers is set once a statement that is not sqlock's own has been admitted.
	ranOthers atomic.Bool
	// calledBack is set once a Private attempt has run a callback of the caller's.
	calledBack atomic.Bool
	// fenceChanged is set if the row of a fence was newer than the snapshot.
	fenceChanged atomic.Bool
	// writes counts the statements that may have written a user's table, on an engine with WritesMayLast.
	// namedLasting is set if one of them named a table that cannot roll back.
	writes       atomic.Int32
	namedLasting atomic.Bool
	// changes counts those on any engine.
	changes    atomic.Int32
	savepoints atomic.Int32
	// changedSettings counts the session settings that are yet to be restored.
	changedSettings atomic.Int32
	// partition is what Config.Partition said of the attempt's context, once that was needed.
	partition  atomic.Pointer[string]
	contention watch.Contention
	memory     scoped.Memory

	mu sync.Mutex
	// stale has the rows that the next attempt locks first, and shared those that may come to be among them.
	stale, shared []StaleRow
	// leases are those in the contexts of the attempt and of its statements.
	leases []Lease
	// last has what is to run just before COMMIT.
	last map[any]Func
	// usedUp has the values that cannot be read a second time, and the scopes that read them.
	usedUp map[any]*Scope
}

func (n *notes) meet(leases ...Lease) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.leases = append(n.leases, leases...)
}

func (n *notes) metLeases() []Lease {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.leases
}

const unknownPartition = "unknown"

func (a *Attempt) partition() string {
	if a.pool.config.Partition == nil {
		return ""
	}
	if known := a.notes.partition.Load(); known != nil {
		return *known
	}
	name := a.pool.PartitionOf(a.ctx)
	a.notes.partition.Store(&name)
	return name
}

// Partition returns the name of the transaction's partition. All transactions whose
// tables are not known share the name "unknown".
func (s *Scope) Partition() string {
	if !s.KnowsPartition() {
		return unknownPartition
	}
	return s.attempt.partition()
}

// KnowsPartition is false if the transaction may see other tables than the rest of its partition does.
func (s *Scope) KnowsPartition() bool {
	a := s.attempt
	return a.pool.config.Partition != nil || a.pool.KnowsPartitions() && !a.notes.switched.Load()
}

// NoteCallback records that a Private attempt has run a callback of the caller's.
func (a *Attempt) NoteCallback() { a.notes.calledBack.Store(true) }

// RanCallersCode reports whether the caller could tell if the attempt were made again.
func (a *Attempt) RanCallersCode() bool { return !a.options.Private || a.notes.calledBack.Load() }

// Contention returns the contention that the observer has been told of in the attempt. It returns nil for a nil attempt.
func (a *Attempt) Contention() *watch.Contention {
	if a == nil {
		return nil
	}
	return &a.notes.contention
}

// A Locker locks rows of one table, in the order that LockMany uses.
type Locker interface {
	TableName() string
	// Level counts the parent tables above it, which are locked first.
	Level() int
	LockKeys(ctx context.Context, scope *Scope, keys [][]any) error
}

// A StaleRow is a row whose version moved under an attempt.
type StaleRow struct {
	Table Locker
	Key   []any
}

// NoteStale remembers a row that the next attempt should lock first.
func (s *Scope) NoteStale(row StaleRow) {
	n := &s.attempt.notes
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stale = append(n.stale, row)
}

// StaleRows returns what NoteStale was told.
func (a *Attempt) StaleRows() []StaleRow {
	a.notes.mu.Lock()
	defer a.notes.mu.Unlock()
	return a.notes.stale
}

// UseUp notes that s reads a comparable value that can be read only once. It
// reports false if work that has been rolled back has read it before.
func (s *Scope) UseUp(value any) (fresh bool) {
	a := s.attempt
	for earlier := a.options.Earlier; earlier != nil; earlier = earlier.options.Earlier {
		if earlier.readerOf(value) != nil {
			return false
		}
	}
	if reader := a.readerOf(value); reader != nil && a.guard.isUndone(reader) {
		return false
	}
	_, current := s.Current()
	a.notes.mu.Lock()
	defer a.notes.mu.Unlock()
	if a.notes.usedUp == nil {
		a.notes.usedUp = map[any]*Scope{}
	}
	a.notes.usedUp[value] = current
	return true
}

func (a *Attempt) readerOf(value any) *Scope {
	a.notes.mu.Lock()
	defer a.notes.mu.Unlock()
	return a.notes.usedUp[value]
}

// RunLast arranges for fn to run after the callback, if the attempt is about to commit.
// Only one function runs for each key. In a caller's transaction fn never runs.
func (a *Attempt) RunLast(key any, fn Func) {
	a.notes.mu.Lock()
	defer a.notes.mu.Unlock()
	if a.notes.last == nil {
		a.notes.last = map[any]Func{}
	}
	a.notes.last[key] = fn
}

func (a *Attempt) runLast() error {
	a.notes.mu.Lock()
	last := a.notes.last
	a.notes.last = nil
	a.notes.mu.Unlock()
	if len(last) == 0 || a.guard.glance().state != ready || a.root.Failed() {
		return nil
	}
	for _, fn := range last {
		if err := a.root.Call(a.ctx, fn); err != nil {
			return err
		}
	}
	return nil
}

// Watched is like Call, and also reports the call to the observer.
func (s *Scope) Watched(ctx context.Context, table, operation string, fn Func) error {
	return s.Call(ctx, func(ctx context.Context, scope *Scope) error {
		clock := scope.Pool().Observer().StartCall(ctx, table, operation)
		defer clock.Close()
		err := fn(ctx, scope)
		clock.EndIn(scope.attempt.Contention(), err)
		return err
	})
}

// Savepoints counts the savepoints that the attempt has begun.
func (a *Attempt) Savepoints() int { return int(a.notes.savepoints.Load()) }

// HasOthers reports whether the transaction has had an earlier attempt, or can have a later one.
func (a *Attempt) HasOthers() bool { return a.CanRestart() || a.Options().Earlier != nil }

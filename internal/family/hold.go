package family

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// This file locks parents.

// toWrite is the lock that raising a version takes anyway. On PostgreSQL it lets foreign keys to the row be checked.
var toWrite = engine.Lock{NoKey: true}

func waits(lock engine.Lock) bool { return !lock.NoWait && !lock.SkipLocked }

func skipping(lock engine.Lock) engine.Lock {
	lock.NoWait, lock.SkipLocked = false, true
	return lock
}

// Passed has the parents that a lock has passed over, since others hold them or a row above them.
type Passed map[string]bool

// Has reports whether the parent that a link names has been passed over.
func (p Passed) Has(link []any) bool {
	return len(p) > 0 && namesParent(link) && p[value.Identity(link)]
}

type neverWaits struct{}

// NeverWaiting returns a context in which a write gives ErrLocked if its parent is held.
func NeverWaiting(ctx context.Context) context.Context {
	return context.WithValue(ctx, neverWaits{}, true)
}

// lockedFirst is in an attempt's memory once it has locked rows that an earlier attempt wanted. They may not be the ones that this one wants.
type lockedFirst struct{}

// A heldRow names, in the attempt's memory, a row that it has locked after all the rows above it.
type heldRow struct {
	table  *catalog.Table
	id     string
	shared bool
}

func (t *Table) holds(scope *txn.Scope, key []any, lock engine.Lock) bool {
	memory, id := scope.Memory(), value.Identity(key)
	return memory.Recall(heldRow{t.Catalog, id, false}) != nil || lock.Shared && memory.Recall(heldRow{t.Catalog, id, true}) != nil
}

// parentKeys returns the key of each parent that the links name, once.
func parentKeys(links [][]any) (keys [][]any) {
	seen := make(map[string]bool, len(links))
	for _, link := range links {
		if !namesParent(link) {
			continue
		}
		if id := value.Identity(link); !seen[id] {
			seen[id], keys = true, append(keys, link)
		}
	}
	return keys
}

// HoldFreeParents locks those of the parents that nobody holds.
func (t *Table) HoldFreeParents(ctx context.Context, scope *txn.Scope, links [][]any) (Passed, error) {
	return t.holdParents(ctx, scope, links, skipping(toWrite), false)
}

// holdParents locks the parents that links name, in the manner of their children's lock.
func (t *Table) holdParents(ctx context.Context, scope *txn.Scope, links [][]any, lock engine.Lock, childIsLocked bool) (Passed, error) {
	keys := parentKeys(links)
	isHeld := func(key []any) bool { return t.parent.Described.holds(scope, key, lock) }
	wanted := slices.DeleteFunc(slices.Clone(keys), isHeld)
	if len(wanted) == 0 {
		return nil, nil
	}
	p, err := t.above(ctx, scope)
	if err != nil {
		return nil, err
	}
	lock.NoKey = !lock.Shared
	// Between two calls of a transaction the order is the caller's affair.
	followsStale := scope.Memory().Recall(lockedFirst{}) != nil && (scope.Attempt().Options().Private || len(keys) > 1)
	if waits(lock) && (childIsLocked || len(wanted) < len(keys) || followsStale || ctx.Value(neverWaits{}) != nil) {
		return nil, p.holdOutOfOrder(ctx, scope, wanted, keys, lock)
	}
	return p.hold(ctx, scope, wanted, lock)
}

// holdOutOfOrder locks rows that it could deadlock to wait for, and then the rows above them.
// If one is held, the next attempt first locks all that the call needs, in order.
func (t *Table) holdOutOfOrder(ctx context.Context, scope *txn.Scope, wanted, all [][]any, lock engine.Lock) (err error) {
	for some := range slices.Chunk(wanted, store.MaxKeys(t.Key)) {
		var had [][]any
		switch had, err = t.holdFree(ctx, scope, some, skipping(lock), lock); {
		case err != nil || len(had) == len(some):
		case ctx.Value(neverWaits{}) != nil:
			err = fmt.Errorf("%w: a parent in %s", sqlock.ErrLocked, t.Name)
		case scope.Attempt().CanRestart():
			err = fmt.Errorf("%w: a parent in %s is held, and waiting for it now could deadlock", sqlock.ErrConflict, t.Name)
		default:
			_, err = t.hold(ctx, scope, some, lock)
		}
		if err != nil {
			break
		}
	}
	for i := 0; errors.Is(err, sqlock.ErrConflict) && i < len(all); i++ {
		scope.NoteStale(txn.StaleRow{Table: t.Table, Key: all[i]})
	}
	return err
}

// hold locks rows that are parents, each after the rows above it. A missing row is no error.
func (t *Table) hold(ctx context.Context, scope *txn.Scope, keys [][]any, lock engine.Lock) (Passed, error) {
	passed := Passed{}
	for some := range slices.Chunk(keys, store.MaxKeys(t.Key)) {
		free, err := t.holdAbove(ctx, scope, nil, some, lock)
		if err != nil {
			return nil, err
		}
		for _, key := range some {
			passed[value.Identity(key)] = true
		}
		had, err := t.holdFree(ctx, scope, free, lock, lock)
		if err != nil {
			return nil, err
		}
		for _, key := range had {
			delete(passed, value.Identity(key))
		}
	}
	return passed, nil
}

// holdFree locks rows. Then it takes any of their parents that are not yet held, with the lock ofParents.
// It returns the keys of those that it has locked, and of those that are missing.
func (t *Table) holdFree(ctx context.Context, scope *txn.Scope, keys [][]any, lock, ofParents engine.Lock) (had [][]any, _ error) {
	if len(keys) == 0 {
		return nil, nil
	}
	matches, err := t.Hold(ctx, scope, keys, lock)
	if err == nil {
		err = t.confirmParents(ctx, scope, matches, ofParents, nil)
	}
	if err != nil {
		return nil, err
	}
	var lacked [][]any
	for i, m := range matches {
		if m == nil {
			lacked = append(lacked, keys[i])
			continue
		}
		had = append(had, keys[i])
		scope.Remember(heldRow{t.Catalog, value.Identity(keys[i]), lock.Shared}, true)
	}
	if len(lacked) == 0 || !lock.SkipLocked {
		return keys, nil
	}
	seen, err := t.Look(ctx, scope, nil, lacked)
	for i, m := range seen {
		if m == nil {
			had = append(had, lacked[i])
		}
	}
	return had, err
}

// holdAbove comes before rows are locked. It returns the keys of those whose parents it has not passed over. by is nil for the table's own key.
func (t *Table) holdAbove(ctx context.Context, scope *txn.Scope, by *table.FurtherKey, keys [][]any, lock engine.Lock, changes ...table.Change) (free [][]any, _ error) {
	if t.parent == nil {
		return keys, nil
	}
	links, locked, err := t.findLinks(ctx, scope, by, keys, lock)
	if err != nil {
		return nil, err
	}
	passed, err := t.holdParents(ctx, scope, t.withMoves(links, changes), lock, locked)
	for i, link := range links {
		if !passed.Has(link) {
			free = append(free, keys[i])
		}
	}
	return free, err
}

// confirmParents follows the lock of rows, which may have moved since their links were read.
func (t *Table) confirmParents(ctx context.Context, scope *txn.Scope, locked []*store.Match, lock engine.Lock, changes []table.Change) error {
	if t.parent == nil {
		return nil
	}
	links, err := t.linksOfMatches(locked)
	if err == nil {
		_, err = t.holdParents(ctx, scope, t.withMoves(links, changes), lock, true)
	}
	return err
}

// findLinks returns a link for each key. locked is set if it has had to lock the rows for that.
func (t *Table) findLinks(ctx context.Context, scope *txn.Scope, by *table.FurtherKey, keys [][]any, lock engine.Lock) (links [][]any, locked bool, _ error) {
	if links, ok := t.linksInKeys(by, keys); ok {
		return links, false, nil
	}
	var matches []*store.Match
	if by == nil && waits(lock) {
		peeked, err := scope.Peek(ctx, func() (err error) {
			matches, err = t.FindAll(ctx, scope, keys)
			return err
		})
		if !peeked && err == nil {
			matches, err = t.lockToAvoidSnapshot(ctx, scope, keys, lock)
			locked = slices.ContainsFunc(matches, func(m *store.Match) bool { return m != nil })
		}
		if err != nil {
			return nil, false, err
		}
		if peeked || locked && !slices.Contains(matches, nil) {
			links, err = t.linksOfMatches(matches)
			return links, locked, err
		}
	}
	links, err := t.readLinks(ctx, scope, by, keys)
	return links, locked, err
}

// lockToAvoidSnapshot reads the free rows with a lock, if a plain read would fix InnoDB's snapshot before their
// parents are locked. Such a snapshot costs an attempt at the caller's next read. Only a first attempt does this,
// since a row that is locked before its parent costs an attempt each time that the parent is held.
func (t *Table) lockToAvoidSnapshot(ctx context.Context, scope *txn.Scope, keys [][]any, lock engine.Lock) ([]*store.Match, error) {
	if scope.Attempt().Options().Earlier != nil {
		return nil, nil
	}
	if avoids, err := scope.AvoidsSnapshot(ctx); !avoids || err != nil {
		return nil, err
	}
	return t.Hold(ctx, scope, keys, skipping(lock))
}

// readLinks returns a link for each key, and takes no lock.
func (t *Table) readLinks(ctx context.Context, scope *txn.Scope, by *table.FurtherKey, keys [][]any) ([][]any, error) {
	if links, ok := t.linksInKeys(by, keys); ok {
		return links, nil
	}
	matches, err := t.Look(ctx, scope, by, keys)
	if err != nil {
		return nil, err
	}
	return t.linksOfMatches(matches)
}

// linksInKeys is for a key that has the link in it, as in (order_id, line_number).
func (t *Table) linksInKeys(by *table.FurtherKey, keys [][]any) (links [][]any, ok bool) {
	columns := t.ColumnsOf(table.Key{By: by})
	if slices.ContainsFunc(t.Link, func(c *table.Column) bool { return !slices.Contains(columns, c) }) {
		return nil, false
	}
	links = make([][]any, len(keys))
	for i, key := range keys {
		for _, c := range t.Link {
			links[i] = append(links[i], key[slices.Index(columns, c)])
		}
	}
	return links, true
}

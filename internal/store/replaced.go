package store

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// A lock that waits for a row can find it deleted, and miss another that the same transaction has added under its key.
// In this file such a lock looks again, since no committed state lacked the row.

// maxLooks bounds that. If a row can be read and yet not be locked, as under a policy, it counts as missing in the end.
const maxLooks = 4

// lookAgain runs lock until that has all its rows, or look finds none of the missing ones either.
func (t *Table) lookAgain(scope *txn.Scope, lock func() (complete bool, _ error), look func() (bool, error)) error {
	for range maxLooks {
		if complete, err := lock(); complete || err != nil || t.Server.LocksSeePastSnapshot || t.Server.OneWriter { // Such a lock misses no row.
			return err
		}
		if again, err := look(); !again || err != nil {
			return err
		}
	}
	if t.Live(scope).HidesLocks {
		return nil
	}
	return fmt.Errorf("%w: %s: the row was replaced each time that the call waited for it", sqlock.ErrConflict, t.Name)
}

// locked returns the row of a locking query for one key, or ErrNotFound.
func (t *Table) locked(ctx context.Context, scope *txn.Scope, key table.Key, query *Statement) (row record.Row, _ error) {
	var found bool
	err := t.lookAgain(scope, func() (_ bool, err error) {
		row, found, err = query.Only(ctx, scope)
		return found || bytes.HasSuffix(query.sql, []byte(" SKIP LOCKED")), err
	}, func() (bool, error) { return t.HasRow(ctx, scope, key) })
	if err == nil && !found {
		return row, t.NotFound()
	}
	return row, t.NoteIfOutdated(scope, key.Values, err)
}

// lock is Find for a search by the table's own key that locks its rows.
func (s Search) lock(ctx context.Context, scope *txn.Scope, keys [][]any) (matches []*Match, _ error) {
	err := s.lookAgain(scope, func() (_ bool, err error) {
		matches, err = s.Find(ctx, scope, keys)
		return !slices.Contains(matches, nil) || strings.HasSuffix(s.Lock, " SKIP LOCKED"), err
	}, func() (bool, error) {
		var missing [][]any
		for i, m := range matches {
			if m == nil {
				missing = append(missing, keys[i])
			}
		}
		return s.searchByKey("").fromRows(s.Statement("SELECT 1"), missing).Scan(ctx, scope, new(int))
	})
	if err != nil {
		return nil, err
	}
	return matches, nil
}

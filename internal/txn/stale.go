package txn

import (
	"cmp"
	"context"
	"slices"
)

// A Locker locks rows of one table, in the order that LockMany uses.
type Locker interface {
	TableName() string
	LockKeys(ctx context.Context, scope *Scope, keys [][]any) error
}

// A StaleRow is a row whose version moved under an attempt.
type StaleRow struct {
	Table Locker
	Key   []any
}

// NoteStale remembers a row that the next attempt should lock first.
func (s *Scope) NoteStale(row StaleRow) {
	s.attempt.mu.Lock()
	defer s.attempt.mu.Unlock()
	s.attempt.stale = append(s.attempt.stale, row)
}

// StaleRows returns what NoteStale was told.
func (a *Attempt) StaleRows() []StaleRow {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.stale
}

// LockStale locks rows before the callback reads anything, table by table in
// order of name. Locking at the callback's own read would be wrong: under
// REPEATABLE READ it would pair a fresh row with an old snapshot.
func (s *Scope) LockStale(ctx context.Context, rows []StaleRow) error {
	slices.SortStableFunc(rows, func(a, b StaleRow) int { return cmp.Compare(a.Table.TableName(), b.Table.TableName()) })
	for len(rows) > 0 {
		table := rows[0].Table
		var keys [][]any
		for ; len(rows) > 0 && rows[0].Table == table; rows = rows[1:] {
			keys = append(keys, rows[0].Key)
		}
		lock := func(ctx context.Context, s *Scope) error { return table.LockKeys(ctx, s, keys) }
		if err := s.Call(ctx, s.Pool().Watched(table.TableName(), "LockStale", lock)); err != nil {
			return err
		}
	}
	return nil
}

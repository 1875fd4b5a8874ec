package mysql

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// Texts that are equal under their collation have the same weights, and a moment's seconds do not depend on the session's zone.
func (innoDB) GroupName(t *store.Table, group []*table.Column) store.Expr {
	name := "CONCAT_WS(','"
	for _, c := range group {
		if c.Type == value.Text || c.Type == value.Char {
			name += ", HEX(WEIGHT_STRING(RTRIM(" + t.Q(c) + ")))"
		} else {
			name += ", HEX(CONCAT(" + t.SQL(c).Clock + "))"
		}
	}
	return store.Text(name + ")")
}

// A group's lock is a row of sqlock_locks, as a named lock is.
func (innoDB) LockGroups(ctx context.Context, t *store.Table, scope *txn.Scope, locks []int64) (map[int64]bool, error) {
	if err := t.Server.RequireRecognized("a claim with one_per"); err != nil {
		return nil, err
	}
	var slots []int64
	for _, lock := range locks {
		slots = append(slots, engine.SlotOf(lock))
	}
	free, err := findSlots(ctx, t, scope, slots, " FOR UPDATE SKIP LOCKED")
	if err != nil {
		return nil, t.Server.ExplainMissing(err)
	}
	if lacked := slices.DeleteFunc(slots, func(slot int64) bool { return slices.Contains(free, slot) }); len(lacked) > 0 {
		if held, err := findSlots(ctx, t, scope, lacked, ""); err != nil {
			return nil, err
		} else if slices.ContainsFunc(lacked, func(slot int64) bool { return !slices.Contains(held, slot) }) {
			return nil, t.Server.MissingSlots()
		}
	}
	if t.Server.Certifies && len(free) > 0 { // Only a write reaches the other nodes of a cluster.
		_, err = whereSlotIn(t.Statement("UPDATE sqlock_locks SET turns = turns + 1"), free).Exec(ctx, scope)
	}
	got := make(map[int64]bool, len(locks))
	for _, lock := range locks {
		got[lock] = slices.Contains(free, engine.SlotOf(lock))
	}
	return got, err
}

func findSlots(ctx context.Context, t *store.Table, scope *txn.Scope, slots []int64, lock string) (found []int64, _ error) {
	query := whereSlotIn(t.Statement("SELECT slot FROM sqlock_locks"), slots).Write(lock)
	_, err := scope.Send(ctx, query.ForRows(record.All), func(row record.Row) error {
		found = append(found, 0)
		return row.Scan(&found[len(found)-1])
	})
	return found, err
}

// whereSlotIn uses OR, since MariaDB turns a long list into a join.
func whereSlotIn(query *store.Statement, slots []int64) *store.Statement {
	var tests []store.Expr
	for _, slot := range store.Padded(slots) {
		tests = append(tests, store.Param(around("slot = ", ""), slot))
	}
	return query.Write(" WHERE ").Join(" OR ", tests)
}

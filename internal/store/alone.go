package store

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// This file has what the engines' Shortcuts share.

// ShapedAlone confirms the table for a call that tries to do without a transaction, and returns
// it with its rules. Any trouble is left to the plain path, and so is a table that may repeat a key.
func (t *Table) ShapedAlone(ctx context.Context, on *txn.Autocommit) (_ Shaped, ok bool) {
	partition, known := on.Partition()
	if !known || t.ConfirmAlone(ctx, on, partition, true, Need{}) != nil {
		return Shaped{}, false
	}
	if live, _ := t.Catalog.LastDefinition(partition); t.mayRepeatKeys(live) {
		return Shaped{}, false
	}
	rules, err := t.Catalog.Rules(ctx, on, partition)
	return Shaped{t, rules}, err == nil
}

func (t *Table) mayRepeatKeys(live *catalog.Definition) bool {
	return live.HasHeirs || live.Columns != nil && !live.KeepsUnique(t.Table, t.Key)
}

// MayRepeatKeys reports whether only a statement's count can show that it has met one row for each key.
func (t *Table) MayRepeatKeys(scope *txn.Scope) bool { return t.mayRepeatKeys(t.Live(scope)) }

// mayWait reports whether an UPDATE that sets these columns may wait for a unique or foreign key.
func (t Shaped) mayWait(sets func(*table.Column) bool) bool {
	return slices.ContainsFunc(t.Columns, func(c *table.Column) bool {
		return t.Shape(c).Keyed && (sets(c) || c == t.Version || c.OnWrite != "" || c.OnUpdate)
	})
}

// UpdateAlone does what Update does, with no transaction. It returns false if one is still needed.
func (t Shaped) UpdateAlone(on *txn.Autocommit, w Write, keep func(record.Row) error) (done bool, _ error) {
	if t.mayWait(w.Sets) {
		return false, nil
	}
	if w.Write = t.Complete(w.Write); t.OnlyChecks(w.Write) {
		return false, nil
	}
	return t.Engine.UpdateAlone(t.Table, on, w, keep)
}

// ClaimAlone does what Claim.Take does, with no transaction. If it claims no rows, the plain path tries again and decides the result.
func (t Shaped) ClaimAlone(on *txn.Autocommit, c Claim) ([]any, error) {
	if t.mayWait(c.Sets) {
		return nil, nil
	}
	return t.Engine.ClaimAlone(on, c)
}

// IfFree completes a SELECT that locks the row of a write, if nobody holds it, and if the guards and its conditions hold.
func (s *Statement) IfFree(w table.Write, guards ...Expr) *Statement {
	return s.Write(" FROM ", s.table.Quoted).Where(w, guards...).Write(" LIMIT 1", s.table.WriteLock(), s.table.Server.Syntax.SkipLocked)
}

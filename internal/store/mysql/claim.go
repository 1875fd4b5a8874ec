package mysql

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strconv"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

func (e innoDB) Claim(ctx context.Context, scope *txn.Scope, c store.Claim, _ *catalog.Triggers, witnesses []*table.Column) ([]any, error) {
	picked, err := c.LockFree(ctx, scope)
	if err != nil || len(picked) == 0 {
		return nil, err
	}
	keys, err := c.KeysOf(picked)
	if err != nil {
		return nil, err
	}
	written, err := updateKeys(c, keys).Count(ctx, scope)
	if err = cmp.Or(err, c.RefuseTwins(scope, written, int64(len(keys)))); err != nil {
		return nil, err
	}
	if err := e.AfterUpdate(ctx, c.Table, scope, timesFromNow(c), keys); err != nil {
		return nil, err
	}
	matches, err := c.ReadBackMany(ctx, scope, keys)
	claimed := matches.Models()
	for i := 0; err == nil && c.Server.Certifies && i < len(claimed); i++ {
		if reflect.DeepEqual(picked[i], claimed[i]) { // No write of this row will reach the other nodes.
			err = c.HoldAcrossNodes(ctx, scope, claimed[i:i+1])
		}
	}
	if err != nil || len(witnesses) == 0 {
		return claimed, err
	}
	for i := range claimed {
		before, after := c.Model.Fields(picked[i]), c.Model.Fields(claimed[i])
		changed := func(c *table.Column) bool { return !reflect.DeepEqual(before[c.Index], after[c.Index]) }
		if !slices.ContainsFunc(witnesses, changed) {
			return nil, c.Skipped(scope)
		}
	}
	return claimed, nil
}

func timesFromNow(c store.Claim) (changes []table.Change) {
	for _, set := range c.Spec.Set {
		if later, ok := set.To[0].(table.FromNow); ok {
			changes = append(changes, later.Change(c.Table.Table, c.Params))
		}
	}
	return changes
}

func updateKeys(c store.Claim, keys [][]any) *store.Statement {
	target, assignments := c.ByKeyIndex(), c.Assignments()
	if !c.Spec.Entangled {
		return c.Set(c.Statement("UPDATE ", c.KeepRange(keys), target), assignments).Write(" WHERE ").KeyIn(c.Key, keys)
	}
	// MySQL shows each assignment the results of those before it, so all are
	// computed first. LIMIT keeps that subquery from being merged away.
	query := c.Statement("UPDATE ", c.KeepRange(keys), "(SELECT ")
	on := query.AliasKey()
	computed := slices.Clone(assignments)
	for i, set := range assignments {
		computed[i].To = table.Fragment{"sqlock_value" + strconv.Itoa(i)}
		query.Write(", (").Fragment(set.To, c.Params).Write(") AS ").Fragment(computed[i].To, nil)
	}
	query.Write(" FROM ", target, " WHERE ").KeyIn(c.Key, keys)
	query.Write(" LIMIT ", strconv.Itoa(c.Limit), c.WriteLock(), ") AS sqlock_old STRAIGHT_JOIN ", target, " ON ").Join(" AND ", on)
	return c.Set(query, computed).AllowJoin()
}

// A claim needs several statements.
func (innoDB) ClaimAlone(*txn.Autocommit, store.Claim) ([]any, error) { return nil, nil }

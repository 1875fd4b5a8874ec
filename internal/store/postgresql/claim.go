package postgresql

import (
	"context"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

func (postgres) Claim(ctx context.Context, scope *txn.Scope, c store.Claim, known *catalog.Triggers, witnesses []*table.Column) ([]any, error) {
	var undone, anyUndone bool
	claimed, err := pickAndUpdate(c, *known, witnesses).Models(ctx, scope, func() { anyUndone = anyUndone || undone }, &undone, &known.MayRewrite)
	if err == nil && anyUndone {
		return nil, c.Skipped(scope)
	}
	return claimed, store.FailIfApplied(scope, err)
}

// pickAndUpdate builds one statement that picks rows and claims them. It numbers the picked rows,
// because RETURNING has no order. After a row come whether its witnesses are unchanged, and mayRewrite.
func pickAndUpdate(c store.Claim, known catalog.Triggers, witnesses []*table.Column) *store.Statement {
	state := "NULL::text"
	if len(witnesses) > 0 {
		state = c.Statement("ROW(").Join(", ", c.Names(witnesses)).Write(")::text").String()
	}
	query := c.Statement("WITH sqlock_picked AS MATERIALIZED (SELECT ", state, " AS sqlock_before, ")
	on := query.AliasKey()
	c.Set(c.Pick(query).Write("), sqlock_claimed AS (UPDATE ", c.Quoted), c.Assignments())
	query.Write(" FROM (SELECT *, row_number() OVER () AS sqlock_place FROM sqlock_picked) AS sqlock_places WHERE ").Join(" AND ", on)
	query.Write(" RETURNING ", c.List, ", sqlock_place, (", state, " = sqlock_before) IS TRUE AS sqlock_undone")
	mayRewrite(c.Table, query, known, len(c.Guards) > 0).Write(" AS sqlock_rewrites)")
	return query.Write(" SELECT ", c.List, ", sqlock_undone, sqlock_rewrites FROM sqlock_claimed ORDER BY sqlock_place")
}

func (postgres) ClaimAlone(on *txn.Autocommit, c store.Claim) ([]any, error) {
	c.Guards = c.NoTriggers()
	rows, applied, err := on.Write(updateFree(c).ForRows(record.All))
	if !applied {
		return nil, err
	}
	claimed := make([]any, len(rows))
	return claimed, txn.Deliver(func() error {
		for i, row := range rows {
			claimed[i] = c.Model.New()
			if err := c.Into(claimed[i])(row); err != nil {
				return err
			}
		}
		return nil
	})
}

// updateFree claims rows that nobody holds, and returns them in order. One row has no order to keep, so it gets a simpler statement.
func updateFree(c store.Claim) *store.Statement {
	if c.Limit > 1 {
		return pickAndUpdate(c, catalog.Triggers{}, nil)
	}
	query := c.Set(c.Statement("UPDATE ", c.Quoted), c.Assignments())
	query.Write(" WHERE (").Join(", ", c.Names(c.Key)).Write(") = (SELECT ").Join(", ", c.Names(c.Key))
	return c.Pick(query).Write(") RETURNING ", c.List)
}

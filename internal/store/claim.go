package store

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// A Claim is one call of a table's claim.
type Claim struct {
	*Table
	Spec   table.Claim
	Params []any
	Limit  int
	// Guards are further conditions, which do not depend on the row.
	Guards []Expr
	// Narrow, if it is set, appends a further test of the rows.
	Narrow func(*Statement)
	// only and except, unless they are empty, narrow the claim by the rows' keys.
	only, except [][]any
}

// Take claims rows that nobody holds, and returns them.
func (c Claim) Take(ctx context.Context, scope *txn.Scope) ([]any, error) {
	if len(c.Spec.Set) == 0 {
		claimed, err := c.LockFree(ctx, scope)
		if err != nil {
			return nil, err
		}
		return claimed, c.HoldAcrossNodes(ctx, scope, claimed)
	}
	known, err := c.Triggers(ctx, scope)
	if err != nil {
		return nil, err
	}
	// The witnesses are the columns that show whether a trigger has undone a claim. The version
	// shows it by not moving. With no version, it shows as a row in which no column has changed.
	var witnesses []*table.Column
	if c.Version != nil {
		witnesses = []*table.Column{c.Version}
	} else if known.MayUndo {
		witnesses = c.Columns
	}
	claimed, err := c.Engine.Claim(ctx, scope, c, &known, witnesses)
	if err == nil && c.MayRepeatKeys(scope) {
		keys, keysErr := c.KeysOf(claimed)
		err = FailIfApplied(scope, cmp.Or(keysErr, c.RefuseTwins(scope, int64(len(keys)), countDistinct(keys))))
	}
	if err != nil {
		return nil, err
	}
	c.forgetReads(scope, claimed)
	return c.Settled(ctx, scope, known, claimed)
}

// Sets reports whether the claim assigns a column.
func (c Claim) Sets(column *table.Column) bool { return c.assignmentTo(column) != nil }

func (c Claim) assignmentTo(column *table.Column) table.Fragment {
	if i := slices.IndexFunc(c.Spec.Set, func(set table.Assignment) bool { return set.Column == column.Label }); i >= 0 {
		return c.Spec.Set[i].To
	}
	return nil
}

// Among returns the claim for these rows only. The claim's own index would lock other rows on the way to them.
func (c Claim) Among(keys [][]any) Claim {
	c.only, c.Spec.Index = Padded(keys), c.Layout.KeyIndex
	return c
}

// Ready appends the FROM and the WHERE for the rows that can be claimed. It passes over those that the claim would take out of their bounds.
func (c Claim) Ready(query *Statement, index string) *Statement {
	query.Write(" FROM ", c.Through(index), " WHERE (").Fragment(c.Spec.Where, c.Params).Write(")").And(c.Alive...).And(c.Guards...)
	if len(c.Spec.Set) > 0 {
		c.keepBounds(query)
	}
	return query
}

// Pick completes a SELECT that locks the rows to claim.
func (c Claim) Pick(query *Statement) *Statement {
	c.Ready(query, c.Spec.Index)
	if len(c.only) > 0 {
		query.Write(" AND ").KeyIn(c.Key, c.only)
	}
	if len(c.except) > 0 {
		query.Write(" AND NOT (").KeyIn(c.Key, c.except).Write(")")
	}
	if c.Narrow != nil {
		c.Narrow(query)
	}
	// The limit is in the text, because the planner would take a bound parameter for a tenth of the table.
	return query.Write(" ORDER BY ").Fragment(c.Spec.OrderBy, c.Params).Write(" LIMIT ", strconv.Itoa(c.Limit), c.WriteLock(), c.Server.Syntax.SkipLocked)
}

func (c Claim) keepBounds(query *Statement) {
	for _, set := range c.Spec.Set {
		if column := c.Column(set.Column); column.Counter != nil {
			for _, l := range column.Limits() {
				query.Write(" AND COALESCE((").Fragment(set.To, c.Params).Write("), 0)", comparisons[l.Operator], value.DecimalText(l.Number))
			}
		}
	}
	for _, r := range c.Relations {
		if c.Sets(r.Low) || c.Sets(r.High) {
			c.claimedNumber(c.claimedNumber(query.Write(" AND "), r.Low).Write(" <= "), r.High)
		}
	}
	for _, room := range c.Complete(table.Write{}).Conditions {
		query.Write(" AND ").Add(c.holds(&room))
	}
}

// claimedNumber appends the number that a column will have once it is claimed.
func (c Claim) claimedNumber(query *Statement, column *table.Column) *Statement {
	switch to := c.assignmentTo(column); {
	case to == nil:
		return query.Write(c.orZero(column))
	case column.IsInteger() || column.Unit != nil:
		return query.Write("COALESCE(CAST((").Fragment(to, c.Params).Write(") AS DECIMAL(65, ", strconv.Itoa(column.Scale), ")), 0)")
	default:
		return query.Write("COALESCE((").Fragment(to, c.Params).Write("), 0)")
	}
}

// Assignments returns the assignments of on_write, followed by the claim's own.
func (c Claim) Assignments() (all []table.Assignment) {
	for _, column := range c.Columns {
		if column.OnWrite != "" {
			all = append(all, table.Assignment{Column: column.Label, To: table.Fragment{column.OnWrite}})
		}
	}
	return append(all, c.Spec.Set...)
}

// Set appends the SET of a claim.
func (c Claim) Set(query *Statement, assignments []table.Assignment) *Statement {
	separator := " SET "
	for _, set := range assignments {
		sql := c.SQL(c.Column(set.Column))
		query.Write(separator, sql.Quoted, " = ", sql.Computed.Before, "(").Fragment(set.To, c.Params).Write(")", sql.Computed.After)
		separator = ", "
	}
	if c.Version != nil {
		query.Write(", ", c.Q(c.Version), " = ").Add(c.newValue(&table.Change{Column: c.Version}))
	}
	return query
}

// AliasKey selects the key under names that no column has, and returns the condition that joins them to the table.
func (s *Statement) AliasKey() (on []Expr) {
	var aliased []Expr
	for i, column := range s.table.Key {
		name, alias := s.table.Q(column), "sqlock_key"+strconv.Itoa(i)
		aliased, on = append(aliased, Text(name+" AS "+alias)), append(on, Text(name+" = "+alias))
	}
	s.Join(", ", aliased)
	return on
}

package support

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/sqlock/sqlock/internal/relay"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/retry"
)

// A claim is one call of a Claim.
type claim struct {
	*plan
	Claim
	params []any
	limit  int
}

// Claim takes up to limit rows that nobody holds, by the layout's nth claim.
func (r Repository[R, K]) Claim(ctx context.Context, n, limit int, params ...any) (rows []R, err error) {
	if r.unusable != nil || limit == 0 {
		return nil, r.unusable
	}
	if limit < 0 || limit > r.plan.maxKeys() {
		return nil, fmt.Errorf("sqlock: %s: a claim takes from 0 to %d rows, not %d", r.plan.name, r.plan.maxKeys(), limit)
	}
	c := claim{plan: r.plan, Claim: r.plan.layout.Claims[n], params: params, limit: limit}
	var opts []retry.Option
	if r.joined(ctx) == nil {
		// Above this level InnoDB locks gaps, and workers wait for each other.
		opts = append(opts, retry.Isolation(sql.LevelReadCommitted))
	}
	return result(&rows, r.run(ctx, "Claim", opts, func(ctx context.Context, scope *txn.Scope) (err error) {
		rows, err = r.claim(ctx, scope, c)
		return err
	}))
}

func (r Repository[R, K]) claim(ctx context.Context, scope *txn.Scope, c claim) ([]R, error) {
	if len(c.Set) == 0 {
		return r.query(ctx, scope, c.pick(c.statement("SELECT ", c.list)))
	}
	// A claim that a trigger has undone shows in its version or, without one, in a row that is just as it was.
	witnesses := []*column{c.version}
	if c.version == nil {
		known, err := c.triggers(ctx, scope)
		if err != nil {
			return nil, err
		}
		witnesses = nil
		if known.mayUndo {
			witnesses = c.columns
		}
	}
	if c.postgres {
		return r.claimAtOnce(ctx, scope, c, witnesses)
	}
	return r.claimInSteps(ctx, scope, c, witnesses)
}

// pick completes a SELECT that locks the rows to claim. It passes over those
// that the claim would take out of their bounds.
func (c claim) pick(query *statement) *statement {
	query.write(" FROM ", c.table, c.through(c.Index), " WHERE (").fragment(c.Where, c.params).write(")")
	for _, alive := range c.alive {
		query.write(" AND ").add(alive)
	}
	for _, set := range c.Set {
		if column := c.column(set.Column); column.counter != nil {
			for _, l := range c.limits(column, rowKey{}) {
				query.write(" AND COALESCE((").fragment(set.To, c.params).write("), 0)", l.operator(), l.value.String())
			}
		}
	}
	if len(c.Set) > 0 {
		for _, room := range c.complete(write{}).checks {
			query.write(" AND ").add(room.holds)
		}
	}
	// A bound limit would be planned as a tenth of the table.
	return query.write(" ORDER BY ").fragment(c.OrderBy, c.params).write(" LIMIT ", strconv.Itoa(c.limit), c.writeLock, " SKIP LOCKED")
}

// assignments returns the claim's own, after those of on_write.
func (c claim) assignments() (all []Assignment) {
	for _, column := range c.columns {
		if column.OnWrite != "" {
			all = append(all, Assignment{Column: column.label, To: Fragment{column.OnWrite}})
		}
	}
	return append(all, c.Set...)
}

func (c claim) set(query *statement, assignments []Assignment) *statement {
	separator := " SET "
	for _, set := range assignments {
		query.write(separator, c.column(set.Column).quoted, " = (").fragment(set.To, c.params).write(")")
		separator = ", "
	}
	if c.version != nil {
		query.write(", ").add(c.nextVersion())
	}
	return query
}

// aliasKey selects the key under names that no column has, and returns the
// condition that joins them to the table.
func (c claim) aliasKey(query *statement) (on []expr) {
	var aliased []expr
	for i, column := range c.key {
		alias := "sqlock_key" + strconv.Itoa(i)
		aliased, on = append(aliased, text(column.quoted+" AS "+alias)), append(on, text(column.quoted+" = "+alias))
	}
	query.join(", ", aliased)
	return on
}

// pickAndUpdate numbers the picked rows, because RETURNING has no order. Its last
// column is true for a row whose witnesses have not changed.
func (c claim) pickAndUpdate(witnesses []*column) *statement {
	state := "NULL::text"
	if len(witnesses) > 0 {
		state = c.statement("ROW(").join(", ", names(witnesses)).write(")::text").String()
	}
	query := c.statement("WITH sqlock_picked AS MATERIALIZED (SELECT ", state, " AS sqlock_before, ")
	on := c.aliasKey(query)
	c.set(c.pick(query).write("), sqlock_claimed AS (UPDATE ", c.table), c.assignments())
	query.write(" FROM (SELECT *, row_number() OVER () AS sqlock_place FROM sqlock_picked) AS sqlock_places WHERE ").join(" AND ", on)
	query.write(" RETURNING ", c.list, ", sqlock_place, (", state, " = sqlock_before) IS TRUE AS sqlock_undone)")
	return query.write(" SELECT ", c.list, ", sqlock_undone FROM sqlock_claimed ORDER BY sqlock_place")
}

func (r Repository[R, K]) claimAtOnce(ctx context.Context, scope *txn.Scope, c claim, witnesses []*column) (claimed []R, err error) {
	query, anyUndone := c.pickAndUpdate(witnesses), false
	err = scope.Read(ctx, query.String(), query.args, relay.All, func(cells relay.Row) error {
		var row R
		var undone bool
		err := cells.Scan(append(c.targets(r.table.Fields(&row)), &undone)...)
		claimed, anyUndone = append(claimed, row), anyUndone || undone
		return err
	})
	if err == nil && anyUndone {
		return nil, c.skipped(scope)
	}
	return result(&claimed, failIfApplied(scope, err))
}

func (r Repository[R, K]) claimInSteps(ctx context.Context, scope *txn.Scope, c claim, witnesses []*column) ([]R, error) {
	picked, err := r.query(ctx, scope, c.pick(c.statement("SELECT ", c.list)))
	if err != nil || len(picked) == 0 {
		return nil, err
	}
	keys := make([][]any, len(picked))
	for i := range picked {
		key, err := r.key(r.table.KeyOf(&picked[i]))
		if err != nil {
			return nil, err
		}
		keys[i] = key.values
	}
	update := c.updateKeys(keys)
	if _, err := scope.ExecContext(ctx, update.String(), update.args...); err != nil {
		return nil, err
	}
	claimed, err := r.readBackMany(ctx, scope, keys)
	if err != nil || len(witnesses) == 0 {
		return claimed, err
	}
	for i := range claimed {
		before, after := r.table.Fields(&picked[i]), r.table.Fields(&claimed[i])
		changed := func(c *column) bool { return !reflect.DeepEqual(before[c.index], after[c.index]) }
		if !slices.ContainsFunc(witnesses, changed) {
			return nil, c.skipped(scope)
		}
	}
	return claimed, nil
}

func (c claim) updateKeys(keys [][]any) *statement {
	table, assignments := c.table+c.through(c.layout.KeyIndex), c.assignments()
	if !c.Entangled {
		query := c.set(c.statement("UPDATE ", c.keepRange(keys), table), assignments).write(" WHERE ")
		c.keyIn(query, keys)
		return query
	}
	// MySQL shows each assignment the results of those before it, so all are
	// computed first. LIMIT keeps that subquery from being merged away.
	query := c.statement("UPDATE ", c.keepRange(keys), "(SELECT ")
	on := c.aliasKey(query)
	computed := slices.Clone(assignments)
	for i, set := range assignments {
		computed[i].To = Fragment{"sqlock_value" + strconv.Itoa(i)}
		query.write(", (").fragment(set.To, c.params).write(") AS ").fragment(computed[i].To, nil)
	}
	c.keyIn(query.write(" FROM ", table, " WHERE "), keys)
	query.write(" LIMIT ", strconv.Itoa(c.limit), c.writeLock, ") AS sqlock_old STRAIGHT_JOIN ", table, " ON ").join(" AND ", on)
	return c.set(query, computed)
}

package support

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"strconv"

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
	if !c.postgres {
		return r.claimInSteps(ctx, scope, c)
	}
	known, err := c.triggers(ctx, scope)
	if err != nil {
		return nil, err
	}
	if known.absent {
		return r.returning(ctx, scope, c.pickAndUpdate())
	}
	return r.claimInSteps(ctx, scope, c)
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

// pickAndUpdate numbers the picked rows, because RETURNING has no order.
func (c claim) pickAndUpdate() *statement {
	query := c.statement("WITH sqlock_picked AS MATERIALIZED (SELECT ")
	on := c.aliasKey(query)
	c.set(c.pick(query).write("), sqlock_claimed AS (UPDATE ", c.table), c.assignments())
	query.write(" FROM (SELECT *, row_number() OVER () AS sqlock_place FROM sqlock_picked) AS sqlock_places WHERE ").join(" AND ", on)
	return query.write(" RETURNING ", c.list, ", sqlock_place) SELECT ", c.list, " FROM sqlock_claimed ORDER BY sqlock_place")
}

// claimInSteps sees each row before and after, so it notices a trigger that skips or undoes a claim.
func (r Repository[R, K]) claimInSteps(ctx context.Context, scope *txn.Scope, c claim) ([]R, error) {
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
	if err != nil || c.version == nil {
		return claimed, err
	}
	version := func(row *R) any { return r.table.Fields(row)[c.version.index] }
	for i := range claimed {
		if reflect.DeepEqual(version(&picked[i]), version(&claimed[i])) {
			return nil, c.skipped(scope)
		}
	}
	return claimed, nil
}

func (c claim) updateKeys(keys [][]any) *statement {
	table, assignments := c.table+c.through(c.layout.KeyIndex), c.assignments()
	if !c.Entangled || c.postgres {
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

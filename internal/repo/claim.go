package repo

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/txn"
)

// A claim is one call of a Claim.
type claim struct {
	*plan
	Claim
	params []any
	limit  int
	// guards are further conditions, which do not depend on the row.
	guards []expr
	// only and except, unless they are empty, narrow the claim by the rows' keys.
	only, except [][]any
}

// Claim takes up to limit rows that nobody holds, by the layout's nth claim.
func (t Table) Claim(ctx context.Context, n, limit int, params []any, rows any) error {
	p := t.plan
	if p.unusable != nil || limit == 0 {
		return p.unusable
	}
	if limit < 0 || limit > maxKeys(p.key) {
		return fmt.Errorf("sqlock: %s: a claim takes from 0 to %d rows, not %d", p.name, maxKeys(p.key), limit)
	}
	wanted := claim{plan: p, Claim: p.layout.Claims[n], params: params, limit: limit}
	var claimed []any
	c := t.call("Claim", func(ctx context.Context, scope *txn.Scope) (err error) {
		if claimed, err = wanted.take(ctx, scope); err != nil || len(wanted.Set) > 0 {
			return err
		}
		return p.holdAcrossNodes(ctx, scope, claimed)
	})
	// Above this level InnoDB locks gaps, and workers wait for each other.
	c.alone.Isolation = sql.LevelReadCommitted
	if p.engine.UpdateReturns && len(wanted.Set) > 0 {
		p.allowShortcut(ctx, c, func(on *txn.Autocommit, columns shape) (_ txn.Func, err error) {
			claimed, err = wanted.takeAlone(on, columns)
			return unless(len(claimed) > 0 || err != nil, c.work), err
		})
	}
	err := c.run(ctx)
	if err == nil && len(claimed) > 0 {
		copyRows(rows, claimed)
	}
	return err
}

func (c claim) take(ctx context.Context, scope *txn.Scope) ([]any, error) {
	if len(c.Set) == 0 {
		return c.lockFree(ctx, scope)
	}
	// The witnesses are the columns that show whether a trigger has undone a claim. The version
	// shows it by not moving. With no version, it shows as a row in which no column has changed.
	witnesses := []*column{c.version}
	if c.version == nil {
		known, err := c.triggers(ctx, scope)
		if err != nil {
			return nil, err
		}
		witnesses = nil
		if known.MayUndo {
			witnesses = c.columns
		}
	}
	if c.engine.UpdateReturns {
		return c.takeAtOnce(ctx, scope, witnesses)
	}
	return c.takeInSteps(ctx, scope, witnesses)
}

// pick completes a SELECT that locks the rows to claim. It passes over those
// that the claim would take out of their bounds.
func (c claim) pick(query *statement) *statement {
	query.write(" FROM ", c.table, c.engine.Syntax.Through(c.Index), " WHERE (").fragment(c.Where, c.params).write(")")
	for _, condition := range slices.Concat(c.alive, c.guards) {
		query.write(" AND ").add(condition)
	}
	if len(c.only) > 0 {
		c.keyIn(query.write(" AND "), c.key, c.only)
	}
	if len(c.except) > 0 {
		c.keyIn(query.write(" AND NOT ("), c.key, c.except)
		query.write(")")
	}
	for _, set := range c.Set {
		if column := c.column(set.Column); column.counter != nil {
			for _, l := range c.limits(column) {
				query.write(" AND COALESCE((").fragment(set.To, c.params).write("), 0)", l.operator(), decimalText(l.value))
			}
		}
	}
	for _, r := range c.relations {
		if slices.ContainsFunc(c.Set, func(set Assignment) bool { return set.Column == r.low.Label || set.Column == r.high.Label }) {
			c.newValue(c.newValue(query.write(" AND "), r.low).write(" <= "), r.high)
		}
	}
	if len(c.Set) > 0 {
		for _, room := range c.complete(write{}).checks {
			query.write(" AND ").add(room.holds)
		}
	}
	// The limit is in the text, because the planner would take a bound parameter for a tenth of the table.
	return query.write(" ORDER BY ").fragment(c.OrderBy, c.params).write(" LIMIT ", strconv.Itoa(c.limit), c.writeLock, " SKIP LOCKED")
}

// newValue writes the number that a column will have once it is claimed.
func (c claim) newValue(query *statement, column *column) *statement {
	i := slices.IndexFunc(c.Set, func(set Assignment) bool { return set.Column == column.Label })
	if i < 0 {
		return query.write(column.orZero())
	}
	query.write("COALESCE(")
	if column.isInteger() || column.unit != nil {
		return query.write("CAST((").fragment(c.Set[i].To, c.params).write(") AS DECIMAL(65, ", strconv.Itoa(column.Scale), ")), 0)")
	}
	return query.write("(").fragment(c.Set[i].To, c.params).write("), 0)")
}

// assignments returns the assignments of on_write, followed by the claim's own.
func (c claim) assignments() (all []Assignment) {
	for _, column := range c.columns {
		if column.OnWrite != "" {
			all = append(all, Assignment{Column: column.Label, To: Fragment{column.OnWrite}})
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
func (p *plan) aliasKey(query *statement) (on []expr) {
	var aliased []expr
	for i, column := range p.key {
		alias := "sqlock_key" + strconv.Itoa(i)
		aliased, on = append(aliased, text(column.quoted+" AS "+alias)), append(on, text(column.quoted+" = "+alias))
	}
	query.join(", ", aliased)
	return on
}

// pickAndUpdate builds one statement that picks rows and claims them. It numbers the picked rows,
// because RETURNING has no order. Its last column is true for a row whose witnesses have not changed.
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

func (c claim) takeAtOnce(ctx context.Context, scope *txn.Scope, witnesses []*column) ([]any, error) {
	var undone, anyUndone bool
	claimed, err := c.query(ctx, scope, c.pickAndUpdate(witnesses), func(any) { anyUndone = anyUndone || undone }, &undone)
	if err == nil && anyUndone {
		return nil, c.skipped(scope)
	}
	return claimed, failIfApplied(scope, err)
}

// takeAlone does what takeAtOnce does, with no transaction. If it claims no rows, the
// plain path tries again and decides the result.
func (c claim) takeAlone(on *txn.Autocommit, columns shape) ([]any, error) {
	sets := func(column *column) bool {
		return slices.ContainsFunc(c.Set, func(set Assignment) bool { return set.Column == column.Label })
	}
	if c.mayWait(columns, sets) {
		return nil, nil
	}
	c.guards = c.stillNoTriggers()
	rows, applied, err := on.Write(c.updateFree().forRows(record.All))
	if !applied {
		return nil, err
	}
	claimed := make([]any, len(rows))
	return claimed, txn.Deliver(func() error {
		for i, cells := range rows {
			claimed[i] = c.model.newRow()
			if err := cells.First(len(c.columns)).Scan(c.targets(claimed[i])...); err != nil {
				return err
			}
		}
		return nil
	})
}

// updateFree claims rows that nobody holds, and returns them in order. One row has no order to keep, so it gets a simpler statement.
func (c claim) updateFree() *statement {
	if c.limit > 1 {
		return c.pickAndUpdate(nil)
	}
	query := c.set(c.statement("UPDATE ", c.table), c.assignments())
	query.write(" WHERE (").join(", ", names(c.key)).write(") = (SELECT ").join(", ", names(c.key))
	return c.pick(query).write(") RETURNING ", c.list)
}

func (c claim) takeInSteps(ctx context.Context, scope *txn.Scope, witnesses []*column) ([]any, error) {
	picked, err := c.lockFree(ctx, scope)
	if err != nil || len(picked) == 0 {
		return nil, err
	}
	keys := make([][]any, len(picked))
	for i := range picked {
		key, err := c.keyOfRow(picked[i])
		if err != nil {
			return nil, err
		}
		keys[i] = key.values
	}
	update := c.updateKeys(keys)
	if _, err := exec(ctx, scope, update); err != nil {
		return nil, err
	}
	claimed, err := c.readBackMany(ctx, scope, keys)
	for i := 0; err == nil && c.engine.Certifies && i < len(claimed); i++ {
		if reflect.DeepEqual(picked[i], claimed[i]) { // No write of this row will reach the other nodes.
			err = c.holdAcrossNodes(ctx, scope, claimed[i:i+1])
		}
	}
	if err != nil || len(witnesses) == 0 {
		return claimed, err
	}
	for i := range claimed {
		before, after := c.model.Fields(picked[i]), c.model.Fields(claimed[i])
		changed := func(c *column) bool { return !reflect.DeepEqual(before[c.index], after[c.index]) }
		if !slices.ContainsFunc(witnesses, changed) {
			return nil, c.skipped(scope)
		}
	}
	return claimed, nil
}

func (c claim) updateKeys(keys [][]any) *statement {
	table, assignments := c.byKeyIndex(), c.assignments()
	if !c.Entangled {
		query := c.set(c.statement("UPDATE ", c.keepRange(keys), table), assignments).write(" WHERE ")
		c.keyIn(query, c.key, keys)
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
	c.keyIn(query.write(" FROM ", table, " WHERE "), c.key, keys)
	query.write(" LIMIT ", strconv.Itoa(c.limit), c.writeLock, ") AS sqlock_old STRAIGHT_JOIN ", table, " ON ").join(" AND ", on)
	return c.allowJoin(c.set(query, computed))
}

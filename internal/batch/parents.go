package batch

import (
	"cmp"
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

// This file is about the rows that the calls' foreign keys lead to.

const lacksParent = "a parent row that is held or missing"

// holdParents locks the parents of some rows, and reports which rows lack one. A write that waited for its parent would
// hold other calls' rows meanwhile, which could make a deadlock.
func (b *batch) holdParents(ctx context.Context, t *lockedTable, rows []func(place int) any) (lacks []bool, _ error) {
	lacks = make([]bool, len(rows))
	for _, key := range t.rules.Parents {
		if !key.Lockable {
			continue
		}
		held, wanted := b.heldBy(key), make([][]any, len(rows))
		for i, values := range rows {
			if parent := key.ParentOf(values); parent != nil && (held == nil || !b.holds(held, parent)) {
				wanted[i] = parent
			}
		}
		if err := b.promptly(0, func() error { return t.shaped.LockParents(ctx, b.scope, key, wanted, lacks) }); err != nil {
			return nil, err
		}
	}
	return lacks, nil
}

// heldBy returns the batch's table whose own key a foreign key leads to, if there is one.
func (b *batch) heldBy(key table.ForeignKey) *lockedTable {
	for _, t := range b.tables {
		if t.shaped.IsParentBy(key) && key.Schema == t.Layout.Schema && t.shaped.HasKeyOf(key) {
			return t
		}
	}
	return nil
}

func (b *batch) holds(t *lockedTable, key []any) bool {
	id := rowID{t.Table, value.Identity(key)}
	return b.added[id] || b.rows[id] != nil && !b.rows[id].missing
}

// holdParentsOf comes before inserts are sent in turn. It tells lacking the place of each one that
// lacks a parent. That may be a row which is yet to be inserted, so its call has to run stepwise.
func (b *batch) holdParentsOf(ctx context.Context, inserts []draftInsert, lacking func(place int)) (outcome error) {
	for _, t := range b.tables {
		var rows []func(int) any
		var places []int
		for i, insert := range inserts {
			if insert.table == t.Table {
				rows, places = append(rows, insert.row.At), append(places, i)
			}
		}
		lacks, err := b.holdParents(ctx, t, rows)
		if err != nil {
			return err
		}
		for i, lacksOne := range lacks {
			if lacksOne {
				lacking(places[i])
				outcome = errShowAgain
			}
		}
	}
	return outcome
}

// checkParents comes before a wave is sent. It sends away the calls whose rows lack a parent, or have one that only a later call adds.
func (b *batch) checkParents(ctx context.Context, f *flight, w wave) (outcome error) {
	var rows []func(int) any
	var owners []*member
	for _, part := range w.parts {
		for i := 0; len(w.table.rules.Parents) > 0 && i < len(part.inserts); i++ {
			rows, owners = append(rows, part.inserts[i].row.At), append(owners, part.member)
		}
	}
	for _, key := range w.table.rules.Parents {
		adders := b.addersOf(key)
		if len(adders) > 0 && key.Lockable { // The parents have to be there to be locked.
			if err := f.send(ctx); err != nil {
				return err
			}
		}
		for i := 0; len(adders) > 0 && i < len(rows); i++ {
			if adder := adders[value.LooseIdentity(key.ParentOf(rows[i]))]; adder != nil && adder.number > owners[i].number {
				owners[i].sendAway("a parent row that a later call adds")
				outcome = errShowAgain
			}
		}
	}
	lacks, err := b.holdParents(ctx, w.table, rows)
	for i, lacksOne := range lacks {
		if lacksOne {
			owners[i].sendAway(lacksParent)
			outcome = errShowAgain
		}
	}
	return cmp.Or(err, outcome)
}

// addersOf returns the call that has added each row which a foreign key could lead to, among the waves that have been sent.
func (b *batch) addersOf(key table.ForeignKey) map[string]*member {
	adders := map[string]*member{}
	for _, w := range b.waves {
		if !w.table.shaped.IsParentBy(key) {
			continue
		}
		columns := w.table.shaped.ReferencedBy(key)
		for _, part := range w.parts {
			for _, insert := range part.inserts {
				values := table.Pick(insert.row.Values, columns)
				if insert.next != nil && insert.next.key != nil && slices.Equal(columns, w.table.Key) {
					values = insert.next.key
				}
				adders[value.LooseIdentity(values)] = part.member
			}
		}
	}
	return adders
}

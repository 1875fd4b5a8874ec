package repo

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/sqlock/sqlock/internal/batch"
	"github.com/sqlock/sqlock/internal/route"
	"github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
	"github.com/sqlock/sqlock/internal/waiting"
)

// Named is the rows of one table that a CombinedTx may use.
type Named struct {
	Table Table
	// Keys is a slice.
	Keys any
}

// RunCombined runs a CombinedTx. named has an item for each table of a store that has combine set, always in one order.
func RunCombined(ctx context.Context, named []Named, given []*runner.Option, callback func(*batch.CombinedTx) error) error {
	// A store can have tables of several databases. The call queues in a lane of the first table that this runner can use.
	home := named[max(0, slices.IndexFunc(named, func(n Named) bool { return n.Table.unusable == nil }))].Table.With(given)
	if err := home.options.Check(); home.unusable != nil || err != nil {
		return cmp.Or(home.unusable, err)
	}
	return home.do(ctx, func(u *use) error {
		u.running = true // Each table converts its own keys.
		u.foreign = true // It may have rows of several tables, so no error is one table's.
		var rows []batch.Named
		facts := u.facts()
		facts.Singly = ""
		listed := make([]waiting.Call, len(named))
		defer func() {
			for i := range listed {
				listed[i].Leave()
			}
		}()
		for i, n := range named {
			if reflect.ValueOf(n.Keys).Len() == 0 {
				continue
			}
			err := n.Table.do(ctx, func(other *use) error {
				keys, err := other.keysAt("CombinedTx", n.Keys)
				if err != nil {
					return err
				}
				listed[i].Join(other.waiters, other.partition, keys)
				rows = append(rows, batch.Named{Table: other.queues, Keys: keys})
				facts.Singly = cmp.Or(facts.Singly, other.rows.Catalog.Singly(other.partition))
				return nil
			})
			if err != nil {
				return err
			}
		}
		r := route.Choose(u.describe(ctx, route.Call{Operation: route.CombinedTx, Unwieldy: isUnwieldy(rows)}), facts)
		return u.queues.RunCombined(ctx, r, rows, u.options, callback)
	})
}

// isUnwieldy reports whether the keys are too many for a batch, or whether one of them would have the driver run users' code there.
func isUnwieldy(named []batch.Named) bool {
	n := 0
	for _, rows := range named {
		n += len(rows.Keys)
		if slices.ContainsFunc(rows.Keys, func(key table.Key) bool { return slices.ContainsFunc(key.Values, value.IsOpaque) }) {
			return true
		}
	}
	return n > batch.MaxKeys
}

// InCombined returns the table's methods in a CombinedTx.
func (t Table) InCombined(tx *batch.CombinedTx) batch.CombinedTable {
	return tx.Table(t.described, t.unusable, t.latest)
}

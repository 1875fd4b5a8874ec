package repo

import (
	"context"
	"reflect"
	"slices"

	"github.com/sqlock/sqlock/internal/batch"
	"github.com/sqlock/sqlock/internal/route"
	"github.com/sqlock/sqlock/internal/runner"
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
	if home.unusable != nil {
		return home.unusable
	}
	var rows []batch.Named
	facts, partition := home.facts(ctx), home.runner.Pool().PartitionOf(ctx)
	facts.Triggers.Present = false
	for _, n := range named {
		if reflect.ValueOf(n.Keys).Len() == 0 {
			continue
		}
		keys, err := n.Table.keysAt("CombinedTx", n.Keys)
		if err != nil {
			return err
		}
		rows = append(rows, batch.Named{Table: n.Table.queues, Keys: keys})
		if known, _ := n.Table.rows.Catalog.LastTriggers(partition); known.Present {
			facts.Triggers = known
		}
	}
	if err := home.options.Check(); err != nil {
		return err
	}
	r := route.Choose(home.describe(ctx, route.Call{Operation: route.CombinedTx, Unwieldy: batch.IsUnwieldy(rows)}), facts)
	return home.queues.RunCombined(ctx, r, rows, home.options, callback)
}

// InCombined returns the table's methods in a CombinedTx.
func (t Table) InCombined(tx *batch.CombinedTx) batch.CombinedTable {
	return tx.Table(t.queues, t.unusable)
}

package support

import (
	"context"

	"github.com/sqlock/sqlock/internal/batch"
	"github.com/sqlock/sqlock/internal/repo"
	"github.com/sqlock/sqlock/internal/runner"
	"github.com/sqlock/sqlock/retry"
)

// NamedRows are the rows of one table that a combined transaction may use.
type NamedRows struct {
	Rows Rows
	// Keys is a slice of the table's keys.
	Keys any
}

// RunCombined runs a combined transaction. named has an item for each of a store's tables that combine, always in one order.
func RunCombined(ctx context.Context, named []NamedRows, opts []retry.Option, fn func(CombinedTx) error) error {
	tables := make([]repo.Named, len(named))
	for i, rows := range named {
		tables[i] = repo.Named{Table: rows.Rows.Table, Keys: rows.Keys}
	}
	return repo.RunCombined(ctx, tables, runner.Unwrap(opts), func(tx *batch.CombinedTx) error { return fn(CombinedTx{tx}) })
}

// A CombinedTx is one run of a combined transaction's callback.
type CombinedTx struct{ *batch.CombinedTx }

// Rows returns a table's methods in the transaction.
//
//go:noinline
func (c CombinedTx) Rows(rows Rows) CombinedRows { return rows.InCombined(c.CombinedTx) }

// CombinedRows is [Rows] in a combined transaction.
type CombinedRows = batch.CombinedTable

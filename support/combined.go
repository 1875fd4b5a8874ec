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
		tables[i] = repo.Named{Table: rows.Rows.table, Keys: rows.Keys}
	}
	return repo.RunCombined(ctx, tables, runner.Unwrap(opts), func(tx *batch.CombinedTx) error { return fn(CombinedTx{tx}) })
}

// A CombinedTx is one run of a combined transaction's callback.
type CombinedTx struct{ tx *batch.CombinedTx }

// AfterCommit registers a hook.
func (c CombinedTx) AfterCommit(hook func(context.Context)) { c.tx.AfterCommit(hook) }

// SetReceipt stores a receipt with the call's idempotency key.
func (c CombinedTx) SetReceipt(receipt []byte) error { return c.tx.SetReceipt(receipt) }

// Rows returns a table's methods in the transaction.
//
//go:noinline
func (c CombinedTx) Rows(rows Rows) CombinedRows { return CombinedRows{rows.table.InCombined(c.tx)} }

// CombinedRows is [Rows] in a combined transaction.
type CombinedRows struct{ table batch.CombinedTable }

// Get reads a named row.
func (r CombinedRows) Get(key, row any) error { return r.table.Get(key, row) }

// Modify lets change edit a named row.
func (r CombinedRows) Modify(key any, change func(row any) error, stored any) error {
	return r.table.Modify(key, change, stored)
}

// Add adds delta to a counter, and stores its new value in the integer that value points to.
func (r CombinedRows) Add(key any, counter string, delta int64, value any) error {
	return r.table.Add(key, counter, delta, value)
}

// AddDecimal is Add for a decimal counter. delta and value point to values of its field's type.
func (r CombinedRows) AddDecimal(key any, counter string, delta, value any) error {
	return r.table.AddDecimal(key, counter, delta, value)
}

// Insert adds a row. If then is set, it is later given a pointer to the stored row.
func (r CombinedRows) Insert(fields []any, then func(stored any) error) { r.table.Insert(fields, then) }

package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// A CombinedTx is one run of a callback, in a batch or singly.
type CombinedTx struct {
	job   *job
	way   way
	phase phase
	// failure is the first error of a method that fails the call, whatever the callback returns.
	failure error
	// thens has the functions of InsertThen that are yet to run, with their rows.
	thens []*then
	hooks []func(context.Context)
}

// A way carries out a CombinedTx's methods: in memory for a draft, or else
// as statements. A row is given by its position in the job's rows.
type way interface {
	get(place int) (record.Row, error)
	getOrInsert(place int, row table.NewRow) (_ record.Row, created bool, _ error)
	write(place int, w *table.OneWrite) error
	// insert sees to it that next, if it is set, gets the stored row.
	insert(table *Table, row table.NewRow, next *then) error
	setReceipt(receipt []byte) error
}

type phase int

const (
	inCallback phase = iota
	// inChange means that the function given to Modify is running. A write from inside it could be overwritten.
	inChange
	inThen
	// outside means that none of the call's code is running.
	outside
)

// A then is a function that was given to InsertThen.
type then struct {
	run func(stored any) error
	// stored points to the row, once it has been inserted.
	stored any
	// key is set with it, if a batch has merged the insert.
	key []any
}

var (
	errOutside  = errors.New("sqlock: the CombinedTx was used after its callback had returned")
	errInChange = errors.New("sqlock: a function given to Modify in a CombinedTx may only edit its row; read and write other rows before or after it")
	errInThen   = errors.New("sqlock: a function given to InsertThen may only insert, set the receipt and add hooks")
)

// call runs some of the call's own code, and returns the error that the call then has.
func (tx *CombinedTx) call(as phase, code func() error) error {
	tx.phase = as
	defer func() { tx.phase = outside }()
	err := code()
	return txn.Outcome(err, tx.failure)
}

// callThens runs the functions whose rows are stored, in order.
func (tx *CombinedTx) callThens() error {
	for len(tx.thens) > 0 && tx.thens[0].stored != nil {
		next := tx.thens[0]
		tx.thens = tx.thens[1:]
		if err := tx.call(inThen, func() error { return next.run(next.stored) }); err != nil {
			return err
		}
	}
	return nil
}

func (tx *CombinedTx) fail(err error) error {
	if tx.failure == nil {
		tx.failure = err
	}
	return err
}

// usable reports whether the CombinedTx has not failed. It panics if the call's code
// has returned, since the caller could not otherwise be told that nothing was done.
func (tx *CombinedTx) usable() bool {
	if tx.phase == outside {
		panic(errOutside)
	}
	return tx.failure == nil
}

// AfterCommit registers a hook.
func (tx *CombinedTx) AfterCommit(hook func(context.Context)) {
	if tx.usable() {
		tx.hooks = append(tx.hooks, hook)
	}
}

// SetReceipt stores a receipt with the call's idempotency key.
func (tx *CombinedTx) SetReceipt(receipt []byte) error {
	if !tx.usable() {
		return tx.failure
	}
	return tx.fail(tx.way.setReceipt(receipt))
}

// A CombinedTable has the methods of one table in a CombinedTx.
type CombinedTable struct {
	tx    *CombinedTx
	table *Table
	// unusable is why there is no table.
	unusable error
}

// Table returns a table's methods in the transaction. If unusable is set, they all give that error.
// latest returns the table as a partition has it, unless the call has named rows of it.
func (tx *CombinedTx) Table(described *Table, unusable error, latest func(partition string) *Table) CombinedTable {
	if unusable != nil {
		return CombinedTable{tx: tx, unusable: unusable}
	}
	if i := slices.IndexFunc(tx.job.rows, func(row namedRow) bool { return row.table.Catalog == described.Catalog }); i >= 0 {
		return CombinedTable{tx: tx, table: tx.job.rows[i].table}
	}
	return CombinedTable{tx: tx, table: latest(tx.job.partition)}
}

// find returns the place of a row that the call has named, and its key.
func (t CombinedTable) find(pointer any) (place int, key table.Key, err error) {
	switch {
	case !t.tx.usable():
		return 0, key, t.tx.failure
	case t.tx.phase == inChange:
		return 0, key, t.tx.fail(errInChange)
	case t.tx.phase == inThen:
		return 0, key, t.tx.fail(errInThen)
	case t.unusable != nil:
		return 0, key, t.unusable
	}
	if key, err = t.table.KeyAt(nil, pointer); err != nil {
		return 0, key, err
	}
	place, named := t.tx.job.place(namedRow{table: t.table, id: value.Identity(key.Values)})
	if !named {
		err = t.tx.fail(fmt.Errorf("sqlock: %s: the row %v is not among the keys of this CombinedTx; name it there, in the same spelling", t.table.Name, key.Typed()))
	}
	return place, key, err
}

// Get reads a row as the call has left it.
func (t CombinedTable) Get(key, row any) error {
	place, _, err := t.find(key)
	if err != nil {
		return err
	}
	cells, err := t.tx.way.get(place)
	if err != nil {
		return err
	}
	return value.ResetOn(row, t.table.Into(row)(cells))
}

// GetOrInsert reads the named row that has a new row's key, or else inserts that.
func (t CombinedTable) GetOrInsert(fields []any, stored any) (created bool, _ error) {
	if t.unusable != nil {
		return false, t.unusable
	}
	row, err := t.table.NewRow(fields)
	if err != nil {
		return false, err
	}
	if !row.Key.IsComplete() {
		return false, fmt.Errorf("sqlock: %s: GetOrInsert needs a whole key, but a part of it is nil; use Insert for a key that the server chooses", t.table.Name)
	}
	place, _, err := t.find(row.Key.Pointer)
	if err != nil {
		return false, err
	}
	cells, created, err := t.tx.way.getOrInsert(place, row)
	if err != nil {
		return false, err
	}
	if err = value.ResetOn(stored, t.table.Into(stored)(cells)); err != nil && created {
		return false, t.tx.fail(err)
	}
	return created, err
}

// Modify lets callback edit a row.
func (t CombinedTable) Modify(key any, callback func(row any) error, stored any) error {
	place, k, err := t.find(key)
	if err != nil {
		return err
	}
	edit := func(cells record.Row) ([]table.Change, error) {
		t.tx.phase = inChange
		defer func() { t.tx.phase = inCallback }()
		return t.table.Edit(cells, callback)
	}
	return value.ResetOn(stored, t.tx.way.write(place, &table.OneWrite{Key: k, Edit: edit, Keep: t.table.Into(stored)}))
}

// Add adds to an integer counter.
func (t CombinedTable) Add(key any, counter string, delta int64, result any) error {
	return t.add(key, table.Sum{Counter: counter, Whole: delta, Result: result})
}

// AddDecimal adds to a decimal counter.
func (t CombinedTable) AddDecimal(key any, counter string, delta, result any) error {
	return t.add(key, table.Sum{Counter: counter, Decimal: delta, Result: result})
}

func (t CombinedTable) add(key any, sum table.Sum) error {
	place, k, err := t.find(key)
	if err != nil {
		return err
	}
	w, err := t.table.Adding(k, sum)
	if err != nil {
		return err
	}
	return value.ResetOn(sum.Result, t.tx.way.write(place, w))
}

// Insert adds a row. If next is set, it is given a pointer to the stored row once the callback has returned.
func (t CombinedTable) Insert(fields []any, next func(stored any) error) {
	if !t.tx.usable() {
		return
	}
	if t.tx.fail(t.unusable) != nil {
		return
	}
	var waiting *then
	if next != nil {
		waiting = &then{run: next}
		t.tx.thens = append(t.tx.thens, waiting)
	}
	rows, err := t.table.NewRows(1, func(int) []any { return fields })
	if err == nil {
		err = t.tx.way.insert(t.table, rows[0], waiting)
	}
	_ = t.tx.fail(err)
}

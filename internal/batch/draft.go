package batch

import (
	"errors"
	"slices"

	"github.com/sqlock/sqlock/internal/ledger"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

// errUnforeseen is what a method gives in a batch if only the server can tell its result. The callback then runs again, singly.
var errUnforeseen = errors.New("sqlock: only the server can tell this result, so the callback will run again in a transaction of its own")

// A draft is what one call has done in a batch, in memory. It implements way for a CombinedTx in a batch.
//
// It is written on the caller's goroutine. It shares no changing state with the batch,
// because the batch may go on while a slow callback is still running.
type draft struct {
	job *job
	// rows has an item for each of the job's.
	rows []draftRow
	// tx is nil for a OneWrite.
	tx      *CombinedTx
	inserts []draftInsert
	receipt []byte

	// At most one of these is set. own has the changes of a OneWrite that needs an UPDATE of its own.
	refusal error
	alone   bool
	own     *store.Write
}

type draftRow struct {
	table *lockedTable
	// same is the position of the first draftRow for this row, if the call names it by
	// several spellings. That one holds the row's state.
	same    int
	cells   record.Row
	written bool
}

type draftInsert struct {
	table *Table
	row   table.NewRow
	next  *then
}

// run runs the job.
func (d *draft) run() {
	if w := d.job.write; w != nil {
		d.conclude(d.write(0, w))
		return
	}
	d.tx = &CombinedTx{job: d.job, way: d}
	d.guarded(func() error { return d.tx.call(inCallback, func() error { return d.job.callback(d.tx) }) })
}

// runThens runs the functions of InsertThen whose rows have been stored.
func (d *draft) runThens() { d.guarded(d.tx.callThens) }

func (d *draft) guarded(code func() error) {
	defer func() {
		if d.alone {
			_ = recover() // The callback may have panicked over errUnforeseen, which is not its caller's affair.
		}
	}()
	d.conclude(code())
	d.job.hooks = d.tx.hooks
}

func (d *draft) conclude(err error) {
	switch {
	case err != nil && len(d.inserts) > 0: // The server might have refused one of those first.
		d.alone = true
	case !d.alone && d.own == nil:
		d.refusal = err
	}
}

func (d *draft) goAlone() error {
	d.alone = true
	if d.tx == nil {
		return errUnforeseen
	}
	return d.tx.fail(errUnforeseen)
}

func (d *draft) get(place int) (record.Row, error) { return d.rows[d.rows[place].same].cells, nil }

func (d *draft) write(place int, w *OneWrite) error {
	row := &d.rows[d.rows[place].same]
	t := row.table
	changes, err := w.changesTo(row.cells)
	if err != nil {
		return err
	}
	// The driver would run users' code on an opaque value, where a stall or a panic would strike the whole batch.
	if slices.ContainsFunc(changes, func(ch table.Change) bool { return t.shaped.Shapes[ch.Column.Index].Keyed || value.IsOpaque(ch.Value) }) {
		return d.goAlone()
	}
	write := table.Write{Key: w.Key, Changes: changes}
	next, certain, refusal := t.Apply(t.shaped.Shapes, row.cells, write)
	switch {
	case (!certain || !t.mayMerge) && d.job.write != nil:
		d.own = &store.Write{Write: write}
		return nil
	case !certain || !t.mayMerge:
		return d.goAlone()
	case refusal != nil:
		return refusal
	case w.Keep(next) != nil:
		return d.goAlone()
	}
	row.cells, row.written = next, true
	return nil
}

func (d *draft) insert(p *Table, row table.NewRow, next *then) error {
	for i, given := range row.Values {
		// Without a strict sql_mode, MySQL refuses such a NULL only in an INSERT of one row.
		if value.IsOpaque(given) || given == nil && !p.Columns[i].Nullable {
			return d.goAlone()
		}
	}
	if d.inserts == nil {
		d.inserts = make([]draftInsert, 0, len(d.rows)) // As a rule, each row gets an entry.
	}
	d.inserts = append(d.inserts, draftInsert{p, row, next})
	return nil
}

func (d *draft) setReceipt(receipt []byte) error {
	if !d.job.options.HasKey() || len(receipt) > ledger.MaxReceipt {
		return d.goAlone() // The plain path has the error.
	}
	d.receipt = append([]byte{}, receipt...)
	return nil
}

package batch

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sqlock/sqlock/internal/ledger"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

// errUnforeseen is what a method gives in a batch if only the server can tell its result. The callback then runs again, stepwise.
var errUnforeseen = errors.New("sqlock: only the server can tell this result, so the callback will run again")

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

	// steps has all that the call has done to its rows, in order. Its inserts have their places among those.
	steps []step
	bytes int

	refusal error
	// singly is why the call cannot share a transaction, and unknown why it cannot be foreseen. checked is why it cannot be merged.
	singly, unknown, checked string
	// inPlace is why not even its inserts can be merged.
	inPlace string
	// edited has the changes of a OneWrite, so that its callback need not run again on the same row.
	edited    []table.Change
	hasEdited bool
}

// A step is a read of a row or, if it has a row for afterwards, a write.
type step struct {
	place         int
	before, after record.Row
	changes       []table.Change
	// sawRow is set if the call was shown more of the row than the counter that it changes.
	sawRow bool
}

func (s *step) saw(c *table.Column) bool { return s.sawRow || table.Write{Changes: s.changes}.Sets(c) }

type draftRow struct {
	table *lockedTable
	// same is the position of the first draftRow for this row, if the call names it by
	// several spellings. That one holds the row's state.
	same  int
	cells record.Row
	// written is set if the call has changed the row, and guessed if an earlier one has, so that the server does not yet have it.
	written, guessed bool
}

type draftInsert struct {
	table *Table
	row   table.NewRow
	next  *then
	// steps is how many of the call's steps come before it.
	steps int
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
		if d.unknown != "" {
			_ = recover() // The callback may have panicked over errUnforeseen, which is not its caller's affair.
		}
	}()
	d.conclude(code())
	d.job.hooks = d.tx.hooks
}

func (d *draft) conclude(err error) {
	switch {
	case d.unknown != "":
	case err != nil && len(d.inserts) > 0: // The server might have refused one of those first.
		d.unknown = "an error after an insert"
	case err != nil && d.checked != "":
		d.unknown = d.checked
	default:
		d.refusal = err
	}
}

func (d *draft) giveUp(reason string) error {
	d.unknown = cmp.Or(d.unknown, reason)
	if d.tx == nil {
		return errUnforeseen
	}
	return d.tx.fail(errUnforeseen)
}

func (d *draft) note(s step) *step {
	if d.steps == nil {
		d.steps = make([]step, 0, len(d.rows)) // As a rule, each row has one.
	}
	d.steps = append(d.steps, s)
	return &d.steps[len(d.steps)-1]
}

func (d *draft) get(place int) (record.Row, error) {
	place = d.rows[place].same
	if row := &d.rows[place]; (row.written || row.guessed) && row.table.rules.HasRunningClock() {
		return record.Row{}, d.giveUp("the running clock of " + row.table.Name)
	}
	return d.note(step{place: place, before: d.rows[place].cells, sawRow: true}).before, nil
}

func (d *draft) getOrInsert(place int, _ table.NewRow) (_ record.Row, created bool, _ error) {
	row, err := d.get(place) // A draft has no missing row.
	return row, false, err
}

func (d *draft) write(place int, w *table.OneWrite) error {
	place = d.rows[place].same
	row := &d.rows[place]
	if d.tx != nil && w.Edit != nil && row.table.rules.HasRunningClock() { // Unlike a lone Modify, it cannot be given its row again later.
		return d.giveUp("the running clock of " + row.table.Name)
	}
	changes, err := w.ChangesTo(row.cells)
	t, s := row.table, d.note(step{place: place, before: row.cells, sawRow: true})
	if err != nil {
		return err
	}
	d.edited, d.hasEdited = changes, d.tx == nil
	// The driver would run users' code on an opaque value, which has to happen on its caller's goroutine.
	if slices.ContainsFunc(changes, func(ch table.Change) bool { return value.IsOpaque(ch.Value) }) {
		return d.giveUp("a value that only the driver can encode")
	}
	write := table.Write{Key: w.Key, Changes: changes}
	f := t.Apply(t.rules, t.now, row.cells, write)
	switch {
	case f.Refusal != nil:
		return f.Refusal
	case f.Unknown != "":
		return d.giveUp(f.Unknown)
	case f.Checked != "" && slices.EqualFunc(row.cells.Cells, f.Row.Cells, value.SameCell): // MySQL would not count it.
		return d.giveUp(f.Checked)
	case w.Keep(f.Row) != nil:
		return d.giveUp("a row that could not be scanned")
	}
	for _, ch := range changes {
		d.bytes += value.SizeOf(ch.Value)
	}
	s.after, s.changes, s.sawRow = f.Row, changes, w.Edit != nil
	row.cells, row.written, d.checked = f.Row, true, cmp.Or(d.checked, f.Checked)
	return nil
}

func (d *draft) insert(p *Table, row table.NewRow, next *then) error {
	for i, given := range row.Values {
		// Without a strict sql_mode, MySQL refuses such a NULL only in an INSERT of one row.
		if value.IsOpaque(given) || given == nil && !p.Columns[i].Nullable {
			return d.giveUp("the value of " + p.Name + "." + p.Columns[i].Label)
		}
	}
	if d.inserts == nil {
		d.inserts = make([]draftInsert, 0, len(d.rows)) // As a rule, each row gets an entry.
	}
	d.inserts, d.bytes = append(d.inserts, draftInsert{p, row, next, len(d.steps)}), d.bytes+value.SizeOfAll(row.Values)
	return nil
}

func (d *draft) setReceipt(receipt []byte) error {
	if !d.job.takesReceipt(receipt) {
		return d.giveUp("its receipt")
	}
	d.receipt, d.bytes = append([]byte{}, receipt...), d.bytes+len(receipt)
	return nil
}

func (j *job) takesReceipt(receipt []byte) bool {
	return j.options.HasKey() && len(receipt) <= ledger.MaxReceipt
}

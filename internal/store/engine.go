package store

import (
	"context"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// An Engine has the operations whose statements differ between engines. Each gets the Table that it works on.
// A Write that it is given is complete, and goes by the table's own key.
type Engine interface {
	Syntax() Syntax
	// Column returns the SQL for a column's values, and what the drivers do with them.
	Column(spec table.ColumnSpec, quoted string) (ColumnSQL, value.Habits)

	// Update sends the UPDATE of one row, with more tests in its WHERE. It returns the row if the UPDATE has counted it.
	// It corrects known if the statement shows a newer trigger.
	Update(ctx context.Context, t *Table, scope *txn.Scope, w Write, known *catalog.Triggers, guards []Expr) (_ record.Row, counted bool, _ error)
	// Unchecked reports whether Update may be tried before the row is locked and checked. The guards then test
	// what that check would: that the row is still the one that was Shown, and that no trigger has been added.
	Unchecked(t *Table, w Write, known catalog.Triggers) (guards []Expr, ok bool)
	// Evidence weighs what is known of an UPDATE.
	Evidence(t *Table, known catalog.Triggers, before, after record.Row, counted bool) table.Evidence
	// AfterUpdate follows the UPDATE of rows, before they are read back.
	AfterUpdate(ctx context.Context, t *Table, scope *txn.Scope, changes []table.Change, keys [][]any) error
	// Stamp returns SQL for a text that changes with a row, or "". live is the table's definition.
	Stamp(t *Table, live *catalog.Definition) string
	// LastWriter says who wrote a row that the transaction has locked, which is now at this version.
	LastWriter(ctx context.Context, t *Table, scope *txn.Scope, key table.Key, version int64) (Writer, error)
	// TryDelete sends a DELETE, which leaves no trace unless it deletes a row.
	TryDelete(ctx context.Context, t *Table, scope *txn.Scope, statement *Statement) (deleted bool, _ error)

	// Insert stores rows that fit in one INSERT, and returns them as they were stored.
	Insert(ctx context.Context, t *Table, scope *txn.Scope, rows []table.NewRow) ([]any, error)
	// FitTogether reports whether two rows can share an Insert.
	FitTogether(t *Table, a, b table.NewRow) bool
	// InsertUnlessTaken returns nil, and leaves no trace, if a unique key is taken.
	InsertUnlessTaken(ctx context.Context, t *Table, scope *txn.Scope, row table.NewRow) (stored any, _ error)
	// Probe comes before a Put, and reports whether an UPDATE should be tried first. It may find out by inserting the row.
	Probe(ctx context.Context, t *Table, scope *txn.Scope, row table.NewRow) (mayExist bool, inserted any, _ error)
	// Resolve runs a search by a further key, for a caller that will lock the rows by their own keys. again is set if
	// an earlier answer proved wrong. current is false if a row that it has missed may be there all the same.
	Resolve(ctx context.Context, scope *txn.Scope, s Search, by *table.FurtherKey, keys [][]any, lock engine.Lock, again bool) (_ []*Match, current bool, _ error)
	// Claim takes rows for a claim that sets columns. Unless one of the witnesses changes, a trigger has undone that.
	Claim(ctx context.Context, scope *txn.Scope, c Claim, known *catalog.Triggers, witnesses []*table.Column) ([]any, error)
	// GroupName returns SQL for a text that all rows of a group have, in any session. Other groups seldom have the same.
	GroupName(t *Table, group []*table.Column) Expr
	// LockGroups takes those of the locks that are free, until the transaction ends.
	LockGroups(ctx context.Context, t *Table, scope *txn.Scope, locks []int64) (got map[int64]bool, _ error)

	Shortcuts
	Bulk
}

// A Writer is who wrote a row, as a transaction sees it.
type Writer int

// The writers.
const (
	Unknown Writer = iota
	Self
	Another
)

// Shortcuts are the writes that an engine can make with no transaction. Each skips a row that someone holds. If one changes
// nothing it returns false, and the call goes on in a transaction, which also finds the right error.
type Shortcuts interface {
	// Offers says which calls on the table can try one.
	Offers(t *Table) Offers
	UpdateAlone(t *Table, on *txn.Autocommit, w Write, keep func(record.Row) error) (done bool, _ error)
	ClaimAlone(on *txn.Autocommit, c Claim) ([]any, error)
}

// Offers says what an engine can do to one table, as long as that has no triggers.
type Offers struct {
	// UpdateAlone is for any update, and ModifyAlone only for one whose row has been read.
	UpdateAlone, ModifyAlone, ClaimAlone bool
	// Foresight is set if knowing the row that a write will leave spares a statement.
	Foresight bool
}

// Bulk has the statements with which a batch reads and writes many rows.
type Bulk interface {
	// MatchKeys ends a query with the test for the first n of these keys.
	MatchKeys(t Shaped, query *Statement, keys [][]any) (n int)
	// TestedUpdate returns a statement whose one row counts the rows that had their old values, and were stored as they were sent.
	// It returns nil if there is no such statement.
	TestedUpdate(u BulkUpdate) *Statement
	// InsertMany returns the INSERT for rows that fit in one.
	InsertMany(t Shaped, rows []table.NewRow) *Statement
}

// Syntax has the pieces in which the shared statements differ.
type Syntax struct {
	// Delta goes around a number that is added to an integer column.
	Delta engine.Around
	// Exact goes around the text of a number with so many decimals, and keeps it from being taken for a float.
	Exact func(decimals int) engine.Around
	// Decimals goes around a decimal column, and gives the number of its digits after the point.
	Decimals engine.Around
	// KeysInList is set if a long IN list of single keys is still read in the index's order.
	KeysInList bool
	// RowsInList is set if keys of several columns go in a list too, since a chain of ORs may not be long.
	RowsInList bool
	// SumsInFloats is set if a sum of decimals has to be rounded to be exact.
	SumsInFloats bool
	// ClockIsOurs is set if the server runs in this process, so that its time can be sent as any other.
	ClockIsOurs bool
	// SeeksByRow is set if (a, b) > (1, 2) can start in the middle of an index.
	SeeksByRow bool
	// LocksOnlyOwnRows is set if a locking query locks just the rows that it returns, and none that it or its subqueries read on the way.
	LocksOnlyOwnRows bool
	// KeepRange is the hint that keeps a long list of keys from becoming a scan of the whole index.
	KeepRange string
	// PastInsert is the lock, if any, with which a read sees the row that an insert has just met, although that is newer than the snapshot.
	PastInsert string
	// CheckNow has the rest of the transaction check each constraint at once, on an engine that can defer any. DeferAgain undoes it.
	CheckNow   string
	DeferAgain []string
	// TriggersWriteOwnTable is set if a trigger may run a statement on the table that has fired it.
	TriggersWriteOwnTable bool
	// StopClock has the rest of a session's statements share one time, if a transaction's do not anyway. StartClock undoes it.
	StopClock, StartClock string
	// TriggerTests, if set, returns the SQL for a Table's NoTriggers and NoRewrites.
	TriggerTests func(quoted string, inParts bool) (none, noneAfter string)
}

// ColumnSQL has the SQL for reading, comparing and storing the values of one column.
type ColumnSQL struct {
	// Selected is the column as it appears in a SELECT list.
	Quoted, Selected string
	// Operand goes around a value that the column is ordered against. Stored goes around a value that is stored in the column.
	Operand, Stored engine.Around
	// Ordered is the column as it is ordered against an Operand, and Default its default. Empty, they are Quoted and DEFAULT.
	Ordered, Default string
	// Computed goes around a sum that is stored in the column, and Lowered, if set, around a value that lower(column) is compared with.
	Computed, Lowered engine.Around
	// Subject and Same are the two sides of an = test, which holds for the row that was
	// stored with the value. The test uses the column's collation.
	Subject string
	Same    engine.Around
	// Equals is the whole test that the column equals a value that is not NULL. It is exact, whatever the collation.
	Equals engine.Around
	// Respells, if set, is a test that the column and the value are the same once the server has read and written both.
	Respells engine.Around
	// Clock is a time column as it is compared with Now, which is the server's time at the start of
	// the statement. FromNow goes around the microseconds to add to that time, and gives a value to store.
	Clock, Now string
	FromNow    engine.Around
	// KeepZeroTime is what an UPDATE puts around the codec's ZeroTime, instead of Stored.
	KeepZeroTime engine.Around
}

package engine

// A Column has the properties of a column that affect its SQL. Package repo says what the fields mean.
type Column struct {
	Quoted, Cast     string
	Type             Type
	Precision, Scale int
}

// ValueSQL has the SQL for reading, comparing and storing the values of one column.
type ValueSQL struct {
	// Selected is the column as it appears in a SELECT list. Widened is set if that reads a float as a double.
	Selected string
	Widened  bool
	// Operand goes around a value that the column is ordered against. Stored goes around a value that is stored in the column.
	Operand, Stored Around
	// Subject and Same are the two sides of an = test, which holds for the row that was
	// stored with the value. The test uses the column's collation.
	Subject string
	Same    Around
	// Equals is the whole test that the column equals a value that is not NULL. It is exact, whatever the collation.
	Equals Around

	// DateAsText and ClockAsText are set if drivers would not all send a time.Time's own day, or time of day.
	DateAsText, ClockAsText bool
	// Respells, if set, is a test that the column and the value are the same once the server has read and written both.
	Respells Around
	// NeedsNumber is set if the server would take any text for a number, and read it as 0.
	NeedsNumber bool
	// BytesAreText is set if the bytes that a driver gives for the column are its text form.
	BytesAreText bool
	// ZeroTime, if set, is sent in place of Go's zero time. An UPDATE then puts KeepZeroTime around it, instead of Stored.
	ZeroTime     any
	KeepZeroTime Around
}

// Values returns the SQL for the values of a column.
func (e *Engine) Values(c Column) ValueSQL {
	values := e.Syntax.values(e, c, ValueSQL{Selected: c.Quoted, Subject: c.Quoted})
	if values.Equals == (Around{}) {
		values.Equals = Around{values.Subject + " = " + values.Same.Before, values.Same.After}
	}
	return values
}

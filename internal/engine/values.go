package engine

// A Column is as much of one as changes its SQL. Package support says what the fields mean.
type Column struct {
	Quoted, Cast             string
	Type                     Type
	Digits, Precision, Scale int
}

// ValueSQL is the ways in which a value meets one column.
type ValueSQL struct {
	// Selected is the column in a list of results. Widened is set if that is a double for a float.
	Selected string
	Widened  bool
	// Operand makes the value something to order the column against, and Stored something to store in it.
	Operand, Stored Around
	// Subject = Same holds for the row that was stored with the value, by the column's collation.
	Subject string
	Same    Around
	// Equals is the whole test for a value that is not NULL, exactly whatever the collation.
	Equals Around

	// DateAsText and ClockAsText are set if drivers would not all send a time.Time's own day, or time of day.
	DateAsText, ClockAsText bool
	// Respells, if set, is a test that the column and the value are the same once the server has read and written both.
	Respells Around
	// NeedsNumber is set if the server would take any text for a number, and read it as 0.
	NeedsNumber bool
	// BytesAreText is set if the bytes that a driver gives for the column are its text form.
	BytesAreText bool
	// ZeroTime, if set, is sent for Go's zero time. KeepZeroTime is then Stored for that in an UPDATE.
	ZeroTime     any
	KeepZeroTime Around
}

// Values says how values meet a column.
func (e *Engine) Values(c Column) ValueSQL {
	values := e.Syntax.values(e, c, ValueSQL{Selected: c.Quoted, Subject: c.Quoted})
	if values.Equals == (Around{}) {
		values.Equals = Around{values.Subject + " = " + values.Same.Before, values.Same.After}
	}
	return values
}

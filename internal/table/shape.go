package table

import (
	"database/sql/driver"

	"github.com/sqlock/sqlock/internal/value"
)

// A Shape is what the catalog says of a column. The zero value says that only the server can tell what it would store.
type Shape struct {
	value.Storage
	Nullable bool
	// BaseType is the name of a type that is built into PostgreSQL, with no length or scale. EnumType is that of an enum, as SQL.
	BaseType, EnumType string
	// Checked is why the server has to see each of the column's values, and Default why it has to see each row that leaves the column out.
	Checked, Default string
	// Feeds is set if a generated column is made from the column, and Generated if it is one.
	Feeds, Generated bool
	// Keyed is set if a unique or foreign key depends on the column, so that a write can wait, or be checked only at COMMIT.
	Keyed bool
	Clock Clock
}

// A Clock says how an UPDATE sets a column to the time.
type Clock struct {
	// SQL gives the value. It is empty for a column that is not set so.
	SQL string
	// ByTrigger is set if no UPDATE can store another value. IfChanged is set for MySQL's ON UPDATE.
	ByTrigger, IfChanged bool
	// Runs is set if the time goes on during a transaction.
	Runs bool
}

// stores returns the cell that the column will have for a value, if that is certain. now is the cell that it has.
func (s Shape) stores(given, now driver.Value) (_ driver.Value, certain bool) {
	switch {
	case s.Feeds || s.Keyed || !s.IsKnown():
		return nil, false
	case given == nil:
		return nil, s.Nullable
	}
	return s.Stores(given, now)
}

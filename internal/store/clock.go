package store

import (
	"slices"
	"time"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

// This file is for an engine with ClockIsOurs.

// ourTime returns what a column would hold for this process's time, so many microseconds from now.
func ourTime(c *table.Column, micros int64) time.Time {
	later := time.Now().Add(time.Duration(micros) * time.Microsecond).UTC()
	if c.Type == value.Date {
		return later.Truncate(24 * time.Hour)
	}
	return later
}

// moment returns the SQL for a time in a claim. A column's Clock has the same form as this text.
func (t *Table) moment(m table.Moment, params []any) Expr {
	if i := slices.IndexFunc(t.Columns, func(c *table.Column) bool { return c.Name == m.Column }); i >= 0 {
		return Text(t.SQL(t.Columns[i]).Clock)
	}
	if m.Stored {
		return Param(engine.Around{}, m.Time(params))
	}
	return Param(engine.Around{}, m.Time(params).Format(time.DateTime+".999999999"))
}

// Package mysql is the store.Engine for MySQL and MariaDB.
package mysql

import (
	"fmt"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

type innoDB struct{ server *engine.Engine }

// New returns the operations for a server.
func New(server *engine.Engine) store.Engine { return innoDB{server} }

func around(before, after string) engine.Around { return engine.Around{Before: before, After: after} }

func (e innoDB) Syntax() store.Syntax {
	shared, _ := e.server.Syntax.LockClause(engine.Lock{Shared: true})
	return store.Syntax{
		PastInsert: shared, StopClock: "SET timestamp = @@timestamp", StartClock: "SET timestamp = DEFAULT",
		Delta: around("CAST(", " AS SIGNED)"), Exact: asDecimal, Decimals: around("GREATEST(LOCATE('.', REVERSE(", ")) - 1, 0)"),
		// Past its memory limit, the planner would scan the whole index and lock it.
		KeepRange: "/*+ SET_VAR(range_optimizer_max_mem_size = 0) */ ",
	}
}

// asDecimal casts a parameter to DECIMAL. Without the cast, MySQL compares and adds a decimal and a string as two floats.
func asDecimal(decimals int) engine.Around {
	return around("CAST(", fmt.Sprintf(" AS DECIMAL(65, %d))", decimals))
}

// firstDay is Go's zero time.
const firstDay = "0001-01-01"

func (e innoDB) Column(c table.ColumnSpec, quoted string) (store.ColumnSQL, value.Habits) {
	v := store.ColumnSQL{Quoted: quoted, Selected: quoted, Subject: quoted, Clock: quoted, Now: "NOW(6)", FromNow: around("NOW(6) + INTERVAL ", " MICROSECOND")}
	if c.Moment { // FROM_UNIXTIME gives NULL for a moment that the column cannot hold, which should be refused.
		v.Clock, v.Now, v.FromNow = "UNIX_TIMESTAMP("+quoted+")", thisMoment, around("COALESCE(FROM_UNIXTIME("+laterMoment.Before, laterMoment.After+"), '9999-01-01')")
	}
	// The driver would move a date to its own zone first.
	habits := value.Habits{DateAsText: true, NeedsNumber: c.Type == value.Decimal, NullAsksForNumber: c.AutoIncrement}
	switch {
	case c.Type == value.Decimal:
		v.Operand, v.Same = asDecimal(min(30, 65-c.Precision+c.Scale)), asDecimal(c.Scale)
	case c.Type == value.Text, c.Type == value.Char:
		const before, after = "CAST(CONVERT(", " USING utf8mb4) AS BINARY)"
		v.Equals = around(before+quoted+after+" = "+before, after)
	case c.Type == value.Float32:
		v.Selected, habits.Widened = "CAST("+quoted+" AS DOUBLE)", true
	case c.Type.IsTime() && e.server.RefusesZeroDates:
		// The driver would send Go's zero time as 0000-00-00. It also reads 0000-00-00 as the
		// zero time, so a row that has that date must keep it.
		habits.ZeroTime, v.KeepZeroTime = firstDay, around("IF("+quoted+" < '"+firstDay+"', "+quoted+", ", ")")
	case c.Cast != "":
		v.Same = around("CAST(CONCAT(", ") AS "+c.Cast+")") // A bare parameter would take the type without being rounded.
	}
	return v, habits
}

func (innoDB) MatchKeys(_ store.Shaped, query *store.Statement, keys [][]any) int {
	return query.ListKeys(keys)
}
func (innoDB) TestedUpdate(store.BulkUpdate) *store.Statement { return nil }
func (innoDB) InsertMany(t store.Shaped, rows []table.NewRow) *store.Statement {
	return t.ListRows(rows)
}

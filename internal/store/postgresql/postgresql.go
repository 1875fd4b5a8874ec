// Package postgresql is the store.Engine for PostgreSQL.
package postgresql

import (
	"context"
	"strconv"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

type postgres struct{}

// New returns the operations for a server.
func New(*engine.Engine) store.Engine { return postgres{} }

func around(before, after string) engine.Around { return engine.Around{Before: before, After: after} }

func (postgres) Syntax() store.Syntax {
	return store.Syntax{
		Delta: asBigint, Exact: func(int) engine.Around { return asNumeric }, KeysInList: true, SeeksByRow: true, LocksOnlyOwnRows: true,
		TriggersWriteOwnTable: true, CheckNow: "SET CONSTRAINTS ALL IMMEDIATE",
		DeferAgain: engine.DeferAgainSQL, Decimals: around("scale(", ")"), TriggerTests: catalog.PostgresTriggerTests,
	}
}

// asBigint casts a parameter to bigint. The parameter would otherwise keep the type that its column had when the statement
// was prepared, and a migration can widen the column. With the cast, a value too wide for the column is just not equal.
var asBigint = engine.Around{After: "::bigint"}

var asNumeric = engine.Around{After: "::numeric"}

func (postgres) Column(c table.ColumnSpec, quoted string) (store.ColumnSQL, value.Habits) {
	v := store.ColumnSQL{Quoted: quoted, Selected: quoted, Subject: quoted, Clock: quoted, Now: "statement_timestamp()"}
	v.FromNow = around(v.Now+" + ", "::bigint * interval '1 microsecond'")
	switch {
	case c.Type.IsInteger():
		v.Operand, v.Stored, v.Same = asBigint, asBigint, asBigint
	case c.Type == value.Decimal && c.Precision > 0:
		// A cast would refuse a value that is too large, where it should be just not equal.
		v.Same = around("round(", "::numeric, "+strconv.Itoa(c.Scale)+")")
	case c.Type == value.Text:
		v.Equals = engine.Around{Before: quoted + `::text COLLATE "C" = `}
	case c.Type == value.Char:
		v.Equals = engine.Around{Before: quoted + ` COLLATE "C" = `}
	case c.Type == value.Money:
		asMoney := engine.Around{After: "::numeric::money"}
		v.Selected, v.Operand, v.Stored, v.Same = quoted+"::numeric", asMoney, asMoney, asMoney
	case c.Type == value.UserDefined:
		// The = operator cannot infer a parameter's type from a composite, and does not accept
		// a domain over an enum. CASE gives both sides the column's base type without naming
		// it, and is simplified away before the planner looks for an index.
		v.Subject, v.Same = "(CASE WHEN TRUE THEN "+quoted+" END)", around("(CASE WHEN FALSE THEN "+quoted+" ELSE ", " END)")
	case c.Cast != "":
		v.Same = engine.Around{After: "::" + c.Cast}
	}
	if c.Type == value.Array || c.Type == value.Unspecified {
		v.Respells = around(quoted+"::text = (CASE WHEN FALSE THEN "+quoted+" ELSE "+v.Same.Before, v.Same.After+" END)::text")
	}
	return v, value.Habits{ClockAsText: true, BytesAreText: c.Type != value.Bytes}
}

func (postgres) Resolve(ctx context.Context, scope *txn.Scope, s store.Search, _ *table.FurtherKey, keys [][]any, _ engine.Lock, _ bool) ([]*store.Match, bool, error) {
	matches, err := s.Find(ctx, scope, keys)
	return matches, true, err
}

// Package store has the SQL for users' tables, behind operations such as Lock, Update, Insert, Delete and Claim.
//
// This package has the steps and the statements that all engines share. Each package
// below it is an [Engine], with the rest. Package stores picks the one for a server.
package store

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// A Table is a table on one server.
type Table struct {
	*table.Table
	Server  *engine.Engine
	Engine  Engine
	Syntax  Syntax
	Catalog *catalog.Table
	// Quoted is the table's name, and List has every column, for SELECT and RETURNING.
	Quoted, List string
	// Alive tests that a row has not been deleted. OnWrite is what every UPDATE assigns.
	Alive, OnWrite []Expr
	// BeforeLockKeys, if it is set, locks what has to come before the rows of LockKeys.
	BeforeLockKeys func(ctx context.Context, scope *txn.Scope, keys [][]any) error

	columns []ColumnSQL
	// whole and inParts are empty if there are no such tests, or no need of them.
	whole, inParts triggerTests
	// fullVersion is the highest version.
	fullVersion string
	lastShow    atomic.Pointer[showQuery]
	// revision has the column types that the table was built for, and suffix keeps its statements apart from another revision's.
	revision *catalog.Revision
	suffix   string
	// build returns the table with other types.
	build func(layout *table.Layout) *Table
}

// New returns the table that a description has for one of its layouts.
func New(server *engine.Engine, e Engine, d *table.Description, layout *table.Layout, model table.Model, native value.NativeTypes) *Table {
	build := func(layout *table.Layout) *Table { return newTable(server, e, d, layout, model, native) }
	t := build(layout)
	t.Catalog, t.build = catalog.Of(server, t.Table, d.NoTriggers), build
	described, _ := t.Catalog.LastDefinition("")
	t.revision = described.Revision
	return t
}

func newTable(server *engine.Engine, e Engine, d *table.Description, layout *table.Layout, model table.Model, native value.NativeTypes) *Table {
	t := &Table{Server: server, Engine: e, Syntax: e.Syntax()}
	t.Table = table.New(d, layout, model, native, func(spec table.ColumnSpec) value.Habits {
		c, habits := e.Column(spec, server.Syntax.Quote(spec.Name))
		c.Ordered, c.Default = cmp.Or(c.Ordered, c.Quoted), cmp.Or(c.Default, "DEFAULT")
		if c.Equals == (engine.Around{}) {
			c.Equals = engine.Around{Before: c.Subject + " = " + c.Same.Before, After: c.Same.After}
		}
		if t.columns = append(t.columns, c); spec.OnWrite != "" {
			t.OnWrite = append(t.OnWrite, Text(c.Quoted+" = ("+spec.OnWrite+")"))
		}
		return habits
	})
	t.Quoted, t.List = server.Syntax.QuoteTable(layout.Schema, layout.Table), t.selectList(t.Columns)
	if tests := t.Syntax.TriggerTests; tests != nil && !d.NoTriggers {
		t.whole, t.inParts = newTriggerTests(tests(t.Quoted, false)), newTriggerTests(tests(t.Quoted, true))
	}
	if t.Version != nil {
		t.fullVersion = strconv.FormatUint(min(t.Version.Integers.Highest, math.MaxInt64), 10)
	}
	switch mark := t.SoftDelete; {
	case mark == nil:
	case mark.Type == value.Bool:
		t.Alive = []Expr{Text(t.Q(mark) + " IS NOT TRUE")}
	default:
		t.Alive = []Expr{Text(t.Q(mark) + " IS NULL")}
	}
	return t
}

// SQL returns the SQL for a column's values.
func (t *Table) SQL(c *table.Column) *ColumnSQL {
	if !c.Lowered {
		return &t.columns[c.Index]
	}
	// CASE gives the value the column's collation, and is simplified away before the planner looks for an index.
	sql := t.columns[c.Index]
	sql.Subject, sql.Same = "lower("+sql.Quoted+")", cmp.Or(sql.Lowered, engine.Around{Before: "lower(CASE WHEN FALSE THEN " + sql.Quoted + " ELSE ", After: " END)"})
	return &sql
}

// Q returns a column's quoted name.
func (t *Table) Q(c *table.Column) string { return t.SQL(c).Quoted }

// Names returns the quoted name of each column.
func (t *Table) Names(columns []*table.Column) []Expr {
	list := make([]Expr, len(columns))
	for i, c := range columns {
		list[i] = Text(t.Q(c))
	}
	return list
}

func (t *Table) selectList(columns []*table.Column) string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = t.SQL(c).Selected
	}
	return strings.Join(list, ", ")
}

// orZero is the column with NULL counted as 0.
func (t *Table) orZero(c *table.Column) string {
	if c.Nullable {
		return "COALESCE(" + t.SQL(c).Ordered + ", 0)"
	}
	return t.SQL(c).Ordered
}

// Through is the table with the hint that makes a locking read use an index. That matters because InnoDB
// locks each row that it passes, in the order that it passes them. Only MySQL's layouts name an index.
func (t *Table) Through(index string) string {
	if index == "" || t.Layout.IsView {
		return t.Quoted
	}
	return t.Quoted + " FORCE INDEX (" + t.Server.Syntax.Quote(index) + ")"
}

// ByKeyIndex is the table, as a locking read of several keys must name it.
func (t *Table) ByKeyIndex() string { return t.Through(t.Layout.KeyIndex) }

// WriteLock is the locking clause for the lock that an UPDATE takes anyway.
func (t *Table) WriteLock() string { return t.Server.Syntax.WriteLock }

// UpdateVerb begins an UPDATE of the table.
func (t *Table) UpdateVerb() string { return t.verb("UPDATE ") }

// verb overrules a table that would resolve conflicts by itself. That also overrules its triggers' statements, so it is not always done.
func (t *Table) verb(plain string) string {
	if t.Layout.ResolvesConflicts {
		return plain + "OR ABORT "
	}
	return plain
}

// Skipped fails the scope, since a trigger may have written something else, and returns the reason.
func (t *Table) Skipped(scope *txn.Scope) error {
	err := fmt.Errorf("sqlock: %s: a trigger, rule or policy skipped, undid or moved the write", t.Name)
	scope.Fail(err)
	return err
}

// RefuseTwins fails the scope if a statement for so many keys has met more rows.
func (t *Table) RefuseTwins(scope *txn.Scope, rows, keys int64) error {
	if rows <= keys {
		return nil
	}
	err := fmt.Errorf("sqlock: %s: the key is not unique on the server, where several rows have the same one", t.Name)
	scope.Fail(err)
	return err
}

// Moved returns the error for a written row that cannot be found again.
func (t *Table) Moved() error {
	return fmt.Errorf("sqlock: %s: the row is not under the key that it was written with; a trigger or the column's type changed the key", t.Name)
}

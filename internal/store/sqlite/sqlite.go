// Package sqlite is the store.Engine for SQLite. A transaction that can write has the only write lock, so nothing here waits or races.
package sqlite

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

type sqlite struct{}

// New returns the operations for a file.
func New(*engine.Engine) store.Engine { return sqlite{} }

func around(before, after string) engine.Around { return engine.Around{Before: before, After: after} }

func (sqlite) Syntax() store.Syntax {
	return store.Syntax{
		Exact:        func(int) engine.Around { return around("CAST(", " AS NUMERIC)") },
		Decimals:     around("NULL + ", ""), // A stored text does not say how many its column keeps.
		SumsInFloats: true, KeysInList: true, RowsInList: true, SeeksByRow: true, LocksOnlyOwnRows: true, TriggersWriteOwnTable: true, ClockIsOurs: true,
	}
}

func (sqlite) Column(c table.ColumnSpec, quoted string) (store.ColumnSQL, value.Habits) {
	v := store.ColumnSQL{Quoted: quoted, Selected: quoted, Subject: quoted, Default: defaultOf(c.Default), Lowered: around("lower(", ")")}
	v.Clock = sortable(quoted, c.Type) // A claim may compare any column with a time.
	habits := value.Habits{NullAsksForNumber: c.AutoIncrement, ManySpellings: true}
	switch {
	case c.Type.IsTime():
		v.Subject, v.Same = sortable(quoted, c.Type), around("(SELECT "+sortable("sqlock_time", c.Type)+" FROM (SELECT ", " AS sqlock_time))")
		v.Ordered, v.Operand = v.Subject, v.Same
	case c.Type == value.Decimal: // It is a text of at most 15 digits, which as floats compare and add exactly.
		v.Subject, v.Same = "CAST("+quoted+" AS REAL)", around("CAST(", " AS REAL)")
		v.Ordered, v.Operand, habits.NeedsNumber, habits.DecimalAsText = v.Subject, v.Same, true, true
		v.Computed = around("(SELECT iif(sqlock_sum IS NULL, NULL, printf('%."+strconv.Itoa(c.Scale)+"f', sqlock_sum)) FROM (SELECT ", " AS sqlock_sum))")
	case c.Type == value.JSON && c.Cast == "jsonb":
		v.Selected, v.Stored = "CAST(json("+quoted+") AS BLOB)", around("jsonb(", ")")
		v.Equals = around("json("+quoted+") = json(", ")")
	case c.Type == value.JSON: // It may be stored as a text, a blob or a number.
		v.Selected, v.Equals = "CAST("+quoted+" AS BLOB)", around("CAST("+quoted+" AS TEXT) = ", "")
		if c.Cast == "blob" {
			v.Stored = around("CAST(", " AS BLOB)")
		}
	case c.Type == value.Text:
		v.Equals = around(quoted+" = ", " COLLATE BINARY")
	}
	return v, habits
}

var bareName = regexp.MustCompile(`^[\pL_][\pL\d_$]*$`)

// defaultOf returns a column's default as an expression, since SQLite has no DEFAULT to write in its place. It takes a lone name for a string.
func defaultOf(declared string) string {
	keywords := []string{"NULL", "TRUE", "FALSE", "CURRENT_TIME", "CURRENT_DATE", "CURRENT_TIMESTAMP"}
	switch {
	case declared == "":
		return "NULL"
	case bareName.MatchString(declared) && !slices.Contains(keywords, strings.ToUpper(declared)):
		return "'" + declared + "'"
	case declared[0] == '"':
		return "'" + strings.NewReplacer(`""`, `"`, "'", "''").Replace(declared[1:len(declared)-1]) + "'"
	}
	return "(" + declared + "\n)" // It may end with a comment.
}

func (sqlite) Resolve(ctx context.Context, scope *txn.Scope, s store.Search, _ *table.FurtherKey, keys [][]any, _ engine.Lock, _ bool) ([]*store.Match, bool, error) {
	matches, err := s.Find(ctx, scope, keys)
	return matches, true, err
}

// The write lock covers every group, so they need no names.
func (sqlite) GroupName(*store.Table, []*table.Column) store.Expr { return store.Text("''") }

func (sqlite) LockGroups(_ context.Context, _ *store.Table, _ *txn.Scope, locks []int64) (map[int64]bool, error) {
	got := make(map[int64]bool, len(locks))
	for _, lock := range locks {
		got[lock] = true
	}
	return got, nil
}

// A statement that commits by itself saves no round trip, and can be stored although it gives a context's error.
func (sqlite) Offers(*store.Table) store.Offers { return store.Offers{} }

func (sqlite) UpdateAlone(*store.Table, *txn.Autocommit, store.Write, func(record.Row) error) (bool, error) {
	return false, nil
}

func (sqlite) ClaimAlone(*txn.Autocommit, store.Claim) ([]any, error) { return nil, nil }

func (sqlite) Stamp(*store.Table, *catalog.Definition) string { return "" }

func (sqlite) LastWriter(context.Context, *store.Table, *txn.Scope, table.Key, int64) (store.Writer, error) {
	return store.Self, nil
}

func (sqlite) MatchKeys(_ store.Shaped, query *store.Statement, keys [][]any) int {
	return query.ListKeys(keys)
}

func (sqlite) TestedUpdate(store.BulkUpdate) *store.Statement { return nil }

func (sqlite) InsertMany(t store.Shaped, rows []table.NewRow) *store.Statement {
	return t.ListRows(rows)
}

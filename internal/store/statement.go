package store

import (
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/table"
)

// An Expr is SQL text with at most one value in it, and then perhaps further Exprs. Values are always bound.
type Expr struct {
	before   string
	hasValue bool
	value    any
	after    string
	rest     []Expr
}

// Text returns SQL that has no value.
func Text(sql string) Expr { return Expr{before: sql} }

// Param returns a value with SQL around it.
func Param(sql engine.Around, given any) Expr {
	return Expr{before: sql.Before, hasValue: true, value: given, after: sql.After}
}

// Following returns e with sql in front of it.
func (e Expr) Following(sql string) Expr {
	e.before = sql + e.before
	return e
}

// Then returns e with more after it.
func (e Expr) Then(more ...Expr) Expr {
	e.rest = append(e.rest, more...)
	return e
}

// A Statement collects SQL and its arguments.
type Statement struct {
	// Varies is set if the text depends on the size of a batch.
	Varies bool
	// PastSnapshot is set if the statement is safe on a row that is newer than the snapshot, so the server need not refuse it.
	PastSnapshot bool

	table *Table
	sql   strings.Builder
	args  []any
}

// Statement begins a statement.
func (t *Table) Statement(start ...string) *Statement {
	s := &Statement{table: t, args: make([]any, 0, 4)}
	s.sql.Grow(256)
	return s.Write(start...)
}

// Write appends SQL.
func (s *Statement) Write(sql ...string) *Statement {
	for _, part := range sql {
		s.sql.WriteString(part)
	}
	return s
}

// Add appends an Expr.
func (s *Statement) Add(e Expr) *Statement {
	s.Write(e.before)
	if e.hasValue {
		if s.args = append(s.args, e.value); s.table.Server.Syntax.NumberedParams {
			s.Write("$", strconv.Itoa(len(s.args)))
		} else {
			s.Write("?")
		}
	}
	return s.Write(e.after).Join("", e.rest)
}

// Join appends a list.
func (s *Statement) Join(separator string, list []Expr) *Statement {
	for i, e := range list {
		if i > 0 {
			s.Write(separator)
		}
		s.Add(e)
	}
	return s
}

// Fragment appends SQL from the settings, with its parameters bound.
func (s *Statement) Fragment(f table.Fragment, params []any) *Statement {
	for _, part := range f {
		if param, ok := part.(table.Param); ok {
			s.Add(Param(engine.Around{}, params[param]))
		} else {
			s.Write(part.(string))
		}
	}
	return s
}

// AllowJoin applies engine.Syntax.AllowJoin to a finished statement.
func (s *Statement) AllowJoin() *Statement {
	return s.replace(s.table.Server.Syntax.AllowJoin(s.String()))
}

// WithSetting applies engine.Syntax.WithSetting to a finished statement.
func (s *Statement) WithSetting(setting string) *Statement {
	return s.replace(s.table.Server.Syntax.WithSetting(setting, s.String()))
}

func (s *Statement) replace(sql string) *Statement {
	s.sql.Reset()
	return s.Write(sql)
}

func (s *Statement) String() string { return s.sql.String() }

// ForRows returns the statement as a query for up to limit rows.
func (s *Statement) ForRows(limit int) backend.Statement {
	return backend.Statement{
		Text: s.String() + s.table.suffix, Args: s.args, Author: backend.Repository, Limit: limit,
		Table: s.table.Name, Changes: !strings.HasPrefix(s.String(), "SELECT "),
		Native: s.table.Native, Varies: s.Varies, PastSnapshot: s.PastSnapshot,
	}
}

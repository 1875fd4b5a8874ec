package store

import (
	"bytes"
	"strconv"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/table"
)

// An Expr is SQL text with at most one value in it, and then perhaps further Exprs. Values are always bound.
type Expr struct {
	// lead has text that has been put in front, so that it need not be joined to the rest.
	lead     [2]string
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
func (e Expr) Following(sql string) Expr { return e.RightOf(sql, "") }

// RightOf returns e with a subject and an operator in front of it.
func (e Expr) RightOf(subject, operator string) Expr {
	e.lead, e.before = [2]string{subject, operator}, e.lead[0]+e.lead[1]+e.before
	return e
}

// Within returns e with SQL around it.
func (e Expr) Within(sql engine.Around) Expr {
	if sql == (engine.Around{}) {
		return e
	}
	return e.Following(sql.Before).Then(Text(sql.After))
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
	sql   []byte
	args  []any
	// room spares most statements any further allocation until they are sent.
	room struct {
		sql  [480]byte
		args [8]any
	}
}

// Statement begins a statement.
func (t *Table) Statement(start ...string) *Statement {
	s := &Statement{table: t}
	s.sql, s.args = s.room.sql[:0], s.room.args[:0]
	return s.Write(start...)
}

// Write appends SQL.
func (s *Statement) Write(sql ...string) *Statement {
	for _, part := range sql {
		s.sql = append(s.sql, part...)
	}
	return s
}

// Add appends an Expr.
func (s *Statement) Add(e Expr) *Statement {
	s.Write(e.lead[0], e.lead[1], e.before)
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
		switch part := part.(type) {
		case table.Param:
			s.Add(Param(engine.Around{}, params[part]))
		case table.FromNow:
			s.Add(s.table.newValue(new(part.Change(s.table.Table, params))))
		case table.Moment:
			s.Add(s.table.moment(part, params))
		default:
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
	s.sql = s.sql[:0]
	return s.Write(sql)
}

func (s *Statement) String() string { return string(s.sql) }

// ForRows returns the statement as a query for up to limit rows.
func (s *Statement) ForRows(limit int) backend.Statement {
	return backend.Statement{
		Text: string(s.sql) + s.table.suffix, Args: s.args, Author: backend.Repository, Limit: limit,
		Table: s.table.Name, Changes: !bytes.HasPrefix(s.sql, []byte("SELECT ")),
		Native: s.table.Native, Varies: s.Varies, PastSnapshot: s.PastSnapshot,
	}
}

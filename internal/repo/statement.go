package repo

import (
	"context"
	"database/sql"
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/txn"
)

// An expr is SQL text with at most one value in it, and then perhaps further exprs. Values are always bound.
type expr struct {
	before   string
	hasValue bool
	value    any
	after    string
	rest     []expr
}

func text(sql string) expr { return expr{before: sql} }

func bound(before string, value any, after string) expr {
	return expr{before: before, hasValue: true, value: value, after: after}
}

func around(sql engine.Around, value any) expr { return bound(sql.Before, value, sql.After) }

// operand returns value as something to compare with c, and stored as something to store in it.
func (c *column) operand(value any) expr { return around(c.sql.Operand, value) }
func (c *column) stored(value any) expr  { return around(c.sql.Stored, value) }

// equals tests c for a value that is not NULL, exactly whatever its collation.
func (c *column) equals(value any) expr { return around(c.sql.Equals, value) }

// following returns e with sql in front of it.
func (e expr) following(sql string) expr {
	e.before = sql + e.before
	return e
}

// A statement collects SQL and its arguments.
type statement struct {
	sql      strings.Builder
	args     []any
	numbered bool
	native   bool
	// varies is set if the text depends on the size of a batch.
	varies bool
	// pastSnapshot is set if the statement is safe on a row that is newer than the snapshot, so the server need not refuse it.
	pastSnapshot bool
}

func (p *plan) statement(start ...string) *statement {
	s := &statement{numbered: p.engine.Syntax.NumberedParams, native: p.native, args: make([]any, 0, 4)}
	s.sql.Grow(256)
	return s.write(start...)
}

// allowJoin applies Syntax.AllowJoin to a finished statement.
func (p *plan) allowJoin(s *statement) *statement {
	allowed := p.engine.Syntax.AllowJoin(s.String())
	s.sql.Reset()
	return s.write(allowed)
}

func (s *statement) write(sql ...string) *statement {
	for _, part := range sql {
		s.sql.WriteString(part)
	}
	return s
}

func (s *statement) add(e expr) *statement {
	s.write(e.before)
	if e.hasValue {
		if s.args = append(s.args, e.value); s.numbered {
			s.write("$", strconv.Itoa(len(s.args)))
		} else {
			s.write("?")
		}
	}
	return s.write(e.after).join("", e.rest)
}

func (s *statement) join(separator string, list []expr) *statement {
	for i, e := range list {
		if i > 0 {
			s.write(separator)
		}
		s.add(e)
	}
	return s
}

func (s *statement) String() string { return s.sql.String() }

// forRows returns the statement as a query for up to limit rows.
func (s *statement) forRows(limit int) backend.Statement {
	return backend.Statement{
		Text: s.String(), Args: s.args, Author: backend.Repository, Limit: limit,
		Native: s.native, Varies: s.varies, PastSnapshot: s.pastSnapshot,
	}
}

// exec runs a statement for its effect.
func exec(ctx context.Context, scope *txn.Scope, s *statement) (sql.Result, error) {
	reply, err := scope.Send(ctx, s.forRows(0), nil)
	return reply.Result, err
}

// countRows runs a write, and returns the driver's count of its rows.
func countRows(ctx context.Context, scope *txn.Scope, write *statement) (int64, error) {
	result, err := exec(ctx, scope, write)
	if err != nil {
		return 0, err
	}
	rows, err := result.RowsAffected()
	return rows, failIfApplied(scope, err)
}

func affectsRows(ctx context.Context, scope *txn.Scope, write *statement) (bool, error) {
	rows, err := countRows(ctx, scope, write)
	return rows > 0, err
}

// fragment writes SQL from the settings, with its parameters bound.
func (s *statement) fragment(f Fragment, params []any) *statement {
	for _, part := range f {
		if param, ok := part.(Param); ok {
			s.add(bound("", params[param], ""))
		} else {
			s.write(part.(string))
		}
	}
	return s
}

package variant

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/effect"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/query"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

const expectedVersion = "expected_version"

// A write is an UPDATE or a DELETE of one table.
type write struct {
	tableName string
	table     *schema.Table
	// reference is what the statement calls the table.
	reference string
	update    bool
	joined    bool
	returning bool
	// assignments has an entry for each time that a column is set.
	assignments []assignment
}

type assignment struct {
	column *schema.Column
	to     effect.Sum
	// place is its index in the SET list.
	place int
}

func (d Deriver) versioned(q annotated, parsed statement, _ string) ([]Variant, error) {
	w, err := parsed.write()
	if err != nil {
		return nil, err
	}
	if w.table == nil {
		return nil, q.Refuse(query.Versioned, "the schema has no table %s", w.tableName).Fix("correct the name")
	}
	version := d.Version(w.table)
	if version == nil {
		return nil, q.Refuse(query.Versioned, "%s has no version column in the settings", w.table.FullName()).
			Fix("add `%s: {version: COLUMN}` under options.sqlock.tables", w.table.FullName())
	}
	if slices.ContainsFunc(q.Code, func(t syntax.Token) bool { return strings.EqualFold(strings.Trim(t.Text, `'"@`), expectedVersion) }) {
		return nil, q.Refuse(query.Versioned, "it uses the name %s, which the variant needs", expectedVersion).Fix("rename that parameter")
	}
	if err := q.checkVersionedOnSQLite(d.Catalog.Engine); err != nil {
		return nil, err
	}
	raised, err := q.raisesAlready(w, version)
	if err != nil {
		return nil, err
	}

	engine := d.Catalog.Engine
	column := engine.Quote(w.reference) + "." + engine.Quote(version.Name)
	current, expected := column, "sqlc.arg("+expectedVersion+")"
	if !version.NotNull {
		zero := "0"
		if engine == syntax.PostgreSQL {
			zero = "0::bigint" // The parameter takes its type from this.
		}
		current, expected = "COALESCE("+column+", 0)", "COALESCE(sqlc.narg("+expectedVersion+"), "+zero+")"
	}

	var edits []query.Edit
	after := q.Keyword(0, "UPDATE", "DELETE")
	closing := []string{"ORDER", "LIMIT"}
	if engine != syntax.MySQL {
		closing = []string{"RETURNING"}
	}
	if raised && engine != syntax.PostgreSQL {
		before, behind := failWhenFull(engine, version, current)
		for _, a := range w.assignments {
			if a.column == version {
				start, end := q.assigned(q.Keyword(after, "SET"), a.place)
				edits = append(edits, query.Insert(start, before), query.Insert(end, behind))
			}
		}
	}
	if w.update && !raised {
		next := current + " + 1"
		// A sum of 64 bits fails by itself, but COALESCE makes a decimal of an unsigned one.
		if engine == syntax.SQLite || engine == syntax.MySQL && (version.Bits < 64 || version.Unsigned && !version.NotNull) {
			before, behind := failWhenFull(engine, version, current)
			next = before + next + behind
		}
		target := engine.Quote(version.Name)
		if w.joined && engine == syntax.MySQL {
			target = column
		}
		after = q.Keyword(after, "SET")
		listEnd := q.Keyword(after, append(closing, "FROM", "WHERE")...)
		edits = append(edits, query.Insert(q.Code[listEnd-1].End, ", "+target+" = "+next))
	}
	end := q.Keyword(after, closing...)
	if where := q.Keyword(after, "WHERE"); where+1 < end {
		// The parentheses keep an OR from escaping the check.
		edits = append(edits, query.Insert(q.Code[where+1].Start, "("), query.Insert(q.Code[end-1].End, ") AND "+current+" = "+expected))
	} else {
		edits = append(edits, query.Insert(q.Code[end-1].End, " WHERE "+current+" = "+expected))
	}

	command := ":execrows"
	if w.returning {
		command = ":one"
	}
	return []Variant{{Name: q.Name + "Versioned", Command: command, sql: q.Rewrite(edits...)}}, nil
}

// failWhenFull returns the SQL to put around a version's next value on MySQL. A lax sql_mode would clamp that, and let
// every writer of a full version win. A sum past 64 bits is an error in any mode, and in SET only the written rows meet it.
// SQLite would store a float, and there it is abs that fails.
func failWhenFull(engine syntax.Engine, version *schema.Column, current string) (before, behind string) {
	if engine == syntax.SQLite {
		return "", " + 0 * abs(-1 - " + current + ")"
	}
	highest := uint64(math.MaxUint64) >> (64 - version.Bits)
	if !version.Unsigned {
		highest /= 2
	}
	return fmt.Sprintf("IF(%s < %d, ", current, highest), ", ~0 + (" + current + " > 0))"
}

// assigned returns the offsets of the value in one item of a SET list.
func (q annotated) assigned(set, place int) (start, end int) {
	for range place {
		set = q.Keyword(set+1, ",")
	}
	equals := q.Keyword(set, "=")
	return q.Code[equals+1].Start, q.Code[q.Keyword(equals, ",", "FROM", "WHERE", "ORDER", "LIMIT", "RETURNING")-1].End
}

func (q annotated) raisesAlready(w write, version *schema.Column) (raised bool, _ error) {
	for _, a := range w.assignments {
		switch {
		case a.column != version:
		case !a.to.Minus(effect.Column(version.Name)).IsAtLeast(1):
			return false, q.Refuse(query.Versioned, "it sets %s to something that may not be higher", version.Name).
				Fix("remove that assignment; the variant raises the version itself")
		case !a.to.NullSafe && !version.NotNull:
			return false, q.Refuse(query.Versioned, "%s can be NULL, and adding to NULL leaves it NULL", version.Name).
				Fix("write COALESCE(%s, 0) + 1", version.Name)
		default:
			raised = true
		}
	}
	return raised, nil
}

func (q annotated) notAWrite() error {
	return q.Refuse(query.Versioned, "it is not an UPDATE or a DELETE").Fix("remove the annotation; for a SELECT there are for_update and for_share")
}

func (q annotated) checkVersionedOnSQLite(engine syntax.Engine) error {
	switch sql := q.Rewrite(); {
	case engine != syntax.SQLite:
	case engine.HasWords(sql, "UPDATE", "OR"):
		return q.Refuse(query.Versioned, "its OR clause could skip or replace a row").Fix("write a plain UPDATE")
	case engine.HasWords(sql, ".", "slice"):
		return q.Refuse(query.Versioned, "after a sqlc.slice, sqlc would give SQLite one of the list's items for the version").Fix("name one row, by its key")
	}
	return nil
}

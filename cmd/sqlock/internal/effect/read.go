package effect

import (
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A Name is a column as a statement writes it. Column is * for all of them.
type Name struct{ Qualifier, Column string }

// Mentions are the columns and the placeholders in an expression. Placeholders count from 0.
type Mentions struct {
	Columns      []Name
	Placeholders []int
	// Texts has the string literals.
	Texts []string
}

// Has reports whether one of the columns has this name.
func (m Mentions) Has(column string) bool {
	for _, name := range m.Columns {
		if strings.EqualFold(name.Column, column) {
			return true
		}
	}
	return false
}

// A Filter is a WHERE clause.
type Filter struct {
	Mentions
	// Pins has the columns that must equal a placeholder.
	Pins map[Name]int
	// Allows has the columns that must equal one of some strings.
	Allows map[Name][]string
	// Own has the columns of the tests that have no subquery.
	Own []Name
}

func newFilter(all Mentions) Filter {
	return Filter{Mentions: all, Pins: map[Name]int{}, Allows: map[Name][]string{}}
}

// add takes one of the tests that must all hold. equates is set for = and IN.
func (f *Filter) add(test Mentions, equates, hasSubquery bool) {
	if hasSubquery {
		return
	}
	f.Own = append(f.Own, test.Columns...)
	switch {
	case !equates || len(test.Columns) != 1:
	case len(test.Placeholders) == 1:
		f.Pins[test.Columns[0]] = test.Placeholders[0]
	case len(test.Texts) > 0:
		f.Allows[test.Columns[0]] = test.Texts
	}
}

// A Scan is the tables and the WHERE of one SELECT or DELETE.
type Scan struct {
	Sources []Source
	Where   Filter
}

// A Tally is an aggregate or a subquery in a SELECT's list.
type Tally struct {
	Scans []Scan
	// Of has the columns in the aggregates.
	Of []Name
}

// A Source is a table that a statement names.
type Source struct{ Schema, Table, Alias string }

// A Read is what a statement gives back, and which locks it takes.
type Read struct {
	// Sources has every table that the statement names, including those that it writes.
	Sources []Source
	// Results has an item for each expression in a SELECT's list. An aggregate or a subquery mentions nothing.
	Results []Mentions
	// Tallies has the items of Results that are about a set of rows, by their index.
	Tallies map[int]Tally
	Where   Filter
	// Scans has each SELECT in the statement, the outermost first, and Deletes each DELETE.
	Scans, Deletes []Scan
	// LocksInside is set if one of those SELECTs locks. LockedOnly has the names after its OF, if there is one.
	LocksInside bool
	LockedOnly  []string
	// Locks is set for a statement that takes a lock which lasts until the transaction ends, and writes nothing.
	Locks bool
	// LocksSession is set if it takes a lock that outlasts the transaction.
	LocksSession bool
}

// ReadOf returns what a statement reads and locks. The file must have only that statement.
func ReadOf(engine syntax.Engine, file *source.File) (Read, error) {
	if engine == syntax.MySQL {
		statements, err := syntax.ParseMySQL(file, 0, len(file.Text))
		if len(statements) == 0 {
			return Read{}, err
		}
		return mysqlRead(statements[0].Node, file.Text), nil
	}
	statements, err := engine.Parse(file, 0, len(file.Text))
	if len(statements) == 0 {
		return Read{}, err
	}
	return postgresRead(statements[0].Node), nil
}

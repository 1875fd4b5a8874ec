package check

import (
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/effect"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A scan is the rows of one table that a WHERE picks.
type scan struct {
	table      *schema.Table
	onPostgres bool
	// tests has the table's columns in the WHERE, outside any subquery.
	tests []column
	// pins has those that must equal an argument, and allows those that must be one of some strings.
	pins   map[column]int
	allows map[column][]string
	// hasArguments is set if the WHERE has other arguments than those.
	hasArguments bool
}

// A tally is a count, a sum, an EXISTS or the like.
type tally struct {
	scans []*scan
	of    []column
}

// An insertion is the new rows of a statement.
type insertion struct {
	table *schema.Table
	// args has, for each column that is given, the arguments that its value comes from.
	args map[column][]int
	// skipsDuplicate is set if a taken key is no error, and isList if one call adds a list of rows.
	skipsDuplicate, isList bool
}

func (d database) scans(all ...effect.Scan) (scans []*scan) {
	for _, one := range all {
		for _, from := range one.Sources {
			if t := d.Table(from.Schema, from.Table); t != nil {
				scans = append(scans, d.scan(t, one.Sources, one.Where))
			}
		}
	}
	return scans
}

func (d database) scan(t *schema.Table, sources []effect.Source, where effect.Filter) *scan {
	s := &scan{table: t, onPostgres: d.Engine == syntax.PostgreSQL, pins: map[column]int{}, allows: map[column][]string{}}
	s.hasArguments = len(where.Placeholders) > len(where.Pins)
	for _, name := range where.Own {
		for _, c := range d.resolve(sources, name) {
			if c.table != tableName(t) {
				continue
			}
			s.tests = append(s.tests, c)
			if arg, isPinned := where.Pins[name]; isPinned {
				s.pins[c] = arg
			} else if texts := where.Allows[name]; texts != nil {
				s.allows[c] = texts
			}
		}
	}
	return s
}

func (d database) resolveAll(sources []effect.Source, names []effect.Name) (columns []column) {
	for _, name := range names {
		columns = append(columns, d.resolve(sources, name)...)
	}
	return columns
}

func (d database) insertion(t *schema.Table, w effect.Write) *insertion {
	in := &insertion{table: t, args: map[column][]int{}}
	for _, a := range w.Set {
		if a.Column == "" && a.Index < len(t.Columns) {
			a.Column = t.Columns[a.Index].Name
		}
		in.args[columnOf(t, a.Column)] = a.From.Placeholders
	}
	return in
}

func (s *scan) name() string { return tableName(s.table) }

// uniqueWithin returns the table's unique indexes that have only columns which pass a test.
func uniqueWithin(t *schema.Table, passes func(column) bool) []*schema.Index {
	return slices.DeleteFunc(slices.Clone(t.Indexes), func(index *schema.Index) bool {
		return !index.Unique || !index.IsAbout(func(c *schema.Column) bool { return passes(columnOf(t, c.Name)) })
	})
}

// keepsUnique reports whether the schema refuses a second row that is alike in these columns.
func keepsUnique(t *schema.Table, columns []column) bool {
	// An exclusion constraint is about ranges, which a WHERE spells in other ways. So one column in common is enough.
	excludes := func(index *schema.Index) bool {
		return index.Excludes() && index.Uses(func(c *schema.Column) bool { return slices.Contains(columns, columnOf(t, c.Name)) })
	}
	return slices.ContainsFunc(t.Indexes, excludes) || len(uniqueWithin(t, func(c column) bool { return slices.Contains(columns, c) })) > 0
}

// isKeyed reports whether the scan picks at most one row.
func (s *scan) isKeyed() bool { return len(s.keys()) > 0 }

func (s *scan) keys() []*schema.Index {
	return uniqueWithin(s.table, func(c column) bool { _, isPinned := s.pins[c]; return isPinned })
}

// referenceFrom returns the foreign key by which a child's column refers to a parent, or nil.
func referenceFrom(child *schema.Table, c column, parent string) *schema.Constraint {
	for i, constraint := range child.Constraints {
		if constraint.Parent != nil && tableName(constraint.Parent) == parent &&
			slices.ContainsFunc(constraint.Columns, func(own *schema.Column) bool { return strings.EqualFold(own.Name, c.name) }) {
			return &child.Constraints[i]
		}
	}
	return nil
}

// tableNamed returns nil if no schema has the table.
func (p *project) tableNamed(name string) *schema.Table {
	for _, d := range p.databases {
		if found := d.Match(name); len(found) > 0 {
			return found[0]
		}
	}
	return nil
}

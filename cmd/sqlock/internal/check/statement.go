package check

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/effect"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A column is named in lower case, so that it is the same on each engine.
type column struct{ table, name string }

func columnOf(t *schema.Table, name string) column {
	return column{strings.ToLower(t.FullName()), strings.ToLower(name)}
}

func (c column) String() string { return c.table + "." + c.name }

// A statement is what some SQL, or a repository's method, does to the project's tables.
type statement struct {
	// results has the columns that each item of a row comes from.
	results [][]column
	// pins has the columns that pick the rows, each with the argument that it must equal.
	pins    map[column]int
	updates []update
	// namesTable is set if the statement uses one of the project's tables.
	namesTable          bool
	locks, locksSession bool
	// inserts is set if it only adds rows.
	inserts bool
	// level is the isolation level that it sets, if any.
	level level
}

// An update is a change to one column of rows that exist.
type update struct {
	column
	// args are the indexes of the statement's arguments that the new value comes from.
	args []int
	// relative is set if the server computes the new value from the old one.
	relative bool
	// tested is set if the statement tests the old value, or a version.
	tested bool
}

// versionLike matches the usual names of columns that every write changes.
var versionLike = regexp.MustCompile(`(?i)(^|_|lock|row)(version|rev|revision|etag|xmin)($|_)|(updated|modified)(_?(at|on|time))?$`)

// readStatement returns nil for SQL that the database's parser refuses.
func (d database) readStatement(sql string) *statement {
	file := source.New("", sql)
	if _, err := d.Engine.Tokens(file); err != nil {
		return nil
	}
	read, err := effect.ReadOf(d.Engine, file)
	if err != nil {
		return nil
	}
	s := &statement{locks: read.Locks, locksSession: read.LocksSession, pins: map[column]int{}, level: levelSetBy(sql)}
	s.namesTable = slices.ContainsFunc(read.Sources, func(from effect.Source) bool { return d.Table(from.Schema, from.Table) != nil })
	for _, result := range read.Results {
		s.results = append(s.results, d.items(read.Sources, result)...)
	}
	d.pin(s, read.Sources, read.Where)
	if len(read.Results) > 0 {
		return s
	}
	writes, _ := effect.Writes(d.Engine, file, 0, len(file.Text))
	s.inserts = len(writes) > 0 && !slices.ContainsFunc(writes, func(w effect.Write) bool { return w.Updates && len(w.Set) > 0 })
	for _, w := range writes {
		if t := d.Table(w.Schema, w.Table); t != nil && w.Updates {
			s.updates = append(s.updates, d.updates(t, w, writes[0])...)
			d.pin(s, read.Sources, w.Where)
		}
	}
	return s
}

func (d database) pin(s *statement, sources []effect.Source, where effect.Filter) {
	for name, arg := range where.Pins {
		for _, c := range d.resolve(sources, name) {
			s.pins[c] = arg
		}
	}
}

// items returns the columns behind one entry of a select list. A star gives an item for each column, and anything else gives
// one item.
func (d database) items(sources []effect.Source, result effect.Mentions) (items [][]column) {
	var all []column
	for _, name := range result.Columns {
		all = append(all, d.resolve(sources, name)...)
	}
	if !result.Has("*") {
		return [][]column{all}
	}
	return slices.Collect(slices.Chunk(all, 1))
}

// resolve returns the column that a name means. For a star it returns all the columns that the star stands for.
func (d database) resolve(sources []effect.Source, name effect.Name) (columns []column) {
	for _, from := range sources {
		t := d.Table(from.Schema, from.Table)
		switch {
		case t == nil || name.Qualifier != "" && !strings.EqualFold(name.Qualifier, from.Alias) && !strings.EqualFold(name.Qualifier, from.Table):
		case name.Column == "*":
			for _, c := range t.Columns {
				columns = append(columns, columnOf(t, c.Name))
			}
		case t.Column(name.Column) != nil:
			return []column{columnOf(t, name.Column)}
		}
	}
	return columns
}

// updates returns the changes that w makes to a table's columns. first is the statement's first write: in an upsert that is
// the INSERT, whose values w can refer to.
func (d database) updates(t *schema.Table, w, first effect.Write) (updates []update) {
	// A column that the statement both tests and changes works as a version, whatever its name.
	versioned := slices.ContainsFunc(w.Where.Columns, func(name effect.Name) bool {
		changed := slices.ContainsFunc(w.Set, func(a effect.Assignment) bool {
			tested, pinned := w.Where.Pins[name]
			keeps := pinned && len(a.From.Columns) == 0 && slices.Equal(a.From.Placeholders, []int{tested}) && a.To.IsTerm()
			return strings.EqualFold(a.Column, name.Column) && !keeps
		})
		return changed || d.isVersion(columnOf(t, name.Column))
	})
	for _, a := range w.Set {
		if t.Column(a.Column) == nil {
			continue
		}
		u := update{column: columnOf(t, a.Column), args: a.From.Placeholders}
		for _, name := range a.From.Columns {
			if !strings.EqualFold(name.Qualifier, effect.Excluded) {
				u.relative = u.relative || strings.EqualFold(name.Column, a.Column)
				continue
			}
			for _, inserted := range first.Set {
				if strings.EqualFold(inserted.Column, name.Column) {
					u.args = append(slices.Clip(u.args), inserted.From.Placeholders...)
				}
			}
		}
		// GREATEST and CASE test the old value too.
		u.tested = versioned || u.relative && !a.To.Reads(a.Column)
		updates = append(updates, u)
	}
	return updates
}

// A database is the schema of one sql entry.
type database struct {
	*schema.Catalog
	*project
}

func (p *project) isVersion(c column) bool { return p.versions[c] || versionLike.MatchString(c.name) }

// onlyOnPostgreSQL reports whether a table is missing from the schemas of all other engines.
func (p *project) onlyOnPostgreSQL(table string) bool {
	return !slices.ContainsFunc(p.databases, func(d database) bool { return d.Engine != syntax.PostgreSQL && len(d.Match(table)) > 0 })
}

package check

import (
	"cmp"
	"maps"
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
	return column{tableName(t), strings.ToLower(name)}
}

func tableName(t *schema.Table) string { return strings.ToLower(t.FullName()) }

func (c column) String() string { return c.table + "." + c.name }

// A statement is what some SQL, or a repository's method, does to the project's tables.
type statement struct {
	// results has the columns that each item of a row comes from.
	results [][]column
	// tallies has the items that are about a set of rows, by their index.
	tallies map[int]tally
	// scans has the tables that a query's outermost SELECT reads. inner has those that a write reads with no lock.
	scans, inner []*scan
	// unlocked has the tables that a locking query only reads.
	unlocked []string
	// updated and deleted are the rows that it changes, and inserted those that it adds. Each may be nil.
	updated, deleted *scan
	inserted         *insertion
	// pins has the columns that pick the rows, each with the argument that it must equal.
	pins    map[column]int
	updates []update
	// namesTable is set if the statement uses one of the project's tables.
	namesTable          bool
	locks, locksSession bool
	// shares is set if other readers can take the same lock.
	shares bool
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
	// texts has the string literals in the new value. computed is set if that uses any column.
	texts    []string
	computed bool
	// isTime is set for a column of times, and bounded if the schema refuses some of its values.
	isTime, bounded bool
}

func (s *statement) writes() bool { return len(s.updates) > 0 || s.deleted != nil || s.inserted != nil }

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
	s.shares, s.tallies = sharesLock.MatchString(sql), map[int]tally{}
	for i, result := range read.Results {
		if of, isTally := read.Tallies[i]; isTally {
			s.tallies[len(s.results)] = tally{d.scans(of.Scans...), d.resolveAll(read.Sources, of.Of)}
		}
		s.results = append(s.results, d.items(read.Sources, result)...)
	}
	d.pin(s, read.Sources, read.Where)
	if len(read.Results) == 0 {
		d.readWrites(s, read, file)
		return s
	}
	s.scans = d.scans(read.Scans[:min(1, len(read.Scans))]...)
	for _, from := range read.Sources {
		isLocked := len(read.LockedOnly) == 0 || slices.Contains(read.LockedOnly, cmp.Or(from.Alias, from.Table))
		if t := d.Table(from.Schema, from.Table); t != nil && !isLocked {
			s.unlocked = append(s.unlocked, tableName(t))
		}
	}
	return s
}

var (
	sharesLock     = regexp.MustCompile(`(?i)\bfor\s+(key\s+)?share\b|\bshare\s+mode\b`)
	skipsDuplicate = regexp.MustCompile(`(?i)\bdo\s+nothing\b|\binsert\s+(?:or\s+)?ignore\b`)
	insertsList    = regexp.MustCompile(`(?i)\bunnest\b|:copyfrom|:batch`)
)

func (d database) readWrites(s *statement, read effect.Read, file *source.File) {
	writes, _ := effect.Writes(d.Engine, file, 0, len(file.Text))
	s.inserts = len(writes) > 0 && !slices.ContainsFunc(writes, func(w effect.Write) bool { return w.Updates && len(w.Set) > 0 })
	for _, w := range writes {
		t := d.Table(w.Schema, w.Table)
		if t == nil {
			continue
		}
		if w.Inserts && s.inserted == nil {
			s.inserted = d.insertion(t, w)
			s.inserted.skipsDuplicate, s.inserted.isList = skipsDuplicate.MatchString(file.Text), insertsList.MatchString(file.Text)
		}
		if w.Updates {
			s.updates = append(s.updates, d.updates(t, w, writes[0])...)
			d.pin(s, read.Sources, w.Where)
			if s.updated == nil && s.inserted == nil {
				s.updated = d.scan(t, read.Sources, w.Where)
			}
		}
	}
	if deleted := d.scans(read.Deletes...); len(deleted) > 0 {
		s.deleted = deleted[0]
		maps.Copy(s.pins, s.deleted.pins)
	}
	// InnoDB locks the rows that a write reads.
	if !read.LocksInside && d.Engine == syntax.PostgreSQL {
		s.inner = d.scans(read.Scans...)
	}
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
		target := t.Column(a.Column)
		u := update{column: columnOf(t, a.Column), args: a.From.Placeholders, texts: a.From.Texts, isTime: target.Class == schema.Time}
		u.bounded = target.Unsigned || slices.ContainsFunc(t.Constraints, func(c schema.Constraint) bool { return c.Parent == nil && slices.Contains(c.Columns, target) })
		for _, name := range a.From.Columns {
			if !strings.EqualFold(name.Qualifier, effect.Excluded) {
				u.computed = true
				u.relative = u.relative || strings.EqualFold(name.Column, a.Column)
				continue
			}
			for _, inserted := range first.Set {
				if strings.EqualFold(inserted.Column, name.Column) {
					u.args = append(slices.Clip(u.args), inserted.From.Placeholders...)
				}
			}
		}
		// A part of a JSON value that is stored takes the place of the old part.
		u.relative = u.relative && target.Class != schema.JSON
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

// onlyOn reports whether a table is missing from the schemas of all other engines.
func (p *project) onlyOn(engine syntax.Engine, table string) bool {
	return !slices.ContainsFunc(p.databases, func(d database) bool { return d.Engine != engine && len(d.Match(table)) > 0 })
}

func compareColumns(a, b column) int { return strings.Compare(a.String(), b.String()) }

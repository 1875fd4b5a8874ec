package schema

import (
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// maxPostgresName is the length in bytes at which the server cuts names.
const maxPostgresName = 63

func (p postgres) index(schema, name string) (*Table, *Index) {
	// The search path may have decided the schema, for the name or for the table.
	for _, candidate := range slices.Concat([]string{schema}, p.path, []string{""}) {
		t := p.indexed[p.nameOf(candidate, name)]
		if t == nil || p.Table(schema, t.Name) != t {
			continue
		}
		for _, index := range t.Indexes {
			if index.Name == name {
				return t, index
			}
		}
	}
	return nil, nil
}

func (p postgres) nameIndex(t *Table, index *Index, name string) {
	index.Name = name
	p.indexed[p.nameOf(t.Schema, name)] = t
}

// addConstraint adds a primary or unique key, which may be written on a column.
func (p postgres) addConstraint(t *Table, constraint *pg.Constraint, on *Column, recurse bool) {
	primary := constraint.GetContype() == pg.ConstrType_CONSTR_PRIMARY
	if !primary && constraint.GetContype() != pg.ConstrType_CONSTR_UNIQUE {
		return
	}
	if _, existing := p.index(t.Schema, constraint.GetIndexname()); existing != nil { // USING INDEX
		if existing.Primary = primary; constraint.GetConname() != "" {
			p.nameIndex(t, existing, constraint.GetConname())
		}
		t.keepKeyNotNull()
		return
	}
	index := &Index{Primary: primary, Unique: true, Deferrable: constraint.GetDeferrable()}
	for _, name := range syntax.Names(constraint.GetKeys()) {
		index.Columns = append(index.Columns, exactColumn(t, name))
	}
	if on != nil {
		index.Columns = []*Column{on}
	}
	name := constraint.GetConname()
	if name == "" {
		name = p.chooseName(t, index, "key", syntax.Names(constraint.GetIncluding()))
	}
	p.addIndex(t, index, name, recurse)
}

func (p postgres) createIndex(s *pg.IndexStmt) {
	t := p.table(s.GetRelation())
	if _, existing := p.index(s.GetRelation().GetSchemaname(), s.GetIdxname()); t == nil || existing != nil {
		return
	}
	index := &Index{Unique: s.GetUnique(), Partial: s.GetWhereClause() != nil, Unmarked: unmarkedIn(t, s.GetWhereClause())}
	for _, part := range s.GetIndexParams() {
		index.Columns = append(index.Columns, exactColumn(t, part.GetIndexElem().GetName()))
	}
	name := s.GetIdxname()
	if name == "" {
		var included []string
		for _, part := range s.GetIndexIncludingParams() {
			included = append(included, part.GetIndexElem().GetName())
		}
		name = p.chooseName(t, index, "idx", included)
	}
	p.addIndex(t, index, name, s.GetRelation().GetInh())
}

// addIndex adds an index to t and, if recurse is set, to its partitions. With no
// name it is a copy, which a table that has its like does not need.
func (p postgres) addIndex(t *Table, index *Index, name string, recurse bool) {
	if name == "" {
		if slices.ContainsFunc(t.Indexes, index.sameAs) {
			return
		}
		label := "idx"
		if index.IsKey() && !strings.HasSuffix(index.Name, "_idx") {
			label = "key"
		}
		name = p.chooseName(t, index, label, nil)
	}
	t.addIndex(index)
	p.nameIndex(t, index, name)
	for _, child := range t.children {
		if recurse && child.Partition {
			p.addIndex(child, child.copyIndex(index), "", true)
		}
	}
}

func (i *Index) sameAs(other *Index) bool {
	return i.Primary == other.Primary && i.Unique == other.Unique && i.Partial == other.Partial &&
		slices.Equal(Names(i.Columns), Names(other.Columns))
}

func dropPostgresIndex(t *Table, index *Index) {
	t.dropIndex(index)
	for _, child := range t.children {
		if at := slices.IndexFunc(child.Indexes, index.sameAs); child.Partition && at >= 0 {
			dropPostgresIndex(child, child.Indexes[at])
		}
	}
}

// chooseName returns the name that the server gives an index that has none,
// since a later migration may drop it by that name.
func (p postgres) chooseName(t *Table, index *Index, label string, included []string) string {
	columns := strings.Join(append(Names(index.Columns), included...), "_")
	if index.Primary {
		columns, label = "", "pkey"
	}
	for n, suffix := 1, label; ; n, suffix = n+1, label+strconv.Itoa(n) {
		name := joinName(t.Name, columns, suffix)
		if _, taken := p.index(t.Schema, name); taken == nil && p.Table(t.Schema, name) == nil {
			return name
		}
	}
}

// joinName shortens the longer of the first two parts until all three fit.
func joinName(table, columns, suffix string) string {
	room := maxPostgresName - len(suffix) - 1
	if columns != "" {
		room--
	}
	for len(table)+len(columns) > room {
		if len(table) > len(columns) {
			table = table[:len(table)-1]
		} else {
			columns = columns[:len(columns)-1]
		}
	}
	parts := []string{strings.ToValidUTF8(table, ""), strings.ToValidUTF8(columns, ""), suffix}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "_")
}

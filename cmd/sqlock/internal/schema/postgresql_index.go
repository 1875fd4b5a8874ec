package schema

import (
	"cmp"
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
	candidates := slices.Concat(p.path, []string{""})
	if schema != "" {
		candidates = slices.Insert(candidates, 0, schema)
	}
	for _, candidate := range candidates {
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

func (p postgres) createIndex(s *pg.IndexStmt) {
	t := p.table(s.GetRelation())
	if _, existing := p.index(s.GetRelation().GetSchemaname(), s.GetIdxname()); t == nil || existing != nil {
		return
	}
	var parts []*pg.IndexElem
	for _, part := range s.GetIndexParams() {
		parts = append(parts, part.GetIndexElem())
	}
	var included []string
	for _, part := range s.GetIndexIncludingParams() {
		included = append(included, part.GetIndexElem().GetName())
	}
	index := newPostgresIndex(t, parts, included, s.GetWhereClause())
	index.Unique = s.GetUnique()
	p.addIndex(t, index, s.GetIdxname(), s.GetRelation().GetInh())
}

func newPostgresIndex(t *Table, parts []*pg.IndexElem, included []string, where *pg.Node) *Index {
	index := &Index{Partial: where != nil, Unmarked: unmarkedIn(t, where), uses: columnsIn(t, where)}
	for _, part := range parts {
		// A column in parentheses is still a column.
		_, name := syntax.Qualified(cmp.Or(part.GetExpr().GetCollateClause().GetArg(), part.GetExpr()).GetColumnRef().GetFields())
		column := exactColumn(t, cmp.Or(part.GetName(), name))
		if index.Columns = append(index.Columns, column); column == nil {
			index.uses = append(index.uses, columnsIn(t, part.GetExpr())...)
		}
		if lowered := loweredIn(t, part); lowered != nil {
			index.Lowered = append(index.Lowered, lowered)
		}
		index.addLabel(cmp.Or(part.GetName(), labelOf(part.GetExpr()), "expr"))
	}
	for _, name := range included {
		index.uses = append(index.uses, exactColumn(t, name))
		index.addLabel(name)
	}
	return index
}

// loweredIn returns the column of a part that is lower(column), or nil. A dump casts a varchar to text there.
func loweredIn(t *Table, part *pg.IndexElem) *Column {
	call := part.GetExpr().GetFuncCall()
	schema, function := syntax.Qualified(call.GetFuncname())
	if function != "lower" || schema != "" && schema != "pg_catalog" || len(call.GetArgs()) != 1 || len(part.GetCollation()) > 0 {
		return nil
	}
	argument := call.GetArgs()[0]
	if _, to := syntax.Qualified(argument.GetTypeCast().GetTypeName().GetNames()); to == "text" {
		argument = argument.GetTypeCast().GetArg()
	}
	_, name := syntax.Qualified(argument.GetColumnRef().GetFields())
	if c := exactColumn(t, name); c != nil && c.Class == Text {
		return c
	}
	return nil
}

func (i *Index) addLabel(word string) {
	label := word
	for n := 1; slices.Contains(i.labels, label); n++ {
		label = word + strconv.Itoa(n)
	}
	i.labels = append(i.labels, label)
}

// labelOf returns the name that the server gives an expression, or "".
func labelOf(expression *pg.Node) (label string) {
	switch x := expression.GetNode().(type) {
	case *pg.Node_ColumnRef:
		_, label = syntax.Qualified(x.ColumnRef.GetFields())
	case *pg.Node_FuncCall:
		_, label = syntax.Qualified(x.FuncCall.GetFuncname())
	case *pg.Node_TypeCast:
		_, label = syntax.Qualified(x.TypeCast.GetTypeName().GetNames())
		label = cmp.Or(labelOf(x.TypeCast.GetArg()), label)
	case *pg.Node_CollateClause:
		label = labelOf(x.CollateClause.GetArg())
	case *pg.Node_CoalesceExpr:
		label = "coalesce"
	case *pg.Node_MinMaxExpr:
		label = strings.ToLower(strings.TrimPrefix(x.MinMaxExpr.GetOp().String(), "IS_"))
	case *pg.Node_CaseExpr:
		label = cmp.Or(labelOf(x.CaseExpr.GetDefresult()), "case")
	}
	return label
}

// addIndex adds an index to t and, if recurse is set, to its partitions.
func (p postgres) addIndex(t *Table, index *Index, name string, recurse bool) {
	if name == "" {
		name = p.chooseName(t, index)
	}
	t.addIndex(index)
	p.nameIndex(t, index, name)
	for _, child := range t.children {
		if recurse && child.Partition {
			p.extendIndex(child, index)
		}
	}
}

// extendIndex gives a partition its part of an index: one that it has already, or a copy.
func (p postgres) extendIndex(partition *Table, index *Index) {
	for _, own := range partition.Indexes {
		if own.parent == nil && own.sameAs(index) && (own.constraint || !index.constraint) {
			own.parent = index
			return
		}
	}
	part := partition.copyIndex(index)
	part.parent = index
	p.addIndex(partition, part, "", true)
}

func (i *Index) sameAs(other *Index) bool {
	return i.Unique == other.Unique && i.Partial == other.Partial &&
		slices.Equal(Names(i.Columns), Names(other.Columns)) && slices.Equal(Names(i.uses), Names(other.uses))
}

func dropPostgresIndex(t *Table, index *Index) {
	t.dropIndex(index)
	for _, child := range t.children {
		if at := slices.IndexFunc(child.Indexes, func(part *Index) bool { return part.parent == index }); at >= 0 {
			dropPostgresIndex(child, child.Indexes[at])
		}
	}
}

// attachIndex is ALTER INDEX ATTACH PARTITION.
func (p postgres) attachIndex(name, partName *pg.RangeVar) {
	_, index := p.index(name.GetSchemaname(), name.GetRelname())
	if _, part := p.index(partName.GetSchemaname(), partName.GetRelname()); part != nil {
		part.parent = index
	}
}

// chooseName returns the name that the server gives an index that has none,
// since a later migration may drop it by that name.
func (p postgres) chooseName(t *Table, index *Index) string {
	columns, kind := strings.Join(index.labels, "_"), "idx"
	switch {
	case index.Primary:
		columns, kind = "", "pkey"
	case index.constraint && index.Unique:
		kind = "key"
	case index.constraint:
		kind = "excl"
	}
	for n, suffix := 1, kind; ; n, suffix = n+1, kind+strconv.Itoa(n) {
		name := joinName(t.Name, columns, suffix)
		if _, taken := p.index(t.Schema, name); taken == nil && p.Table(t.Schema, name) == nil && (!index.constraint || !p.namesCheck(t.Schema, name)) {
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

package schema

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// The bits of a LIKE clause's options.
const (
	likeConstraints = 1 << 2
	likeDefaults    = 1 << 3
	likeGenerated   = 1 << 4
	likeIdentity    = 1 << 5
	likeIndexes     = 1 << 6
)

func (p postgres) createTable(s *pg.CreateStmt, at problem.Position) {
	t := newPostgresTable(s.GetRelation(), at)
	t.Partition = s.GetPartbound() != nil
	p.create(t)
	for _, name := range s.GetInhRelations() {
		if parent := p.table(name.GetRangeVar()); parent != nil && parent != t {
			for _, c := range parent.Columns {
				inheritColumn(t, c)
			}
			t.rebindSources()
			p.adopt(parent, t)
		}
	}
	// A constraint may come before the columns that it names.
	var constraints []*pg.Constraint
	for _, element := range s.GetTableElts() {
		switch element := element.GetNode().(type) {
		case *pg.Node_ColumnDef:
			p.defineColumn(t, element.ColumnDef)
			constraints = append(constraints, columnConstraints(element.ColumnDef)...)
		case *pg.Node_TableLikeClause:
			p.copyColumns(t, element.TableLikeClause)
		case *pg.Node_Constraint:
			constraints = append(constraints, element.Constraint)
		}
	}
	p.addConstraints(t, constraints, true)
	for _, element := range s.GetTableElts() {
		findSources(t, element.GetColumnDef())
		p.copyConstraints(t, element.GetTableLikeClause())
	}
}

// createAs gives a table the columns of a query, as far as they are plain columns or casts.
func (p postgres) createAs(s *pg.CreateTableAsStmt, at problem.Position) {
	t, query := newPostgresTable(s.GetInto().GetRel(), at), s.GetQuery().GetSelectStmt()
	t.View = s.GetObjtype() == pg.ObjectType_OBJECT_MATVIEW
	from := &Table{}
	if sources := query.GetFromClause(); len(sources) == 1 {
		from = cmp.Or(p.table(sources[0].GetRangeVar()), from)
	}
	for _, item := range query.GetTargetList() {
		alias, value := item.GetResTarget().GetName(), item.GetResTarget().GetVal()
		_, name := syntax.Qualified(cmp.Or(value.GetTypeCast().GetArg(), value).GetColumnRef().GetFields())
		switch original := exactColumn(from, name); {
		case value.GetColumnRef() != nil && name == "": // A star.
			for _, c := range from.Columns {
				t.Columns = append(t.Columns, &Column{Name: c.Name, Type: c.Type})
			}
		case value.GetTypeCast() != nil:
			t.Columns = append(t.Columns, &Column{Name: cmp.Or(alias, name), Type: p.newColumn("", value.GetTypeCast().GetTypeName()).Type})
		default:
			t.Columns = append(t.Columns, &Column{Name: cmp.Or(alias, name), Type: cmp.Or(original, &Column{}).Type})
		}
	}
	for i, name := range syntax.Names(s.GetInto().GetColNames()) {
		if i < len(t.Columns) {
			t.Columns[i].Name = name
		}
	}
	p.create(t)
}

func inheritColumn(t *Table, c *Column) {
	if own := exactColumn(t, c.Name); own != nil {
		own.NotNull = own.NotNull || c.NotNull
		return
	}
	inherited := *c
	if c.identity && !t.Partition {
		inherited.forgetDefault()
	}
	t.Columns = append(t.Columns, &inherited)
}

// adopt makes child a partition or an heir of parent.
func (p postgres) adopt(parent, child *Table) {
	if slices.Contains(family(child, true), parent) {
		return
	}
	parent.children = append(parent.children, child)
	p.copyChecks(child, parent, child.Partition)
	if !child.Partition {
		return
	}
	for _, index := range parent.Indexes {
		p.extendIndex(child, index)
	}
}

func (p postgres) copyColumns(t *Table, like *pg.TableLikeClause) {
	model := p.table(like.GetRelation())
	if model == nil || model == t {
		return
	}
	including := func(bit uint32) bool { return like.GetOptions()&bit != 0 }
	for _, c := range model.Columns {
		copied := *c
		if c.identity && !including(likeIdentity) || !c.identity && c.Generated && !including(likeGenerated) ||
			!c.identity && !c.Generated && !including(likeDefaults) {
			copied.forgetDefault()
		}
		t.Columns = append(t.Columns, &copied)
	}
	t.rebindSources()
}

func (p postgres) copyConstraints(t *Table, like *pg.TableLikeClause) {
	model := p.table(like.GetRelation())
	if model == nil || model == t {
		return
	}
	if like.GetOptions()&likeConstraints != 0 {
		p.copyChecks(t, model, false)
	}
	if like.GetOptions()&likeIndexes == 0 {
		return
	}
	t.Doubt, t.Assumed, t.mayDefer = model.Doubt, model.Assumed, model.mayDefer
	for _, index := range model.Indexes {
		p.addIndex(t, t.copyIndex(index), "", false)
	}
}

// rebindSources makes the columns that t has copied depend on its own.
func (t *Table) rebindSources() {
	for _, c := range t.Columns {
		c.sources = t.namesakes(c.sources)
	}
}

// family returns t and, if recurse is set, the tables that descend from it.
func family(t *Table, recurse bool) []*Table {
	if t == nil {
		return nil
	}
	tables := []*Table{t}
	for i := 0; recurse && i < len(tables); i++ {
		tables = append(tables, tables[i].children...)
	}
	return tables
}

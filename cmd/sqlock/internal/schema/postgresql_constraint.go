package schema

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

func hasIndex(constraint *pg.Constraint) bool {
	return slices.Contains([]pg.ConstrType{pg.ConstrType_CONSTR_PRIMARY, pg.ConstrType_CONSTR_UNIQUE, pg.ConstrType_CONSTR_EXCLUSION}, constraint.GetContype())
}

// constraint returns the index behind a constraint. A plain index can share its name with a foreign key or a check.
func (t *Table) constraint(name string) *Index {
	for _, index := range t.Indexes {
		if index.constraint && index.Name == name {
			return index
		}
	}
	return nil
}

// columnConstraints returns a column's constraints as they would be written for its table.
func columnConstraints(definition *pg.ColumnDef) (constraints []*pg.Constraint) {
	last := &pg.Constraint{}
	for _, node := range definition.GetConstraints() {
		// On a column, these are constraints of their own, after the one that they are about.
		switch node.GetConstraint().GetContype() {
		case pg.ConstrType_CONSTR_ATTR_DEFERRABLE:
			last.Deferrable = true
		case pg.ConstrType_CONSTR_ATTR_DEFERRED:
			last.Deferrable, last.Initdeferred = true, true
		default:
			last = proto.CloneOf(node.GetConstraint())
			last.Keys = []*pg.Node{pg.MakeStrNode(definition.GetColname())}
			constraints = append(constraints, last)
		}
	}
	return constraints
}

// addConstraints adds those of one CREATE TABLE, or of one clause of an ALTER TABLE.
// The server starts with the primary key, and merges the keys that are alike.
func (p postgres) addConstraints(t *Table, constraints []*pg.Constraint, recurse bool) {
	for _, c := range constraints {
		p.addCheck(t, c)
		p.noteCalls(t, c)
		p.noteConstraint(t, c)
	}
	constraints = slices.DeleteFunc(constraints, func(c *pg.Constraint) bool { return !hasIndex(c) })
	if at := slices.IndexFunc(constraints, func(c *pg.Constraint) bool { return c.GetContype() == pg.ConstrType_CONSTR_PRIMARY }); at > 0 {
		constraints = slices.Concat(constraints[at:at+1], constraints[:at], constraints[at+1:])
	}
	var distinct []*pg.Constraint
	for _, c := range constraints {
		if at := slices.IndexFunc(distinct, func(other *pg.Constraint) bool { return alike(c, other) }); at >= 0 {
			distinct[at].Conname = cmp.Or(distinct[at].GetConname(), c.GetConname())
		} else {
			distinct = append(distinct, c)
		}
	}
	for _, c := range distinct {
		if c.GetIndexname() != "" {
			p.promote(t, c)
		} else {
			p.addIndex(t, constraintIndex(t, c), c.GetConname(), recurse)
		}
		if c.GetContype() == pg.ConstrType_CONSTR_PRIMARY && recurse {
			requireInHeirs(t)
		}
	}
}

func alike(a, b *pg.Constraint) bool {
	return slices.Equal(syntax.Names(a.GetKeys()), syntax.Names(b.GetKeys())) && slices.Equal(syntax.Names(a.GetIncluding()), syntax.Names(b.GetIncluding())) &&
		a.GetDeferrable() == b.GetDeferrable() && a.GetInitdeferred() == b.GetInitdeferred() && a.GetNullsNotDistinct() == b.GetNullsNotDistinct() &&
		slices.EqualFunc(a.GetExclusions(), b.GetExclusions(), func(x, y *pg.Node) bool { return proto.Equal(x, y) }) && proto.Equal(a.GetWhereClause(), b.GetWhereClause())
}

func constraintIndex(t *Table, c *pg.Constraint) *Index {
	var parts []*pg.IndexElem
	for _, name := range syntax.Names(c.GetKeys()) {
		parts = append(parts, &pg.IndexElem{Name: name})
	}
	for _, pair := range c.GetExclusions() {
		parts = append(parts, pair.GetList().GetItems()[0].GetIndexElem())
	}
	index := newPostgresIndex(t, parts, syntax.Names(c.GetIncluding()), c.GetWhereClause())
	index.Primary, index.Unique = c.GetContype() == pg.ConstrType_CONSTR_PRIMARY, c.GetContype() != pg.ConstrType_CONSTR_EXCLUSION
	index.constraint, index.Deferrable = true, c.GetDeferrable()
	return index
}

// promote is USING INDEX.
func (p postgres) promote(t *Table, c *pg.Constraint) {
	_, index := p.index(t.Schema, c.GetIndexname())
	if index == nil {
		return
	}
	index.constraint, index.Primary, index.Deferrable = true, c.GetContype() == pg.ConstrType_CONSTR_PRIMARY, c.GetDeferrable()
	p.nameIndex(t, index, cmp.Or(c.GetConname(), index.Name))
	t.keepKeyNotNull()
}

// requireInHeirs makes the columns of t's primary key NOT NULL in the tables that descend from it.
func requireInHeirs(t *Table) {
	for _, heir := range family(t, true)[1:] {
		for _, name := range Names(t.Key()) {
			if c := exactColumn(heir, name); c != nil {
				c.NotNull = true
			}
		}
	}
}

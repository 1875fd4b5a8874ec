package schema

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A check is a named CHECK or foreign key. The server passes over its name when it makes one up for a key in the same schema.
type check struct {
	name    string
	columns []*Column
	foreign bool
}

func (p postgres) addCheck(t *Table, c *pg.Constraint) {
	foreign := c.GetContype() == pg.ConstrType_CONSTR_FOREIGN
	if c.GetConname() == "" || !foreign && c.GetContype() != pg.ConstrType_CONSTR_CHECK {
		return
	}
	for _, member := range family(t, true) {
		columns := columnsIn(member, c.GetRawExpr())
		for _, name := range syntax.Names(slices.Concat(c.GetFkAttrs(), c.GetKeys())) {
			columns = append(columns, exactColumn(member, name))
		}
		p.keepCheck(member, check{c.GetConname(), columns, foreign})
	}
}

func (p postgres) keepCheck(t *Table, c check) {
	t.checks, p.checked[c.name] = append(t.checks, c), append(p.checked[c.name], t)
}

func (p postgres) copyChecks(t, model *Table, foreignToo bool) {
	for _, c := range model.checks {
		if (foreignToo || !c.foreign) && !t.hasCheck(c.name) {
			p.keepCheck(t, check{c.name, t.namesakes(c.columns), c.foreign})
		}
	}
}

func (p postgres) renameCheck(t *Table, from, to string) {
	for _, member := range family(t, true) {
		if at := slices.IndexFunc(member.checks, func(c check) bool { return c.name == from }); at >= 0 {
			member.checks[at].name, p.checked[to] = to, append(p.checked[to], member)
		}
	}
}

func dropCheck(t *Table, name string) {
	t.dropConstraint(name)
	t.calling = slices.DeleteFunc(t.calling, func(c callingCheck) bool { return c.name == name })
	for _, member := range family(t, true) {
		member.checks = slices.DeleteFunc(member.checks, func(c check) bool { return c.name == name })
	}
}

func (t *Table) hasCheck(name string) bool {
	return slices.ContainsFunc(t.checks, func(c check) bool { return c.name == name })
}

func (p postgres) namesCheck(schema, name string) bool {
	return slices.ContainsFunc(p.checked[name], func(t *Table) bool { return t.Schema == schema && p.has(t) && t.hasCheck(name) })
}

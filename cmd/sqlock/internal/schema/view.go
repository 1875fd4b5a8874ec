package schema

import (
	"cmp"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A shown is a column of a view, and the column behind it, which is nil for an expression.
type shown struct {
	name string
	of   *Column
}

// NameBehind returns the name that a column has in the tables Behind t. The column is given by its name or else by its position.
// It returns "" if they have none such.
func (t *Table) NameBehind(name string, index int) string {
	for i, c := range t.showing() {
		if c.of != nil && (strings.EqualFold(c.name, name) || name == "" && i == index) {
			return c.of.Name
		}
	}
	return ""
}

// showing returns a view's columns, or a table's own.
func (t *Table) showing() (all []shown) {
	for _, c := range t.Columns {
		all = append(all, shown{c.Name, c})
	}
	return append(all, t.shows...)
}

// show adds a column of the table that a view selects from, or all of them for "*".
func (t *Table) show(name, alias string) {
	found := false
	for _, c := range t.Behind[0].showing() {
		if name != "*" && !strings.EqualFold(c.name, name) {
			continue
		}
		if t.Behind[0].View {
			c.of = &Column{Name: c.name}
		}
		t.shows, found = append(t.shows, shown{cmp.Or(alias, c.name), c.of}), true
	}
	if !found {
		t.shows = append(t.shows, shown{name: alias})
	}
}

// nameShown takes the names in parentheses after a view's own.
func (t *Table) nameShown(names []string) {
	for i := range min(len(names), len(t.shows)) {
		t.shows[i].name = names[i]
	}
}

// followView notes what a view of one table shows, since a write can go through it.
func (p postgres) followView(view *Table, s *pg.ViewStmt) {
	query := s.GetQuery().GetSelectStmt()
	if len(query.GetFromClause()) != 1 || p.table(query.GetFromClause()[0].GetRangeVar()) == nil {
		return
	}
	view.Behind = []*Table{p.table(query.GetFromClause()[0].GetRangeVar())}
	for _, item := range query.GetTargetList() {
		reference := item.GetResTarget().GetVal().GetColumnRef()
		_, name := syntax.Qualified(reference.GetFields())
		if reference != nil && name == "" {
			name = "*"
		}
		view.show(name, item.GetResTarget().GetName())
	}
	view.nameShown(syntax.Names(s.GetAliases()))
}

func (m mysql) followView(view *Table, s *ast.CreateViewStmt) {
	query, isPlain := s.Select.(*ast.SelectStmt)
	if !isPlain || query.From == nil || len(syntax.MySQLSources(query.From)) != 1 {
		return
	}
	from, isTable := syntax.MySQLSources(query.From)[0].Source.(*ast.TableName)
	if !isTable || m.table(from) == nil {
		return
	}
	view.Behind = []*Table{m.table(from)}
	for _, field := range query.Fields.Fields {
		name := ""
		if reference, isColumn := field.Expr.(*ast.ColumnNameExpr); isColumn {
			name = reference.Name.Name.O
		} else if field.WildCard != nil {
			name = "*"
		}
		view.show(name, field.AsName.O)
	}
	var names []string
	for _, name := range s.Cols {
		names = append(names, name.O)
	}
	view.nameShown(names)
}

package schema

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// An Unmarked is the condition of a partial index, if that leaves out the rows which one column marks. Otherwise it is zero.
type Unmarked struct {
	Column *Column
	// test follows the column. It is empty for NOT.
	test string
}

// SQL returns the condition in a form that the planner knows to imply the index's own.
func (u Unmarked) SQL() string {
	quoted := syntax.PostgreSQL.Quote(u.Column.Name)
	if u.test == "" {
		return "NOT " + quoted
	}
	return quoted + " " + u.test
}

// HasAll reports whether the index has every row whose time is NULL, or whose boolean is not true.
func (u Unmarked) HasAll() bool {
	if u.Column.Class != Bool {
		return u.test == "IS NULL"
	}
	return u.test == "IS NOT TRUE" || u.test != "IS NULL" && u.Column.NotNull
}

func unmarkedIn(t *Table, where *pg.Node) Unmarked {
	var subject *pg.Node
	var test string
	comparison := where.GetAExpr()
	_, operator := syntax.Qualified(comparison.GetName())
	literal := comparison.GetRexpr().GetAConst().GetBoolval()
	switch {
	case where.GetNullTest().GetNulltesttype() == pg.NullTestType_IS_NULL:
		subject, test = where.GetNullTest().GetArg(), "IS NULL"
	case where.GetBooleanTest().GetBooltesttype() == pg.BoolTestType_IS_NOT_TRUE:
		subject, test = where.GetBooleanTest().GetArg(), "IS NOT TRUE"
	case where.GetBooleanTest().GetBooltesttype() == pg.BoolTestType_IS_FALSE:
		subject, test = where.GetBooleanTest().GetArg(), "IS FALSE"
	case where.GetBoolExpr().GetBoolop() == pg.BoolExprType_NOT_EXPR:
		subject = where.GetBoolExpr().GetArgs()[0]
	case comparison.GetKind() == pg.A_Expr_Kind_AEXPR_OP && literal != nil && operator == map[bool]string{false: "=", true: "<>"}[literal.GetBoolval()]:
		subject = comparison.GetLexpr()
	}
	_, name := syntax.Qualified(subject.GetColumnRef().GetFields())
	return Unmarked{Column: exactColumn(t, name), test: test}
}

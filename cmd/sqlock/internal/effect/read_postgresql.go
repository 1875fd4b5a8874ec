package effect

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

var postgresAggregates = []string{"count", "sum", "min", "max", "avg", "array_agg", "string_agg", "json_agg", "jsonb_agg", "bool_and", "bool_or"}

func postgresRead(statement *pg.Node) (r Read) {
	writes := false
	syntax.WalkPostgreSQL(statement, func(node proto.Message) bool {
		switch node := node.(type) {
		case *pg.RangeVar:
			r.Sources = append(r.Sources, Source{node.GetSchemaname(), node.GetRelname(), node.GetAlias().GetAliasname()})
		case *pg.LockingClause:
			r.Locks, r.LocksInside = true, true
			for _, alias := range node.GetLockedRels() {
				r.LockedOnly = append(r.LockedOnly, alias.GetRangeVar().GetRelname())
			}
			return false
		case *pg.LockStmt:
			r.Locks = true
		case *pg.FuncCall:
			_, name := syntax.Qualified(node.GetFuncname())
			r.Locks = r.Locks || strings.Contains(name, "advisory_xact_lock")
			r.LocksSession = r.LocksSession || strings.Contains(name, "advisory_lock")
		case *pg.DeleteStmt:
			writes, r.Deletes = true, append(r.Deletes, Scan{postgresSources(node.GetRelation()), postgresFilter(node.GetWhereClause())})
		case *pg.InsertStmt, *pg.UpdateStmt, *pg.MergeStmt:
			writes = true
		}
		return true
	})
	if r.Scans = postgresScans(statement); writes {
		r.Locks, r.LocksSession = false, false
		return r
	}
	r.Tallies = map[int]Tally{}
	for i, item := range statement.GetSelectStmt().GetTargetList() {
		var mentions Mentions
		if tally, isOne := postgresTally(item, r.Scans); isOne {
			r.Tallies[i] = tally
		} else {
			mentions = postgresMentions(item)
		}
		r.Results = append(r.Results, mentions)
	}
	r.Where = postgresFilter(statement.GetSelectStmt().GetWhereClause())
	return r
}

// postgresSources returns the tables in a part of a FROM, without those of its subqueries.
func postgresSources(from proto.Message) (sources []Source) {
	syntax.WalkPostgreSQL(from, func(node proto.Message) bool {
		if table, ok := node.(*pg.RangeVar); ok {
			sources = append(sources, Source{table.GetSchemaname(), table.GetRelname(), table.GetAlias().GetAliasname()})
		}
		_, isSubquery := node.(*pg.SelectStmt)
		return !isSubquery
	})
	return sources
}

func postgresScans(within *pg.Node) (scans []Scan) {
	syntax.WalkPostgreSQL(within, func(node proto.Message) bool {
		if selection, ok := node.(*pg.SelectStmt); ok {
			scans = append(scans, postgresScan(selection))
		}
		return true
	})
	return scans
}

func postgresScan(selection *pg.SelectStmt) Scan {
	scan := Scan{Where: postgresFilter(selection.GetWhereClause())}
	for _, from := range selection.GetFromClause() {
		scan.Sources = append(scan.Sources, postgresSources(from)...)
	}
	return scan
}

// postgresTally takes an item of a SELECT's list, and the scans of its statement.
func postgresTally(item *pg.Node, all []Scan) (tally Tally, isOne bool) {
	syntax.WalkPostgreSQL(item, func(node proto.Message) bool {
		if call, ok := node.(*pg.FuncCall); ok {
			if _, name := syntax.Qualified(call.GetFuncname()); slices.Contains(postgresAggregates, name) {
				isOne = true
				for _, arg := range append(call.GetArgs(), call.GetAggFilter()) {
					tally.Of = append(tally.Of, postgresMentions(arg).Columns...)
				}
			}
		}
		return true
	})
	if tally.Scans = postgresScans(item); tally.Scans != nil {
		return tally, true
	}
	tally.Scans = all
	return tally, isOne
}

func postgresMentions(expression *pg.Node) (m Mentions) {
	syntax.WalkPostgreSQL(expression, func(node proto.Message) bool {
		switch node := node.(type) {
		case *pg.ColumnRef:
			qualifier, name := syntax.Qualified(node.GetFields())
			m.Columns = append(m.Columns, Name{qualifier, cmp.Or(name, "*")})
		case *pg.A_Const:
			if node.GetSval() != nil {
				m.Texts = append(m.Texts, node.GetSval().GetSval())
			}
		case *pg.ParamRef:
			m.Placeholders = append(m.Placeholders, int(node.GetNumber())-1)
		case *pg.CoalesceExpr: // In COALESCE($1, name), the column counts for nothing once there is a value.
			if first := postgresMentions(node.GetArgs()[0]); len(first.Columns) == 0 && len(first.Placeholders) > 0 {
				m.Placeholders = append(m.Placeholders, first.Placeholders...)
				return false
			}
		}
		return true
	})
	return m
}

func postgresFilter(where *pg.Node) Filter {
	f := newFilter(postgresMentions(where))
	for pending := []*pg.Node{where}; len(pending) > 0; pending = pending[1:] {
		if and := pending[0].GetBoolExpr(); and.GetBoolop() == pg.BoolExprType_AND_EXPR {
			pending = append(pending, and.GetArgs()...)
			continue
		}
		test := pending[0].GetAExpr()
		_, operator := syntax.Qualified(test.GetName())
		equates := operator == "=" && (test.GetKind() == pg.A_Expr_Kind_AEXPR_OP || test.GetKind() == pg.A_Expr_Kind_AEXPR_IN)
		f.add(postgresMentions(pending[0]), equates, postgresScans(pending[0]) != nil)
	}
	return f
}

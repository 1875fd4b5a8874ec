package effect

import (
	"cmp"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// postgresWrites returns a statement's writes, including those in a WITH clause.
func postgresWrites(statement *pg.Node) (writes []Write) {
	syntax.WalkPostgreSQL(statement, func(node proto.Message) bool {
		switch s := node.(type) {
		case *pg.UpdateStmt:
			writes = append(writes, postgresUpdate(s.GetRelation(), s.GetTargetList(), s.GetWhereClause()))
		case *pg.InsertStmt:
			for _, row := range postgresRows(s.GetSelectStmt().GetSelectStmt()) {
				w := postgresInsert(s.GetRelation(), s.GetCols(), row)
				w.CopiesRows = s.GetCols() == nil && s.GetSelectStmt() != nil && s.GetSelectStmt().GetSelectStmt().GetValuesLists() == nil
				writes = append(writes, w)
			}
			if conflict := s.GetOnConflictClause(); len(conflict.GetTargetList()) > 0 {
				writes = append(writes, postgresUpdate(s.GetRelation(), conflict.GetTargetList(), conflict.GetWhereClause()))
			}
		case *pg.MergeStmt:
			for _, item := range s.GetMergeWhenClauses() {
				switch when := item.GetMergeWhenClause(); when.GetCommandType() {
				case pg.CmdType_CMD_UPDATE:
					writes = append(writes, postgresUpdate(s.GetRelation(), when.GetTargetList(), when.GetCondition()))
				case pg.CmdType_CMD_INSERT:
					writes = append(writes, postgresInsert(s.GetRelation(), when.GetTargetList(), when.GetValues()))
				}
			}
		}
		return true
	})
	return writes
}

func postgresDeletions(statement *pg.Node) (deletions []Write) {
	syntax.WalkPostgreSQL(statement, func(node proto.Message) bool {
		if s, ok := node.(*pg.DeleteStmt); ok {
			table := s.GetRelation()
			reference := cmp.Or(table.GetAlias().GetAliasname(), table.GetRelname())
			deletions = append(deletions, Write{Schema: table.GetSchemaname(), Table: table.GetRelname(), Pinned: postgresPinned(s.GetWhereClause(), reference)})
		}
		return true
	})
	return deletions
}

// postgresRows returns the values of each row that an INSERT gives. DEFAULT VALUES is one row with none.
func postgresRows(s *pg.SelectStmt) (rows [][]*pg.Node) {
	if s.GetOp() == pg.SetOperation_SETOP_UNION {
		return append(postgresRows(s.GetLarg()), postgresRows(s.GetRarg())...)
	}
	for _, row := range s.GetValuesLists() {
		rows = append(rows, row.GetList().GetItems())
	}
	if rows == nil {
		return [][]*pg.Node{s.GetTargetList()}
	}
	return rows
}

func postgresInsert(table *pg.RangeVar, columns, values []*pg.Node) Write {
	w := Write{Schema: table.GetSchemaname(), Table: table.GetRelname(), Inserts: true}
	for i := range max(len(columns), len(values)) {
		set := Assignment{Index: i, To: unknown(table)}
		if i < len(columns) {
			set.Column = columns[i].GetResTarget().GetName()
		}
		if i < len(values) {
			if values[i].GetSetToDefault() != nil {
				continue
			}
			set.To = PostgreSQLSum(cmp.Or(values[i].GetResTarget().GetVal(), values[i]), "")
			set.From, set.Variety = postgresMentions(values[i]), syntax.PostgreSQLVariety(values[i])
		}
		w.Set = append(w.Set, set)
	}
	return w
}

func postgresUpdate(table *pg.RangeVar, targets []*pg.Node, where *pg.Node) Write {
	reference := cmp.Or(table.GetAlias().GetAliasname(), table.GetRelname())
	w := Write{Schema: table.GetSchemaname(), Table: table.GetRelname(), Updates: true, Guards: postgresGuards(where, reference), Where: postgresFilter(where)}
	w.Pinned = postgresPinned(where, reference)
	for _, item := range targets {
		value := item.GetResTarget().GetVal()
		if row, i := value.GetMultiAssignRef().GetSource().GetRowExpr().GetArgs(), int(value.GetMultiAssignRef().GetColno()); 0 < i && i <= len(row) {
			value = row[i-1]
		}
		w.Set = append(w.Set, Assignment{Column: item.GetResTarget().GetName(), To: PostgreSQLSum(value, reference), From: postgresMentions(value)})
	}
	return w
}

func postgresGuards(condition *pg.Node, reference string) (guards []Sum) {
	if and := condition.GetBoolExpr(); and.GetBoolop() == pg.BoolExprType_AND_EXPR {
		for _, part := range and.GetArgs() {
			guards = append(guards, postgresGuards(part, reference)...)
		}
	}
	sum := func(node *pg.Node) Sum { return PostgreSQLSum(node, reference) }
	switch test := condition.GetAExpr(); test.GetKind() {
	case pg.A_Expr_Kind_AEXPR_OP:
		_, operator := syntax.Qualified(test.GetName())
		return compare(sum(test.GetLexpr()), operator, sum(test.GetRexpr()))
	case pg.A_Expr_Kind_AEXPR_BETWEEN:
		value, ends := sum(test.GetLexpr()), test.GetRexpr().GetList().GetItems()
		return []Sum{value.Minus(sum(ends[0])), sum(ends[1]).Minus(value)}
	}
	return guards
}

// PostgreSQLSum turns an expression into a Sum. reference is the name or alias by which
// the statement refers to the written table.
func PostgreSQLSum(node *pg.Node, reference string) Sum {
	sums := func(nodes ...*pg.Node) (all []Sum) {
		for _, node := range nodes {
			all = append(all, PostgreSQLSum(node, reference))
		}
		return all
	}
	switch x := node.GetNode().(type) {
	case nil: // The left side of a unary operator.
		return Sum{}
	case *pg.Node_AConst:
		if x.AConst.GetIval() != nil || x.AConst.GetIsnull() { // A NULL counter counts as 0.
			return Constant(int64(x.AConst.GetIval().GetIval()))
		}
		if n, err := strconv.ParseInt(x.AConst.GetFval().GetFval(), 10, 64); err == nil {
			return Constant(n)
		}
	case *pg.Node_ColumnRef:
		qualifier, name := syntax.Qualified(x.ColumnRef.GetFields())
		return column(qualifier, name, reference)
	case *pg.Node_ParamRef:
		return param(strconv.Itoa(int(x.ParamRef.GetNumber())))
	case *pg.Node_TypeCast:
		return PostgreSQLSum(x.TypeCast.GetArg(), reference)
	case *pg.Node_CaseExpr:
		var whens []when
		for _, item := range x.CaseExpr.GetArgs() {
			test := item.GetCaseWhen().GetExpr()
			whens = append(whens, when{branch{PostgreSQLSum(item.GetCaseWhen().GetResult(), reference), postgresGuards(test, reference)}, test.GetAExpr() != nil})
		}
		if x.CaseExpr.GetArg() == nil {
			return choose(whens, PostgreSQLSum(x.CaseExpr.GetDefresult(), reference), unknown(node))
		}
	case *pg.Node_CoalesceExpr:
		return call("coalesce", sums(x.CoalesceExpr.GetArgs()...), unknown(node))
	case *pg.Node_MinMaxExpr:
		return call(strings.ToLower(strings.TrimPrefix(x.MinMaxExpr.GetOp().String(), "IS_")), sums(x.MinMaxExpr.GetArgs()...), unknown(node))
	case *pg.Node_FuncCall:
		if schema, _ := syntax.Qualified(x.FuncCall.GetFuncname()); schema == "sqlc" && len(x.FuncCall.GetArgs()) == 1 {
			return postgresParam(x.FuncCall.GetArgs()[0])
		}
	case *pg.Node_AExpr:
		_, operator := syntax.Qualified(x.AExpr.GetName())
		if operator == "@" {
			return postgresParam(x.AExpr.GetRexpr())
		}
		if sign := map[string]int64{"+": 1, "-": -1}[operator]; sign != 0 {
			sides := sums(x.AExpr.GetLexpr(), x.AExpr.GetRexpr())
			return sides[0].plus(sides[1], sign)
		}
	}
	return unknown(node)
}

// postgresParam reads the name in sqlc.arg(name) or @name.
func postgresParam(node *pg.Node) Sum {
	node = cmp.Or(node.GetTypeCast().GetArg(), node)
	_, name := syntax.Qualified(node.GetColumnRef().GetFields())
	if name += node.GetAConst().GetSval().GetSval(); name == "" {
		return unknown(node)
	}
	return param(name)
}

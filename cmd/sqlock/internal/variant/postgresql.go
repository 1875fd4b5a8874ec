package variant

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/effect"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/query"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// unlockableFunctions lists the built-in aggregates and the functions that return a set. The
// server refuses to lock with either kind, and a call's syntax does not show that it is one.
var unlockableFunctions = strings.Fields(`
	any_value array_agg avg bit_and bit_or bit_xor bool_and bool_or corr count covar_pop covar_samp every
	json_agg json_agg_strict json_object_agg jsonb_agg jsonb_agg_strict jsonb_object_agg max min range_agg range_intersect_agg
	regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy
	stddev stddev_pop stddev_samp string_agg sum var_pop var_samp variance xmlagg
	generate_series generate_subscripts unnest regexp_matches regexp_split_to_table string_to_table
	json_array_elements json_array_elements_text json_each json_each_text json_object_keys
	jsonb_array_elements jsonb_array_elements_text jsonb_each jsonb_each_text jsonb_object_keys jsonb_path_query`)

type postgresStatement struct {
	annotated
	catalog *schema.Catalog
	node    *pg.Node
}

// parsePostgreSQL serves SQLite too.
func parsePostgreSQL(q annotated, catalog *schema.Catalog) (statement, error) {
	parsed, err := catalog.Engine.Parse(q.File, q.Start(), q.End())
	if err != nil {
		return nil, err
	}
	if len(parsed) != 1 {
		return nil, q.notASelect(q.Annotations[0])
	}
	return postgresStatement{q, catalog, parsed[0].Node}, nil
}

func (s postgresStatement) locks() bool { return len(s.node.GetSelectStmt().GetLockingClause()) > 0 }

func (s postgresStatement) checkLockable(annotation string) error {
	if s.locks() {
		return s.lockedAlready(annotation)
	}
	if s.catalog.Engine == syntax.SQLite { // Its one lock covers whatever a query reads.
		if s.node.GetSelectStmt() == nil {
			return s.notASelect(annotation)
		}
		return nil
	}
	walk := postgresLock{postgresStatement: s, annotation: annotation}
	if err := walk.selection(s.node.GetSelectStmt()); err != nil {
		return err
	}
	if walk.tables == 0 {
		return s.noTable(annotation)
	}
	return nil
}

// postgresLock follows a locking clause into a SELECT and the subqueries in its FROM.
type postgresLock struct {
	postgresStatement
	annotation string
	ctes       []string
	tables     int
}

func (l *postgresLock) selection(s *pg.SelectStmt) error {
	if s == nil || s.GetOp() != pg.SetOperation_SETOP_NONE || s.GetIntoClause() != nil {
		return l.notASelect(l.annotation)
	}
	if feature := l.unlockableFeature(s); feature != "" {
		return l.Refuse(l.annotation, "PostgreSQL cannot lock rows with %s", feature).Fix("lock the rows with a plain query, and then run this one")
	}
	for _, cte := range s.GetWithClause().GetCtes() {
		l.ctes = append(l.ctes, cte.GetCommonTableExpr().GetCtename())
	}
	return l.from(s.GetFromClause()...)
}

func (l *postgresLock) unlockableFeature(s *pg.SelectStmt) (feature string) {
	switch {
	case len(s.GetDistinctClause()) > 0:
		return "DISTINCT"
	case len(s.GetGroupClause()) > 0 || s.GetHavingClause() != nil:
		return "GROUP BY or HAVING"
	}
	for _, item := range slices.Concat(s.GetTargetList(), s.GetSortClause()) {
		syntax.WalkPostgreSQL(item, func(node proto.Message) bool {
			switch node := node.(type) {
			case *pg.SelectStmt:
				return false
			case *pg.JsonAggConstructor:
				feature = "a JSON aggregate"
			case *pg.FuncCall:
				_, name := syntax.Qualified(node.GetFuncname())
				if node.GetOver() != nil || node.GetAggStar() || node.GetAggWithinGroup() ||
					slices.Contains(unlockableFunctions, name) || l.catalog.IsAggregate(name) {
					feature = name + "(), which combines or multiplies them"
				}
			}
			return true
		})
	}
	return feature
}

func (l *postgresLock) from(items ...*pg.Node) (err error) {
	for _, item := range items {
		switch item := item.GetNode().(type) {
		case *pg.Node_RangeVar:
			err = l.relation(item.RangeVar)
		case *pg.Node_RangeTableSample:
			err = l.from(item.RangeTableSample.GetRelation())
		case *pg.Node_RangeSubselect:
			err = l.selection(item.RangeSubselect.GetSubquery().GetSelectStmt())
		case *pg.Node_JoinExpr:
			if item.JoinExpr.GetJointype() != pg.JoinType_JOIN_INNER {
				return l.Refuse(l.annotation, "PostgreSQL cannot lock the optional side of an outer join").
					Fix("use an inner join, or read the optional table in a subquery")
			}
			err = l.from(item.JoinExpr.GetLarg(), item.JoinExpr.GetRarg())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *postgresLock) relation(name *pg.RangeVar) error {
	if name.GetSchemaname() == "" && slices.Contains(l.ctes, name.GetRelname()) {
		return l.indirect(l.annotation, "CTE", name.GetRelname())
	}
	if t := l.catalog.Table(name.GetSchemaname(), name.GetRelname()); t != nil && t.View {
		return l.indirect(l.annotation, "view", t.FullName())
	}
	l.tables++
	return nil
}

func (s postgresStatement) write() (write, error) {
	var target interface {
		GetRelation() *pg.RangeVar
		GetWhereClause() *pg.Node
		GetWithClause() *pg.WithClause
		GetReturningList() []*pg.Node
	}
	update := s.node.GetUpdateStmt()
	switch {
	case update != nil:
		target = update
	case s.node.GetDeleteStmt() != nil:
		target = s.node.GetDeleteStmt()
	default:
		return write{}, s.notAWrite()
	}
	if target.GetWhereClause().GetCurrentOfExpr() != nil {
		return write{}, s.Refuse(query.Versioned, "WHERE CURRENT OF takes no other condition").Fix("select the row by its key")
	}
	for _, cte := range target.GetWithClause().GetCtes() {
		if cte.GetCommonTableExpr().GetCtequery().GetSelectStmt() == nil {
			return write{}, s.Refuse(query.Versioned, "its WITH clause would write even when the version has moved").Fix("make that write a query of its own")
		}
	}

	name := target.GetRelation()
	w := write{
		tableName: name.GetRelname(),
		table:     s.catalog.Table(name.GetSchemaname(), name.GetRelname()),
		reference: cmp.Or(name.GetAlias().GetAliasname(), name.GetRelname()),
		update:    update != nil,
		returning: len(target.GetReturningList()) > 0,
	}
	for place, item := range update.GetTargetList() {
		if set := item.GetResTarget(); w.table != nil {
			w.assignments = append(w.assignments, assignment{w.table.Column(set.GetName()), effect.PostgreSQLSum(set.GetVal(), w.reference), place})
		}
	}
	return w, nil
}

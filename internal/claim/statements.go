package claim

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

// This file has the queries for candidates. None of them locks a row.

func (s *search) selected(columns []*table.Column) []store.Expr {
	list := make([]store.Expr, len(columns))
	for i, c := range columns {
		list[i] = store.Text(s.SQL(c).Selected)
	}
	return list
}

// selectCandidates begins a query for read.
func (s *search) selectCandidates() *store.Statement {
	query := s.Statement("SELECT ").Join(", ", s.selected(slices.Concat(s.Key, s.Link, s.group)))
	if len(s.group) > 0 {
		// Another claim may list the same columns in another order.
		byName := func(a, b *table.Column) int { return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) }
		query.Write(", ").Add(s.Engine.GroupName(s.Table, slices.SortedStableFunc(slices.Values(s.group), byName)))
	}
	return query
}

// read returns the first rows of a query.
func (s *search) read(ctx context.Context, query *store.Statement, rows int) ([]record.Row, error) {
	reply, err := s.scope.Send(ctx, query.Write(" LIMIT ", strconv.Itoa(rows)).ForRows(record.All), nil)
	return reply.Rows, err
}

// groupIn returns the server's name for the group of a row of a page. Most rows are passed over by that alone.
func groupIn(row record.Row) (name string, _ error) {
	err := row.ScanCell(len(row.Cells)-1, &name)
	return name, err
}

func (s *search) candidateIn(row record.Row) (c candidate, _ error) {
	values, err := s.valuesOf(row, slices.Concat(s.Key, s.Link, s.group))
	if err != nil {
		return c, err
	}
	afterKey := values[len(s.Key):]
	c = candidate{key: values[:len(s.Key)], link: afterKey[:len(s.Link)], group: afterKey[len(s.Link):]}
	switch {
	case len(s.group) > 0:
		c.name, err = groupIn(row)
	case !slices.Contains(c.link, nil):
		c.name = value.Identity(c.link)
	}
	return c, err
}

// valuesOf converts the first cells of a row, by way of a model's fields.
func (s *search) valuesOf(row record.Row, columns []*table.Column) ([]any, error) {
	fields := s.Model.Fields(s.Model.New())
	for i, c := range columns {
		if err := row.ScanCell(i, c.Target(fields[c.Index])); err != nil {
			return nil, err
		}
	}
	return table.Encode(columns, table.Pick(fields, columns))
}

func (s *search) and(query *store.Statement, condition table.Fragment) *store.Statement {
	return query.Write(" AND (").Fragment(condition, s.Params).Write(")")
}

func (s *search) selectFirst() *store.Statement {
	query := s.and(s.Ready(s.selectCandidates(), s.Spec.Index), s.Spec.OnePer.Unfinished)
	return query.Write(" ORDER BY ").Fragment(s.Spec.OrderBy, s.Params)
}

func (s *search) selectGroupsAfter(group []any) *store.Statement {
	query := s.and(s.Ready(s.selectCandidates(), s.Spec.OnePer.Index), s.Spec.OnePer.Unfinished)
	if group != nil {
		s.follows(query.Write(" AND "), group)
	}
	return query.Write(" ORDER BY ").Join(", ", s.Names(s.group)).Write(", ").Fragment(s.Spec.OrderBy, s.Params)
}

// follows appends the test that a row's group comes after another, in the form that the engine can seek to.
func (s *search) follows(query *store.Statement, group []any) {
	subjects, values := make([]store.Expr, len(group)), make([]store.Expr, len(group))
	for i, c := range s.group {
		subjects[i], values[i] = store.Text(s.SQL(c).Subject), store.Param(s.SQL(c).Same, group[i])
	}
	if s.Syntax.SeeksByRow {
		query.Write("(").Join(", ", subjects).Write(") > (").Join(", ", values).Write(")")
		return
	}
	query.Write("(FALSE")
	for i := range group {
		query.Write(" OR ").Add(subjects[i]).Write(" > ").Add(values[i]).And(s.Have(s.group[:i], group)...)
	}
	query.Write(")")
}

// keepNext returns the candidates that are the first unfinished rows of groups in which no row is being worked on.
func (s *search) keepNext(ctx context.Context, candidates []candidate) ([]candidate, error) {
	if len(s.group) == 0 || len(candidates) == 0 {
		return candidates, nil
	}
	isNext := make(map[string]bool, len(candidates))
	_, err := s.scope.Send(ctx, s.selectNext(s.Statement(), s.selected(s.Key), keysOf(candidates)).ForRows(record.All), func(row record.Row) error {
		key, err := s.valuesOf(row, s.Key)
		isNext[value.Identity(key)] = true
		return err
	})
	s.refused = s.refused || len(isNext) < len(candidates)
	return slices.DeleteFunc(candidates, func(c candidate) bool { return !isNext[value.Identity(c.key)] }), err
}

// amongNext returns the claim for those of the rows that keepNext would keep, which spares its round trip.
func (s *search) amongNext(keys [][]any) store.Claim {
	c, key := s.Among(keys), s.aliased("sqlock_key", s.Key)
	c.Narrow = func(query *store.Statement) {
		s.selectNext(query.Write(" AND (").Join(", ", key.subjects).Write(") IN ("), key.names, keys).Write(")")
	}
	return c
}

// selectNext appends the query of keepNext. It gives the candidates' columns other names, so that the settings' SQL means the rows of its own subquery.
func (s *search) selectNext(query *store.Statement, list []store.Expr, keys [][]any) *store.Statement {
	rule := s.Spec.OnePer
	key, group := s.aliased("sqlock_key", s.Key), s.aliased("sqlock_group", s.group)
	query.Write("SELECT ").Join(", ", list).Write(" FROM (SELECT ").Join(", ", slices.Concat(s.Names(s.Key), key.definitions, group.definitions))
	query.Write(" FROM ", s.ByKeyIndex(), " WHERE ").KeyIn(s.Key, store.Padded(keys)).Write(") AS sqlock_candidates")

	query.Write(" WHERE (").Join(", ", key.names).Write(") = (SELECT ").Join(", ", key.subjects).Write(" FROM ")
	s.unfinishedIn(query, group)
	if rule.Free != nil { // Any other row rules the group out anyway, and this lets the index skip to the first.
		s.and(query, rule.Free)
	}
	// Without the group in its order, MySQL would sort the group's rows.
	query.Write(" ORDER BY ").Join(", ", s.Names(s.group)).Write(", ").Fragment(s.Spec.OrderBy, s.Params).Write(" LIMIT 1)")
	if rule.Taken != nil {
		s.noneTaken(query.Write(" AND "), group)
	}
	return query
}

// unfinishedIn appends the table, and the WHERE for the unfinished rows of a candidate's group.
func (s *search) unfinishedIn(query *store.Statement, group aliasing) {
	query.Write(s.Through(s.Spec.OnePer.Index), " WHERE ").Join(" AND ", group.tests).And(s.Alive...)
	s.and(query, s.Spec.OnePer.Unfinished)
}

// noneTaken appends the test that no row of a candidate's group is being worked on.
// It is a scalar subquery, so that it stops at the first such row. The planner could make a join of NOT EXISTS.
func (s *search) noneTaken(query *store.Statement, group aliasing) {
	rule := s.Spec.OnePer
	if query.Write("(SELECT 1 FROM "); rule.State == "" {
		s.unfinishedIn(query, group)
	} else {
		// MySQL cannot seek to the values that an enum does not have. So it gets the few that there are,
		// and looks the group up under each one that matters. LIMIT keeps it from merging these steps.
		const everything = " LIMIT 1000000000) AS "
		query.Varies = s.Server.PreparedForgetsIndexes
		state := s.Q(s.Column(rule.State))
		query.Write("(SELECT ", state, " AS sqlock_state FROM (SELECT DISTINCT ", state, " FROM ", s.Through(rule.Index), everything, s.Server.Syntax.Quote(s.Layout.Table))
		s.unfinishedIn(query.Write(" WHERE ").Fragment(rule.TakenStates, s.Params).Write(everything, "sqlock_states STRAIGHT_JOIN "), group)
		query.Write(" AND ", state, " = sqlock_state")
	}
	s.and(query, rule.Taken).Write(" LIMIT 1) IS NULL")
}

// An aliasing gives columns other names. tests compare each column of an inner query with its alias.
type aliasing struct{ subjects, names, definitions, tests []store.Expr }

func (s *search) aliased(stem string, columns []*table.Column) (a aliasing) {
	for i, c := range columns {
		subject, name := s.SQL(c).Subject, stem+strconv.Itoa(i)
		a.subjects, a.names = append(a.subjects, store.Text(subject)), append(a.names, store.Text(name))
		a.definitions, a.tests = append(a.definitions, store.Text(subject+" AS "+name)), append(a.tests, store.Text(subject+" = "+name))
	}
	return a
}

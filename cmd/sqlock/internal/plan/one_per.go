package plan

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// OnePer is a claim's one_per, as one engine runs it.
//
// Nothing records that a claim has changed a row, so that is worked out from the claims: a
// row is free if it passes the tests in some claim's where which that claim's set makes fail.
type OnePer struct {
	Group      []*schema.Column
	Unfinished syntax.Expression
	// Ties are the key's columns that order_by lacks.
	Ties []syntax.Expression
	// Free and Taken are nil if no claim on these groups changes rows.
	Free, Taken *syntax.Expression
	// Index, State and TakenStates are as in the runtime. wanted is the index that would fit best.
	Index       *schema.Index
	State       *schema.Column
	TakenStates syntax.Expression
	wanted      indexNeed
}

func (s *Side) resolveOnePer(c *Claim) (err error) {
	options := c.Settings.OnePer
	rule := &OnePer{}
	for _, name := range options.Group {
		column, err := s.groupColumn(c, name)
		if err != nil {
			return err
		}
		if !slices.Contains(rule.Group, column) {
			rule.Group = append(rule.Group, column)
		}
	}
	if rule.Unfinished, err = s.expression(options.Unfinished, s.Engine().ParseExpression, c.Settings.Params); err != nil {
		return err
	}
	for _, key := range s.Key {
		if !slices.ContainsFunc(c.OrderBy, func(order syntax.Expression) bool { return s.ordersBy(order, key) }) {
			rule.Ties = append(rule.Ties, syntax.Expression{Text: []string{s.Engine().Quote(key.Name)}})
		}
	}
	c.OnePer = rule
	return nil
}

var hasNoHash = regexp.MustCompile(`^(bit|varbit|money|tsvector|tsquery)\b`)

func (s *Side) groupColumn(c *Claim, name settings.Word) (*schema.Column, error) {
	column, err := s.column(name)
	if err != nil {
		return nil, err
	}
	var reason string
	switch {
	case !column.NotNull:
		return nil, problem.At(name.Position, "%s.%s can be NULL, which equals nothing, so such rows would be in no group", s.FullName(), column.Name).
			Fix("make it NOT NULL, or group by another column")
	case column.NoEquality || slices.Contains([]schema.Class{schema.JSON, schema.Array, schema.Float}, column.Class):
		reason = "its values cannot be compared exactly"
	case s.Engine() == syntax.PostgreSQL && hasNoHash.MatchString(column.SQL):
		reason = "PostgreSQL has no hash for its type"
	case column.Class == schema.Enum && s.Engine() == syntax.MySQL:
		reason = "MySQL sorts an enum in one order and compares it in another"
	case s.Engine() == syntax.SQLite && (column.Class == schema.Time || column.Class == schema.Decimal):
		reason = "SQLite has several spellings for one such value"
	case column.OnUpdate || column == s.Version || assignmentTo(column, s.OnWrite, c.Set) != nil:
		reason = "the claim changes it"
	default:
		return column, nil
	}
	return nil, problem.At(name.Position, "%s.%s cannot name a group: %s", s.FullName(), column.Name, reason).Fix("group by a number, a text or a UUID that stays the same")
}

func assignmentTo(column *schema.Column, lists ...[]Assignment) *Assignment {
	for _, set := range slices.Concat(lists...) {
		if set.Column == column {
			return &set
		}
	}
	return nil
}

var orderDirection = regexp.MustCompile(`(?i) (asc|desc)$`)

func (s *Side) ordersBy(order syntax.Expression, column *schema.Column) bool {
	item := orderDirection.ReplaceAllString(order.Text[0], "")
	return item == s.Engine().Quote(column.Name) || len(order.Columns) == 1 && s.Column(order.Columns[0]) == column && strings.EqualFold(item, column.Name)
}

// findFreeRows works out Free and Taken, and then the index.
func (s *Side) findFreeRows(c *Claim) error {
	var ways []string
	mayBeNull := false
	siblings := slices.DeleteFunc(slices.Clone(s.Claims), func(other *Claim) bool {
		return len(other.Set) == 0 || other.OnePer == nil || !sameColumns(other.OnePer.Group, c.OnePer.Group)
	})
	for _, other := range siblings {
		tests, err := s.testsOfFree(other, siblings)
		if err != nil {
			return err
		}
		var way []string
		for _, test := range tests {
			if other != c && len(test.Params) > 0 {
				return problem.At(other.Settings.Where.Position, "the claim %s has to tell which rows %s has taken, but that depends on its parameter %s",
					c.Settings.Name.Text, other.Settings.Name.Text, test.Params[0]).
					Fix("store the end of a lease in the row, and compare that with CURRENT_TIMESTAMP(6); or make one claim of the two, with OR")
			}
			way, mayBeNull = append(way, "("+test.SQL+")"), mayBeNull || s.mayBeNull(test)
		}
		if joined := strings.Join(way, " AND "); !slices.Contains(ways, joined) {
			ways = append(ways, joined)
		}
	}
	if ways != nil {
		if err := s.setFree(c, strings.Join(ways, " OR "), mayBeNull); err != nil {
			return err
		}
	}
	if s.Engine() == syntax.MySQL {
		s.findGroupIndex(c)
	}
	return nil
}

func sameColumns(a, b []*schema.Column) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(c *schema.Column) bool { return !slices.Contains(b, c) })
}

func (s *Side) setFree(c *Claim, free string, mayBeNull bool) error {
	taken := "NOT (" + free + ")" // A partial index can serve this form.
	if mayBeNull {
		taken = "(" + free + ") IS NOT TRUE"
	}
	var parsed [2]syntax.Expression
	for i, sql := range []string{free, taken} {
		var err error
		if parsed[i], err = s.Engine().ParseExpression(sql, c.Settings.Name.Position); err != nil {
			return err
		}
		if err := s.adapt(c, &parsed[i], nil); err != nil {
			return err
		}
	}
	c.OnePer.Free, c.OnePer.Taken = &parsed[0], &parsed[1]
	return nil
}

// A test is a conjunct of a claim's where.
type test struct {
	syntax.Conjunct
	syntax.Expression
}

// testedColumn returns the column of a test that allows it only constants, or nil.
func (s *Side) testedColumn(t test) *schema.Column {
	if t.Constants == nil || len(t.Columns) != 1 {
		return nil
	}
	return s.Column(t.Columns[0])
}

func (s *Side) mayBeNull(t test) bool {
	column := s.testedColumn(t)
	return column == nil || !column.NotNull || slices.Contains(t.Constants, syntax.Null)
}

// testsOfFree returns the tests in a claim's where that a row fails while it is being worked on.
// It leaves out what it can, since a test may also fail for a row that is just not due.
func (s *Side) testsOfFree(c *Claim, siblings []*Claim) ([]test, error) {
	all, err := s.testsOf(c)
	if err != nil {
		return nil, err
	}
	isSure := func(t test) bool { return s.isSureToFail(c, t) }
	showsClaim := isSure
	switch {
	case slices.ContainsFunc(all, isSure):
	case slices.ContainsFunc(all, func(t test) bool { return s.mayFail(c, t) }):
		showsClaim = func(t test) bool { return s.readsSetOf(c, t) }
	case slices.ContainsFunc(all, s.readsWhatWritesChange):
		showsClaim = s.readsWhatWritesChange
	default:
		return nil, problem.At(c.Settings.Name.Position, "a row still passes the where of the claim %s after its set, so one_per could not tell that the row is being worked on", c.Settings.Name.Text).
			Fix("test in where what set changes, as in `where: state = 'ready'` with `set: {state: \"'sending'\"}`")
	}
	return slices.DeleteFunc(all, func(t test) bool {
		showsOther := func(other *Claim) bool { return other != c && (s.readsSetOf(other, t) || s.readsWhatWritesChange(t)) }
		return !showsClaim(t) && !slices.ContainsFunc(siblings, showsOther)
	}), nil
}

func (s *Side) testsOf(c *Claim) (tests []test, _ error) {
	where := c.Settings.Where
	if where == nil {
		return nil, nil
	}
	conjuncts, err := s.Engine().Conjuncts(where.ByEngine[s.Engine()].Text)
	if err != nil {
		return nil, err
	}
	for _, conjunct := range conjuncts {
		parsed, err := s.Engine().ParseExpression(conjunct.SQL, where.Position)
		if err != nil {
			return nil, err
		}
		tests = append(tests, test{conjunct, parsed})
	}
	return tests, nil
}

func (s *Side) isSureToFail(c *Claim, t test) bool {
	set := assignmentTo(s.testedColumn(t), c.Set)
	if set == nil {
		return false
	}
	if constant, ok := syntax.Constant(strings.Join(set.To.Text, "?")); ok {
		return !slices.Contains(t.Constants, constant)
	}
	return slices.Equal(t.Constants, []string{syntax.Null}) && len(set.To.Columns) == 0 && !set.To.Subquery
}

// mayFail reports whether the claim sets what a test reads: not to a constant that the test allows, and not just to a higher count.
func (s *Side) mayFail(c *Claim, t test) bool {
	return slices.ContainsFunc(t.Columns, func(name string) bool {
		column := s.Column(name)
		set := assignmentTo(column, c.Set)
		if set == nil {
			return false
		}
		_, isConstant := syntax.Constant(strings.Join(set.To.Text, "?"))
		counts := column.Class == schema.Integer && slices.ContainsFunc(set.To.Columns, func(read string) bool { return s.Column(read) == column })
		return !counts && (!isConstant || s.testedColumn(t) == nil)
	})
}

func (s *Side) readsSetOf(c *Claim, t test) bool {
	return slices.ContainsFunc(t.Columns, func(name string) bool { return assignmentTo(s.Column(name), c.Set) != nil })
}

// readsWhatWritesChange also counts the columns that a trigger may set.
func (s *Side) readsWhatWritesChange(t test) bool {
	return slices.ContainsFunc(t.Columns, func(name string) bool {
		c := s.Column(name)
		return c.OnUpdate || c.Generated && !slices.Contains(s.Key, c) || slices.Contains(s.ReadOnly, c) || assignmentTo(c, s.OnWrite) != nil
	})
}

// findGroupIndex looks for an index that has each group's free rows in order.
func (s *Side) findGroupIndex(c *Claim) {
	rule := c.OnePer
	var pinnedByFree []string
	if rule.Free != nil {
		pinnedByFree = rule.Free.Equal
	}
	rule.wanted = s.indexFor(slices.Concat(pinnedByFree, rule.Unfinished.Equal), rule.Group, c.OrderBy)
	if rule.Index = s.fittingIndex(rule.wanted); rule.Index == nil || pinnedByFree == nil {
		return
	}
	readsOnlyFirst := func(x syntax.Expression) bool {
		return !x.Subquery && !slices.ContainsFunc(x.Columns, func(name string) bool { return s.Column(name) != rule.Index.Columns[0] })
	}
	// A column that is NULL until a row is taken, or has the time of that, could have as many values as there are rows.
	first := rule.Index.Columns[0]
	if !readsOnlyFirst(*rule.Taken) || !first.NotNull || first.Class == schema.Time {
		return
	}
	if rule.State, rule.TakenStates = first, *rule.Taken; readsOnlyFirst(rule.Unfinished) {
		rule.TakenStates = rule.Taken.And(rule.Unfinished)
	}
}

// lacksGroupIndex reports whether a claim would read a group's finished rows, or those of other groups, to find its first.
func (s *Side) lacksGroupIndex(rule *OnePer) bool {
	return rule.Index == nil || slices.ContainsFunc(rule.wanted.pinned, func(c *schema.Column) bool {
		return c != s.SoftDelete && !slices.Contains(rule.Index.Columns, c)
	})
}

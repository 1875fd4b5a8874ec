package plan

import (
	"cmp"
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// An Assignment sets a column to an expression.
type Assignment struct {
	Column *schema.Column
	To     syntax.Expression
	// Shift is + or - if To is the present time and a duration, and the runtime has to work that out.
	Shift string
}

// resolveRoles finds the columns that the settings give a job, each at most one.
func (s *Side) resolveRoles(options *settings.Table) (err error) {
	s.roles = map[*schema.Column]string{}
	for _, c := range s.Columns {
		if c.Generated {
			s.roles[c] = "generated"
		}
	}
	for _, c := range s.Key {
		s.roles[c] = "part of the key"
	}
	if s.Version != nil {
		s.roles[s.Version] = "the version"
	}
	for _, name := range options.ReadOnly {
		if c := s.Column(name.Text); c == nil || !c.Generated { // It may be generated on one engine alone.
			if c, err = s.give(name, "readonly"); err != nil {
				return err
			}
			s.ReadOnly = append(s.ReadOnly, c)
		}
	}
	if err := s.resolveSoftDelete(options.SoftDelete); err != nil {
		return err
	}
	if err := s.resolveOnWrite(options.OnWrite); err != nil {
		return err
	}
	return cmp.Or(s.resolveCounters(options.Counters), s.checkOnSQLite(options.Name.Position))
}

func (s *Side) give(name settings.Word, role string) (*schema.Column, error) {
	c, err := s.column(name)
	if err != nil {
		return nil, err
	}
	if other := s.roles[c]; other != "" {
		return nil, problem.At(name.Position, "%s.%s cannot be %s: it is %s", s.FullName(), c.Name, role, other).Fix("name another column, or remove the setting")
	}
	s.roles[c] = role
	return c, nil
}

// Writable reports whether callers can change a column.
func (s *Side) Writable(c *schema.Column) bool {
	_, counter := s.Counters[c]
	return s.roles[c] == "" || counter
}

func (s *Side) resolveSoftDelete(name settings.Word) (err error) {
	if name.Text == "" {
		return nil
	}
	if s.SoftDelete, err = s.give(name, "the soft_delete column"); err != nil {
		return err
	}
	c := s.SoftDelete
	startsNull := !c.NotNull && !c.HasDefault
	if c.Class == schema.Time && startsNull || c.Class == schema.Bool && (startsNull || c.Constant != nil && c.Constant.Sign() == 0) {
		return nil
	}
	return problem.At(name.Position, "%s.%s cannot mark deleted rows", s.FullName(), c.Name).Fix("use a time that starts as NULL, or a boolean that starts as false")
}

func (s *Side) resolveOnWrite(list []settings.Assignment) error {
	for _, item := range list {
		c, err := s.give(item.Column, "set by on_write")
		if err != nil {
			return err
		}
		to, err := s.expression(item.To, s.Engine().ParseExpression, nil)
		if err != nil {
			return err
		}
		if err := s.onWriteForSQLite(&to, item.To.Position); err != nil {
			return err
		}
		if s.OnWrite = append(s.OnWrite, Assignment{Column: c, To: to}); s.entangled(s.OnWrite, false) {
			return problem.At(item.Column.Position, "one on_write expression of %s reads a column that another sets, which the engines evaluate differently", s.FullName()).
				Fix("write the expression out in place of the column")
		}
	}
	return nil
}

// entangled reports whether an assignment reads a column that another sets.
func (s *Side) entangled(assignments []Assignment, suspectSubqueries bool) bool {
	for _, a := range assignments {
		for _, b := range assignments {
			reads := slices.ContainsFunc(a.To.Columns, func(name string) bool { return s.Column(name) == b.Column })
			if a.Column != b.Column && (reads || suspectSubqueries && a.To.Subquery) {
				return true
			}
		}
	}
	return false
}

// OnWriteOf returns what on_write assigns to a column. An insert uses it too,
// unless it needs the old row.
func (s *Side) OnWriteOf(c *schema.Column) (sql string, onInsert bool) {
	for _, a := range s.OnWrite {
		if a.Column == c {
			return a.To.Text[0], len(a.To.Columns) == 0 && !a.To.Subquery
		}
	}
	return "", false
}

type parseFunc func(string, problem.Position) (syntax.Expression, error)

// expression parses the side's form of a fragment, and checks its names.
func (s *Side) expression(f settings.Fragment, parse parseFunc, params []settings.Param) (syntax.Expression, error) {
	sql, ok := f.ByEngine[s.Engine()]
	if !ok {
		return syntax.Expression{}, problem.At(f.Position, "this SQL has no form for %s", s.Engine()).Fix("add `%s: SQL` to the map", s.Engine())
	}
	x, err := parse(sql.Text, sql.Position)
	if err != nil {
		return x, err
	}
	for _, name := range x.Columns {
		if c := s.Column(name); c == nil || c.Name != name && s.Engine() == syntax.PostgreSQL {
			return x, problem.At(sql.Position, "%s has no column %q on %s", s.FullName(), name, s.Engine()).
				Fix(`its columns are %s; text needs SQL's quotes inside YAML's, as in "'%s'"`, problem.OneOf(schema.Names(s.Columns)), name)
		}
	}
	for _, name := range x.Params {
		if paramIndex(params, name) < 0 {
			return x, problem.At(sql.Position, "the parameter %s has no type", name).Fix("add `params: {%s: TYPE}` to the claim; only claims have parameters", name)
		}
	}
	return x, nil
}

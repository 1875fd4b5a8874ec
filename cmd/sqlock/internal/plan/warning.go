package plan

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// Warnings returns what may go wrong with the tables' claims.
func Warnings(tables []*Table) (warnings []error) {
	for _, t := range tables {
		for _, s := range t.Sides {
			switch s.Engine() {
			case syntax.MySQL:
				warnings = append(warnings, s.warnOfIndexes()...)
			case syntax.SQLite:
				warnings = append(warnings, s.warnOfTimes()...)
			}
			for i := range s.Claims {
				warnings = append(warnings, t.warnOfNullOrder(s, i)...)
			}
		}
	}
	return warnings
}

func (s *Side) warnOfIndexes() (warnings []error) {
	for _, c := range s.Claims {
		if c.Index == nil && !c.Settings.IgnoreIndex {
			warnings = append(warnings, s.warnOfIndex(c))
		}
		if c.OnePer != nil && s.lacksGroupIndex(c.OnePer) && !c.Settings.IgnoreIndex {
			warnings = append(warnings, s.warnOfGroupIndex(c))
		}
	}
	return warnings
}

// warnOfNullOrder compares a side with PostgreSQL's, which sorts NULL last where the other engines sort it first.
func (t *Table) warnOfNullOrder(s *Side, nth int) (warnings []error) {
	c := s.Claims[nth]
	for _, other := range t.Sides {
		if other == s || other.Engine() != syntax.PostgreSQL {
			continue
		}
		for i, order := range c.OrderBy {
			theirs := strings.ToUpper(strings.Join(other.Claims[nth].OrderBy[i].Text, ""))
			for _, item := range order.Order {
				column := s.Column(item.Column)
				if column == nil || column.NotNull || strings.Contains(theirs, "NULL") || leavesOutNull(s, c, column) {
					continue
				}
				warnings = append(warnings, problem.At(c.Settings.Name.Position, "the claim %s orders by %s.%s, which can be NULL, and the engines sort NULL at opposite ends",
					c.Settings.Name.Text, s.FullName(), column.Name).
					Fix("leave such rows out in where, or write that item as {postgresql: %s, %s: %s}", asOnMySQL(column, item), s.Engine(), strings.TrimSpace(column.Name+" "+direction(item))))
			}
		}
	}
	return warnings
}

func direction(item syntax.OrderItem) string {
	if item.Descending {
		return "DESC"
	}
	return ""
}

func asOnMySQL(column *schema.Column, item syntax.OrderItem) string {
	if item.Descending {
		return column.Name + " DESC NULLS LAST"
	}
	return column.Name + " NULLS FIRST"
}

var mayAdmitNull = regexp.MustCompile(`(?i)\bor\b|\bcoalesce\b|\bifnull\b|\bcase\b`)

// leavesOutNull reports whether a claim's rows cannot have both NULL and other values in a column.
func leavesOutNull(s *Side, c *Claim, column *schema.Column) bool {
	tested := slices.ContainsFunc(c.Where.Columns, func(name string) bool { return s.Column(name) == column })
	return column == s.SoftDelete || tested && !mayAdmitNull.MatchString(strings.Join(c.Where.Text, ""))
}

func (s *Side) warnOfIndex(c *Claim) error {
	cause := problem.At(c.Settings.Name.Position, "no index of %s fits the claim %s on MySQL, so one worker would lock every row that matches", s.FullName(), c.Settings.Name.Text)
	return s.proposeIndex(cause, s.wantedIndex(c), c.Settings.Name.Text)
}

func (s *Side) warnOfGroupIndex(c *Claim) error {
	cause := problem.At(c.Settings.Name.Position, "no index of %s fits the one_per of the claim %s on MySQL, so it would read many rows to find a group's first", s.FullName(), c.Settings.Name.Text)
	return s.proposeIndex(cause, c.OnePer.wanted, c.Settings.Name.Text+"_groups")
}

func (s *Side) proposeIndex(cause problem.Cause, need indexNeed, purpose string) error {
	pinned, ordered, descending := need.pinned, need.ordered, need.descending
	if slices.Contains(ordered, nil) {
		return cause.Fix("order it by plain columns, and index them")
	}
	var parts []string
	for _, column := range pinned {
		parts = append(parts, s.indexPart(column))
	}
	for i, column := range ordered {
		if parts = append(parts, s.indexPart(column)); descending[i] {
			parts[len(parts)-1] += " DESC"
		}
	}
	stem := s.Name + "_" + purpose
	name := stem
	for n := 2; slices.ContainsFunc(s.Indexes, func(index *schema.Index) bool { return strings.EqualFold(index.Name, name) }); n++ {
		name = stem + "_" + strconv.Itoa(n)
	}
	return cause.Fix("CREATE INDEX %s ON %s (%s)", s.Engine().Quote(name), s.Quoted(s.Engine()), strings.Join(parts, ", "))
}

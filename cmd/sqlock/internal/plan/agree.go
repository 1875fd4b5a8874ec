package plan

import (
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
)

func (t *Table) disagree(at problem.Position, detail string, args ...any) problem.Cause {
	return problem.At(at, "the engines disagree on %s: "+detail, append([]any{t.Sides[0].FullName()}, args...)...)
}

// checkColumnsAgree makes sure that one struct can hold a row from any engine.
func (t *Table) checkColumnsAgree() error {
	for _, a := range slices.Backward(t.Sides) {
		for _, b := range t.Sides {
			for _, c := range b.Columns {
				if err := t.checkColumnAgrees(a, b, c); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (t *Table) checkColumnAgrees(a, b *Side, theirs *schema.Column) error {
	const remedy = "make the schemas match; the other is at %s"
	switch ours := a.Column(theirs.Name); {
	case ours == nil && theirs.Assumed:
	case ours == nil:
		return t.disagree(a.Position, "%s has the column %s and %s does not", b.Engine(), theirs.Name, a.Engine()).Fix(remedy, b.Position)
	case !ours.AgreesWith(theirs.Type):
		return t.disagree(a.Position, "%s is %s on %s and %s on %s", ours.Name, ours.SQL, a.Engine(), theirs.SQL, b.Engine()).Fix(remedy, b.Position)
	case theirs.NotNull && !ours.NotNull:
		return t.disagree(a.Position, "%s can be NULL on %s and cannot on %s", ours.Name, a.Engine(), b.Engine()).Fix(remedy, b.Position)
	case theirs.Generated && !ours.Generated && !ours.HasDefault && !slices.ContainsFunc(t.Settings.ReadOnly, func(name settings.Word) bool { return a.Column(name.Text) == ours }):
		return t.disagree(a.Position, "%s generates %s and %s does not", b.Engine(), ours.Name, a.Engine()).Fix("if a trigger sets it, list it under readonly; or else "+remedy, b.Position)
	}
	return nil
}

func (t *Table) checkKeysAgree() error {
	first := t.Sides[0]
	for _, other := range t.Sides[1:] {
		inOtherKey := func(c *schema.Column) bool { return slices.Contains(other.Key, other.Column(c.Name)) }
		if len(first.Key) != len(other.Key) || slices.ContainsFunc(first.Key, func(c *schema.Column) bool { return !inOtherKey(c) }) {
			return t.disagree(other.Position, "its key is %s on %s and %s on %s", list(first.Key), first.Engine(), list(other.Key), other.Engine()).
				Fix("make the schemas match, or set `key:` to columns that are unique on both")
		}
	}
	return nil
}

package plan

import (
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
)

// resolveParents follows the other settings, once all the tables are known.
func resolveParents(tables []*Table) (errs []error) {
	for _, t := range tables {
		if t.Settings.Parent != nil {
			errs = append(errs, t.resolveParent(*t.Settings.Parent, tables))
		}
	}
	for _, t := range tables {
		if circle := t.circle(); circle != nil {
			errs = append(errs, problem.At(t.Settings.Parent.Table.Position, "the parents go in a circle: %s", strings.Join(circle, ", then ")).
				Fix("remove one of these parent settings; one table has to be at the top"))
			t.Parent = nil // So that it is reported once.
		}
	}
	return errs
}

// circle returns the tables on the way from t back to itself, or nil.
func (t *Table) circle() (names []string) {
	var way []*Table
	for above := t; above != nil && !slices.Contains(way, above); above = above.Parent {
		way, names = append(way, above), append(names, above.Sides[0].FullName())
		if above.Parent == t {
			return append(names, names[0])
		}
	}
	return nil
}

func (t *Table) resolveParent(options settings.Parent, tables []*Table) error {
	var parent *Table
	for _, side := range t.Sides {
		above, aboveSide, err := side.findParent(options.Table, tables)
		if err == nil {
			err = side.resolveLink(options, aboveSide)
		}
		if err != nil {
			return err
		}
		parent = above
	}
	t.Parent = parent
	return nil
}

func (s *Side) findParent(name settings.Word, tables []*Table) (*Table, *Side, error) {
	matches := s.Catalog.Match(name.Text)
	switch len(matches) {
	case 0:
		return nil, nil, problem.At(name.Position, "the %s schema has no table %q to be the parent of %s", s.Engine(), name.Text, s.FullName()).
			Fix("its tables are %s", problem.OneOf(fullNames(s.Catalog.Tables())))
	case 1:
	default:
		return nil, nil, problem.At(name.Position, "%q can mean %s", name.Text, problem.OneOf(fullNames(matches))).Fix("write the one that you mean, with its schema and letter case")
	}
	for _, t := range tables {
		for _, side := range t.Sides {
			if side.Engine() != s.Engine() || side.FullName() != matches[0].FullName() {
				continue
			}
			if side.Version == nil {
				return nil, nil, problem.At(name.Position, "the parent %s has no version for the writes of %s to raise", side.FullName(), s.FullName()).
					Fix("set `version: COLUMN` on %s; if it has no such column, add `lock_version bigint NOT NULL DEFAULT 1`", side.FullName())
			}
			return t, side, nil
		}
	}
	return nil, nil, problem.At(name.Position, "the parent %s is not among sqlock's tables on %s", matches[0].FullName(), s.Engine()).
		Fix("list it under tables with its version, for each engine that %s is on", s.FullName())
}

func (s *Side) resolveLink(options settings.Parent, parent *Side) error {
	const remedy = "list the columns of %s that hold the key of %s, which is (%s), in that order"
	key := strings.Join(schema.Names(parent.Key), ", ")
	if len(options.By) != len(parent.Key) {
		return problem.At(options.By[0].Position, "%s has no key that by would fit", parent.FullName()).Fix(remedy, s.FullName(), parent.FullName(), key)
	}
	for i, name := range options.By {
		c, err := s.column(name)
		switch theirs := parent.Key[i]; {
		case err != nil:
			return err
		case slices.Contains(s.Link, c):
			return problem.At(name.Position, "by has %s twice", c.Name).Fix(remedy, s.FullName(), parent.FullName(), key)
		case !c.AgreesWith(theirs.Type):
			return problem.At(name.Position, "%s.%s is %s, but %s.%s is %s", s.FullName(), c.Name, c.SQL, parent.FullName(), theirs.Name, theirs.SQL).
				Fix(remedy, s.FullName(), parent.FullName(), key)
		}
		s.Link = append(s.Link, c)
	}
	return s.checkForeignKeys(options, parent)
}

// checkForeignKeys refuses columns that a foreign key shows to lead elsewhere, since the wrong rows would be locked.
func (s *Side) checkForeignKeys(options settings.Parent, parent *Side) error {
	var others []string
	for _, key := range s.Constraints {
		if key.Parent == nil || key.Parent.FullName() != parent.FullName() {
			continue
		}
		isInKey := func(c *schema.Column) bool { return slices.Contains(key.Columns, c) }
		if slices.ContainsFunc(s.Link, isInKey) && leadsByKey(key, s.Link, parent.Key) {
			return nil
		}
		others = append(others, "("+strings.Join(schema.Names(key.Columns), ", ")+") to ("+strings.Join(referenced(key), ", ")+")")
	}
	if others == nil {
		return nil
	}
	return problem.At(options.By[0].Position, "no foreign key leads from (%s) to the key of %s, which is (%s); they lead from %s",
		strings.Join(schema.Names(s.Link), ", "), parent.FullName(), strings.Join(schema.Names(parent.Key), ", "), strings.Join(others, ", and from ")).
		Fix("list the columns that hold that key, in its order; or add such a foreign key, or make the columns that one refers to the `key` of %s", parent.FullName())
}

// referenced returns the columns that a foreign key refers to. With none named, those are the primary key.
func referenced(key schema.Constraint) []string {
	if len(key.Referenced) == 0 {
		return schema.Names(key.Parent.Key())
	}
	return key.Referenced
}

// leadsByKey reports whether a foreign key pairs each of the link's columns that it has with the same column of the parent's key.
func leadsByKey(key schema.Constraint, link, parentKey []*schema.Column) bool {
	names := referenced(key)
	for i, c := range key.Columns {
		place := slices.Index(link, c)
		if place < 0 || i >= len(names) || key.Parent.Column(names[i]) == nil { // The column has been renamed since.
			continue
		}
		if !strings.EqualFold(names[i], parentKey[place].Name) {
			return false
		}
	}
	return true
}

package vet

import (
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/effect"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
)

const movedKey = "%s sets the key of %s, so its row can get both the key and the version of an old one"

// keySources has each column that sets the key of a table with reused_keys: its own, or one that ON UPDATE CASCADE copies there.
type keySources map[*schema.Column]*plan.Side

func (c Checker) keySources() keySources {
	if len(c.ReusingKeys) == 0 {
		return nil
	}
	sources := keySources{}
	for _, t := range c.Catalog.Tables() {
		if s := c.ReusingKeys[t]; s != nil {
			for _, column := range s.Key {
				sources.add(t, column, s)
			}
		}
	}
	return sources
}

func (sources keySources) add(t *schema.Table, column *schema.Column, s *plan.Side) {
	if sources[column] != nil {
		return
	}
	sources[column] = s
	for _, key := range t.Constraints {
		if from := key.CascadesFrom(column); from != nil {
			sources.add(key.Parent, from, s)
		}
	}
}

// movedBy returns the table whose key a write of t changes, or nil.
func (sources keySources) movedBy(w effect.Write, t *schema.Table) *plan.Side {
	if t == nil || w.Inserts {
		return nil
	}
	for _, a := range w.Set {
		if c := a.In(t); sources[c] != nil && !a.To.Minus(effect.Column(c.Name)).IsZero() {
			return sources[c]
		}
	}
	return nil
}

// checkCascades finds the keys that a repository can move, by changing a column of its own table that is outside its key.
func (c Checker) checkCascades(sources keySources) (findings []error) {
	for _, t := range c.Catalog.Tables() {
		options := c.Settings[t]
		if options == nil {
			continue
		}
		for _, column := range t.Columns {
			if s := sources[column]; s != nil && !isInKey(column, t, options) {
				findings = append(findings, problem.At(options.Name.Position, movedKey, "a change of "+t.FullName()+"."+column.Name, s.FullName()).
					Fix("make that column the table's `key`, or drop ON UPDATE CASCADE; if no key is ever used again, set `reused_keys: false` on %s", s.FullName()))
			}
		}
	}
	return findings
}

func isInKey(column *schema.Column, t *schema.Table, options *settings.Table) bool {
	if len(options.Key) == 0 {
		return slices.Contains(t.Key(), column)
	}
	return slices.ContainsFunc(options.Key, func(name settings.Word) bool { return strings.EqualFold(name.Text, column.Name) })
}

package vet

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/effect"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/query"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// SchemaFindings returns the routines and cascades that may give a row both the key and the version of an old one.
func (c Checker) SchemaFindings() (findings []error) {
	if len(c.ReusingKeys) == 0 {
		return nil
	}
	sources := c.keySources()
	for _, routine := range c.Catalog.Routines() {
		if finding := c.checkRoutine(routine, sources); finding != nil {
			findings = append(findings, finding)
		}
	}
	return append(findings, c.checkCascades(sources)...)
}

// statementStarts are the words that begin what can give a key to a second row.
var statementStarts = []string{"INSERT", "REPLACE", "MERGE", "UPDATE", "DELETE", "TRUNCATE", "ALTER", "setval"}

// checkRoutine reads each statement of a body by itself, since what surrounds them is no SQL. It passes over one that does not parse.
func (c Checker) checkRoutine(routine *schema.Routine, sources keySources) error {
	if strings.Contains(routine.Body, query.IgnoreReusedKeys) {
		return nil
	}
	body := source.New("", strings.ReplaceAll(routine.Body, "\r", "\n"))
	code := c.Catalog.Engine.Code(body.Text)
	for i, first := range code {
		if !slices.ContainsFunc(statementStarts, first.Is) {
			continue
		}
		statement := code[i : i+statementLength(code[i:])]
		writes, _ := effect.Writes(c.Catalog.Engine, body, first.Start, statement[len(statement)-1].End)
		if finding := cmp.Or(c.checkRoutineWrites(routine, writes, sources), c.checkRenumbering(statement, routine.Position, routine.Name)); finding != nil {
			return finding
		}
	}
	return nil
}

func (c Checker) checkRoutineWrites(routine *schema.Routine, writes []effect.Write, sources keySources) error {
	for i, w := range writes {
		// A routine may have a search path of its own.
		if others := c.Catalog.Match(w.Table); w.Schema == "" && c.Catalog.Table("", w.Table) == nil && len(others) == 1 {
			writes[i].Schema = others[0].Schema
		}
	}
	for _, w := range effect.WithTablesBehind(c.Catalog, writes) {
		t := c.Catalog.Table(w.Schema, w.Table)
		if moved := sources.movedBy(w, t); moved != nil {
			return problem.At(routine.Position, movedKey, routine.Name, moved.FullName()).Fix("leave the key out of SET; %s to its body", unlessMeant)
		}
		if s := c.ReusingKeys[t]; s != nil && w.Inserts && (w.CopiesRows || repeatsVersion(w, s)) {
			return problem.At(routine.Position, repeatedVersion, routine.Name, s.FullName(), s.Version.Name).
				Fix("name the columns that it inserts, and give %s the value or the default %s; %s to its body", s.Version.Name, randomVersion[s.Engine()], unlessMeant)
		}
	}
	return nil
}

// statementLength counts the tokens of the statement that code starts with. It leaves out RETURNING, which may name variables.
func statementLength(code []syntax.Token) int {
	depth := 0
	for i, t := range code {
		switch {
		case t.Is(";"), t.Is("RETURNING"), t.Is(")") && depth == 0:
			return i
		case t.Is("("):
			depth++
		case t.Is(")"):
			depth--
		}
	}
	return len(code)
}

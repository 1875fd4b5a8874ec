package vet

import (
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/effect"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/query"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// RoutineFindings returns the functions, procedures and triggers that may give a new row both the key and the version of an old one.
func (c Checker) RoutineFindings() (findings []error) {
	if len(c.ReusingKeys) == 0 {
		return nil
	}
	for _, routine := range c.Catalog.Routines() {
		if strings.Contains(routine.Body, query.IgnoreReusedKeys) {
			continue
		}
		inserts := insertsIn(c.Catalog.Engine, routine.Body)
		for i, w := range inserts {
			// A routine may have a search path of its own.
			if others := c.Catalog.Match(w.Table); w.Schema == "" && c.Catalog.Table("", w.Table) == nil && len(others) == 1 {
				inserts[i].Schema = others[0].Schema
			}
		}
		for _, w := range effect.WithTablesBehind(c.Catalog, inserts) {
			s := c.ReusingKeys[c.Catalog.Table(w.Schema, w.Table)]
			if s != nil && w.Inserts && (w.CopiesRows || repeatsVersion(w, s)) {
				findings = append(findings, problem.At(routine.Position, repeatedVersion, routine.Name, s.FullName(), s.Version.Name).
					Fix("name the columns that it inserts, and give %s the value or the default %s; %s", s.Version.Name, randomVersion[s.Engine()], unlessMeant+" to its body"))
				break
			}
		}
	}
	return findings
}

// insertsIn reads each INSERT of a body by itself, since what surrounds them is no SQL. It passes over one that does not parse.
func insertsIn(engine syntax.Engine, body string) (writes []effect.Write) {
	file := source.New("", strings.ReplaceAll(body, "\r", "\n"))
	code := engine.Code(file.Text)
	for len(code) > 1 {
		first := code[0]
		if !slices.ContainsFunc([]string{"INSERT", "REPLACE", "MERGE"}, first.Is) || code[1].Is("(") || code[1].Is("ON") { // Those are a call, and a trigger's event.
			code = code[1:]
			continue
		}
		length := insertLength(code)
		own, _ := effect.Writes(engine, file, first.Start, code[length-1].End)
		writes, code = append(writes, own...), code[length:]
	}
	return writes
}

// insertLength counts the tokens of the INSERT that code starts with. It leaves out RETURNING, which may name variables.
func insertLength(code []syntax.Token) int {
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

package vet

import (
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/effect"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// RoutineFindings returns the functions, procedures and triggers that may give a new row both the key and the version of an old one.
func (c Checker) RoutineFindings() (findings []error) {
	if len(c.ReusingKeys) == 0 {
		return nil
	}
	for _, routine := range c.Catalog.Routines() {
		for _, w := range c.withTablesBehind(insertsIn(c.Catalog.Engine, routine.Body)) {
			s := c.ReusingKeys[c.Catalog.Table(w.Schema, w.Table)]
			if s != nil && w.Inserts && (w.CopiesRows || repeatsVersion(w, s)) {
				findings = append(findings, problem.At(routine.Position, repeatedVersion, routine.Name, s.FullName(), s.Version.Name).
					Fix("name the columns that it inserts, and give %s the value or the default %s; %s", s.Version.Name, randomVersion[s.Engine()], unlessKeysStayGone))
				break
			}
		}
	}
	return findings
}

// insertsIn reads each INSERT of a body by itself, since what surrounds them is no SQL. It passes over one that does not parse.
func insertsIn(engine syntax.Engine, body string) (writes []effect.Write) {
	file, code := source.New("", body), engine.Code(body)
	for len(code) > 1 {
		first := code[0]
		if !first.Is("INSERT") && !first.Is("REPLACE") && !first.Is("MERGE") || !slices.ContainsFunc(code[1:min(4, len(code))], isInto) {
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

func isInto(t syntax.Token) bool { return t.Is("INTO") }

package vet

import (
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/query"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// checkDecimalTexts finds a query that takes one of SQLite's exact decimals for a number.
func (c Checker) checkDecimalTexts(q *query.Query, writes bool) error {
	if c.Catalog.Engine != syntax.SQLite {
		return nil
	}
	at := q.File.At(q.Start())
	for _, token := range q.Code {
		t := c.Catalog.Table("", token.Name())
		if t == nil {
			continue
		}
		if column := t.ComparedAsText(q.Code); column != nil {
			return problem.At(at, "%s compares or sorts %s.%s as text, in which 9 comes after 10", q.Name, t.Name, column.Name).
				Fix("write CAST(%s AS REAL)", column.Name)
		}
		if column := t.ComputedAsFloat(q.Code); column != nil && writes {
			return problem.At(at, "%s computes with %s.%s in floats, and does not round the result", q.Name, t.Name, column.Name).
				Fix("put printf('%%.%df', ...) around it, or make the column a counter and use the repository", column.Scale)
		}
	}
	return nil
}

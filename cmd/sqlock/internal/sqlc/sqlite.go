package sqlc

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// unnumber gives a query on SQLite a plain ? for each argument. After a sqlc.slice, a ?2 would mean the list's second item.
func (q *Query) unnumber() {
	var numbering syntax.Numbering
	var sql strings.Builder
	var args []Value
	at := 0
	for _, t := range syntax.SQLite.Code(q.SQL) {
		if !t.IsPlaceholder() {
			continue
		}
		n := numbering.Of(t)
		if n > len(q.Args) {
			return // CheckOnSQLite reports it.
		}
		sql.WriteString(q.SQL[at:t.Start] + "?")
		at, args = t.End, append(args, q.Args[n-1])
	}
	q.SQL, q.Args = sql.String()+q.SQL[at:], args
}

// CheckOnSQLite has SQLite read the SQL that sqlock is to generate for a unit. sqlc can garble a query with no error of its own.
func (r *Result) CheckOnSQLite(unit *Unit, catalog *schema.Catalog) (err error) {
	if unit.Entry.Engine != syntax.SQLite {
		return nil
	}
	for _, q := range r.Queries[unit.Entry] {
		err = errors.Join(err, checkQuery(catalog, q.Name, q.SQL, q.Origin, len(q.Args)))
	}
	compiled := r.compiledSQL(unit)
	for _, file := range unit.Variants {
		for _, v := range file.Variants {
			err = errors.Join(err, checkQuery(catalog, v.Name, compiled[v.Name], v.Origin, -1))
		}
	}
	return err
}

// compiledSQL returns the SQL in a unit's own package, by the name of its query.
func (r *Result) compiledSQL(unit *Unit) map[string]string {
	byName := map[string]string{}
	for _, path := range slices.Sorted(maps.Keys(r.Files)) {
		if unit.Entry.Go == nil || filepath.Dir(path) != unit.Entry.Go.Out {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, r.Files[path], parser.SkipObjectResolution)
		if err != nil {
			continue
		}
		ast.Inspect(file, func(node ast.Node) bool {
			if constant, ok := node.(*ast.ValueSpec); ok && len(constant.Values) == 1 {
				sql := StringOf(constant.Values[0])
				if words := strings.Fields(sql); len(words) > 2 && words[1] == "name:" {
					byName[words[2]] = sql
				}
			}
			return true
		})
	}
	return byName
}

const sqliteRemedy = "sqlc misreads text outside ASCII in a file of SQLite's queries, and names for parameters in ORDER BY or ON CONFLICT; do without those"

// checkQuery takes the number of the query's arguments, or -1.
func checkQuery(catalog *schema.Catalog, name, sql string, at problem.Position, args int) error {
	if refusal := catalog.Refusal(sql); strings.Contains(refusal, "syntax error") || strings.Contains(refusal, "unrecognized token") {
		return problem.At(at, "SQLite refuses what sqlc has made of %s: %s", name, refusal).Fix(sqliteRemedy)
	}
	placeholders := slices.DeleteFunc(syntax.SQLite.Code(sql), func(t syntax.Token) bool { return !t.IsPlaceholder() })
	if args >= 0 && len(placeholders) != args {
		return problem.At(at, "sqlc has found %d of the %d parameters of %s", args, len(placeholders), name).Fix(sqliteRemedy)
	}
	return nil
}

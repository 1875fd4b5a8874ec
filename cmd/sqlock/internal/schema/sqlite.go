package schema

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
	_ "github.com/ncruces/go-sqlite3/embed" // SQLite itself, as sqlc links it.

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// SQLite's DDL is not replayed. It is run, in memory, and the catalog is then read from there.
type sqlite struct {
	*Catalog
	db *sqlite3.Conn
	// created has where each table, view and trigger was made, by its name in lower case.
	created map[string]problem.Position
}

// maxRunTime bounds the DDL, in which a CREATE TABLE AS could go on without end.
const maxRunTime = 2 * time.Minute

func runSQLite(files []*source.File) (*Catalog, error) {
	db, err := openSQLite()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), maxRunTime)
	defer cancel()
	defer db.SetInterrupt(db.SetInterrupt(ctx))
	s := sqlite{Catalog: newCatalog(syntax.SQLite), db: db, created: map[string]problem.Position{}}
	s.sqlite = db
	for _, file := range files {
		for statement := range syntax.SQLite.Statements(file) {
			if err := s.run(file.Text[statement.Start:statement.End], file.At(statement.Start)); err != nil {
				return nil, err
			}
		}
	}
	return s.Catalog, s.readCatalog()
}

// openSQLite uses only what every version of the library has, since go get -tool builds this with the program's own.
func openSQLite() (*sqlite3.Conn, error) {
	db, err := sqlite3.Open(":memory:")
	if err != nil {
		return nil, err
	}
	// The drivers differ in whether "text" can be a string, and a program may add collations.
	_, quotesErr := db.Config(sqlite3.DBCONFIG_DQS_DDL, true)
	return db, errors.Join(quotesErr, db.AnyCollationNeeded(), db.Exec("PRAGMA foreign_keys = OFF"))
}

var missingFunction = regexp.MustCompile(`no such function: (\S+)`)

// run passes over all but DDL, so that nothing can reach a file.
func (s sqlite) run(statement string, at problem.Position) error {
	code := syntax.SQLite.Code(statement)
	if len(code) < 2 || !slices.ContainsFunc([]string{"CREATE", "ALTER", "DROP"}, code[0].Is) && !code[1].Is("legacy_alter_table") {
		return nil
	}
	if len(code) > 2 && code[1].Is("TABLE") && strings.HasPrefix(strings.ToLower(code[2].Name()), "sqlite_") { // .schema prints SQLite's own too.
		return nil
	}
	if code[0].Is("CREATE") && code[1].Is("VIRTUAL") {
		statement = standIn(code)
	}
	err := s.db.Exec(statement)
	// A program may add functions too.
	for added := ""; err != nil; err = s.db.Exec(statement) {
		missing := missingFunction.FindStringSubmatch(err.Error())
		if missing == nil || missing[1] == added {
			break
		}
		added = missing[1]
		_ = s.db.CreateFunction(added, -1, sqlite3.DETERMINISTIC|sqlite3.INNOCUOUS, func(sqlite3.Context, ...sqlite3.Value) {}) // If that fails, so will the statement.
	}
	if err != nil {
		return problem.At(at, "SQLite refuses this statement: %s", sqliteWords(err)).Fix("correct it, and check that the migrations are in order")
	}
	s.notePosition(code, at)
	return nil
}

// virtualMark is a column of each table that stands in for a virtual one.
const virtualMark = "sqlock_virtual"

// standIn returns a plain table for a virtual one, whose module may be the program's own. It takes the first word of each argument for a column.
func standIn(code []syntax.Token) string {
	using := slices.IndexFunc(code, func(t syntax.Token) bool { return t.Is("USING") })
	if using < 3 {
		return "CREATE VIRTUAL TABLE" // SQLite says what is wrong.
	}
	columns := []string{virtualMark}
	for i := using + 3; i+1 < len(code); i++ {
		name := syntax.SQLite.Quote(strings.ToLower(code[i].Name()))
		if (code[i-1].Is("(") || code[i-1].Is(",")) && !code[i+1].Is("=") && !slices.Contains(columns, name) {
			columns = append(columns, name)
		}
	}
	return "CREATE TABLE IF NOT EXISTS " + code[using-1].Text + " (" + strings.Join(columns, ", ") + ")"
}

// notePosition takes a statement's name from after TABLE, VIEW, TRIGGER or RENAME TO.
func (s sqlite) notePosition(code []syntax.Token, at problem.Position) {
	for i := 1; i < len(code); i++ {
		renames := i > 1 && code[i-2].Is("RENAME") && code[i-1].Is("TO")
		creates := code[0].Is("CREATE") && i < 8 && slices.ContainsFunc([]string{"TABLE", "VIEW", "TRIGGER", "EXISTS", "."}, code[i-1].Is)
		if renames || creates {
			s.created[strings.ToLower(code[i].Name())] = at
		}
	}
}

func sqliteWords(err error) string {
	return strings.TrimPrefix(strings.TrimPrefix(err.Error(), "sqlite3: "), "SQL logic error: ")
}

// Refusal returns what SQLite has against a statement, or "". On other engines it is always "".
func (c *Catalog) Refusal(statement string) string {
	if c.sqlite == nil {
		return ""
	}
	prepared, _, err := c.sqlite.Prepare(statement)
	if err == nil {
		err = prepared.Close()
	}
	if err != nil {
		return sqliteWords(err)
	}
	return ""
}

// rows returns the rows of a query about one name, as texts.
func (s sqlite) rows(query string, names ...string) (rows [][]string, err error) {
	prepared, _, err := s.db.Prepare(query)
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		err = errors.Join(err, prepared.BindText(i+1, name))
	}
	for err == nil && prepared.Step() {
		row := make([]string, prepared.ColumnCount())
		for i := range row {
			row[i] = prepared.ColumnText(i)
		}
		rows = append(rows, row)
	}
	return rows, errors.Join(err, prepared.Err(), prepared.Close())
}

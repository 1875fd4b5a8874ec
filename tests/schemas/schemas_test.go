// Package schemas checks the generator against live servers, on any folder of schemas.
package schemas

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/schemas/exercise"
)

var folder = flag.String("schemas", "testdata", "a folder with NAME/postgresql/*.sql and NAME/mysql/*.sql")

// A setup is an engine, and sqlc's settings for it.
type setup struct {
	dialect         sqlock.Dialect
	driver, options string
}

var setups = []setup{
	{sqlock.PostgreSQL, "postgres", ""},
	{sqlock.PostgreSQL, "pgx", "sql_package: pgx/v5"},
	{sqlock.PostgreSQL, exercise.Native, "sql_package: pgx/v5"},
	{sqlock.MySQL, "mysql", ""},
}

// compileQuickly is for generated packages that run only briefly. Optimizing them would take most of these tests' time.
const compileQuickly = "-gcflags=example.com/...=-N -l -dwarf=false"

func TestRepositoriesFitTheLiveSchema(t *testing.T) {
	generator := harness.Generator(t)
	for _, s := range setups {
		server := harness.Server(t, s.dialect)
		schemas, err := filepath.Glob(filepath.Join(*folder, "*", server.Engine()))
		require.NoError(t, err)
		require.NotEmpty(t, schemas)
		for _, schema := range schemas {
			t.Run(filepath.Base(filepath.Dir(schema))+"-"+s.driver, func(t *testing.T) {
				database := load(t, server, schema)
				project := newProject(t, schema, s.options)
				keyed := compareWithCatalog(t, database, run(t, project, nil, generator, "inspect", "--json"))
				configure(t, project, schema, "inflection_exclude_table_names: ["+strings.Join(plurals(keyed), ", ")+"], "+s.options)
				run(t, project, nil, generator, append([]string{"init", "--"}, keyed...)...)
				if s.driver != exercise.Native {
					dropDriver(t, project)
				}
				run(t, project, nil, generator, "generate")
				writeExercise(t, filepath.Join(project, "store"), len(keyed))
				run(t, project, nil, "go", "vet", "./...")

				// With no row to refer to, most inserts would end early.
				unchecked := map[string]string{"postgresql": "session_replication_role=replica", "mysql": "foreign_key_checks=0"}[server.Engine()]
				env := []string{exercise.DriverVariable + "=" + s.driver, exercise.DSNVariable + "=" + database.With(unchecked).DSN}
				printed, _, _ := strings.Cut(run(t, filepath.Join(project, "store"), env, "go", "test", "-vet=off", compileQuickly), "\n")
				t.Logf("%d tables, %s", len(keyed), printed)
			})
		}
	}
}

func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Stderr = dir, &complaints
	command.Env = append(command.Environ(), env...)
	if program == "go" { // The compiler is quicker if it collects less often.
		command.Env = append(command.Env, "GOGC=400")
	}
	printed, err := command.Output()
	require.NoError(t, err, "%s %s:\n%s%s", filepath.Base(program), args, printed, &complaints)
	return string(printed)
}

var (
	downSection = regexp.MustCompile(`(?ims)^(--\s*\+(goose|migrate) down|-- migrate:down|---- create above).*`)
	// These cannot be part of a script.
	unscripted = regexp.MustCompile(`(?im)^\\.*|\bCONCURRENTLY\b`)
	// A MySQL dump would leave the test's own database.
	ownDatabase = regexp.MustCompile(`(?im)^(USE|(CREATE|DROP) (SCHEMA|DATABASE))\s.*`)
	number      = regexp.MustCompile(`^\d*`)
)

// load runs the files as a migration tool would.
func load(t *testing.T, server scratch.Server, schema string) *scratch.Database {
	database, err := server.Create(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, database.Drop()) })
	files, err := filepath.Glob(filepath.Join(schema, "*.sql"))
	require.NoError(t, err)
	version := func(path string) int {
		n, _ := strconv.Atoi(number.FindString(filepath.Base(path)))
		return n
	}
	slices.SortStableFunc(files, func(a, b string) int { return cmp.Compare(version(a), version(b)) })
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		if server.Dialect != sqlock.PostgreSQL {
			text = ownDatabase.ReplaceAll(text, nil)
		}
		if !strings.HasSuffix(file, ".down.sql") {
			require.NoError(t, database.Run(t.Context(), unscripted.ReplaceAllString(downSection.ReplaceAllString(string(text), ""), "")), file)
		}
	}
	return database
}

// newProject makes a sqlc project whose workspace has sqlock's runtime and the packages that sqlc imports.
func newProject(t *testing.T, schema, options string) string {
	root, err := scratch.Root()
	require.NoError(t, err)
	project := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(project, "schema"), os.DirFS(schema)))
	for name, text := range map[string]string{
		"query.sql": "-- name: Ping :exec\nSELECT 1;\n",
		"go.mod":    "module example.com/app\ngo 1.26.0\n",
		"go.work":   fmt.Sprintf("go 1.26.0\nuse (\n.\n%q\n%q\n%q\n%q\n)\n", root, root+"/gen", root+"/examples", root+"/tests"),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(project, name), []byte(text), 0o600))
	}
	configure(t, project, schema, options)
	return project
}

func configure(t *testing.T, project, schema, options string) {
	text := fmt.Sprintf("version: '2'\nsql: [{engine: %s, schema: schema, queries: query.sql, gen: {go: {out: db, %s}}}]\n", filepath.Base(schema), options)
	require.NoError(t, os.WriteFile(filepath.Join(project, "sqlc.yaml"), []byte(text), 0o600))
}

// dropDriver takes out the setting with which init makes a package for native pgx alone.
func dropDriver(t *testing.T, project string) {
	path := filepath.Join(project, "sqlc.yaml")
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(text), "driver: pgx", "", 1)), 0o600))
}

// plurals returns the tables that sqlc would give the Go name of their singular.
func plurals(tables []string) []string {
	return slices.DeleteFunc(slices.Clone(tables), func(name string) bool {
		singular, plural := strings.CutSuffix(name, "s")
		return !plural || !slices.Contains(tables, singular)
	})
}

// compareWithCatalog returns the tables that have a key.
func compareWithCatalog(t *testing.T, database *scratch.Database, inspected string) (keyed []string) {
	var entries []struct{ Tables []table }
	require.NoError(t, json.Unmarshal([]byte(inspected), &entries))
	db, err := database.Open()
	require.NoError(t, err)
	defer db.Close()
	require.Equal(t, catalog(t, db, database.Engine()), entries[0].Tables)
	for _, table := range entries[0].Tables {
		if len(table.Key) > 0 {
			keyed = append(keyed, table.Name)
		}
	}
	return keyed
}

var (
	opened   = regexp.MustCompile(`(\S+): +\S+\{rows: support\.OpenRows\(runner, &(\S+),`)
	declared = regexp.MustCompile(`(?s)var (\S+) = struct.*var (\S+) = support\.Table`)
)

// writeExercise adds a test to the generated package.
func writeExercise(t *testing.T, store string, tables int) {
	read := func(path string) string {
		code, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(code)
	}
	members := map[string]string{}
	for _, names := range opened.FindAllStringSubmatch(read(filepath.Join(store, "store.go")), -1) {
		members[names[2]] = names[1]
	}
	files, err := filepath.Glob(filepath.Join(store, "*_table.go"))
	require.NoError(t, err)
	require.Len(t, files, tables)
	test := `package store
import ("context"; "testing"; "github.com/sqlock/sqlock/tests/schemas/exercise")
func TestEveryMethod(t *testing.T) {
s := New(exercise.NewRunner(t))
`
	for _, file := range files {
		names := declared.FindStringSubmatch(read(file))
		test += fmt.Sprintf(`exercise.Table(t, s.%[1]s, %[2]s, &%[3]s, func(fn func(any) error) error {
			return s.Tx(context.Background(), func(_ context.Context, tx *Tx) error { return fn(tx.%[1]s) })
		})
		`, members[names[2]], names[1], names[2])
	}
	require.NoError(t, os.WriteFile(filepath.Join(store, "exercise_test.go"), []byte(test+"}\n"), 0o600))
}

package schemas

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/schemas/values"
)

// A flavour is one way to generate a package, and the targets that it runs on.
type flavour struct {
	name, engine, sqlc, sqlock string
	targets                    []harness.Target
}

func on(dialect sqlock.Dialect, driver string, settings ...string) harness.Target {
	target := harness.Target{Name: strings.Join(append([]string{string(dialect), driver}, settings...), "-"), Dialect: dialect, Driver: driver, Settings: settings}
	if driver == "pgxtx" {
		target.Driver, target.Native = "pgx", true
	}
	return target
}

const withoutDescribing = "default_query_exec_mode=exec"

var flavours = []flavour{
	{"standard", "postgresql", "", "", []harness.Target{
		on(sqlock.PostgreSQL, "postgres"), on(sqlock.PostgreSQL, "postgres", "binary_parameters=yes"),
		on(sqlock.PostgreSQL, "pgx"), on(sqlock.PostgreSQL, "pgx", withoutDescribing), on(sqlock.PostgreSQL, "pgxtx"),
	}},
	{"pgx types", "postgresql", "sql_package: pgx/v5", "", []harness.Target{on(sqlock.PostgreSQL, "postgres"), on(sqlock.PostgreSQL, "pgx")}},
	{"native", "postgresql", "sql_package: pgx/v5", "driver: pgx,", []harness.Target{on(sqlock.PostgreSQL, "pgxtx")}},
	{"mysql", "mysql", "", "", []harness.Target{
		on(sqlock.MySQL, "mysql"), on(sqlock.MySQL, "mysql", "interpolateParams=true"),
		on(sqlock.MariaDB, "mysql"), on(sqlock.MariaDB, "mysql", "interpolateParams=true"),
	}},
}

func TestEveryTypesValuesFindTheirOwnRowsAndAreStoredAlikeByEveryDriver(t *testing.T) {
	generator := harness.Generator(t)
	reports := map[sqlock.Dialect]string{}
	for _, f := range flavours {
		t.Run(f.name, func(t *testing.T) {
			schema := f.writeSchema(t)
			program := f.build(t, newProject(t, schema, f.sqlc), generator)
			for _, target := range f.targets {
				t.Run(target.Name, func(t *testing.T) {
					report := runValues(t, program, target, load(t, harness.Server(t, target.Dialect), schema))
					if reports[target.Dialect] == "" {
						reports[target.Dialect] = report
					}
					require.Equal(t, reports[target.Dialect], report)
				})
			}
		})
	}
}

func (f flavour) types() []values.Type {
	if f.engine == "mysql" {
		return values.MySQL
	}
	return values.PostgreSQL
}

// writeSchema returns a folder that is named after the engine.
func (f flavour) writeSchema(t *testing.T) string {
	ddl := map[string]string{"postgresql": values.PostgreSQLPrelude}[f.engine]
	for n, sqlType := range f.types() {
		ddl += sqlType.DDL(n)
	}
	folder := filepath.Join(t.TempDir(), f.engine)
	require.NoError(t, os.Mkdir(folder, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "types.sql"), []byte(ddl), 0o600))
	return folder
}

// build returns a test program that calls values.Check.
func (f flavour) build(t *testing.T, project, generator string) string {
	var tables, columns string
	for n := range f.types() {
		tables += values.Table(n) + ": {version: rev}, "
		columns += strings.ToUpper(values.Table(n)) + "Columns, "
	}
	config, err := os.ReadFile(filepath.Join(project, "sqlc.yaml"))
	require.NoError(t, err)
	config = fmt.Appendf(config, "options: {sqlock: {out: store, %s tables: {%s}}}\n", f.sqlock, tables)
	require.NoError(t, os.WriteFile(filepath.Join(project, "sqlc.yaml"), config, 0o600))
	run(t, project, nil, generator, "generate")
	test := `package store
import ("testing"; "github.com/sqlock/sqlock/tests/schemas/values")
func TestValues(t *testing.T) { values.Check(t, New, (*Store).Tx, ` + columns + `) }`
	require.NoError(t, os.WriteFile(filepath.Join(project, "store/values_test.go"), []byte(test), 0o600))
	program := filepath.Join(project, "values.test")
	run(t, project, nil, "go", "test", "-c", "-vet=off", compileQuickly, "-ldflags=-s -w", "-o", program, "./store")
	return program
}

func runValues(t *testing.T, program string, target harness.Target, database *scratch.Database) (report string) {
	// The session's zone is neither UTC nor that of any value.
	zone := map[string]string{"postgresql": "timezone=Asia%2FKathmandu", "mysql": "time_zone=%27%2B05%3A45%27"}[database.Engine()]
	file := filepath.Join(t.TempDir(), "report")
	settings, err := json.Marshal(values.Run{Driver: target.Driver, DSN: database.With(zone).With(target.Settings...).DSN, Native: target.Native, Report: file})
	require.NoError(t, err)
	run(t, ".", []string{values.RunVariable + "=" + string(settings), "TZ=America/St_Johns"}, program)
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NotEmpty(t, text)
	return string(text)
}

//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// serviceFor returns code that uses each table's queries, in a transaction and with one race.
func serviceFor(tables int, note string) []byte {
	var code strings.Builder
	fmt.Fprintf(&code, "// %s\npackage app\nimport (\"context\"; \"database/sql\"; \"example.com/app/db\")\ntype Service struct{ pool *sql.DB; q *db.Queries }\n", note)
	for i := range tables {
		fmt.Fprintf(&code, `func (s *Service) Rename%[1]d(ctx context.Context, id int64) error {
			tx, err := s.pool.BeginTx(ctx, nil)
			if err != nil { return err }
			defer tx.Rollback()
			q := s.q.WithTx(tx)
			row, err := q.Get%[1]d(ctx, id)
			if err != nil { return err }
			if all, err := q.List%[1]d(ctx); err != nil || len(all) > 9 { return q.Delete%[1]d(ctx, id) }
			if err := q.Rename%[1]d(ctx, db.Rename%[1]dParams{ID: id, Name: row.Name + "!"}); err != nil { return err }
			return tx.Commit()
		}
`, i)
	}
	return []byte(code.String())
}

// BenchmarkCheck compares check with go vet on 100 tables and 400 queries. Before each run the code changes, as it does between two in CI.
func BenchmarkCheck(b *testing.B) {
	const tables = 100
	dir := writeProject(b, "postgresql", tables, tables)
	write := func(name string, text []byte) {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o600); err != nil {
			b.Fatal(err)
		}
	}
	run := func(program string, args ...string) (seconds float64, printed string) {
		command, start := exec.CommandContext(b.Context(), program, args...), time.Now()
		command.Dir, command.Env = dir, append(os.Environ(), "GOWORK=off")
		output, _ := command.CombinedOutput()
		return time.Since(start).Seconds(), string(output)
	}
	write("sqlc.yaml", []byte("version: '2'\nsql: [{engine: postgresql, schema: schema.sql, queries: 'q*.sql', gen: {go: {out: db}}}]"))
	write("go.mod", []byte("module example.com/app\ngo 1.26.0\n"))
	run("sqlc", "generate")
	write("app.go", serviceFor(tables, "first"))
	run("go", "vet", "./...")
	run("sqlock", "check")

	var check, vet float64
	for b.Loop() {
		write("app.go", serviceFor(tables, time.Now().String()))
		seconds, printed := run("sqlock", "check")
		if check += seconds; strings.Count(printed, "lost-update") != tables {
			b.Fatal(printed)
		}
		write("app.go", serviceFor(tables, time.Now().String()))
		if seconds, printed = run("go", "vet", "./..."); printed != "" {
			b.Fatal(printed)
		}
		vet += seconds
	}
	b.ReportMetric(check/float64(b.N), "s/check")
	b.ReportMetric(check/vet, "x-vet")
}

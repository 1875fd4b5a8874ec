//go:build unix

package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// writeShelves makes a project with tables of six columns, and a package that calls one Get.
func writeShelves(b *testing.B, tables int) (dir string) {
	root, err := filepath.Abs("../..")
	if err != nil {
		b.Fatal(err)
	}
	var schema strings.Builder
	for i := 1; i <= tables; i++ {
		fmt.Fprintf(&schema, "CREATE TABLE shelf_%[1]d (id bigint PRIMARY KEY, label_%[1]d text NOT NULL, note text, weight integer NOT NULL, cold boolean NOT NULL, seen timestamptz);\n", i)
	}
	// The module has a new name each time, so that the build cache has none of its packages.
	module := "example.com/" + strings.ToLower(rand.Text())
	dir = writeFiles(b, map[string]string{
		"go.mod": "module " + module + "\ngo 1.26.0\n", "go.work": fmt.Sprintf("go 1.26.0\nuse (\n.\n%q\n)\n", root),
		"schema.sql": schema.String(), "query.sql": "-- name: All :many\nSELECT * FROM shelf_1;\n",
		"sqlc.yaml": "version: '2'\nsql: [{engine: postgresql, schema: schema.sql, queries: query.sql, gen: {go: {out: db}}}]\n",
		"use.go":    fmt.Sprintf("package use\nimport (\"context\"; %q)\nfunc F(ctx context.Context, s *store.Store) error { _, err := s.Shelf1.Get(ctx, 1); return err }\n", module+"/store"),
	})
	cpuSeconds(b, dir, "sqlock", "init")
	cpuSeconds(b, dir, "sqlock", "generate")
	cpuSeconds(b, dir, "go", "build", "github.com/sqlock/sqlock/support")
	return dir
}

// cpuSeconds runs a program, and returns the time that it and its children took.
func cpuSeconds(b *testing.B, dir, program string, args ...string) float64 {
	command := exec.CommandContext(b.Context(), program, args...)
	command.Dir, command.Env = dir, append(os.Environ(), "GOWORK="+filepath.Join(dir, "go.work"))
	if printed, err := command.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v\n%s", program, err, printed)
	}
	return (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds()
}

// BenchmarkCompile measures the CPU time that Go takes over a generated package and one that uses it.
func BenchmarkCompile(b *testing.B) {
	var sqlc, store, use [2]float64
	for b.Loop() {
		for i, tables := range []int{20, 200} {
			dir := writeShelves(b, tables)
			sqlc[i] += cpuSeconds(b, dir, "go", "build", "./db")
			store[i] += cpuSeconds(b, dir, "go", "build", "./store")
			use[i] += cpuSeconds(b, dir, "go", "build", ".")
		}
	}
	b.ReportMetric(sqlc[0]/float64(b.N), "cpu-s/sqlc-20-tables")
	b.ReportMetric(store[0]/float64(b.N), "cpu-s/store-20-tables")
	b.ReportMetric(use[0]/float64(b.N), "cpu-s/use-20-tables")
	b.ReportMetric((store[1]+use[1])/(store[0]+use[0]), "x-cpu-10x-tables")
}

// Package release guards what a release promises: old programs and stored rows keep
// working, wrong uses do not compile, and the manual's code runs.
package release

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/tests/harness"
	_ "github.com/sqlock/sqlock/tests/sqlitedriver"
)

// releases has a folder for each, with a program that was written against it and the rows that it stored.
var releases = []string{"tests/frozen/first", "tests/frozen/second", "tests/frozen/third"}

func root(t *testing.T) string {
	dir, err := scratch.Root()
	require.NoError(t, err)
	return dir
}

func command(t *testing.T, dir string, env []string, program string, args ...string) *exec.Cmd {
	c := exec.CommandContext(t.Context(), program, args...)
	c.Dir = dir
	c.Env = append(c.Environ(), env...)
	return c
}

func run(t *testing.T, dir string, env []string, program string, args ...string) {
	t.Helper()
	printed, err := command(t, dir, append([]string{"GOWORK=off"}, env...), program, args...).CombinedOutput()
	require.NoError(t, err, "%s", printed)
}

// inWorkspace lets the module in project import this checkout's library and the examples' drivers, and returns the setting for the go command.
func inWorkspace(t *testing.T, project string) []string {
	path := filepath.Join(project, "go.work")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, "go 1.26.0\nuse (\n.\n%q\n%q\n)\n", root(t), filepath.Join(root(t), "examples")), 0o600))
	return []string{"GOWORK=" + path}
}

// regenerated returns a copy of a release's folder, with the code that today's generator writes for it.
func regenerated(t *testing.T, release string) (project string) {
	generator, project := harness.Generator(t), t.TempDir()
	require.NoError(t, os.CopyFS(project, os.DirFS(filepath.Join(root(t), release))))
	configs, err := filepath.Glob(filepath.Join(project, "*.yaml"))
	require.NoError(t, err)
	for _, config := range configs {
		for _, verb := range []string{"generate", "diff", "vet"} {
			run(t, project, nil, generator, verb, "-f", config)
		}
	}
	return project
}

func TestEachReleasesProgramPassesOnItsStoredRowsOnceItIsRegenerated(t *testing.T) {
	for _, release := range releases {
		t.Run(filepath.Base(release), func(t *testing.T) {
			project, program := regenerated(t, release), filepath.Join(t.TempDir(), "program")
			run(t, project, inWorkspace(t, project), "go", "build", "-ldflags=-s -w", "-o", program, ".")
			targets := harness.Standard(harness.Plain)
			if _, err := os.Stat(filepath.Join(project, "schema/sqlite")); err == nil {
				targets = append(targets, harness.Target{Name: "sqlite", Dialect: sqlock.SQLite, Driver: "sqlite"})
			}
			harness.Across(t, targets, func(t *testing.T, target harness.Target) {
				database, err := harness.Server(t, target.Dialect).Create(t.Context(), release+"/schema", release+"/stored")
				require.NoError(t, err)
				defer func() { require.NoError(t, database.Drop()) }()
				run(t, project, []string{"DRIVER=" + target.Driver, "DSN=" + database.DSN}, program)
			})
		})
	}
}

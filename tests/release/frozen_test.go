// Package release guards what a release promises: old programs and stored rows keep
// working, wrong uses do not compile, and the manual's code runs.
package release

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/tests/harness"
)

// releases has a folder for each, with a program that was written against it and the rows that it stored.
var releases = []string{"tests/frozen/first", "tests/frozen/second"}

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
	printed, err := command(t, dir, append(env, "GOWORK=off"), program, args...).CombinedOutput()
	require.NoError(t, err, "%s", printed)
}

// passes builds the program with its own, oldest, drivers, and runs it on the rows that it stored.
func passes(t *testing.T, release, project string) {
	program := filepath.Join(t.TempDir(), "program")
	run(t, project, []string{"GOTOOLCHAIN=" + cmp.Or(os.Getenv("SQLOCK_TEST_TOOLCHAIN"), "auto")}, "go", "build", "-ldflags=-s -w", "-o", program, ".")
	harness.Across(t, harness.Standard(harness.Plain), func(t *testing.T, target harness.Target) {
		database, err := harness.Server(t, target.Dialect).Create(t.Context(), release+"/schema", release+"/stored")
		require.NoError(t, err)
		defer func() { require.NoError(t, database.Drop()) }()
		run(t, project, []string{"DRIVER=" + target.Driver, "DSN=" + database.DSN}, program)
	})
}

func TestEachReleasesProgramStillPasses(t *testing.T) {
	for _, release := range releases {
		t.Run(filepath.Base(release), func(t *testing.T) { passes(t, release, filepath.Join(root(t), release)) })
	}
}

func TestEachReleasesSettingsStillGenerateWhatItsProgramNeeds(t *testing.T) {
	generator := harness.Generator(t)
	for _, release := range releases {
		t.Run(filepath.Base(release), func(t *testing.T) {
			project := t.TempDir()
			require.NoError(t, os.CopyFS(project, os.DirFS(filepath.Join(root(t), release))))
			require.NoError(t, os.RemoveAll(filepath.Join(project, "gen")))
			run(t, project, nil, "go", "mod", "edit", "-replace", "github.com/sqlock/sqlock="+root(t))
			configs, err := filepath.Glob(filepath.Join(project, "*.yaml"))
			require.NoError(t, err)
			for _, config := range configs {
				for _, verb := range []string{"generate", "diff", "vet"} {
					run(t, project, nil, generator, verb, "-f", config)
				}
			}
			passes(t, release, project)
		})
	}
}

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

const firstRelease = "tests/frozen/first"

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
func passes(t *testing.T, project string) {
	program := filepath.Join(t.TempDir(), "first")
	run(t, project, []string{"GOTOOLCHAIN=" + cmp.Or(os.Getenv("SQLOCK_TEST_TOOLCHAIN"), "auto")}, "go", "build", "-o", program, ".")
	harness.Across(t, harness.Standard(harness.Plain), func(t *testing.T, target harness.Target) {
		database, err := harness.Server(t, target.Dialect).Create(t.Context(), firstRelease+"/schema", firstRelease+"/stored")
		require.NoError(t, err)
		defer func() { require.NoError(t, database.Drop()) }()
		run(t, project, []string{"DRIVER=" + target.Driver, "DSN=" + database.DSN}, program)
	})
}

func TestTheFirstReleasesProgramStillPasses(t *testing.T) {
	passes(t, filepath.Join(root(t), firstRelease))
}

func TestItsSettingsStillGenerateWhatItNeeds(t *testing.T) {
	project, generator := t.TempDir(), filepath.Join(t.TempDir(), "sqlock")
	require.NoError(t, os.CopyFS(project, os.DirFS(filepath.Join(root(t), firstRelease))))
	require.NoError(t, os.RemoveAll(filepath.Join(project, "gen")))
	run(t, filepath.Join(root(t), "cmd/sqlock"), nil, "go", "build", "-o", generator, ".")
	run(t, project, nil, "go", "mod", "edit", "-replace", "github.com/sqlock/sqlock="+root(t))
	for _, verb := range []string{"generate", "diff", "vet"} {
		run(t, project, nil, generator, verb, "-f", "sqlc.yaml")
	}
	passes(t, project)
}

package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/examples/scratch"
)

// Generator builds the sqlock command, and returns its path. Linking it takes seconds, so all
// tests share the one in bin/, which go build replaces only if the code has changed.
func Generator(t *testing.T) string {
	t.Helper()
	root, err := scratch.Root()
	require.NoError(t, err)
	source, err := os.Open(filepath.Join(root, "cmd/sqlock"))
	require.NoError(t, err)
	defer source.Close()
	// Without the lock, two packages' tests could both find it out of date, and one would replace it under the other.
	require.NoError(t, syscall.Flock(int(source.Fd()), syscall.LOCK_EX))

	generator := filepath.Join(root, "bin/sqlock")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", generator, ".")
	build.Dir = source.Name()
	build.Env = append(build.Environ(), "GOWORK=off")
	printed, err := build.CombinedOutput()
	require.NoError(t, err, "%s", printed)
	return generator
}

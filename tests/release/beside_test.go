package release

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
)

// lastRelease is the commit that was released last.
const lastRelease = "c06fe8a"

// buildInLastRelease builds testdata/beside against that release's own source.
func buildInLastRelease(t *testing.T) (program string) {
	if command(t, root(t), nil, "git", "cat-file", "-e", lastRelease).Run() != nil {
		t.Skip("this checkout lacks the history that has the last release")
	}
	source := t.TempDir()
	archive, program := filepath.Join(source, "release.tar"), filepath.Join(source, "program")
	run(t, root(t), nil, "git", "archive", "--output", archive, lastRelease)
	run(t, source, nil, "tar", "-xf", archive)
	require.NoError(t, os.CopyFS(filepath.Join(source, "beside"), os.DirFS("testdata/beside")))
	run(t, source, nil, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", program, "./beside")
	return program
}

func usePartitions(e *harness.Env) (once func(tenant, key, body string) string) {
	e.Install()
	e.Use(retry.Config{Partition: harness.TenantOf})
	return func(tenant, key, body string) string {
		result, replayed, err := retry.Once(harness.WithTenant(e.Ctx, tenant), e.Runner, key, []byte(body),
			func(context.Context, *retry.Tx) (string, error) { return "this", nil })
		return strings.TrimSpace(fmt.Sprintln(result, replayed, err))
	}
}

func TestKeysReplayBetweenThisReleaseAndTheLastOnOneTable(t *testing.T) {
	program := buildInLastRelease(t)
	harness.On(t, harness.OnDrivers(harness.Plain, "postgres", "mysql"), func(e *harness.Env) {
		this := usePartitions(e)
		last := func(args ...string) string {
			printed, err := command(e.T, ".", []string{"DRIVER=" + e.Driver, "DSN=" + e.Database.DSN}, program, args...).CombinedOutput()
			require.NoError(e, err, "%s", printed)
			return strings.TrimSpace(string(printed))
		}
		reused := "false " + sqlock.ErrKeyReused.Error()

		require.Equal(e, "last false <nil>", last("theirs", "body"))
		require.Equal(e, "last true <nil>", this("a", "theirs", "body"))
		require.Equal(e, reused, this("a", "theirs", "another body"))
		require.Equal(e, "this false <nil>", this("a", "ours", "body"))
		require.Equal(e, "this true <nil>", last("ours", "body"))
		require.Equal(e, reused, last("ours", "another body"))

		// Prune passes over a key that is in use, and must then keep its other rows too.
		e.Exec(e.Other, "UPDATE sqlock_ledger SET created_at = created_at - INTERVAL '1' DAY")
		inUse := e.Hold()
		e.Exec(inUse, "SELECT 1 FROM sqlock_ledger WHERE token = ? FOR UPDATE", hash("ours"))
		require.Equal(e, "1 <nil>", last("prune"))
		e.Must(inUse.Rollback())
		require.Equal(e, reused, this("b", "ours", "body"))
		require.Equal(e, "1 <nil>", last("prune"))
		require.Zero(e, e.Int("SELECT count(*) FROM sqlock_ledger"))
	})
}

func TestThePartitionOfAKeyKeepsItsStoredForm(t *testing.T) {
	harness.On(t, harness.Plain, func(e *harness.Env) {
		require.Equal(e, "this false <nil>", usePartitions(e)("a", "key", "body"))
		nonce := harness.Column[[]byte](e, e.Other, "SELECT nonce FROM sqlock_ledger WHERE token = ?", hash("key"))[0]
		token := hash(string(slices.Concat([]byte("partition"), nonce)))[:16]
		const mark = "SELECT m.receipt FROM sqlock_ledger k JOIN sqlock_ledger m ON m.nonce = k.nonce AND m.created_at >= k.created_at " +
			"WHERE k.token = ? AND m.token = ?"
		require.Equal(e, [][]byte{hash("a")}, harness.Column[[]byte](e, e.Other, mark, hash("key"), token))
	})
}

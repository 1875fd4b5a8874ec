//go:build cluster

package cluster

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/load"
	"github.com/sqlock/sqlock/tests/servers"
)

func TestOnGalera(t *testing.T) {
	program, err := servers.Packages[sqlock.MariaDB].Get(t.Context())
	library, libraryErr := servers.GaleraLibrary(t.Context())
	if err := errors.Join(err, libraryErr); err != nil {
		harness.Missing(t, err.Error())
	}
	nodes, err := servers.StartGalera(t.Context(), program, library, servers.Local, servers.Local, servers.Local)
	require.NoError(t, err)
	for _, node := range nodes {
		harness.Remember(t, node)
	}
	onCluster(t, nodes,
		clusterTest{"an abort during a prepare is noticed", anAbortDuringAPrepareIsNoticed},
		clusterTest{"a statement's error is a refusal while the cluster is whole", aStatementsErrorIsARefusalWhileTheClusterIsWhole},
		clusterTest{"a deadlock error from a node that was cut off proves nothing", aDeadlockErrorFromANodeThatWasCutOffProvesNothing})
	onCluster(t, nodes, multiPrimaryTests...)
}

// No barrier can hold a server inside a prepare. Unguarded, about one call in a hundred is hit.
func anAbortDuringAPrepareIsNoticed(c *cluster) {
	told := new(load.Tally)
	told.Drive(load.Times(900), func(n int64) error {
		return c.runner(n).Do(c.Ctx, func(ctx context.Context, tx *retry.Tx) error {
			var balance int64
			if err := tx.QueryRowContext(ctx, "SELECT balance FROM accounts WHERE id = 1 FOR UPDATE").Scan(&balance); err != nil {
				return err
			}
			const read = "SELECT * FROM accounts WHERE id = ?"
			_, prepareErr := tx.PrepareContext(ctx, read)
			_, readErr := tx.ExecContext(ctx, read, 2)
			_, getErr := lab.New(c.runner(n)).Accounts.Get(ctx, 2)
			_, writeErr := tx.ExecContext(ctx, "UPDATE accounts SET balance = ? WHERE id = 1", balance+1)
			return errors.Join(prepareErr, readErr, getErr, writeErr)
		})
	})
	require.Positive(c, told.Applied.Load())
	c.Must(told.Check(load.Total(c.env)))
}

package suite

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
)

func TestABinaryLogOfStatementsIsRefusedOnlyWhereWritesWouldReachIt(t *testing.T) {
	harness.NeedsMoreRights(t)
	logging := []string{"--log-bin=log", "--loose-gtid-mode=ON", "--loose-enforce-gtid-consistency=ON"}
	harness.OnOwnServers(t, innoDBTargets, logging, func(e *env) {
		e.Install()
		logsStatements := e.Front.With("binlog_format=STATEMENT")
		_, err := retry.New(e.Ctx, e.Pool(logsStatements), retry.Config{})
		require.ErrorContains(e, err, "set binlog_format to ROW or MIXED")

		requireClaimsAndPrune(e, e.RunnerOn(e.Pool(e.Front.With("binlog_format=MIXED")), retry.Config{}))
		requireClaimsAndPrune(e, e.RunnerOn(e.Pool(logsStatements.With("sql_log_bin=0")), retry.Config{}))
		must(e.Replicas(e.Pool(logsStatements)))(e)

		e.Exec(e.Other, "SET GLOBAL read_only = ON")
		defer e.Exec(e.Other, "SET GLOBAL read_only = OFF")
		e.RunnerOn(e.Pool(logsStatements), retry.Config{})
	})
}

func TestTheFormatOfABinaryLogThatIsOffDoesNotMatter(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, innoDBTargets, func(e *env) {
		if e.Int("SELECT @@log_bin") == 1 {
			e.Skip("this server's binary log is on")
		}
		e.Install()
		requireClaimsAndPrune(e, e.RunnerOn(e.Pool(e.Front.With("binlog_format=STATEMENT")), retry.Config{}))
	})
}

// requireClaimsAndPrune makes the calls that write at READ COMMITTED, and with SKIP LOCKED.
func requireClaimsAndPrune(e *env, runner *retry.Runner) {
	jobs := shop.New(runner).Jobs
	must(jobs.Insert(e.Ctx, shop.InsertJobParams{}))(e)
	require.Len(e, must(jobs.ClaimReady(e.Ctx, 1))(e), 1)
	must(runner.Prune(e.Ctx, time.Hour))(e)
}

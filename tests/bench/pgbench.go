package main

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/lab/gen/pgbench"
	"github.com/sqlock/sqlock/tests/servers"
)

const (
	pgbenchItself   = "pgbench -M prepared"
	combinedPgbench = "sqlock CombinedTx, pgbench's work"
)

var pgbenchWork = work{
	prepare: func(ctx context.Context, v *venue) (func(), error) {
		return func() {}, errorOf(v.pgbench(ctx, "--initialize", "--scale=1"))
	},
	total: `SELECT CASE WHEN COALESCE(sum(delta), 0) = ALL (SELECT sum(abalance) FROM pgbench_accounts UNION ALL SELECT sum(tbalance) FROM pgbench_tellers
		UNION ALL SELECT sum(bbalance) FROM pgbench_branches) THEN count(*) END FROM pgbench_history`,
}

// pgbench runs the one that comes with the server's program.
func (v *venue) pgbench(ctx context.Context, args ...string) (string, error) {
	server, err := servers.Packages[sqlock.PostgreSQL].Get(ctx)
	if err != nil {
		return "", err
	}
	output, err := exec.CommandContext(ctx, filepath.Join(filepath.Dir(server.Path), "pgbench"), append(args, v.server.DSN)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("pgbench: %w: %s", err, output)
	}
	return string(output), nil
}

var pgbenchRate = regexp.MustCompile(`tps = ([\d.]+) \(without initial connection time\)`)

// runPgbench plays a round, which takes whole seconds. They include the time to connect, which its rate does not.
func (v *venue) runPgbench(ctx context.Context, l load) (r round, _ error) {
	folder, err := os.MkdirTemp("", "pgbench")
	if err != nil {
		return r, err
	}
	defer os.RemoveAll(folder)
	seconds := 2 + int(l.Length.Seconds())
	output, err := v.pgbench(ctx, "--no-vacuum", "--protocol=prepared", fmt.Sprint("--client=", l.Callers), fmt.Sprint("--time=", seconds), "--log", "--log-prefix="+filepath.Join(folder, "log"))
	if err != nil {
		return r, err
	}
	logs, _ := filepath.Glob(filepath.Join(folder, "log*"))
	rate := pgbenchRate.FindStringSubmatch(output)
	if len(logs) != 1 || rate == nil {
		return r, fmt.Errorf("pgbench left no figures: %s", output)
	}
	log, err := os.ReadFile(logs[0])
	if err != nil {
		return r, err
	}
	for line := range strings.Lines(string(log)) {
		var client, number int
		var microseconds time.Duration
		if _, err := fmt.Sscan(line, &client, &number, &microseconds); err != nil {
			return r, err
		}
		r.Latencies = append(r.Latencies, microseconds*time.Microsecond)
	}
	perSecond, err := strconv.ParseFloat(rate[1], 64)
	r.Elapsed = time.Duration(float64(len(r.Latencies)) / perSecond * float64(time.Second))
	return r, err
}

// pgbenchTransaction is pgbench's default script at scale 1.
func pgbenchTransaction(runner *retry.Runner) operation {
	store := pgbench.New(runner)
	return func(ctx context.Context, _ int64) error {
		account, teller, branch, delta := 1+rand.Int32N(100_000), 1+rand.Int32N(10), int32(1), rand.Int32N(10_001)-5000
		keys := pgbench.CombinedKeys{PgbenchAccounts: []int32{account}, PgbenchTellers: []int32{teller}, PgbenchBranches: []int32{branch}}
		return store.CombinedTx(ctx, keys, func(tx *pgbench.CombinedTx) error {
			if _, err := tx.PgbenchAccounts.AddAbalance(account, int64(delta)); err != nil {
				return err
			}
			if _, err := tx.PgbenchTellers.AddTbalance(teller, int64(delta)); err != nil {
				return err
			}
			if _, err := tx.PgbenchBranches.AddBbalance(branch, int64(delta)); err != nil {
				return err
			}
			given := func(n int32) sql.NullInt32 { return sql.NullInt32{Int32: n, Valid: true} }
			tx.PgbenchHistory.Insert(pgbench.InsertPgbenchHistoryParams{
				Tid: given(teller), Bid: given(branch), Aid: given(account), Delta: given(delta), Mtime: sql.NullTime{Time: time.Now(), Valid: true},
			})
			return nil
		})
	}
}

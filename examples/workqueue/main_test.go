package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/examples/workqueue/queue"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/retry"
)

func onEachServer(t *testing.T, test func(ctx context.Context, db *sql.DB) error) {
	servers, err := scratch.Servers()
	if err != nil {
		t.Fatal(err)
	}
	for _, server := range servers {
		t.Run(string(server.Dialect), func(t *testing.T) {
			t.Parallel()
			if err := server.WithShop(t.Context(), test); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestADeadWorkersJobsAreTakenAgain(t *testing.T) {
	onEachServer(t, func(ctx context.Context, db *sql.DB) error {
		var out strings.Builder
		err := run(ctx, db, &out)
		if err == nil && (!strings.Contains(out.String(), "worker pruned the ledger") || !strings.Contains(out.String(), "each order's in order") ||
			strings.Count(out.String(), ": done by") != doomedJobs) {
			return errors.New(out.String())
		}
		return err
	})
}

func TestAHeartbeatKeepsAJobUntilAnotherWorkerHasIt(t *testing.T) {
	onEachServer(t, func(ctx context.Context, db *sql.DB) error {
		runner, err := retry.New(ctx, db, retry.Config{})
		if err != nil {
			return err
		}
		store := shop.New(runner)
		if _, err := store.Jobs.Insert(ctx, shop.InsertJobParams{Kind: "report"}); err != nil {
			return err
		}
		// The same worker, with leases that are over at once, last, and beat often.
		with := func(lease time.Duration) queue.Worker { return queue.Worker{Store: store, Name: "slow", Lease: lease} }
		jobs, err := with(-time.Hour).Claim(ctx, 1)
		if err != nil {
			return err
		}
		for wantTaken, lease := range []time.Duration{time.Hour, -time.Hour} {
			beatErr := with(lease).Heartbeat(ctx, jobs[0])
			taken, err := queue.Worker{Store: store, Name: "other", Lease: time.Hour}.Claim(ctx, 1)
			if err := errors.Join(beatErr, err); err != nil || len(taken) != wantTaken {
				return errors.Join(err, fmt.Errorf("after a heartbeat for %v, another worker took %d jobs", lease, len(taken)))
			}
		}
		err = with(3*time.Millisecond).Run(ctx, jobs[0], func(ctx context.Context) error { <-ctx.Done(); return nil })
		if !errors.Is(err, queue.ErrTakenOver) {
			return errors.Join(err, errors.New("the worker was not stopped"))
		}
		return nil
	})
}

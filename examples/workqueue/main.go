// Workqueue has workers claim jobs for a limited time, which heartbeats extend. One dies with jobs in hand, and the
// others take them when that time runs out. One worker at a time prunes the ledger. Then workers relay an outbox,
// each order's events in order. `make demo-workqueue` runs it.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/examples/workqueue/queue"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/retry"
)

const (
	jobCount = 100
	// doomedJobs is how many the worker that dies has claimed.
	doomedJobs = 5
	jobLease   = time.Second
)

func main() {
	scratch.Main(func(ctx context.Context, db *sql.DB) error { return run(ctx, db, os.Stdout) })
}

func run(ctx context.Context, db *sql.DB, out io.Writer) error {
	runner, err := retry.New(ctx, db, retry.Config{Ledger: true})
	if err != nil {
		return err
	}
	if err := runner.Install(ctx); err != nil {
		return err
	}
	store := shop.New(runner)
	jobs := slices.Repeat([]shop.InsertJobParams{{Kind: "receipt"}}, jobCount)
	jobs[doomedJobs].Kind = "report"
	if _, err := store.Jobs.InsertMany(ctx, jobs); err != nil {
		return err
	}
	doomed := queue.Worker{Store: store, Name: "doomed", Lease: jobLease}
	dropped, err := doomed.Claim(ctx, doomedJobs)
	if err != nil {
		return err
	}
	leader, err := drain(ctx, runner, store)
	if err != nil {
		return err
	}

	report := fmt.Sprintf("\n%s: a worker died with %d of %d jobs; all are done, and the %s worker pruned the ledger\n", runner.Dialect(), len(dropped), jobCount, leader)
	for _, job := range dropped {
		if err := doomed.Finish(ctx, job); !errors.Is(err, queue.ErrTakenOver) {
			return errors.Join(err, fmt.Errorf("the dead worker was not told that it had lost job %d", job.ID))
		}
		if job, err = store.Jobs.Get(ctx, job.ID); err != nil {
			return err
		}
		report += fmt.Sprintf("  job %d: %s by the %s worker, on attempt %d\n", job.ID, job.State, job.Worker.String, job.Attempts)
	}
	if err := relayOutbox(ctx, store); err != nil {
		return err
	}
	report += fmt.Sprintf("  %d workers relayed the events of %d orders, each order's in order\n", relays, orderCount)
	_, err = io.WriteString(out, report)
	return err
}

// drain runs three workers until every job is done, and returns the name of the one that led.
func drain(ctx context.Context, runner *retry.Runner, store *shop.Store) (leader string, _ error) {
	ctx, stop := context.WithCancelCause(ctx)
	var workers, pruners sync.WaitGroup
	defer pruners.Wait()
	defer stop(nil)
	stopOn := func(err error) {
		if err != nil {
			stop(err)
		}
	}
	names := []string{"first", "second", "third"}
	leaders := make(chan string, len(names))
	var finished atomic.Int64
	for _, name := range names {
		workers.Go(func() { stopOn(work(ctx, queue.Worker{Store: store, Name: name, Lease: jobLease}, &finished)) })
		announce := sync.OnceFunc(func() { leaders <- name })
		pruners.Go(func() { stopOn(queue.PruneAsLeader(ctx, runner, func(int64) { announce() })) })
	}
	workers.Wait()
	select {
	case leader = <-leaders:
	case <-ctx.Done():
	}
	return leader, context.Cause(ctx)
}

// work claims one job at a time, since only the job that it runs gets heartbeats.
func work(ctx context.Context, worker queue.Worker, finished *atomic.Int64) error {
	for finished.Load() < jobCount {
		jobs, err := worker.Claim(ctx, 1)
		if err != nil {
			return err
		}
		if len(jobs) == 0 {
			time.Sleep(jobLease / 20)
			continue
		}
		err = worker.Run(ctx, jobs[0], func(ctx context.Context) error { return perform(ctx, jobs[0]) })
		if err == nil {
			finished.Add(1)
		} else if !errors.Is(err, queue.ErrTakenOver) {
			return err
		}
	}
	return nil
}

// perform stands for the real work. A report takes longer than a job's lease.
func perform(ctx context.Context, job shop.Job) error {
	if job.Kind != "report" {
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(jobLease * 3 / 2):
		return nil
	}
}

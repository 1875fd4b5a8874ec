// Bench compares sqlock with other ways to write a contended row, on each server,
// in interleaved rounds. `make bench` runs it.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

const (
	poolSize = 32
	accounts = 3000
)

// A scenario's first contender is its baseline.
type scenario struct {
	name                     string
	processes, callers, rows int
	contenders               []string
}

// turns returns how many rounds each contender gets, and their length. The disk's speed drifts within a second,
// which hides a small difference. So where no queue has to build up, the same time is cut into many short rounds.
func (s scenario) turns() (count int, each time.Duration) {
	const fewCallers, pieces = 16, 20
	if s.callers > fewCallers {
		return *rounds, *length
	}
	return *rounds * pieces, *length / pieces
}

var scenarios = []scenario{
	{"1 caller, 3,000 rows", 1, 1, accounts, []string{versionPrepared, forUpdate, modify, loneModify}},
	{"64 callers, one row", 1, 64, 1, []string{forUpdate, forUpdatePrepared, versionLoop, guardedUpdate, withSqlx, withGorm, getThenUpdate, modify, loneModify, combinedModify, combinedAdd}},
	{"256 callers, one row", 1, 256, 1, []string{forUpdate, combinedModify, combinedAdd}},
	{"5,000 callers, one row", 1, 5000, 1, []string{forUpdate, modify}},
	{"4 processes of 64 callers, one row", 4, 64, 1, []string{forUpdate, combinedModify, combinedAdd}},
	{"16 callers, 3,000 rows", 1, 16, accounts, []string{versionPrepared, versionLoop, forUpdate, forUpdatePrepared, withGorm, modify, loneModify}},
	{"no contention: 4 callers, 3,000 rows", 1, 4, accounts, []string{bareTx, do, doWithLedger}},
	{"claims, 8 workers", 1, 8, 1, []string{skipLocked, claim}},
	{"native pgx, no contention: 4 callers, 3,000 rows", 1, 4, accounts, []string{beginFunc, pgxDo}},
	{"native pgx: 64 callers, one row", 1, 64, 1, []string{pgxForUpdate, pgxModify, pgxCombinedModify}},
}

var (
	length = flag.Duration("round", time.Second, "the length of a round")
	rounds = flag.Int("rounds", 3, "how many rounds each contender gets; the median is reported")
	only   = flag.String("only", "", "run only the scenarios whose name has this text")
	cpu    = flag.String("cpuprofile", "", "the file for a CPU profile of this process")
	docs   = flag.String("docs", "", "the folder in which to rewrite the table and the chart, after a whole run")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if config := os.Getenv(childVariable); config != "" {
		return serve(ctx, config)
	}
	servers, err := scratch.Servers()
	if err != nil {
		return err
	}
	if *cpu != "" {
		file, err := os.Create(*cpu)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	var results []result
	for _, server := range servers {
		own, err := runServer(ctx, server)
		if err != nil {
			return fmt.Errorf("%s: %w", server.Dialect, err)
		}
		fmt.Print(table(own))
		results = append(results, own...)
	}
	if *docs == "" || *only != "" {
		return nil
	}
	return writeDocs(*docs, results)
}

func open(server scratch.Server) (*venue, error) {
	db, err := server.Open()
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(poolSize)
	db.SetMaxIdleConns(poolSize)
	return &venue{db: db, dialect: server.Dialect, bind: sqlx.NewDb(nil, server.Driver()).Rebind}, nil
}

func runServer(ctx context.Context, server scratch.Server) (results []result, err error) {
	database, err := server.Create(ctx, scratch.ShopSchema, "tests/lab/schema")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, database.Drop()) }()
	v, err := open(database.Server)
	if err != nil {
		return nil, err
	}
	defer v.db.Close()
	runner, err := retry.New(ctx, v.db, retry.Config{})
	if err != nil {
		return nil, err
	}
	rows := make([]lab.InsertAccountParams, accounts)
	for i := range rows {
		rows[i].ID = int64(i + 1)
	}
	contenders, err := v.contenders(ctx)
	if err := errors.Join(err, runner.Install(ctx), errorOf(lab.New(runner).Accounts.InsertMany(ctx, rows))); err != nil {
		return nil, err
	}
	if server.Dialect == sqlock.PostgreSQL {
		pool, err := v.addPgxContenders(ctx, database.DSN, contenders)
		if err != nil {
			return nil, err
		}
		defer pool.Close()
	}
	for _, s := range scenarios {
		if !strings.Contains(s.name, *only) || contenders[s.contenders[0]] == nil {
			continue
		}
		if s.contenders[0] == skipLocked {
			jobs := slices.Repeat([]shop.InsertJobParams{{Kind: "mail"}}, int(12_000*length.Seconds()*float64(*rounds+1)))
			if _, err := shop.New(runner).Jobs.InsertMany(ctx, jobs); err != nil {
				return nil, err
			}
		}
		own, err := v.runScenario(ctx, s, contenders, database.Server)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.name, err)
		}
		results = append(results, own...)
	}
	return results, nil
}

func (v *venue) runScenario(ctx context.Context, s scenario, contenders map[string]operation, server scratch.Server) (results []result, err error) {
	play := func(l load) (round, error) { return l.run(ctx, contenders[l.Contender]), ctx.Err() }
	var children []*child
	for s.processes > 1 && len(children) < s.processes {
		c, err := startChild(ctx, server)
		if err != nil {
			return nil, err
		}
		defer func() { _ = c.stop() }()
		children = append(children, c)
		play = func(l load) (round, error) { return runInChildren(children, l) }
	}

	played := map[string][]round{}
	count, each := s.turns()
	for n := range count + 1 {
		for _, name := range s.contenders {
			l := load{Contender: name, Callers: s.callers, Rows: s.rows, Length: each}
			if n == 0 {
				l.Length = *length / 10 // To open connections and prepare statements.
			}
			before, beforeErr := v.total(ctx)
			r, err := play(l)
			after, afterErr := v.total(ctx)
			if err := errors.Join(beforeErr, err, afterErr); err != nil {
				return nil, err
			}
			if after-before != len(r.Latencies) {
				return nil, fmt.Errorf("%s: %d calls succeeded, but the total rose by %d", name, len(r.Latencies), after-before)
			}
			if n > 0 {
				played[name] = append(played[name], r)
			}
		}
	}
	for _, name := range s.contenders {
		slices.SortFunc(played[name], func(a, b round) int { return cmp.Compare(a.throughput(), b.throughput()) })
		r := result{dialect: v.dialect, scenario: s.name, contender: name, round: played[name][count/2]}
		for _, one := range played[name] {
			r.failures += one.Failures
		}
		results = append(results, r)
		results[len(results)-1].ratio = r.throughput() / results[0].throughput()
	}
	return results, nil
}

func (v *venue) total(ctx context.Context) (total int, err error) {
	err = v.db.QueryRowContext(ctx, "SELECT (SELECT sum(balance) FROM accounts) + (SELECT count(*) FROM jobs WHERE state = 'running')").Scan(&total)
	return total, err
}

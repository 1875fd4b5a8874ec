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
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/rowsonly"
)

var (
	length = flag.Duration("round", time.Second, "the length of a round")
	rounds = flag.Int("rounds", 3, "how many rounds each contender gets; the median is reported")
	only   = flag.String("only", "", "run only the scenarios whose name has this text")
	engine = flag.String("engine", "", "run only on this server")
	who    = flag.String("contender", "", "run only the contenders whose name has this text")
	cpu    = flag.String("cpuprofile", "", "the file for a CPU profile of this process")
	docs   = flag.String("docs", "", "the folder in which to rewrite the results and the chart, after a whole run")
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
	for _, server := range append(servers, scratch.SQLite().With("_pragma=synchronous(full)")) {
		if !strings.HasPrefix(string(server.Dialect), *engine) {
			continue
		}
		own, err := runServer(ctx, server)
		if err != nil {
			return fmt.Errorf("%s: %w", server.Dialect, err)
		}
		fmt.Print(table(own))
		results = append(results, own...)
	}
	if *docs == "" || *only+*engine+*who != "" {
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
	return &venue{db: db, server: server, owner: server, dialect: server.Dialect, bind: sqlx.NewDb(nil, server.Driver()).Rebind}, nil
}

func runServer(ctx context.Context, server scratch.Server) (results []result, err error) {
	database, err := server.Create(ctx, scratch.ShopSchema, "tests/lab/schema", "tests/lab/books", "tests/lab/usual", "tests/lab/family")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, database.Drop()) }()
	if err := fill(ctx, database.Server); err != nil {
		return nil, err
	}
	offered := scenarios
	if server.Dialect == sqlock.SQLite {
		offered = sqliteScenarios
	}
	for _, s := range offered {
		if !strings.Contains(s.name, *only) {
			continue
		}
		own, err := runScenario(ctx, s, database)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.name, err)
		}
		results = append(results, own...)
	}
	return results, nil
}

func fill(ctx context.Context, server scratch.Server) error {
	v, err := open(server)
	if err != nil {
		return err
	}
	defer v.close()
	runner, err := retry.New(ctx, v.db, retry.Config{})
	if err != nil {
		return err
	}
	rows, tallies := make([]lab.InsertAccountParams, accounts), make([]lab.InsertTallyParams, accounts)
	for i := range rows {
		rows[i].ID, tallies[i].ID = int64(i+1), int64(i+1)
	}
	store := lab.New(runner)
	err = errors.Join(runner.Install(ctx), errorOf(store.Accounts.InsertMany(ctx, rows)), errorOf(store.Tallies.InsertMany(ctx, tallies)))
	if err != nil || v.dialect == sqlock.SQLite {
		return err
	}
	return v.openFunds(ctx)
}

// runScenario has pools of its own, so that no server runs out of connections.
func runScenario(ctx context.Context, s scenario, database *scratch.Database) ([]result, error) {
	server := database.Server
	if s.work.rowsOnly {
		restricted, drop, err := rowsonly.Create(ctx, database)
		if err != nil {
			return nil, err
		}
		defer func() { _ = database.Run(ctx, drop) }()
		server = restricted
	}
	v, err := open(server)
	if err != nil {
		return nil, err
	}
	v.owner = database.Server
	defer v.close()
	contenders, err := v.contenders(ctx)
	if err := errors.Join(err, v.addFarContenders(ctx, contenders)); err != nil {
		return nil, err
	}
	lacks := func(name string) bool { _, has := contenders[name]; return !has }
	if lacks(s.contenders[0]) {
		return nil, nil
	}
	s.contenders = slices.DeleteFunc(slices.Clone(s.contenders), func(name string) bool { return lacks(name) || !strings.Contains(name, *who) })
	if s.work.prepare != nil {
		end, err := s.work.prepare(ctx, v)
		if err != nil {
			return nil, err
		}
		defer end()
	}
	return v.play(ctx, s, contenders)
}

func (v *venue) play(ctx context.Context, s scenario, contenders map[string]operation) (results []result, err error) {
	play := func(l load) (round, error) {
		if l.Contender == pgbenchItself {
			return v.runPgbench(ctx, l)
		}
		if s.work.prepareRound != nil {
			end, err := s.work.prepareRound(ctx, v)
			if err != nil {
				return round{}, err
			}
			defer end()
		}
		return l.run(ctx, contenders[l.Contender]), ctx.Err()
	}
	var children []*child
	for s.processes > 1 && len(children) < s.processes {
		c, err := startChild(ctx, v.server)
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
			before, beforeErr := v.total(ctx, s.work)
			r, err := play(l)
			after, afterErr := v.total(ctx, s.work)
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

func (v *venue) total(ctx context.Context, w work) (total int, err error) {
	if err := v.db.QueryRowContext(ctx, w.total).Scan(&total); err != nil {
		return 0, fmt.Errorf("the total: %w", err)
	}
	return total, nil
}

package suite

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/observe"
	"github.com/sqlock/sqlock/optlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/hostile"
	"github.com/sqlock/sqlock/tests/lab/gen/hostilepg"
	"github.com/sqlock/sqlock/tests/lab/money"
)

// The differential test makes random calls twice: concurrently through every fast path, and
// one at a time with all of them off. Results, errors, rows and trigger firings must agree.

var differentialSeed = flag.Uint64("differential", 1, "the seed of the differential test")

const (
	lanesPerTenant = 3
	roundsPerLane  = 3
	callsPerQueue  = 10
)

// A randomCall is one call. It returns its result and error as text.
type randomCall func(ctx context.Context, store *hostile.Store) string

// A lane is the calls on one tenant's wallet and purse with one id. Lanes do not affect each other.
type lane struct {
	tenant harness.Tenant
	id     int64
	rounds []round
}

// A round has calls that line up on the wallet, calls that line up on the purse, and then single calls.
type round struct{ wallet, purse, singles []randomCall }

func shown[T any](value T, err error) string {
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%+v", value)
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// walletEdit is mostly tame, so that runs of calls merge, with hostile values among them.
func walletEdit(random *rand.Rand, id int64) func(*hostile.Wallet) error {
	n, moment := int32(random.IntN(60)-25), time.Date(2031, 1, 1, 0, 0, 0, random.IntN(4)*4e8, time.UTC)
	balance := oneOf(random, "1.5", "-3", "0.004", "0.005", "12.34", "-0.00", "007", "1e2", "99999999.99", "100000000", "not a number")
	words := oneOf(random, "ab", "AB", "ab  ", "", "é", "exactly8", "exactly8   ", "much too long")
	kind := oneOf[hostilepg.WalletsKind](random, "gold", "plain", "GOLD", "tin")
	handle, holder := oneOf(random, "taken", fmt.Sprint("a", id), fmt.Sprint("b", id)), oneOf[int64](random, 1, 1, 404)
	if random.IntN(2) == 0 {
		return func(w *hostile.Wallet) error { w.Units += n; return nil }
	}
	return oneOf(random,
		func(w *hostile.Wallet) error { w.Balance = balance; return nil },
		func(w *hostile.Wallet) error { w.Balance, w.Units = balance, int32(len(w.Balance)); return nil },
		func(w *hostile.Wallet) error { w.Credit = balance; return nil },
		func(w *hostile.Wallet) error { w.Owed = sql.NullString{String: balance, Valid: n > 0}; return nil },
		func(w *hostile.Wallet) error { w.Capped += 2 * n; return nil },
		func(w *hostile.Wallet) error { w.Base = int16(n * 900); return nil },
		func(w *hostile.Wallet) error { w.Units = int32(w.Doubled.Int16); return nil },
		func(w *hostile.Wallet) error { w.Note = words; return nil },
		func(w *hostile.Wallet) error { w.Code = words; return nil },
		func(w *hostile.Wallet) error { w.Kind = kind; return nil },
		func(w *hostile.Wallet) error { w.Seen = moment; return nil },
		func(w *hostile.Wallet) error { w.Handle = text(handle); return nil },
		func(w *hostile.Wallet) error { w.HolderID = sql.NullInt64{Int64: holder, Valid: n > -15}; return nil },
		func(w *hostile.Wallet) error { return fmt.Errorf("refused at %+v", *w) },
		func(*hostile.Wallet) error { return nil },
	)
}

func walletStep(random *rand.Rand, id int64) randomCall {
	edit, delta := walletEdit(random, id), oneOf[int64](random, 0, 1, 7, -9, 30, -30, math.MaxInt32)
	modify := func(ctx context.Context, s *hostile.Store) string { return shown(s.Wallets.Modify(ctx, id, edit)) }
	tenths := oneOf(random, "0.1", "2.5", "-2.5", "999.9")
	amount := oneOf(random, "0.1", "2.5", "-2.5", "-0.25", "-5.00", "0", "0.05", "999")
	return oneOf(random, modify, modify, modify, modify, modify,
		func(ctx context.Context, s *hostile.Store) string { return shown(s.Wallets.AddCredit(ctx, id, amount)) },
		func(ctx context.Context, s *hostile.Store) string {
			return shown(s.Wallets.AddOwed(ctx, id, text(tenths)))
		},
		func(ctx context.Context, s *hostile.Store) string { return shown(s.Wallets.AddUnits(ctx, id, delta)) },
		func(ctx context.Context, s *hostile.Store) string { return shown(s.Wallets.AddCapped(ctx, id, delta)) },
	)
}

func purseStep(random *rand.Rand, id int64) randomCall {
	cents, delta := oneOf[int64](random, 0, 1, 250, 9000), oneOf[int64](random, 0, 1, -1, 13)
	return oneOf[randomCall](random,
		func(ctx context.Context, s *hostile.Store) string {
			return shown(s.Purses.Modify(ctx, id, spend(cents)))
		},
		func(ctx context.Context, s *hostile.Store) string { return shown(s.Purses.AddUnits(ctx, id, delta)) },
	)
}

func singleStep(random *rand.Rand, id int64) randomCall {
	W, P, n := hostile.WalletColumns, hostile.PurseColumns, int32(random.IntN(3))
	edit, inner := walletEdit(random, id), walletStep(random, id)
	return oneOf[randomCall](random,
		func(ctx context.Context, s *hostile.Store) string { return shown(s.Wallets.Get(ctx, id)) },
		func(ctx context.Context, s *hostile.Store) string {
			return shown(s.Wallets.Patch(ctx, id, W.Units.AtLeast(n), W.Units.Add(-int64(n))))
		},
		func(ctx context.Context, s *hostile.Store) string {
			return shown(s.Purses.Patch(ctx, id, P.Units.To(n)))
		},
		func(ctx context.Context, s *hostile.Store) string {
			return shown(s.Purses.Put(ctx, hostile.InsertPurseParams{ID: id + 100, Balance: money.Cents(int64(n))}))
		},
		func(ctx context.Context, s *hostile.Store) string { return shown(0, s.Purses.DeleteByKey(ctx, id+100)) },
		func(ctx context.Context, s *hostile.Store) string {
			row, created, err := s.Purses.GetOrInsert(ctx, hostile.InsertPurseParams{ID: id + 100, Balance: money.Cents(int64(n))})
			return shown([]any{row, created}, err)
		},
		func(ctx context.Context, s *hostile.Store) string {
			return shown(s.Purses.PatchMany(ctx, []int64{id + 100*int64(n%2), id}, optlock.Any(P.Units.In(0, 1), P.Units.AtLeast(n)), P.Units.Add(1)))
		},
		func(ctx context.Context, s *hostile.Store) string { return shown(s.Wallets.ByID.Modify(ctx, id, edit)) },
		func(ctx context.Context, s *hostile.Store) string {
			return shown(s.Wallets.ByID.With(retry.MaxAttempts(2)).Patch(ctx, id, W.Credit.Add("-1.5"), W.Owed.Add(text("0.5"))))
		},
		func(ctx context.Context, s *hostile.Store) string {
			old, err := s.Purses.Get(ctx, id)
			changed := old
			old.Units, changed.Units = old.Units+n/2, old.Units+n
			verified := s.Tx(ctx, func(ctx context.Context, tx *hostile.Tx) error { return tx.Purses.Verify(ctx, old) })
			return shown(0, errors.Join(err, verified)) + shown(s.Purses.CompareAndSwap(ctx, old, changed))
		},
		func(ctx context.Context, s *hostile.Store) string {
			row, err := s.Wallets.Get(ctx, id)
			// A write that is stale and also has a bad value may be refused for either.
			if n == 0 {
				row.Version--
			} else if err == nil {
				err = edit(&row)
			}
			return shown(0, err) + shown(s.Wallets.Update(ctx, row))
		},
		func(ctx context.Context, s *hostile.Store) (result string) {
			err := s.Tx(ctx, func(ctx context.Context, _ *hostile.Tx) error { result = inner(ctx, s); return nil })
			return shown(result, err)
		},
	)
}

func drawLane(random *rand.Rand, tenant harness.Tenant, id int64) lane {
	draw := func(n int, one func(*rand.Rand, int64) randomCall) (steps []randomCall) {
		for range n {
			steps = append(steps, one(random, id))
		}
		return steps
	}
	l := lane{tenant: tenant, id: id}
	for range roundsPerLane {
		l.rounds = append(l.rounds, round{draw(callsPerQueue, walletStep), draw(callsPerQueue/2, purseStep), draw(4, singleStep)})
	}
	return l
}

// runPlainly returns each lane's results. Begin with no Partition turns off every path that rests on the catalog.
func runPlainly(e *env, lanes []lane) [][]string {
	store := hostile.New(e.RunnerOn(e.DB, retry.Config{Begin: e.BeginAsTenant, NoPreparedStatements: true}))
	results := make([][]string, len(lanes))
	for i, l := range lanes {
		for _, r := range l.rounds {
			for _, steps := range [][]randomCall{r.wallet, r.purse, r.singles} {
				for _, call := range steps {
					results[i] = append(results[i], call(l.tenant.Ctx, store))
				}
			}
		}
	}
	return results
}

// batchCounter counts the calls whose batch committed.
type batchCounter struct{ calls atomic.Int64 }

func (*batchCounter) Start(ctx context.Context) context.Context { return ctx }

func (b *batchCounter) Observe(_ context.Context, event observe.Event) {
	if event.Kind == observe.Batch && event.Outcome == observe.OK && event.Calls > 1 {
		b.calls.Add(int64(event.Calls))
	}
}

// runFast lines up a round's calls on every row, and then lets all rows go at once.
func runFast(e *env, lanes []lane, batches *batchCounter) [][]string {
	e.Use(retry.Config{Begin: e.BeginAsTenant, Partition: harness.TenantOf, Observer: batches})
	store, results := hostile.New(e.Runner), make([][]string, len(lanes))
	for round := range roundsPerLane {
		var releases []func()
		waits := make([][]func() (string, error), len(lanes))
		for i, l := range lanes {
			// A call that refuses holds the turn. On the purse, which has no version, it holds the row too.
			releases = append(releases, harness.OccupyAs(l.tenant.Ctx, e, store.Wallets, l.id), harness.OccupyAs(l.tenant.Ctx, e, store.Purses, l.id))
			for _, steps := range [][]randomCall{l.rounds[round].wallet, l.rounds[round].purse} {
				for _, call := range steps {
					waits[i] = append(waits[i], harness.Enqueue(l.tenant.Ctx, e, func(ctx context.Context) (string, error) { return call(ctx, store), nil }))
				}
			}
		}
		for _, release := range releases {
			release()
		}
		harness.Together(len(lanes), func(i int) error {
			for _, wait := range waits[i] {
				result, _ := wait()
				results[i] = append(results[i], result)
			}
			for _, call := range lanes[i].rounds[round].singles {
				results[i] = append(results[i], call(lanes[i].tenant.Ctx, store))
			}
			return nil
		})
	}
	return results
}

func freshRows() string {
	script := `DELETE FROM wallets; DELETE FROM purses; DELETE FROM firings; DELETE FROM holders;
		INSERT INTO holders VALUES (1); INSERT INTO wallets (id, handle) VALUES (0, 'taken');`
	for id := 1; id <= lanesPerTenant; id++ {
		script += fmt.Sprintf("INSERT INTO wallets (id) VALUES (%[1]d); INSERT INTO purses (id, balance) VALUES (%[1]d, 100.01);", id)
	}
	return script
}

func refill(e *env, tenant harness.Tenant, triggers []trigger) {
	script := dropTriggers(e, "wallets", "purses") + freshRows()
	for _, t := range triggers {
		script += t.sql(e)
	}
	tenant.Run(script)
}

func contents(e *env, tenant harness.Tenant) (all []any) {
	for _, query := range []string{"* FROM %s.wallets ORDER BY id", "* FROM %s.purses ORDER BY id", "row_id, what FROM %s.firings ORDER BY row_id, SUBSTR(what, 1, 1), id"} {
		all = append(all, describe(e, e.Other, "SELECT "+fmt.Sprintf(query, tenant.Name))...)
	}
	return all
}

// triggerSets has, for each run, the triggers of two tenants.
func triggerSets(e *env) map[string][2][]trigger {
	audit := []trigger{auditing("wallets"), auditing("purses")}
	change := []trigger{
		{"wallets", "BEFORE UPDATE", "NEW.note := upper(NEW.note); NEW.version := OLD.version + 1;", "SET NEW.note = upper(NEW.note), NEW.version = OLD.version + 1;"},
		{"purses", "BEFORE UPDATE", "NEW.units := NEW.units * 2 % 1000;", "SET NEW.units = NEW.units * 2 % 1000;"},
	}
	restore := []trigger{
		{"wallets", "BEFORE UPDATE", "IF NEW.units % 3 = 1 THEN NEW.units := OLD.units; END IF;", "IF NEW.units % 3 = 1 THEN SET NEW.units = OLD.units; END IF;"},
		{"purses", "BEFORE UPDATE", "IF NEW.units % 2 = 1 THEN RETURN OLD; END IF;", "IF NEW.units % 2 = 1 THEN SET NEW.units = OLD.units, NEW.balance = OLD.balance; END IF;"},
		auditing("purses"),
	}
	// MySQL's triggers can neither skip a row nor write their own table, so there they refuse.
	skip := []trigger{
		{"wallets", "BEFORE UPDATE", "IF NEW.units % 4 = 1 THEN RETURN NULL; END IF;", "IF NEW.units % 4 = 1 THEN SIGNAL SQLSTATE '45000'; END IF;"},
		auditing("wallets"),
	}
	if e.Postgres() {
		skip = append(skip, trigger{table: "purses", when: "AFTER UPDATE OF balance", postgres: "UPDATE purses SET units = units + 2 WHERE id = NEW.id;"})
	}
	if e.SQLite() {
		ignore := trigger{table: "purses", when: "BEFORE UPDATE", mysql: "IF NEW.units % 4 = 1 THEN SELECT RAISE(IGNORE); END IF;"}
		end := trigger{table: "wallets", when: "AFTER UPDATE", mysql: "IF NEW.units % 8 = 3 THEN SELECT RAISE(ROLLBACK, 'unlucky'); END IF;"}
		return map[string][2][]trigger{"none": {}, "audit": {audit}, "change": {change}, "restore": {restore}, "skip": {append(skip, ignore)}, "roll back": {{end}}}
	}
	return map[string][2][]trigger{"none": {}, "audit, none": {audit, nil}, "change, restore": {change, restore}, "none, skip": {nil, skip}}
}

func TestFastPathsGiveWhatPlainCallsGiveOneAtATime(t *testing.T) {
	harness.On(t, harness.Heavy(t, harness.Plain), func(e *env) {
		tenants, batches := e.NewTenants(), new(batchCounter)
		for name, triggers := range triggerSets(e) {
			random := rand.New(rand.NewPCG(*differentialSeed, uint64(len(name))))
			var lanes []lane
			for i := range len(tenants) * lanesPerTenant {
				lanes = append(lanes, drawLane(random, tenants[i%len(tenants)], int64(i/len(tenants)+1)))
			}
			run := func(calls func() [][]string) (results [][]string, rows []any) {
				for i, tenant := range tenants {
					refill(e, tenant, triggers[i])
				}
				return calls(), []any{contents(e, tenants[0]), contents(e, tenants[len(tenants)-1])}
			}
			plain, plainRows := run(func() [][]string { return runPlainly(e, lanes) })
			fast, fastRows := run(func() [][]string { return runFast(e, lanes, batches) })
			for i := range lanes {
				require.Equal(e, plain[i], fast[i], "triggers: %s; lane %d", name, i)
			}
			require.Equal(e, plainRows, fastRows, "triggers: %s", name)
		}
		require.Greater(e, batches.calls.Load(), int64(300), "too few calls shared a transaction for the test to show anything")
	})
}

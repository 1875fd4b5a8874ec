package suite

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/lab/gen/untriggered"
	"github.com/sqlock/sqlock/tests/proxy"
)

// ownStatements returns targets whose driver keeps no prepared statements of its own.
func ownStatements() []harness.Target { return harness.OnDrivers(harness.Plain, "postgres", "mysql") }

// preparedOn counts the statements of the pool's only connection.
func preparedOn(e *env) int64 {
	if e.Postgres() {
		return harness.Column[int64](e, e.DB, "SELECT count(*) FROM pg_prepared_statements")[0]
	}
	status := map[sqlock.Dialect]string{sqlock.MySQL: "performance_schema.global_status", sqlock.MariaDB: "information_schema.GLOBAL_STATUS"}[e.Dialect]
	return harness.Column[int64](e, e.DB, "SELECT CAST(VARIABLE_VALUE AS SIGNED) FROM "+status+" WHERE VARIABLE_NAME = 'Prepared_stmt_count'")[0]
}

func TestEachCallTakesTheRoundTripsThatTheManualStates(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, oneMessageEach(), func(e *env) {
		e.Accounts(1)
		e.Install()
		must(e.Shop.Jobs.InsertMany(e.Ctx, make([]shop.InsertJobParams, 9)))(e)
		p := e.ThroughProxy(retry.Config{})
		e.LimitPool(1)
		settling, id := lab.New(e.RunnerOn(e.DB, retry.Config{Ledger: true})), int64(1)
		for name, c := range map[string]struct {
			postgresql, mysql, mariadb int64
			call                       func() error
		}{
			"Get":                     {1, 1, 1, func() error { return errorOf(e.Lab.Accounts.Get(e.Ctx, 1)) }},
			"Do":                      {2, 2, 2, func() error { return e.Runner.Do(e.Ctx, func(context.Context, *retry.Tx) error { return nil }) }},
			"Insert":                  {3, 4, 3, func() error { id++; return errorOf(e.Lab.Accounts.Insert(e.Ctx, lab.InsertAccountParams{ID: id})) }},
			"Add":                     {1, 5, 5, func() error { return errorOf(e.Lab.Accounts.AddBalance(e.Ctx, 1, 1)) }},
			"Patch":                   {1, 5, 5, func() error { return errorOf(e.Lab.Accounts.Patch(e.Ctx, 1, lab.AccountColumns.Owner.To("a"))) }},
			"Modify":                  {2, 5, 5, func() error { return errorOf(e.Lab.Accounts.Modify(e.Ctx, 1, deposit(1))) }},
			"Claim":                   {1, 6, 6, func() error { return errorOf(e.Shop.Jobs.ClaimReady(e.Ctx, 1)) }},
			"Modify with no_triggers": {2, 2, 2, func() error { return loneWrites(e)["Modify with no_triggers"](e.Ctx) }},
			"the same in a transaction": {4, 4, 4, func() error {
				return errorOf(untriggered.New(e.Runner).Accounts.Modify(e.Ctx, 1, func(*untriggered.Account) error { return nil }, retry.MaxAttempts(2)))
			}},
			"Add with an option": {3, 5, 5, func() error { return errorOf(e.Lab.Accounts.AddBalance(e.Ctx, 1, 1, retry.MaxAttempts(2))) }},
			"ledger":             {4, 6, 6, func() error { return errorOf(settling.Accounts.AddBalance(e.Ctx, 1, 1)) }},
		} {
			for range 3 {
				e.Must(c.call())
			}
			// Once a second a write also asks the catalog.
			fewest := int64(math.MaxInt64)
			for range 3 {
				before := p.Sends.Load()
				e.Must(c.call())
				fewest = min(fewest, p.Sends.Load()-before)
			}
			want := map[sqlock.Dialect]int64{sqlock.PostgreSQL: c.postgresql, sqlock.MySQL: c.mysql, sqlock.MariaDB: c.mariadb}[e.Dialect]
			if e.Native && name == "ledger" {
				want-- // The token goes with BEGIN.
			}
			require.Equal(e, want, fewest, name)
		}
	})
}

func TestCachedStatementsSurviveAMigration(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.LimitPool(1)
		e.Accounts(1)
		use := func() {
			for range 3 {
				must(e.Lab.Accounts.Modify(e.Ctx, 1, deposit(1)))(e)
				account(e, 1)
			}
		}
		use()
		e.Alter(e.Pick("ALTER TABLE accounts ALTER owner TYPE varchar(99), ADD extra int", "ALTER TABLE accounts MODIFY owner varchar(99) NOT NULL DEFAULT '', ADD extra int FIRST"))
		use()
		e.Alter(e.Pick("ALTER TABLE accounts ALTER balance TYPE integer", "ALTER TABLE accounts MODIFY balance integer NOT NULL"))
		require.EqualValues(e, 6, account(e, 1).Balance)
		use()
	})
}

func TestAStatementThatTheServerLostIsRunWithoutTheCache(t *testing.T) {
	harness.On(t, pqTargets, func(e *env) {
		e.LimitPool(1)
		e.Accounts(1)
		for range 3 {
			for range 3 {
				must(e.Lab.Accounts.AddBalance(e.Ctx, 1, 1))(e)
			}
			e.Exec(e.DB, "DEALLOCATE ALL")
		}
		require.EqualValues(e, 9, account(e, 1).Balance)
	})
}

func TestTheStatementCacheIsBoundedAndCanBeTurnedOff(t *testing.T) {
	harness.OnOwnServers(t, ownStatements(), nil, func(e *env) {
		e.LimitPool(1)
		e.Accounts(150)
		// Each length of list is another statement.
		lockLists := func() {
			for keys := []int64{1}; len(keys) <= 150; keys = append(keys, int64(len(keys)+1)) {
				e.Must(e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error { return errorOf(tx.Accounts.LockMany(ctx, keys)) }))
			}
		}
		e.Use(retry.Config{NoPreparedStatements: true})
		lockLists()
		require.Zero(e, preparedOn(e))

		limit := 128
		if e.Pooled {
			limit = 0
		}
		if !e.Postgres() {
			e.Exec(e.Other, "SET GLOBAL max_prepared_stmt_count = 6000")
			limit = 6000 / 2 / 300
		}
		e.Use(retry.Config{})
		lockLists()
		require.EqualValues(e, limit, preparedOn(e))
	})
}

func TestTheCacheGivesWayWhenTheServerHasTooManyStatements(t *testing.T) {
	harness.OnOwnServers(t, innoDBTargets, nil, func(e *env) {
		e.LimitPool(1)
		e.Accounts(1)
		e.Exec(e.Other, "SET GLOBAL max_prepared_stmt_count = 1")
		for range 5 {
			must(e.Lab.Accounts.Modify(e.Ctx, 1, deposit(1)))(e)
			account(e, 1)
		}
	})
}

func TestAFullServerCostsNoAttemptIfTheCacheCanMakeRoom(t *testing.T) {
	harness.OnOwnServers(t, innoDBTargets, nil, func(e *env) {
		e.LimitPool(1)
		e.Accounts(1)
		fillServer := func(room int) {
			e.Exec(e.Other, "SET GLOBAL max_prepared_stmt_count = 6000")
			e.Use(retry.Config{MaxAttempts: 1})
			e.Must(e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error { return errorOf(tx.Accounts.LockMany(ctx, []int64{1, 1})) }))
			e.Exec(e.Other, fmt.Sprintf("SET GLOBAL max_prepared_stmt_count = %d", room))
		}
		read := func() error { return errorOf(e.Lab.Accounts.Get(e.Ctx, 1)) }
		write := func() error { return errorOf(e.Lab.Accounts.Modify(e.Ctx, 1, deposit(1))) }
		writeInTx := func() error {
			return e.Lab.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error { return errorOf(tx.Accounts.Modify(ctx, 1, deposit(1))) })
		}
		for _, call := range []func() error{write, writeInTx, read} {
			fillServer(1)
			e.Must(call())
		}

		fillServer(0)
		require.ErrorContains(e, read(), "max_prepared_stmt_count")
		require.ErrorContains(e, writeInTx(), "max_prepared_stmt_count")
		e.Exec(e.Other, "SET GLOBAL max_prepared_stmt_count = 6000")
		require.EqualValues(e, 2, account(e, 1).Balance)
	})
}

func TestOnlyGeneratedSQLIsCached(t *testing.T) {
	harness.On(t, pqTargets, func(e *env) {
		e.LimitPool(1)
		for _, note := range []string{"a", "b", "c"} {
			e.Must(e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error { return e.Audit(ctx, tx, note) }))
		}
		require.Zero(e, preparedOn(e))
	})
}

func TestBrokenConnectionsAreNotKeptInMemory(t *testing.T) {
	harness.On(t, harness.Standard(harness.Plain), func(e *env) {
		e.Accounts(1)
		p := e.ThroughProxy(retry.Config{})
		var connections []weak.Pointer[byte]
		for range 100 {
			conn := must(e.DB.Conn(e.Ctx))(e)
			e.Must(errors.Join(conn.Raw(func(driverConn any) error {
				connections = append(connections, weak.Make((*byte)(reflect.ValueOf(driverConn).UnsafePointer())))
				return nil
			}), conn.Close()))
			p.Set(proxy.Once(proxy.IsCommit, proxy.CutAfter, nil))
			require.ErrorIs(e, errorOf(e.Lab.Accounts.AddBalance(e.Ctx, 1, 1, retry.MaxAttempts(2))), sqlock.ErrCommitUnknown)
		}
		runtime.GC()
		kept := slices.DeleteFunc(connections, func(c weak.Pointer[byte]) bool { return c.Value() == nil })
		require.Less(e, len(kept), 30)
		runtime.KeepAlive(e.Runner)
	})
}

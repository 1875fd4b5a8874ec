package interleave

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	core "github.com/sqlock/sqlock/internal/explore"
	"github.com/sqlock/sqlock/sqlocktest"
)

func requireError(s site, one scenario, parts ...string) {
	s.Helper()
	_, err := sqlocktest.Explore(s.Context(), one)
	for _, part := range parts {
		require.ErrorContains(s, err, part)
	}
}

func TestAScenarioThatCouldProveNothingIsRefused(t *testing.T) {
	on(t, oneEach, func(s site) {
		raise := script(add("1"))
		requireError(s, s.scenario(accounts, raise), "2 to 5")
		requireError(s, s.scenario("SELECT 1", raise, raise), "no table after Schema")
		requireError(s, s.scenario("CREATE TABEL", raise, raise), "in Schema")
		requireError(s, s.scenario(accounts, script(add("nothing")), script(add("nothing"))), "all actors fail", "nothing")

		one := s.scenario(accounts, raise, script(add("nothing")))
		require.Contains(s, requireSafe(s, one).String(), "actor B fails in every serial order")
		one.Setup = script("INSERT INTO accounts VALUES (1, 1)")
		requireError(s, one, "in Setup")
		one.Replay = "A1 C2"
		requireError(s, one, "no schedule of 2 actors")
	})
}

func TestAnActorOnAnotherPoolIsAnError(t *testing.T) {
	on(t, oneEach, func(s site) {
		raise := script(add("1"))
		outside, err := s.server.Open()
		require.NoError(s, err)
		defer outside.Close()
		requireError(s, s.scenario(accounts, raise, func(ctx context.Context, _ *sql.DB) error { return outside.PingContext(ctx) }), "actor B", "another pool")

		var kept atomic.Pointer[sql.DB]
		onKept := func(_ context.Context, db *sql.DB) error {
			kept.CompareAndSwap(nil, db)
			return raise(context.Background(), kept.Load())
		}
		requireError(s, s.scenario(accounts, onKept, onKept), "another actor used the pool of actor A", "misuse_test.go:")

		one := s.scenario(accounts, onKept, onKept)
		one.Setup = func(_ context.Context, db *sql.DB) error { kept.Store(db); return nil }
		requireError(s, one, "the pool of Schema, Setup or Check", "misuse_test.go:")
	})
}

func TestAnActorThatPanicsOrHangsIsAnErrorThatNamesItsLine(t *testing.T) {
	on(t, oneEach, func(s site) {
		raise := statements(add("1"), add("2"))
		ending := func(end func()) actor {
			return func(ctx context.Context, db *sql.DB) error {
				defer end()
				return raise(ctx, db)
			}
		}
		requireError(s, s.scenario(accounts, raise, ending(func() { panic("out of stock") })), "actor B panicked: out of stock", "misuse_test.go:")
		requireError(s, s.scenario(accounts, raise, ending(runtime.Goexit)), "actor B ended its goroutine at misuse_test.go:")

		var shared sync.Mutex
		locking := func(ctx context.Context, db *sql.DB) error {
			shared.Lock() // the mutex
			defer shared.Unlock()
			return raise(ctx, db)
		}
		leaking := func(ctx context.Context, db *sql.DB) error {
			tx, err := db.BeginTx(ctx, nil)
			if err == nil {
				_, err = tx.ExecContext(ctx, add("1"))
			}
			return err
		}
		for want, stuck := range map[string]actor{"hangs at " + placeOf(s, "misuse_test.go", "the mutex"): locking, "left a transaction": leaking} {
			_, err := core.Run(s.Context(), core.Scenario[*sql.DB](s.scenario(accounts, stuck, stuck)), 3*time.Second)
			require.ErrorContains(s, err, want)
		}
	})
}

func TestActorsThatDoNotRepeatThemselvesAreNeverComplete(t *testing.T) {
	on(t, oneEach, func(s site) {
		var runs atomic.Int64
		moody := func(ctx context.Context, db *sql.DB) error {
			if runs.Add(1)%2 == 0 {
				return statements("SELECT * FROM accounts", add("1"))(ctx, db)
			}
			return statements(add("1"))(ctx, db)
		}
		report := explore(s, s.scenario(accounts, moody, statements(add("2"), add("2"))))
		require.Nil(s, report.Failure)
		require.False(s, report.Complete)
		require.Contains(s, report.String(), "did not repeat themselves")
	})
}

func TestTheDSNsOwnDatabaseIsLeftAloneAndTheNewOneIsDropped(t *testing.T) {
	on(t, standardTargets, func(s site) {
		home, err := s.server.Create(s.Context())
		require.NoError(s, err)
		defer func() { require.NoError(s, home.Drop()) }()
		require.NoError(s, home.Run(s.Context(), accounts))
		s.server = home.Server
		var name string
		one := s.scenario(accounts, script(add("1")), script("DELETE FROM accounts"))
		one.Setup = func(ctx context.Context, db *sql.DB) error {
			return db.QueryRowContext(ctx, s.pick("SELECT current_database()", "SELECT DATABASE()")).Scan(&name)
		}
		requireSafe(s, one)

		db, err := home.Open()
		require.NoError(s, err)
		defer db.Close()
		var total, left int
		databases := s.pick("pg_database WHERE datname = $1", "information_schema.schemata WHERE schema_name = ?")
		require.NoError(s, db.QueryRowContext(s.Context(), "SELECT sum(balance), (SELECT count(*) FROM "+databases+") FROM accounts", name).Scan(&total, &left))
		require.Equal(s, []int{200, 0}, []int{total, left})
	})
}

// asNewAccount returns the site with an account that has no rights, and a function that runs statements as the owner.
func (s site) asNewAccount() (_ site, grant func(string)) {
	user, password := "sqlock_"+strings.ToLower(rand.Text()[:12]), rand.Text()
	owner := s.server
	grant = func(statement string) { require.NoError(s, owner.Run(context.Background(), statement)) }
	grant("CREATE USER " + user + s.pick(" PASSWORD '", " IDENTIFIED BY '") + password + "'")
	s.Cleanup(func() { grant("DROP USER " + user) })
	if s.postgres() {
		address, err := url.Parse(owner.DSN)
		require.NoError(s, err)
		address.User = url.UserPassword(user, password)
		s.server.DSN = address.String()
		return s, grant
	}
	config, err := mysql.ParseDSN(owner.DSN)
	require.NoError(s, err)
	config.User, config.Passwd, config.DBName = user, password, ""
	s.server.DSN = config.FormatDSN()
	return s, grant
}

// grantsIn returns the statements that an error says to run.
func grantsIn(err error) (grants []string) {
	for _, advice := range strings.Split(err.Error(), "; run ")[1:] {
		statement, _, _ := strings.Cut(advice, ": ")
		grants = append(grants, statement)
	}
	return grants
}

func TestMissingRightsGiveTheGrantsThatAreEnough(t *testing.T) {
	on(t, oneEach, func(s site) {
		s, grant := s.asNewAccount()
		one := s.scenario(accounts, s.withdraw(sql.LevelDefault, " FOR UPDATE"), s.withdraw(sql.LevelDefault, " FOR UPDATE"))
		_, err := sqlocktest.Explore(s.Context(), one)
		require.ErrorContains(s, err, s.pick("CREATEDB", "GRANT PROCESS ON *.* TO"))
		for _, statement := range grantsIn(err) {
			grant(statement)
		}
		requireSafe(s, one)

		switch s.Dialect {
		case sqlock.PostgreSQL: // A plain role can neither hasten a deadlock nor turn off all triggers.
			deadlock := s.scenario(accounts, statements(add("1"), add("2")), statements(add("2"), add("1")))
			deadlock.Replay = "A1 B1 A1 B1 A1 B1"
			require.Equal(s, 1, explore(s, deadlock).Deadlocks)
			requireSafe(s, s.projects(true)["GORM"])

			tenants := accounts + "ALTER TABLE accounts ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;" +
				"CREATE POLICY own ON accounts USING (current_setting('app.tenant', true) = 'a')"
			asTenant := func(ctx context.Context, db *sql.DB) error {
				db.SetMaxOpenConns(1)
				if err := script("SET app.tenant = 'a'")(ctx, db); err != nil {
					return err
				}
				return s.withdraw(sql.LevelDefault, "")(ctx, db)
			}
			requireRace(s, s.scenario(tenants, asTenant, asTenant))
		case sqlock.MySQL:
			sharing := s.scenario(accounts, statements("SELECT * FROM accounts FOR SHARE"), statements(add("1")))
			_, err := core.Run(s.Context(), core.Scenario[*sql.DB](sharing), 3*time.Second)
			require.ErrorContains(s, err, "GRANT SELECT ON performance_schema.*")
		}
	})
}

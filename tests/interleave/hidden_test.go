package interleave

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/tests/harness"
)

// readThenWrite has no transaction. It runs the statements between, and then the write that it makes from what it read.
func readThenWrite[T any](read string, between []string, write func(T) string) actor {
	return func(ctx context.Context, db *sql.DB) error {
		var value T
		err := db.QueryRowContext(ctx, read).Scan(&value) // the first
		for _, text := range between {
			err = errors.Join(err, script(text)(ctx, db))
		}
		_, writeErr := db.ExecContext(ctx, write(value)) // the last
		return errors.Join(err, writeErr)
	}
}

const firstBalance = "SELECT balance FROM accounts WHERE id = 1"

func lessTen(balance int) string {
	return fmt.Sprintf("UPDATE accounts SET balance = %d WHERE id = 1", balance-10)
}

func TestARaceShowsThroughWhatSurroundsIt(t *testing.T) {
	on(t, oneEach, func(s site) {
		var lookups []string
		for range 15 {
			lookups = append(lookups, "SELECT * FROM notes")
		}
		document := func(n int) string {
			return fmt.Sprintf(`UPDATE notes SET doc = '{"n": %d, "at": %q}'`, n+1, time.Now().Format(time.RFC3339Nano))
		}
		later := func(due time.Time) string {
			return "UPDATE notes SET due = '" + due.Add(time.Hour).Format("2006-01-02 15:04:05.000000") + "'"
		}
		for name, racy := range map[string]actor{
			"a read that is repeated":   readThenWrite(firstBalance, lookups, lessTen),
			"another table's write":     readThenWrite(firstBalance, []string{"INSERT INTO journal VALUES (1)"}, lessTen),
			"a clock in the same value": readThenWrite(s.pick("SELECT doc->>'n'", "SELECT JSON_VALUE(doc, '$.n')")+" FROM notes", nil, document),
			"a time that began as now":  readThenWrite("SELECT due FROM notes", nil, later),
		} {
			one := s.scenario(accounts+"CREATE TABLE journal (n int); CREATE TABLE notes (doc json, due timestamp(6) NULL)", racy, racy)
			one.Setup = script(`INSERT INTO notes VALUES ('{"n": 0}', now(` + s.pick("", "6") + "))")
			s.Log(name)
			requireBlames(s, requireRace(s, one), "hidden_test.go", "the first", "the last")
		}
	})
}

func TestAWriteThatNeverMatchesIsNoExcuse(t *testing.T) {
	on(t, oneEach, func(s site) {
		skew := s.anomalies(sql.LevelReadCommitted)["read skew"]
		audit := skew.Actors[0]
		skew.Actors[0] = func(ctx context.Context, db *sql.DB) error {
			return errors.Join(script("DELETE FROM accounts WHERE id = 99")(ctx, db), audit(ctx, db))
		}
		requireRace(s, skew)
	})
}

func TestTheRemedyFitsTheRace(t *testing.T) {
	on(t, oneEach, func(s site) {
		skew := s.anomalies(sql.LevelReadCommitted)["write skew"]
		require.Contains(s, requireRace(s, skew).String(), "rests on a total")
		if s.postgres() {
			const store = "CREATE FUNCTION store(n int) RETURNS void LANGUAGE sql AS 'UPDATE accounts SET balance = n WHERE id = 1'"
			calling := readThenWrite(firstBalance, nil, func(balance int) string { return fmt.Sprintf("SELECT store(%d)", balance-10) })
			require.Contains(s, requireRace(s, s.scenario(accounts+store, calling, calling)).String(), "A calls store")
			return
		}
		lockedLate := inTx(sql.LevelRepeatableRead, func(ctx context.Context, tx *sql.Tx) (err error) {
			var n int
			for _, query := range []string{"SELECT count(*) FROM rates", firstBalance + " FOR UPDATE", "SELECT count(*) FROM journal"} {
				err = errors.Join(err, tx.QueryRowContext(ctx, query).Scan(&n))
			}
			if err == nil && n == 0 {
				_, err = tx.ExecContext(ctx, "INSERT INTO journal VALUES (1)")
			}
			return err
		})
		late := s.scenario(accounts+"CREATE TABLE journal (n int); CREATE TABLE rates (n int)", lockedLate, lockedLate)
		require.Contains(s, requireRace(s, late).String(), "Take the lock first")
	})
}

func TestAnActorsGoroutinesAndDeadlinesGiveNoVerdict(t *testing.T) {
	on(t, oneEach, func(s site) {
		fanOut := func(ctx context.Context, db *sql.DB) error {
			return errors.Join(harness.Together(2, func(int) error { return statements(add("1"), add("1"))(ctx, db) })...)
		}
		report := explore(s, s.scenario(accounts, fanOut, script(add("2"))))
		require.False(s, report.Complete)
		require.Contains(s, report.String(), "several goroutines")

		var stragglers sync.WaitGroup
		defer stragglers.Wait()
		leaving := func(ctx context.Context, db *sql.DB) error {
			stragglers.Go(func() {
				<-ctx.Done()
				_ = script(add("2"))(context.WithoutCancel(ctx), db)
			})
			return script(add("1"))(ctx, db)
		}
		requireError(s, s.scenario(accounts, leaving, script(add("1"))), "after it had returned")

		// The second actor ends the first one's time if that has begun.
		var mu sync.Mutex
		expire, wakes := func() {}, true
		timed := func(ctx context.Context, db *sql.DB) error {
			ended := &deadline{Context: ctx, done: make(chan struct{}), wakes: wakes}
			mu.Lock()
			expire = sync.OnceFunc(func() { close(ended.done) })
			mu.Unlock()
			return errors.Join(script(add("1"))(ended, db), script(add("1"))(ended, db))
		}
		slow := func(ctx context.Context, db *sql.DB) error {
			mu.Lock()
			expire()
			mu.Unlock()
			return script(add("2"))(ctx, db)
		}
		requireError(s, s.scenario(accounts, timed, slow), "a deadline of actor A passed while it was held")
		wakes = false // As on a busy machine, where A gets its turn before it has noticed.
		requireError(s, s.scenario(accounts, timed, slow), "a deadline of actor A passed while it was held")
	})
}

// A deadline is a context whose time runs out when done is closed.
type deadline struct {
	context.Context
	done chan struct{}
	// wakes is false if only Err shows that.
	wakes bool
}

func (d *deadline) Done() <-chan struct{} {
	if !d.wakes {
		return nil
	}
	return d.done
}

func (d *deadline) Err() error {
	select {
	case <-d.done:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

func TestAStatementThatNamesTheDSNsDatabaseIsRefused(t *testing.T) {
	on(t, harness.Only(oneEach, sqlock.MySQL, sqlock.MariaDB), func(s site) {
		home, err := s.server.Create(s.Context())
		require.NoError(s, err)
		defer func() { require.NoError(s, home.Drop()) }()
		require.NoError(s, home.Run(s.Context(), accounts))
		s.server = home.With("multiStatements=true")
		raise := script(add("1"))
		for _, text := range []string{"UPDATE %s.accounts SET balance = 0", "TRUNCATE `%s` . accounts", "DROP TABLE IF EXISTS %s.accounts", "DROP DATABASE %s"} {
			text = fmt.Sprintf(text, home.Name)
			requireError(s, s.scenario(accounts, raise, script(text)), "names the database")
			requireError(s, s.scenario(accounts+text, raise, raise), "names the database")
		}
		requireError(s, s.scenario("USE "+home.Name+"; DELETE FROM accounts", raise, raise), "USE would leave")
		db, err := home.Open()
		require.NoError(s, err)
		defer db.Close()
		require.NoError(s, db.QueryRowContext(s.Context(), "SELECT 1 FROM accounts HAVING sum(balance) = 200").Scan(new(int)))
	})
}

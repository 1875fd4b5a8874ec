package harness

import (
	"database/sql"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jackc/pgx/v5"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
)

// Await polls until the server shows some state. It is a barrier, not a timing.
func (e *Env) Await(what string, reached func() bool) {
	e.Helper()
	// MariaDB refreshes its list of transactions only when nobody has read it for 100 ms.
	pause := 110 * time.Millisecond
	if e.Dialect != sqlock.MariaDB {
		pause = 5 * time.Millisecond
	}
	e.await(what, pause, reached)
}

// AwaitInProcess is Await for a state of the test's own process, which is cheap to look at.
func (e *Env) AwaitInProcess(what string, reached func() bool) {
	e.Helper()
	e.await(what, 100*time.Microsecond, reached)
}

func (e *Env) await(what string, pause time.Duration, reached func() bool) {
	e.Helper()
	// A long wait polls less often, or many of them would starve the work that they wait for.
	for began := time.Now(); !reached(); time.Sleep(max(pause, min(time.Since(began)/4, 20*time.Millisecond))) {
		require.True(e, time.Since(began) < time.Minute, "gave up waiting until %s", what)
	}
}

// transactions counts those of the test's database that meet a condition.
func (e *Env) transactions(postgres, mysql, mariadb string) int64 {
	if e.Dialect == sqlock.MySQL { // From version 9, its other lists fail while a statement has binary values.
		return e.Int("SELECT count(*) FROM performance_schema.threads WHERE PROCESSLIST_DB = DATABASE() AND PROCESSLIST_ID <> CONNECTION_ID() AND THREAD_ID IN (" + mysql + ")")
	}
	if e.Postgres() {
		return e.Int("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid() AND " + postgres)
	}
	// The list may be up to 100 ms old, so the session must be there now as well.
	return e.Int("SELECT count(*) FROM information_schema.INNODB_TRX JOIN information_schema.PROCESSLIST ON ID = trx_mysql_thread_id WHERE DB = DATABASE() AND " + mariadb)
}

// AwaitWaiters returns once exactly n transactions are waiting for a lock.
func (e *Env) AwaitWaiters(n int64) {
	e.Helper()
	e.Await("the expected number wait for a lock", func() bool { return e.Waiters() == n })
}

// Waiters counts the transactions that are waiting for a lock.
func (e *Env) Waiters() int64 {
	if e.SQLite() {
		return sqliteWaiters()
	}
	return e.transactions("wait_event_type = 'Lock'", "SELECT REQUESTING_THREAD_ID FROM performance_schema.data_lock_waits",
		"trx_state = 'LOCK WAIT' AND COMMAND <> 'Sleep' AND LEFT(trx_query, 100) = LEFT(INFO, 100)")
}

func (e *Env) checkNoTransaction() {
	e.Await("no transaction is open", func() bool {
		if e.SQLite() {
			return !e.fileIsLocked()
		}
		return e.transactions("xact_start IS NOT NULL", "SELECT THREAD_ID FROM performance_schema.events_transactions_current WHERE STATE = 'ACTIVE'", "TRUE") == 0
	})
}

// checkPool looks at each connection that is left in a pool.
func (e *Env) checkPool(db *sql.DB, server scratch.Server) {
	// A connection may be ending a session that the test broke.
	e.AwaitInProcess("no connection is in use", func() bool { return db.Stats().InUse == 0 })
	want := e.freshSettings(server)
	e.checkTwins(db, want)
	for range db.Stats().Idle {
		conn, err := db.Conn(e.Ctx)
		e.Must(err)
		defer conn.Close()
		if conn.PingContext(e.Ctx) != nil {
			continue // The test killed it.
		}
		require.Equal(e, want, e.settings(conn), "a session's settings changed")
		if !e.Postgres() {
			// Only inside a transaction is this an error.
			e.Exec(conn, e.Pick("", "SET TRANSACTION READ WRITE", "BEGIN DEFERRED; ROLLBACK"))
		}
	}
}

// freshSettings returns the settings of a new connection.
func (e *Env) freshSettings(server scratch.Server) []string {
	if e.Postgres() && !e.Pooled { // Only a pooler sets any for a session.
		return nil
	}
	fresh, err := e.Open(server)
	e.Must(err)
	defer fresh.Close()
	return e.settings(fresh)
}

const postgresSettings = `SELECT name || '=' || setting FROM pg_settings WHERE source = 'session'
	UNION ALL SELECT 'lock' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()`

// settings returns what a session could have changed, and its advisory locks.
func (e *Env) settings(db Querier) (settings []string) {
	if e.SQLite() {
		return Column[string](e, db, sqliteSettings)
	}
	if e.Driver == "pgx" {
		return Column[string](e, db, postgresSettings, pgx.QueryExecModeExec) // This works behind a pooler too.
	}
	if e.Postgres() {
		return Column[string](e, db, postgresSettings)
	}
	volatile := []string{
		"timestamp", "pseudo_thread_id", "statement_id", "last_insert_id", "identity", "last_gtid",
		"rand_seed1", "rand_seed2", "warning_count", "error_count", "gtid_executed", "gtid_binlog_pos", "gtid_binlog_state", "gtid_current_pos",
	}
	rows, err := db.QueryContext(e.Ctx, "SHOW SESSION VARIABLES")
	e.Must(err)
	defer rows.Close()
	for rows.Next() {
		var name, value sql.NullString
		if e.Must(rows.Scan(&name, &value)); !slices.Contains(volatile, name.String) {
			settings = append(settings, name.String+"="+value.String)
		}
	}
	e.Must(rows.Err())
	return settings
}

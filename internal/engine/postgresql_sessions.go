package engine

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

var postgresSessions = Sessions{
	Nothing:           "SELECT 1",
	ServerIsReadOnly:  "SELECT pg_is_in_recovery()",
	SessionIsReadOnly: "SELECT current_setting('transaction_read_only')::bool",
	Characteristics:   "SELECT current_setting('transaction_isolation'), current_setting('transaction_read_only')::bool",
	Describe:          describePostgres,
	End:               endPostgres,
	SetLockTimeout: func(limit time.Duration) string {
		return fmt.Sprintf(setPostgresLockTimeout, roundUp(limit, time.Millisecond))
	},
	KeepLockTimeout: func(ctx context.Context, db Querier) (string, error) {
		var now int64
		err := scanRow(ctx, db, "SELECT setting::bigint FROM pg_settings WHERE name = 'lock_timeout'", &now)
		return fmt.Sprintf(setPostgresLockTimeout, now), err
	},
}

const setPostgresLockTimeout = "SET LOCAL lock_timeout = %d"

// timeLimitSQL is transaction_timeout in seconds. Before PostgreSQL 17 it is 0, for no limit.
const timeLimitSQL = "COALESCE(extract(epoch FROM current_setting('transaction_timeout', true)::interval), 0)::float8"

// AskTimeLimit returns the session's transaction_timeout. Call it after a statement that may have changed that.
func AskTimeLimit(ctx context.Context, db Querier) (time.Duration, error) {
	var limit float64
	err := scanRow(ctx, db, "SELECT "+timeLimitSQL, &limit)
	return seconds(limit), err
}

// HeedReadOnlyDefault makes the transaction read-only if default_transaction_read_only is
// on. Call it after BEGIN READ WRITE, which overrides that setting. It takes no snapshot.
func HeedReadOnlyDefault(ctx context.Context, db Querier) error {
	var setting string
	if err := scanRow(ctx, db, "SHOW default_transaction_read_only", &setting); err != nil || setting != "on" {
		return err
	}
	_, err := db.Exec(ctx, "SET TRANSACTION READ ONLY")
	return err
}

// postgresStart is, in pg_stat_activity, what tells a session from others with its process id.
const postgresStart = "encode(timestamptz_send(backend_start), 'hex')"

func describePostgres(ctx context.Context, db Querier, announced int64) (Facts, error) {
	if announced == 0 {
		return Facts{}, nil
	}
	const query = "SELECT pg_backend_pid(), encode(timestamptz_send(pg_postmaster_start_time()), 'hex'), " + postgresStart +
		", extract(epoch FROM clock_timestamp() - backend_start)::float8, " + timeLimitSQL +
		", current_setting('synchronous_standby_names', true) <> '' IS TRUE" +
		" FROM (SELECT 1) AS one LEFT JOIN pg_stat_get_activity(pg_backend_pid()) ON true"
	var own Address
	var started sql.NullString
	var age sql.NullFloat64
	var limit float64
	var hasStandby bool
	err := scanRow(ctx, db, query, &own.ID, &own.Server, &started, &age, &limit, &hasStandby)
	if Has(err, notAllowed) {
		return Facts{}, nil // The server or the account does not allow it, so the session is never ended from outside.
	}
	facts := Facts{TimeLimit: seconds(limit), CancelSkipsStandby: hasStandby}
	// A pooler announces an id of its own, and gives the session behind it to other clients too.
	if own.ID == announced {
		own.started = started.String
		facts.Address, facts.Age = own, seconds(age.Float64)
	}
	return facts, err
}

func endPostgres(target Address) string {
	// Only the role that logged in is sure to be allowed.
	return fmt.Sprintf("SET LOCAL ROLE NONE; SELECT pg_terminate_backend(pid) FROM pg_stat_get_activity(%d) WHERE %s = '%s'",
		target.ID, postgresStart, target.started)
}

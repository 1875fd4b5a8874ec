package engine

import (
	"context"
	"fmt"
	"time"
)

// mysqlReadOnly is true on a read-only server. From MariaDB 12 read_only is a word. An Aurora reader sets only InnoDB's variable.
const mysqlReadOnly = "(CAST(@@read_only AS CHAR) NOT IN ('0', 'OFF') OR @@innodb_read_only)"

// The first variable bounds waits for rows, the second for tables. Both outlive the transaction.
const setMySQLLockTimeout = "SET SESSION innodb_lock_wait_timeout = %d, lock_wait_timeout = %d"

// serverIdentity returns the expression for Address.Server. The high bits
// of UUID_SHORT are the server's id and the time when it started.
func serverIdentity(more string) string {
	return "HEX(CONVERT(CONCAT_WS(' ', @@hostname, @@port, @@datadir, UUID_SHORT() >> 24" + more + ") USING utf8mb4))"
}

// mysqlSessions serves MariaDB too, whose variables about transactions have another prefix.
func mysqlSessions(identity, prefix string) Sessions {
	return Sessions{
		Nothing:           "DO 0",
		ServerIsReadOnly:  "SELECT " + mysqlReadOnly,
		SessionIsReadOnly: "SELECT @@" + prefix + "_read_only OR " + mysqlReadOnly,
		Characteristics:   "SELECT @@" + prefix + "_isolation, @@" + prefix + "_read_only",
		Describe: func(ctx context.Context, db Querier, _ int64) (Facts, error) {
			return describeMySQL(ctx, db, identity)
		},
		identity: identity,
		End:      func(target Address) string { return endMySQL(target, identity) },
		SetLockTimeout: func(limit time.Duration) string {
			return fmt.Sprintf(setMySQLLockTimeout, roundUp(limit, time.Second), roundUp(limit, time.Second))
		},
		KeepLockTimeout: func(ctx context.Context, db Querier) (string, error) {
			var rows, tables int64
			err := scanRow(ctx, db, "SELECT @@innodb_lock_wait_timeout, @@lock_wait_timeout", &rows, &tables)
			return fmt.Sprintf(setMySQLLockTimeout, rows, tables), err
		},
	}
}

func describeMySQL(ctx context.Context, db Querier, identity string) (facts Facts, _ error) {
	var autocommit, completion string
	query := "SELECT CONNECTION_ID(), " + identity + ", @@max_allowed_packet, @@autocommit + 0, @@completion_type"
	if err := scanRow(ctx, db, query, &facts.Address.ID, &facts.Address.Server, &facts.MaxPacket, &autocommit, &completion); err != nil {
		return Facts{}, err
	}
	// ProxySQL answers this text itself, with an id of its own, and gives the session behind it to other clients too.
	var announced int64
	if err := scanRow(ctx, db, "SELECT CONNECTION_ID()", &announced); err != nil {
		return Facts{}, err
	}
	if announced != facts.Address.ID {
		facts.Address = Address{}
	}
	if autocommit != "1" || completion != "NO_CHAIN" {
		const setMode = "SET SESSION autocommit = %s, completion_type = '%s'"
		facts.UsualMode, facts.OwnMode = fmt.Sprintf(setMode, "1", "NO_CHAIN"), fmt.Sprintf(setMode, autocommit, completion)
	}
	return facts, nil
}

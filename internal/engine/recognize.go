package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/record"
)

// VersionSQL is the first statement that any server is sent.
const VersionSQL = "SELECT version()"

// Recognize asks a server what it is.
func Recognize(ctx context.Context, db Querier) (*Engine, error) {
	var version string
	if err := scanRow(ctx, db, VersionSQL, &version); err != nil {
		if IsSQLite(err) { // It has no such function.
			return SQLite(), nil
		}
		return nil, fmt.Errorf("asking the server for its version: %w", err)
	}
	e := MySQL()
	switch {
	case strings.HasPrefix(version, "PostgreSQL"):
		e = PostgreSQL()
	case strings.Contains(version, "MariaDB"):
		e = MariaDB()
	}
	// These speak an engine's protocol, but have transactions of their own.
	strangers := []string{"vitess", "planetscale", "tidb", "oceanbase", "-tddl-", "-yb-", "greenplum", "redshift"}
	if slices.ContainsFunc(strangers, func(name string) bool { return strings.Contains(strings.ToLower(version), name) }) {
		e.distrust(version)
	}
	err := e.readDialect(ctx, db, version)
	if err == nil && e.Name != postgresName {
		err = e.readInnoDBSettings(ctx, db)
	}
	if err != nil {
		return nil, fmt.Errorf("server %q does not answer as PostgreSQL, MySQL or MariaDB: %w", version, err)
	}
	if e.Name != postgresName && e.Unrecognized() {
		return e, e.readSharding(ctx, db)
	}
	if e.Name == postgresName {
		return e, nil
	}
	if err := e.readVariables(ctx, db, version); err != nil {
		return nil, fmt.Errorf("asking the server for its settings: %w", err)
	}
	if err := e.readLastingTables(ctx, db); err != nil {
		return nil, fmt.Errorf("asking the server for its tables: %w", err)
	}
	return e, nil
}

func (e *Engine) readInnoDBSettings(ctx context.Context, db Querier) error {
	// Even with every connection in use, the cache takes at most half of the server's statements.
	const settings = "SELECT @@innodb_rollback_on_timeout, @@max_prepared_stmt_count DIV 2 DIV @@max_connections, @@sql_mode LIKE '%NO_ZERO_DATE%', " +
		"@@max_allowed_packet"
	return scanRow(ctx, db, settings, &e.TimeoutRollsBack, &e.MaxPrepared, &e.RefusesZeroDates, &e.MaxPacket)
}

// readVariables reads the server variables that not every server has.
func (e *Engine) readVariables(ctx context.Context, db Querier, version string) error {
	const query = `SHOW VARIABLES WHERE Variable_name IN
		('version', 'innodb_version', 'innodb_snapshot_isolation', 'wsrep_on', 'wsrep_provider', 'group_replication_group_name',
		'log_bin', 'sql_log_bin', 'binlog_format', 'read_only')`
	variables, err := readNamedValues(ctx, db, query)
	if err != nil {
		return err
	}
	e.logsStatements = variables["log_bin"] == "ON" && variables["sql_log_bin"] == "ON" &&
		variables["binlog_format"] == "STATEMENT" && variables["read_only"] == "OFF"
	// A session can turn wsrep_on off. A group can go from one primary to several while it runs.
	galera := variables["wsrep_on"] == "ON" || strings.Contains(variables["wsrep_provider"], "galera")
	group := variables["group_replication_group_name"] != ""
	e.Certifies, e.MasksLostCommits = galera || group, galera
	// In older releases, a member that leaves its group can report the commits that it was waiting for as rolled back.
	e.isOldGroup = group && slices.ContainsFunc([]string{"5.", "8.0.", "8.1.", "8.2.", "8.3."}, func(old string) bool {
		return strings.HasPrefix(variables["version"], old)
	})
	// In a group, COMMIT succeeds if a SAVEPOINT has followed an abort. The other members
	// then apply the aborted writes, and this member does not.
	e.SavepointsHideAborts = group
	if e.Name == mariadbName {
		// If Galera aborts a transaction while MariaDB prepares a SELECT in it, the client
		// is never told: later statements commit one by one, and COMMIT succeeds.
		e.SilentAborts = galera
		e.ChecksSnapshot = variables["innodb_snapshot_isolation"] == "ON"
		return nil
	}
	// On MySQL, and on whatever is built from it, InnoDB has the same version number as the server.
	if major, _, _ := strings.Cut(variables["version"], "."); !strings.HasPrefix(variables["innodb_version"], major+".") {
		e.distrust(version)
	}
	return nil
}

// readNamedValues runs a SHOW statement whose rows are names and values.
func readNamedValues(ctx context.Context, db Querier, query string) (map[string]string, error) {
	rows, err := db.Read(ctx, query, nil, record.All)
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	for _, row := range rows {
		var name, value string
		if err := row.Scan(&name, &value); err != nil {
			return nil, err
		}
		values[name] = value
	}
	return values, nil
}

// distrust marks the server as Unrecognized, and turns off the features that rely on the real engine's behaviour.
func (e *Engine) distrust(version string) {
	e.strangeVersion = version
	e.Log = NoPositions(e)
}

// Unrecognized reports whether the server only speaks the engine's protocol. Its COMMIT may
// store a part of a transaction, so neither a token nor an error of COMMIT proves anything.
func (e *Engine) Unrecognized() bool { return e.strangeVersion != "" }

// RequireRecognized refuses a feature that rests on a COMMIT being whole or nothing.
func (e *Engine) RequireRecognized(feature string) error {
	if !e.Unrecognized() {
		return nil
	}
	return fmt.Errorf("sqlock: %s cannot be used on server %q, which is not PostgreSQL, MySQL or MariaDB itself and may commit only part of a transaction", feature, e.strangeVersion)
}

// RequireRowLog refuses a server whose binary log would get sqlock's writes as statements. InnoDB refuses to log those at
// READ COMMITTED. At a higher level it logs them, but on a replica SKIP LOCKED would then pick other rows.
func (e *Engine) RequireRowLog() error {
	if !e.logsStatements {
		return nil
	}
	return errors.New("sqlock: the server's binary log has binlog_format=STATEMENT, which cannot replicate " +
		"claims, leases, Prune or the settling of a commit; set binlog_format to ROW or MIXED")
}

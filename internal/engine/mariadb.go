package engine

import (
	"strings"

	"github.com/sqlock/sqlock/internal/sqltext"
)

const mariadbName = "mariadb"

// MariaDB returns the engine for MariaDB, before the server has been asked for its
// settings. This file has its differences from MySQL.
func MariaDB() *Engine {
	e := MySQL()
	e.Name, e.Dialect.Family = mariadbName, sqltext.MariaDB
	e.InsertReturns, e.CatalogFixesSnapshot = true, false
	e.PreparedForgetsIndexes = true
	e.Syntax.shareLock = " LOCK IN SHARE MODE"
	e.Syntax.withSetting = withSetting
	e.Sessions = mysqlSessions(serverIdentity(""), "tx")
	e.Sessions.InTransaction = "SELECT @@in_transaction"
	e.Log = mariadbLog{}
	return e
}

// ownSettings begins a statement that sqlock runs with other settings than the session's.
const ownSettings = "SET STATEMENT /* sqlock */ "

func withSetting(setting, statement string) string {
	if others, found := strings.CutPrefix(statement, ownSettings); found {
		return ownSettings + setting + ", " + others
	}
	return ownSettings + setting + " FOR " + statement
}

// PastSnapshot lets a statement lock a row that is newer than the transaction's snapshot, as InnoDB usually does.
// Under MariaDB's innodb_snapshot_isolation, that would end the transaction.
func (e *Engine) PastSnapshot(statement string) string {
	if !e.ChecksSnapshot || !strings.HasPrefix(statement, ownSettings) && !e.Dialect.BeginsWith(statement, "select", "insert", "update", "delete") {
		return statement
	}
	return withSetting("innodb_snapshot_isolation = OFF", statement)
}

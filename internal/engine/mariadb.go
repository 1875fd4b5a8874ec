package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// MariaDB returns that engine, before the server has been asked for its settings. It is MySQL, but for this file.
func MariaDB() *Engine {
	e := MySQL()
	e.Name = "mariadb"
	e.InsertReturns, e.CatalogFixesSnapshot = true, false
	e.Syntax.shareLock = " LOCK IN SHARE MODE"
	e.Sessions = mysqlSessions(serverIdentity(""), "tx")
	e.Sessions.InTransaction = "SELECT @@in_transaction"
	e.Catalog = mysqlCatalog{writersSeeTriggers: true}
	e.Log = mariadbLog{}
	return e
}

func recognizeMariaDB(ctx context.Context, db Querier, version string) (*Engine, error) {
	var name, galera string
	err := scanRow(ctx, db, "SHOW GLOBAL VARIABLES LIKE 'wsrep_on'", &name, &galera)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return nil, fmt.Errorf("asking the server for its settings: %w", err)
	}
	e := MariaDB()
	// If Galera aborts a transaction while MariaDB prepares a SELECT in it, the client
	// is never told: later statements commit one by one, and COMMIT succeeds.
	e.SilentAborts = galera == "ON"
	return e, e.readInnoDBSettings(ctx, db, version)
}

package engine

import (
	"context"
	"database/sql"
	_ "embed" // For the DDL, which the generator has a copy of.
	"errors"
	"fmt"
	"strings"
)

// Users store what is in these tables, so every later release must read them.
var (
	//go:embed owntables/postgresql_ledger.sql
	createPostgresLedger string
	//go:embed owntables/postgresql_leases.sql
	createPostgresLeases string
	//go:embed owntables/mysql_ledger.sql
	createMySQLLedger string
	//go:embed owntables/mysql_locks.sql
	createMySQLLocks string
	//go:embed owntables/mysql_leases.sql
	createMySQLLeases string
	//go:embed owntables/sqlite_ledger.sql
	createSQLiteLedger string
	//go:embed owntables/sqlite_leases.sql
	createSQLiteLeases string
)

// An Installer creates one of sqlock's own tables, if it is missing. It needs a transaction if TransactionalDDL
// is set, and must not have one otherwise. If the table exists, the account needs no right to create it.
type Installer struct {
	Run func(ctx context.Context, db Querier) error
	// Optional is set for a table that the first release did not have. Programs written for
	// that release may lack the right to create the table.
	Optional bool
}

var postgresInstallers = []Installer{
	{Run: createInPostgres("sqlock_ledger", createPostgresLedger)},
	{Run: createInPostgres("sqlock_leases", createPostgresLeases), Optional: true},
}

func createInPostgres(table, script string) func(context.Context, Querier) error {
	return func(ctx context.Context, db Querier) error {
		// IF NOT EXISTS fails when two run at once, and on an index it stalls writers.
		if _, err := db.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('sqlock'), 1)"); err != nil {
			return err
		}
		exists := "SELECT 1 FROM pg_class WHERE relname = '" + table + "' AND pg_table_is_visible(oid)"
		if err := scanRow(ctx, db, exists, new(int)); !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		_, err := db.Exec(ctx, script)
		return err
	}
}

var mysqlInstallers = []Installer{
	{Run: createInMySQL("sqlock_ledger", createMySQLLedger)},
	{Run: installMySQLLocks},
	{Run: createInMySQL("sqlock_leases", createMySQLLeases), Optional: true},
}

func createInMySQL(table, statement string) func(context.Context, Querier) error {
	return func(ctx context.Context, db Querier) error {
		// IF NOT EXISTS needs the right to create the table, even if it exists.
		exists := "SELECT 1 FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = '" + table + "'"
		if err := scanRow(ctx, db, exists, new(int)); !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		_, err := db.Exec(ctx, statement)
		return err
	}
}

func installMySQLLocks(ctx context.Context, db Querier) error {
	create, fill, _ := strings.Cut(createMySQLLocks, ";\n")
	if err := createInMySQL("sqlock_locks", create)(ctx, db); err != nil {
		return err
	}
	// Filling would wait for every lock that is held, so it is not repeated.
	var slots int
	if err := scanRow(ctx, db, "SELECT COUNT(*) FROM sqlock_locks", &slots); err != nil || slots == LockSlots {
		return err
	}
	_, err := db.Exec(ctx, fill)
	return err
}

var sqliteInstallers = []Installer{{Run: func(ctx context.Context, db Querier) error {
	return ExecAll(ctx, db, createSQLiteLedger, createSQLiteLeases)
}}}

// ExplainMissing adds what to run to an error that says that one of sqlock's own tables is missing.
func (e *Engine) ExplainMissing(err error) error {
	if !Has(err, MissingTable) {
		return err
	}
	return fmt.Errorf("sqlock: one of its own tables is missing; %s: %w", e.HowToInstall(), err)
}

// MissingSlots returns the error for a sqlock_locks that lacks some of its rows.
func (e *Engine) MissingSlots() error {
	return errors.New("sqlock: rows are missing from sqlock_locks; " + e.HowToInstall())
}

// HowToInstall says how to get sqlock's own tables.
func (e *Engine) HowToInstall() string {
	return fmt.Sprintf("add the output of `sqlock schema --engine %s` to your migrations, or call Runner.Install", e.Name)
}

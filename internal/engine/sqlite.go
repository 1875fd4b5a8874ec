package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/sqlock/sqlock/internal/sqltext"
)

const sqliteName = "sqlite"

// SQLite returns the engine for SQLite.
func SQLite() *Engine {
	e := &Engine{
		Name: sqliteName, Dialect: sqltext.Dialect{Family: sqltext.SQLite},
		Abilities: Abilities{OneWriter: true, TransactionalDDL: true, TellsIsolation: true, PreparesInReadOnly: true, MaxPrepared: math.MaxInt},
		// A name in double quotes would be read as a string once its column is gone.
		Syntax: Syntax{quoteMark: "`"},
		Sessions: Sessions{
			Nothing:           "SELECT 1",
			ServerIsReadOnly:  "SELECT FALSE",
			SessionIsReadOnly: "PRAGMA query_only",
			Characteristics:   "SELECT 'serializable', query_only FROM pragma_query_only",
			Describe:          func(context.Context, Querier, int64) (Facts, error) { return Facts{}, nil },
		},
		Ledger:     sqliteLedger,
		Installers: sqliteInstallers,
		leases:     sqliteLeases,
	}
	e.Log = NoPositions(e)
	return e
}

// CheckFile refuses a SQLite database on which the promise cannot be kept.
func CheckFile(ctx context.Context, db Querier) error {
	const query = `SELECT sqlite_version(), file, journal_mode FROM pragma_database_list, pragma_journal_mode WHERE name = 'main'`
	var version, file, journal string
	if err := scanRow(ctx, db, query, &version, &file, &journal); err != nil {
		return err
	}
	const oldest = 34200
	switch {
	case sqltext.VersionNumber(version) < oldest:
		return fmt.Errorf("this is SQLite %s; use a driver that has 3.42 or later", version)
	case file == "":
		return errors.New("this SQLite database is in memory, so it lasts only as long as a connection, and others may not see it; " +
			`use a file, which in a test can be filepath.Join(t.TempDir(), "test.db")`)
	case journal == "off":
		return errors.New("with journal_mode=OFF, SQLite cannot roll back; use journal_mode=WAL")
	}
	return nil
}

// sqliteNow is in microseconds, of which SQLite's clock has only the thousands.
const sqliteNow = "CAST(round(unixepoch('subsec') * 1000) AS INTEGER) * 1000"

const sqliteLedgerColumns = "INSERT INTO sqlock_ledger (token, nonce, receipt, created_at) VALUES "

var sqliteLedger = LedgerSQL{
	Insert:     sqliteLedgerColumns + "(?, ?, NULL, " + sqliteNow + ") ON CONFLICT DO NOTHING",
	InsertMark: sqliteLedgerColumns + "(?, ?, ?, " + sqliteNow + ")",
	Read:       "SELECT nonce, receipt FROM sqlock_ledger WHERE token = ?",
	SetReceipt: "UPDATE sqlock_ledger SET receipt = ? WHERE token = ?",
	Stamp:      "UPDATE sqlock_ledger SET created_at = " + sqliteNow + " WHERE token = ?",
	// A commit that failed to sync may still be in the log, and come back after a crash. A later commit writes over it.
	Fence:         "DELETE FROM sqlock_ledger WHERE token = ?",
	OldestKey:     "SELECT COALESCE((SELECT created_at FROM sqlock_ledger WHERE length(token) <> 16 ORDER BY created_at LIMIT 1), 9223372036854775807)",
	Prune:         sqlitePrune("length(token) <> 16"),
	PruneRequests: sqlitePrune("length(token) = 16 AND created_at < CAST(? AS INTEGER)"),
	Many:          sqliteTokens{},
}

func sqlitePrune(condition string) string {
	return `DELETE FROM sqlock_ledger WHERE token IN (SELECT token FROM sqlock_ledger
		WHERE created_at < ` + sqliteNow + ` - %d AND ` + condition + ` ORDER BY created_at LIMIT %d)`
}

type sqliteTokens struct{}

func (sqliteTokens) Varies() bool { return true }

func (sqliteTokens) Insert(rows []LedgerRow) (string, []any) {
	return sqliteLedgerRows(rows) + " ON CONFLICT DO NOTHING", valuesOf(rows, tokenOf, nonceOf, receiptOf)
}

func (sqliteTokens) Read(rows []LedgerRow) (string, []any) {
	return "SELECT token, nonce, receipt FROM sqlock_ledger WHERE token IN (" + repeated("?", len(rows)) + ")", valuesOf(rows, tokenOf)
}

func (sqliteTokens) SetReceipts(rows []LedgerRow) (string, []any) {
	return sqliteLedgerRows(rows) + " ON CONFLICT DO UPDATE SET receipt = excluded.receipt", valuesOf(rows, tokenOf, nonceOf, receiptOf)
}

func (sqliteTokens) Delete(rows []LedgerRow) (string, []any) {
	return "DELETE FROM sqlock_ledger WHERE token IN (" + repeated("?", len(rows)) + ")", valuesOf(rows, tokenOf)
}

func sqliteLedgerRows(rows []LedgerRow) string {
	return sqliteLedgerColumns + repeated("(?, ?, ?, "+sqliteNow+")", len(rows))
}

func repeated(item string, n int) string { return item + strings.Repeat(", "+item, n-1) }

// No fenced transaction can be open beside take, which has the one write lock.
var sqliteLeases = leaseDialect{
	locate: "SELECT file, 'main' FROM pragma_database_list WHERE name = 'main'",
	bytes:  "X'%x'",
	later:  sqliteNow + " + %d",
	create: "INSERT INTO %s (id, part, name, origin) VALUES (?, 0, ?, ?), (?, 1, ?, ?) ON CONFLICT DO NOTHING",
	take: `UPDATE %[1]s SET token = token + 1, holder = %[4]s, expires_at = CASE part WHEN 0 THEN %[5]s END WHERE id = %[2]s AND token = %[3]d
		AND NOT EXISTS (SELECT 1 FROM %[1]s WHERE id = %[2]s AND part = 0 AND expires_at > ` + sqliteNow + `)`,
	now:      sqliteNow,
	greatest: "max",
}

package engine

import (
	"encoding/hex"
	"strings"

	"github.com/sqlock/sqlock/internal/value"
)

// A LedgerRow is a row of sqlock_ledger, or as much of one as a statement needs. A nil Receipt is NULL.
type LedgerRow struct{ Token, Nonce, Receipt []byte }

// ManyTokens has the statements of LedgerSQL for several rows, which come in the order of their tokens.
type ManyTokens interface {
	// Insert passes over the tokens that are taken, and counts the others.
	Insert(rows []LedgerRow) (query string, args []any)
	// Read gives the token, the nonce and the receipt.
	Read(rows []LedgerRow) (query string, args []any)
	SetReceipts(rows []LedgerRow) (query string, args []any)
	Delete(rows []LedgerRow) (query string, args []any)
	// Varies reports whether the text depends on the number of rows.
	Varies() bool
}

func tokenOf(row LedgerRow) any { return row.Token }
func nonceOf(row LedgerRow) any { return row.Nonce }

func receiptOf(row LedgerRow) any {
	if row.Receipt == nil {
		return nil
	}
	return row.Receipt
}

type postgresTokens struct{}

func (postgresTokens) Varies() bool { return false }

func (postgresTokens) Insert(rows []LedgerRow) (string, []any) {
	return `INSERT INTO sqlock_ledger (token, nonce, receipt, created_at)
		SELECT *, clock_timestamp() FROM unnest($1::bytea[], $2::bytea[], $3::bytea[]) ON CONFLICT DO NOTHING`, arraysOf(rows, tokenOf, nonceOf, receiptOf)
}

func (postgresTokens) Read(rows []LedgerRow) (string, []any) {
	return "SELECT token, nonce, receipt FROM sqlock_ledger WHERE token = ANY ((SELECT $1::bytea[])::bytea[])", arraysOf(rows, tokenOf)
}

// SetReceipts uses an upsert, although the rows exist. The plan of an UPDATE may scan
// the whole ledger, if it was made while the ledger was small.
func (postgresTokens) SetReceipts(rows []LedgerRow) (string, []any) {
	return `INSERT INTO sqlock_ledger (token, nonce, receipt, created_at)
		SELECT *, clock_timestamp() FROM unnest($1::bytea[], $2::bytea[], $3::bytea[])
		ON CONFLICT (token) DO UPDATE SET receipt = excluded.receipt`, arraysOf(rows, tokenOf, nonceOf, receiptOf)
}

func (postgresTokens) Delete(rows []LedgerRow) (string, []any) {
	return "DELETE FROM sqlock_ledger WHERE token = ANY ((SELECT $1::bytea[])::bytea[])", arraysOf(rows, tokenOf)
}

func arraysOf(rows []LedgerRow, columns ...func(LedgerRow) any) (args []any) {
	for _, column := range columns {
		array, _ := value.BytesElement.Array(len(rows), func(i int) any { return column(rows[i]) })
		args = append(args, array)
	}
	return args
}

// mysqlTokens finds rows by a join. With IN, the server may scan past them, and wait for other transactions' tokens.
type mysqlTokens struct{}

func (mysqlTokens) Varies() bool { return true }

func (mysqlTokens) Insert(rows []LedgerRow) (string, []any) {
	return "INSERT IGNORE INTO " + mysqlLedgerRows(rows), valuesOf(rows, tokenOf, nonceOf, receiptOf)
}

func (mysqlTokens) Read(rows []LedgerRow) (string, []any) {
	return "SELECT ledger.token, nonce, receipt FROM " + mysqlJoinTokens(rows) + " LOCK IN SHARE MODE", valuesOf(rows, hexTokenOf)
}

func (mysqlTokens) SetReceipts(rows []LedgerRow) (string, []any) {
	return "INSERT INTO " + mysqlLedgerRows(rows) + " ON DUPLICATE KEY UPDATE receipt = VALUES(receipt)", valuesOf(rows, tokenOf, nonceOf, receiptOf)
}

func (mysqlTokens) Delete(rows []LedgerRow) (string, []any) {
	return "DELETE ledger FROM " + mysqlJoinTokens(rows), valuesOf(rows, hexTokenOf)
}

// hexTokenOf returns a row's token in hexadecimal. A derived table would treat raw
// bytes as text in the connection's character set.
func hexTokenOf(row LedgerRow) any { return hex.EncodeToString(row.Token) }

// mysqlJoinTokens joins a list of tokens to the ledger. They must be tokens of idempotency keys, which have 32 bytes.
func mysqlJoinTokens(rows []LedgerRow) string {
	const one = "SELECT CAST(UNHEX(?) AS BINARY(32)) AS token"
	return "(" + one + strings.Repeat(" UNION ALL "+one, len(rows)-1) + ") AS wanted STRAIGHT_JOIN sqlock_ledger AS ledger FORCE INDEX (PRIMARY) ON ledger.token = wanted.token"
}

func mysqlLedgerRows(rows []LedgerRow) string {
	const one = "(?, ?, ?, UTC_TIMESTAMP(6))"
	return "sqlock_ledger (token, nonce, receipt, created_at) VALUES " + one + strings.Repeat(", "+one, len(rows)-1)
}

func valuesOf(rows []LedgerRow, columns ...func(LedgerRow) any) []any {
	args := make([]any, 0, len(rows)*len(columns))
	for _, row := range rows {
		for _, column := range columns {
			args = append(args, column(row))
		}
	}
	return args
}

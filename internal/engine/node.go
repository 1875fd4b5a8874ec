package engine

import (
	"context"
	"strings"

	"github.com/sqlock/sqlock/internal/record"
)

// A Node is one of the servers that take writes in a cluster.
type Node struct {
	// ID is empty if no other server takes writes.
	ID                  string
	RefusesSerializable bool
}

// AskNode returns the node that a transaction is on. A group waits for open transactions before it gains primaries.
func (e *Engine) AskNode(ctx context.Context, db Querier) (n Node, err error) {
	switch {
	case !e.Certifies:
	case e.SavepointsHideAborts:
		err = scanRow(ctx, db, "SELECT IF(@@group_replication_single_primary_mode, '', @@server_uuid)", &n.ID)
		n.RefusesSerializable = n.ID != ""
	default:
		err = scanRow(ctx, db, "SHOW GLOBAL STATUS LIKE 'wsrep_gcomm_uuid'", new(string), &n.ID)
	}
	return n, err
}

// ReadLedgerRows returns those of the rows of sqlock_ledger that exist, by their tokens. It locks them if lock is set.
func (e *Engine) ReadLedgerRows(ctx context.Context, db Querier, tokens [][]byte, lock bool) (map[string]LedgerRow, error) {
	query := "SELECT token, nonce, receipt FROM sqlock_ledger FORCE INDEX (PRIMARY) WHERE token IN (?" + strings.Repeat(", ?", len(tokens)-1) + ")"
	if lock {
		query = e.PastSnapshot(query + " FOR UPDATE")
	}
	args := make([]any, len(tokens))
	for i, token := range tokens {
		args[i] = token
	}
	rows, err := db.Read(ctx, query, args, record.All)
	found := map[string]LedgerRow{}
	for _, cells := range rows {
		var row LedgerRow
		if err := cells.Scan(&row.Token, &row.Nonce, &row.Receipt); err != nil {
			return nil, err
		}
		found[string(row.Token)] = row
	}
	return found, err
}

// PutLedgerRows stores rows in sqlock_ledger, in place of those that have their tokens.
func (e *Engine) PutLedgerRows(ctx context.Context, db Querier, rows []LedgerRow) error {
	const replace = " ON DUPLICATE KEY UPDATE nonce = VALUES(nonce), receipt = VALUES(receipt), created_at = VALUES(created_at)"
	_, err := db.Exec(ctx, e.PastSnapshot("INSERT INTO "+mysqlLedgerRows(rows)+replace), valuesOf(rows, tokenOf, nonceOf, receiptOf)...)
	return err
}

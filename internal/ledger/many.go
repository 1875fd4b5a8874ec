package ledger

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/txn"
)

// This file has the idempotency keys of calls that share a transaction.

const (
	maxRows = 500
	// maxReceiptBytes bounds the total size of the receipts in one statement, if it has more than one.
	maxReceiptBytes = MaxReceipt
)

// A Share is one call's key in a shared transaction.
type Share struct {
	*Token
	// Holds is set if the transaction has written the key's row for this call.
	Holds bool
	// Refusal is set if the key has committed before. If neither Holds nor Refusal is set,
	// another call in the transaction holds the key.
	Refusal error
	// Commits is for the caller to set, if the call is to commit. Receipt is then stored, unless it is nil.
	Commits bool
	Receipt []byte
}

// WriteAll adds idempotency keys to a transaction. It writes them in sorted order, so
// that two transactions with keys in common do not deadlock.
func WriteAll(ctx context.Context, scope *txn.Scope, shares []*Share) error {
	shares = slices.Clone(shares)
	slices.SortStableFunc(shares, func(a, b *Share) int { return bytes.Compare(a.id, b.id) })
	var rows []engine.LedgerRow
	for i, s := range shares {
		s.stamped, s.Holds = time.Now(), i == 0 || !bytes.Equal(s.id, shares[i-1].id)
		if s.Holds {
			rows = append(rows, engine.LedgerRow{Token: s.id, Nonce: s.nonce})
		}
	}
	sql := scope.Pool().Engine().Ledger.Many
	inserted, err := insertAll(ctx, scope, statements(sql, sql.Insert, rows))
	if err != nil || inserted == int64(len(rows)) {
		return err
	}
	holders, err := readAll(ctx, scope, statements(sql, sql.Read, rows))
	if err != nil {
		return err
	}
	return refuseTaken(ctx, scope, shares, holders)
}

func insertAll(ctx context.Context, scope *txn.Scope, inserts []backend.Statement) (total int64, _ error) {
	replies, err := scope.SendAll(ctx, inserts)
	if err != nil {
		return 0, err
	}
	for _, reply := range replies {
		inserted, err := reply.Result.RowsAffected()
		if err != nil {
			return 0, err
		}
		total += inserted
	}
	return total, nil
}

func readAll(ctx context.Context, scope *txn.Scope, reads []backend.Statement) (map[string]*holder, error) {
	holders := map[string]*holder{}
	for _, read := range reads {
		read.Limit = record.All
		_, err := scope.Send(ctx, read, func(row record.Row) error {
			var id string
			h := new(holder)
			err := row.Scan(&id, &h.nonce, &h.receipt)
			holders[id] = h
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return holders, nil
}

// refuseTaken sets Refusal on each share whose key another transaction has committed. shares must be sorted by id.
func refuseTaken(ctx context.Context, scope *txn.Scope, shares []*Share, holders map[string]*holder) error {
	var ours []byte
	for _, s := range shares {
		if s.Holds {
			ours = s.nonce
		}
		h := holders[string(s.id)]
		if h == nil {
			return fmt.Errorf("%w: a token was pruned while it was being read", sqlock.ErrConflict)
		}
		if bytes.Equal(h.nonce, ours) {
			continue
		}
		s.Holds, s.Refusal = false, s.refusal(ctx, scope, &holder{h.nonce, bytes.Clone(h.receipt)})
		if scope.Failed() {
			return s.Refusal
		}
	}
	return nil
}

// Closing returns the statements that complete the keys of the calls that commit, and give up the others.
func Closing(e *engine.Engine, shares []*Share) []backend.Statement {
	var unused, receipts, marks []engine.LedgerRow
	for _, s := range shares {
		if s.Holds && !s.Commits {
			unused = append(unused, engine.LedgerRow{Token: s.id})
		}
		if s.Commits && s.Receipt != nil {
			receipts = append(receipts, engine.LedgerRow{Token: s.id, Nonce: s.nonce, Receipt: s.Receipt})
		}
		for i := 0; s.Commits && i < len(s.marks); i++ {
			marks = append(marks, engine.LedgerRow{Token: s.marks[i].tokenFor(s.nonce), Nonce: s.nonce, Receipt: s.marks[i].hash})
		}
	}
	sql := e.Ledger.Many
	deletes := statements(sql, sql.Delete, unused)
	for i := range deletes {
		deletes[i].Text = e.Syntax.AllowJoin(deletes[i].Text)
	}
	return slices.Concat(deletes, statements(sql, sql.SetReceipts, receipts), statements(sql, sql.Insert, marks))
}

// statements cuts rows into as few statements as can take them.
func statements(sql engine.ManyTokens, build func([]engine.LedgerRow) (string, []any), rows []engine.LedgerRow) (all []backend.Statement) {
	for len(rows) > 0 {
		n, size := 1, len(rows[0].Receipt)
		for ; n < min(len(rows), maxRows) && size+len(rows[n].Receipt) <= maxReceiptBytes; n++ {
			size += len(rows[n].Receipt)
		}
		text, args := build(rows[:n])
		all, rows = append(all, backend.Statement{Text: text, Args: args, Varies: n > 1 && sql.Varies()}), rows[n:]
	}
	return all
}

// Package stripes makes the lock of a row count on every node of a cluster.
//
// In a cluster with several primaries, a row's lock is local to its node, and only a write reaches the others. So a transaction
// with exclusive locks also writes stripes, which are rows of sqlock_ledger that each stand for a share of all rows.
//
// It reads a stripe when it has got the lock, and again just before COMMIT, when it locks and writes the stripe. If another
// node has written the stripe in between, it is a conflict. If that write has yet to arrive, certification finds it.
// The node's own transactions do not count, since the real lock keeps those apart. So they wait only for each other's COMMIT.
//
// A stripe's nonce is new for each write. Its receipt is the id of the node that wrote it last, followed by random bytes that
// stay until another node writes. Releases that run side by side must agree on this, and on which stripe a row has.
package stripes

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/engine"
)

const count = 64

var errHeldElsewhere = fmt.Errorf("%w: a transaction on another node may have held the same lock", sqlock.ErrConflict)

// A Certificate has the stripes of an attempt. Only the call that the guard has admitted touches it.
type Certificate struct {
	// node is nil until the server has been asked.
	node *engine.Node
	// seen has each stripe as it was first read. A stripe that had no row has the zero value.
	seen map[string]engine.LedgerRow
}

func token(n uint32) []byte { return fmt.Appendf(nil, "row locks %02d", n%count) }

// Of returns the stripes of rows with these names.
func Of(names []string) (tokens [][]byte) {
	for _, name := range names {
		hash := fnv.New32a()
		hash.Write([]byte(name))
		tokens = append(tokens, token(hash.Sum32()>>8))
	}
	return tokens
}

// All returns every stripe, for a lock whose rows are not known.
func All() [][]byte {
	tokens := make([][]byte, count)
	for n := range tokens {
		tokens[n] = token(uint32(n))
	}
	return tokens
}

// Watch follows a lock. atOnce is for a transaction whose COMMIT sqlock will not see: it then locks and writes the stripes now.
// Otherwise read reports whether it has made a plain read.
func (c *Certificate) Watch(ctx context.Context, e *engine.Engine, db engine.Querier, tokens [][]byte, atOnce bool) (read bool, _ error) {
	if c.node == nil {
		node, err := e.AskNode(ctx, db)
		if err != nil {
			return false, err
		}
		c.node, c.seen = &node, map[string]engine.LedgerRow{}
	}
	slices.SortFunc(tokens, bytes.Compare)
	tokens = slices.DeleteFunc(slices.CompactFunc(tokens, bytes.Equal), func(token []byte) bool {
		_, known := c.seen[string(token)]
		return known
	})
	if c.node.ID == "" || len(tokens) == 0 {
		return false, nil
	}
	rows, err := e.ReadLedgerRows(ctx, db, tokens, atOnce)
	if err != nil {
		return false, fmt.Errorf("sqlock: in a cluster, a row's lock needs sqlock_ledger: %w", e.ExplainMissing(err))
	}
	if atOnce {
		return false, e.PutLedgerRows(ctx, db, c.rewritten(tokens, rows))
	}
	for _, token := range tokens {
		c.seen[string(token)] = rows[string(token)]
	}
	return true, nil
}

// Certify runs just before COMMIT.
func (c *Certificate) Certify(ctx context.Context, e *engine.Engine, db engine.Querier) error {
	var tokens [][]byte
	for _, token := range slices.Sorted(maps.Keys(c.seen)) {
		tokens = append(tokens, []byte(token))
	}
	if len(tokens) == 0 {
		return nil
	}
	rows, err := e.ReadLedgerRows(ctx, db, tokens, true)
	if err != nil {
		return sqlock.Classify(err)
	}
	for token, then := range c.seen {
		now := rows[token]
		onlyFromHere := c.wroteLast(now) && bytes.Equal(now.Receipt, then.Receipt)
		if !onlyFromHere && !bytes.Equal(now.Nonce, then.Nonce) {
			return errHeldElsewhere
		}
	}
	return sqlock.Classify(e.PutLedgerRows(ctx, db, c.rewritten(tokens, rows)))
}

func (c *Certificate) wroteLast(stripe engine.LedgerRow) bool {
	return bytes.HasPrefix(stripe.Receipt, []byte(c.node.ID))
}

// rewritten returns the stripes as this node writes them. current has those that exist.
func (c *Certificate) rewritten(tokens [][]byte, current map[string]engine.LedgerRow) []engine.LedgerRow {
	nonce := []byte(rand.Text()[:16])
	rows := make([]engine.LedgerRow, len(tokens))
	for i, token := range tokens {
		rows[i] = engine.LedgerRow{Token: token, Nonce: nonce, Receipt: slices.Concat([]byte(c.node.ID), nonce)}
		if stripe := current[string(token)]; c.wroteLast(stripe) {
			rows[i].Receipt = stripe.Receipt
		}
	}
	return rows
}

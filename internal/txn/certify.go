package txn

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

// In a cluster with several primaries, a row's lock is local to its node, and only a write reaches the others. So a transaction
// with exclusive locks also writes stripes, which are rows of sqlock_ledger that each stand for a share of all rows.
//
// It reads a stripe when it has got the lock, and again just before COMMIT, when it locks and writes the stripe. If another
// node has written the stripe in between, it is a conflict. If that write has yet to arrive, certification finds it.
// The node's own transactions do not count, since the real lock keeps those apart. So they wait only for each other's COMMIT.
//
// A stripe's nonce is new for each write. Its receipt is the id of the node that wrote it last, followed by random bytes that
// stay until another node writes. Releases that run side by side must agree on this, and on which stripe a row has.
const stripes = 64

var errHeldElsewhere = fmt.Errorf("%w: a transaction on another node may have held the same lock", sqlock.ErrConflict)

// A certificate has the stripes of an attempt. Only the call that the guard has admitted touches it.
type certificate struct {
	// node is nil until the server has been asked.
	node *engine.Node
	// seen has each stripe as it was first read. A stripe that had no row has the zero value.
	seen map[string]engine.LedgerRow
}

func stripeToken(n uint32) []byte { return fmt.Appendf(nil, "row locks %02d", n%stripes) }

// HoldAcrossNodes follows exclusive locks on rows in a cluster. It takes a name for each row.
func (s *Scope) HoldAcrossNodes(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	var tokens [][]byte
	for _, name := range names {
		hash := fnv.New32a()
		hash.Write([]byte(name))
		tokens = append(tokens, stripeToken(hash.Sum32()>>8))
	}
	return s.attempt.watchStripes(ctx, s, tokens)
}

// holdAllAcrossNodes follows a user's FOR UPDATE, whose rows are not known.
func (a *Attempt) holdAllAcrossNodes(ctx context.Context, db engine.Querier) error {
	tokens := make([][]byte, stripes)
	for n := range tokens {
		tokens[n] = stripeToken(uint32(n))
	}
	return a.watchStripes(ctx, db, tokens)
}

func (a *Attempt) watchStripes(ctx context.Context, db engine.Querier, tokens [][]byte) error {
	c, e := &a.certificate, a.pool.Engine()
	if c.node == nil {
		node, err := e.AskNode(ctx, db)
		if err != nil {
			return err
		}
		c.node, c.seen = &node, map[string]engine.LedgerRow{}
	}
	slices.SortFunc(tokens, bytes.Compare)
	tokens = slices.DeleteFunc(slices.CompactFunc(tokens, bytes.Equal), func(token []byte) bool {
		_, known := c.seen[string(token)]
		return known
	})
	if c.node.ID == "" || len(tokens) == 0 {
		return nil
	}
	// sqlock will not see the COMMIT of a caller's transaction, so there it locks and writes the stripes at once.
	rows, err := e.ReadLedgerRows(ctx, db, tokens, a.tx.Adopted())
	if err != nil {
		return fmt.Errorf("sqlock: in a cluster, a row's lock needs sqlock_ledger: %w", e.ExplainMissing(err))
	}
	if a.tx.Adopted() {
		return e.PutLedgerRows(ctx, db, c.rewritten(tokens, rows))
	}
	a.view.begun = true
	for _, token := range tokens {
		c.seen[string(token)] = rows[string(token)]
	}
	return nil
}

// certify runs just before COMMIT.
func (a *Attempt) certify() error {
	c, e, db := &a.certificate, a.pool.Engine(), Statements{fenceDoor{a}}
	var tokens [][]byte
	for _, token := range slices.Sorted(maps.Keys(c.seen)) {
		tokens = append(tokens, []byte(token))
	}
	if len(tokens) == 0 {
		return nil
	}
	rows, err := e.ReadLedgerRows(a.ctx, db, tokens, true)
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
	return sqlock.Classify(e.PutLedgerRows(a.ctx, db, c.rewritten(tokens, rows)))
}

func (c *certificate) wroteLast(stripe engine.LedgerRow) bool {
	return bytes.HasPrefix(stripe.Receipt, []byte(c.node.ID))
}

// rewritten returns the stripes as this node writes them. current has those that exist.
func (c *certificate) rewritten(tokens [][]byte, current map[string]engine.LedgerRow) []engine.LedgerRow {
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

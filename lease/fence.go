package lease

import (
	"bytes"
	"context"
	"fmt"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/txn"
)

var (
	errSuperseded = fmt.Errorf("%w: the name has a later holder", sqlock.ErrLeaseLost)
	// errBehind comes from a node of a cluster that has yet to apply the change, or from an old snapshot.
	errBehind = fmt.Errorf("%w: the server does not show this holder of the lease", sqlock.ErrConflict)
)

// Fence implements txn.Lease.
func (h *holding) Fence(ctx context.Context, tx engine.Querier) error {
	row, err := h.sql.Fence(ctx, tx)
	if err != nil {
		return err
	}
	return h.judge(row)
}

// Recheck implements txn.Lease.
func (h *holding) Recheck(ctx context.Context, pool *txn.Pool) {
	if row, err := h.sql.ReadTerm(ctx, txn.Lookups{Pool: pool}); err == nil {
		_ = h.judge(row) // Err has what matters of it.
	}
}

// judge returns nil if the lease's row names this holder. It ends the holding if the row names a later holder.
func (h *holding) judge(row engine.LeaseRow) error {
	switch {
	case bytes.Equal(row.Holder, h.sql.Holder):
		return nil
	case row.Token < h.token:
		return errBehind
	}
	// Another holder has the same token if a failover has lost the commit that gave it out.
	return h.lose(errSuperseded)
}

// Covers implements txn.Lease. Another pool may lead to the same database, with another driver or through another node.
func (h *holding) Covers(ctx context.Context, pool *txn.Pool) (bool, error) {
	key := pool.Backend().Key()
	if key == h.db.Pool.Backend().Key() {
		return true, nil
	}
	if known, ok := h.elsewhere.Load(key); ok {
		return known.(bool), nil
	}
	// The caller may hold the pool's last connection, in a transaction that it is joining.
	ctx, cancel := context.WithTimeout(ctx, maxTry)
	defer cancel()
	covers, lasting, err := h.isAt(ctx, pool)
	if err != nil {
		return false, fmt.Errorf("sqlock: finding out, on a free connection, whether a lease in the context is on this database: %w", err)
	}
	if lasting {
		h.elsewhere.Store(key, covers)
	}
	return covers, nil
}

// isAt reports whether pool can reach the lease's database, by comparing the random mark that the name's rows
// have. lasting is false if the answer may change, because the server may not have received those rows yet.
func (h *holding) isAt(ctx context.Context, pool *txn.Pool) (covers, lasting bool, _ error) {
	e := pool.Engine()
	if e.Name != h.sql.Engine.Name {
		return false, true, nil
	}
	table, err := pool.FindLeaseTable(ctx)
	if err != nil {
		return false, false, err
	}
	startsElsewhere := table.Database != h.sql.Table.Database
	if startsElsewhere && !e.SwitchesDatabase {
		return false, true, nil
	}
	// Wherever a connection starts, its statements can name the tables of any database that the account has a right on.
	db := txn.Lookups{Pool: pool}
	row, err := h.sql.ReadTerm(ctx, db)
	switch {
	case engine.Has(err, engine.MissingTable):
		return false, startsElsewhere || !e.Certifies, nil
	case engine.Has(err, engine.Forbidden):
		if startsElsewhere {
			if sees, err := h.sql.SeesDatabase(ctx, db); err != nil || !sees {
				return false, true, err
			}
		}
		return false, false, fmt.Errorf("this account may not read the lease; grant it SELECT and UPDATE on sqlock_leases, "+
			"or write with a context from outside lease.Hold: %w", err)
	}
	return bytes.Equal(row.Origin, h.origin), row.Origin != nil || startsElsewhere && !e.Certifies, err
}

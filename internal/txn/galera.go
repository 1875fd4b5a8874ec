package txn

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/relay"
)

// If Galera aborts a transaction while MariaDB prepares a SELECT in it, the client is
// never told: later statements commit one by one, and COMMIT succeeds. So there each
// statement is prepared apart from its run, with a look at the transaction between.

var errSilentAbort = fmt.Errorf("%w: the cluster aborted the transaction", sqlock.ErrConflict)

func (p *Pool) isGalera(ctx context.Context) (bool, error) {
	var name, value string
	err := p.ask(ctx, "SHOW GLOBAL VARIABLES LIKE 'wsrep_on'", &name, &value)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return false, fmt.Errorf("sqlock: asking the server for its settings: %w", err)
	}
	return value == "ON", nil
}

const inTransactionSQL = "SELECT @@in_transaction"

// confirmOpen follows the preparing of a statement.
func (c *call) confirmOpen() error {
	open := true
	if c.galera {
		if err := c.on.QueryRowContext(c.ctx, inTransactionSQL).Scan(&open); err != nil {
			return err
		}
	}
	if !open {
		return errSilentAbort
	}
	return nil
}

// confirmOpenDirectly is confirmOpen for a caller that has the driver's connection to itself.
func confirmOpenDirectly(ctx context.Context, driverConn any) error {
	querier, ok := driverConn.(driver.QueryerContext)
	if !ok {
		return errors.New("sqlock: on Galera this driver needs Config.NoPreparedStatements")
	}
	result, err := querier.QueryContext(ctx, inTransactionSQL, nil)
	if err != nil {
		return err
	}
	rows, err := relay.ReadDriverRows(result, 1)
	var open bool
	if err == nil && len(rows) == 1 {
		err = rows[0].Scan(&open)
	}
	if err == nil && !open {
		return errSilentAbort
	}
	return err
}

// prepareOnGalera returns a statement that lasts until the call finishes.
func (c *call) prepareOnGalera(query string) (_ *sql.Stmt, err error) {
	if c.temporary, err = c.on.PrepareContext(c.ctx, query); err != nil {
		return nil, err
	}
	return c.temporary, c.confirmOpen()
}

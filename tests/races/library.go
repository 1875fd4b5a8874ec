// Package races has a race of each kind that sqlock check finds, and each one's mended twin. A line to be reported says which kind.
package races

import (
	"context"
	"database/sql"
	"errors"

	"github.com/sqlock/sqlock/tests/races/db"
)

var errRefused = errors.New("refused")

// A Library lends books.
type Library struct {
	pool *sql.DB
	q    *db.Queries
}

// New returns the library on a pool.
func New(pool *sql.DB) Library { return Library{pool, db.New(pool)} }

func (l Library) inTx(ctx context.Context, work func(*db.Queries) error) error {
	tx, err := l.pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := work(l.q.WithTx(tx)); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

func oneRow(rows int64, err error) error {
	if err == nil && rows == 0 {
		return errRefused
	}
	return err
}

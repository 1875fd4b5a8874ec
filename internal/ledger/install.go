package ledger

import (
	"context"
	"database/sql"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/txn"
)

// Install creates what is missing of the ledger and of sqlock's other tables.
func Install(ctx context.Context, pool *txn.Pool) error {
	for _, installer := range pool.Engine().Installers {
		err := install(ctx, pool, installer)
		mayLack := installer.Optional && engine.Has(err, engine.Forbidden|engine.ReadOnly)
		if err != nil && !mayLack {
			return err
		}
	}
	return nil
}

func install(ctx context.Context, pool *txn.Pool, installer engine.Installer) error {
	if !pool.Engine().TransactionalDDL {
		return installer.Run(ctx, pool)
	}
	return pool.Run(ctx, sql.TxOptions{Isolation: sql.LevelReadCommitted}, func(ctx context.Context, scope *txn.Scope) error {
		return installer.Run(ctx, scope)
	})
}

package txn

import (
	"context"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/stripes"
)

// HoldAcrossNodes follows exclusive locks on rows in a cluster. It takes a name for each row.
func (s *Scope) HoldAcrossNodes(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	return s.attempt.watchStripes(ctx, s, stripes.Of(names))
}

func (a *Attempt) watchStripes(ctx context.Context, db engine.Querier, tokens [][]byte) error {
	read, err := a.certificate.Watch(ctx, a.pool.Engine(), db, tokens, a.tx.Adopted())
	if read {
		a.view.NoteBegun()
	}
	return err
}

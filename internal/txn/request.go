package txn

import (
	"context"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/sqltext"
)

// A request is one statement, or the statements of one batch, that ask to be admitted.
type request struct {
	flight []backend.Statement
	author backend.Author
	// effects is empty until the statements have been read.
	effects sqltext.Effects
	// readOnly is set if a query could write, but for the pool's being read-only. Its transaction, if it gets one, has to be so too.
	readOnly bool
}

// read returns r with its effects.
func (r request) read(e *engine.Engine) request {
	for _, statement := range r.flight {
		r.effects |= e.Dialect.Read(statement.Text)
	}
	return r
}

// withHiddenWrites returns r as one that may write, if the catalog shows that one of its queries could.
func (r request) withHiddenWrites(ctx context.Context, e *engine.Engine, db engine.Querier) (request, error) {
	for _, statement := range r.flight {
		if r.mayWrite() || r.author == backend.Housekeeping {
			break
		}
		hides, err := e.HidesWrites(ctx, db, statement.Text)
		if err != nil {
			return r, err
		}
		if !hides {
			continue
		}
		if r.readOnly, err = engine.Ask(ctx, db, e.Sessions.SessionIsReadOnly); err != nil || r.readOnly {
			return r, err
		}
		r.effects |= sqltext.MayWrite
	}
	return r, nil
}

func (r request) mayWrite() bool { return r.effects.Any(sqltext.MayWrite) }

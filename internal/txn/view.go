package txn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

var errManaged = errors.New("sqlock: the runner ends this transaction: return from the callback instead of committing or rolling back")

// SQL returns a sql.Tx whose statements run in s, under the same guard.
func (s *Scope) SQL() *sql.Tx {
	a := s.attempt
	a.mu.Lock()
	defer a.mu.Unlock()
	if s.view == nil {
		s.view, s.endView = a.pool.hub.Begin(s)
		if s.ended {
			s.endView()
		}
	}
	return s.view
}

// PrepareContext returns a statement that lasts as long as s.
func (s *Scope) PrepareContext(ctx context.Context, query string) (*sql.Stmt, error) {
	if s.adopted() {
		return s.Prepare(ctx, query) // Nothing would end a view of a caller's transaction.
	}
	return s.SQL().PrepareContext(ctx, query)
}

// Prepare implements relay.Transaction.
func (s *Scope) Prepare(ctx context.Context, query string) (stmt *sql.Stmt, err error) {
	err = s.do(ctx, "", func(c *call) (err error) {
		if stmt, err = c.on.PrepareContext(c.ctx, query); err != nil {
			return err
		}
		s.attempt.mu.Lock()
		s.attempt.statements = append(s.attempt.statements, stmt)
		s.attempt.mu.Unlock()
		return c.confirmOpen()
	})
	return stmt, err
}

// Refuse implements relay.Transaction.
func (s *Scope) Refuse() error {
	s.attempt.Lose(errManaged)
	return errManaged
}

// explainForeignStatement adds the remedy to the error that database/sql gives,
// without a sentinel, when Tx.Stmt is handed a statement of the real pool.
func explainForeignStatement(err error) error {
	const foreign, remedy = "statement from different database used", "prepare it on the Runner, not on the sql.DB"
	if err == nil || !strings.HasSuffix(err.Error(), foreign) {
		return err
	}
	return fmt.Errorf("%w; to use a statement with Tx.SQL, %s", err, remedy)
}

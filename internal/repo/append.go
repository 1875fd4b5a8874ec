package repo

import (
	"context"

	"github.com/sqlock/sqlock/internal/txn"
)

// Append adds n rows, all or none. It reads nothing back, so the account needs only the right to insert.
func (t Table) Append(ctx context.Context, n int, fields func(i int) []any) error {
	p := t.plan
	rows, err := p.newRows(n, fields)
	if err != nil || n == 0 {
		return err
	}
	return t.call("Append", func(ctx context.Context, scope *txn.Scope) error { return p.appendAll(ctx, scope, rows) }).run(ctx)
}

func (p *plan) appendAll(ctx context.Context, scope *txn.Scope, rows []newRow) error {
	for rest := rows; len(rest) > 0; {
		batch := p.nextBatch(rest)
		inserted, err := countRows(ctx, scope, p.insertStatement(batch))
		if err == nil && inserted != int64(len(batch)) {
			return p.skipped(scope)
		}
		if err != nil {
			if len(rest) < len(rows) {
				scope.Fail(err)
			}
			return err
		}
		rest = rest[len(batch):]
	}
	return nil
}

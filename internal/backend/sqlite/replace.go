package sqlite

import (
	"context"
	"fmt"
	"strings"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/record"
)

// refuseCascade keeps a REPLACE from deleting other tables' rows only because sqlock has turned foreign keys on.
func (h *handle) refuseCascade(ctx context.Context, statement backend.Statement) error {
	keys, text := h.settings[foreignKeys], statement.Text
	if keys.now == keys.own || statement.Author == backend.Repository || !strings.Contains(strings.ToLower(text), "replace") {
		return nil
	}
	if !dialect.HasWords(text, "or", "replace") && !dialect.HasWords(text, "replace", "into") {
		return nil
	}
	const query = `SELECT t.name, k."table" FROM sqlite_schema AS t, pragma_foreign_key_list(t.name) AS k
WHERE t.type = 'table' AND k.on_delete NOT IN ('NO ACTION', 'RESTRICT')`
	rows, err := backend.Querier{Sender: h.conn}.Read(ctx, query, nil, record.All)
	for _, row := range rows {
		var child, parent string
		if err := row.Scan(&child, &parent); err != nil {
			return err
		}
		if dialect.Mentions(text, func(name string) bool { return strings.EqualFold(name, parent) }) {
			return notApplied(fmt.Errorf("foreign keys are on inside a transaction, so a REPLACE of %s would delete or change rows of %s; "+
				"write INSERT ... ON CONFLICT DO UPDATE, or turn foreign keys on in the DSN if you mean that", parent, child))
		}
	}
	return err
}

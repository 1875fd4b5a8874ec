package main

import (
	"context"
	"database/sql"
	"strings"
	"testing"

	"github.com/sqlock/sqlock/examples/scratch"
)

func onEachServer(t *testing.T, test func(ctx context.Context, db *sql.DB) error) {
	servers, err := scratch.Servers()
	if err != nil {
		t.Fatal(err)
	}
	for _, server := range servers {
		if err := server.WithSchema(t.Context(), schema, test); err != nil {
			t.Error(err)
		}
	}
}

func TestTheBooksBalanceAndTheAuditWouldNoticeIfNot(t *testing.T) {
	onEachServer(t, func(ctx context.Context, db *sql.DB) error {
		var out strings.Builder
		if err := run(ctx, db, 3, &out); err != nil {
			return err
		}
		t.Log(out.String())
		if _, err := db.ExecContext(ctx, "UPDATE entries SET balance = balance + 1 WHERE account_id = 0"); err != nil {
			return err
		}
		if err := audit(ctx, db, 0); err == nil || !strings.Contains(err.Error(), "does not follow") {
			t.Errorf("the audit of false entries gave %v", err)
		}
		return nil
	})
}

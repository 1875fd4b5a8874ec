package suite

import (
	"context"
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

// requireUnseen checks that no method finds a document.
func requireUnseen(ctx context.Context, e *env, row lab.Document) {
	e.Helper()
	key := lab.DocumentKey{Tenant: row.Tenant, ID: row.ID}
	e.Must(e.Lab.Tx(ctx, func(ctx context.Context, tx *lab.Tx) error {
		for i, err := range []error{
			errorOf(tx.Documents.Get(ctx, key)),
			errorOf(tx.Documents.Lock(ctx, key)),
			errorOf(tx.Documents.LockMany(ctx, []lab.DocumentKey{key, key})),
			errorOf(tx.Documents.Update(ctx, row)),
			errorOf(tx.Documents.Patch(ctx, key)),
			errorOf(tx.Documents.AddViews(ctx, key, 1)),
			errorOf(tx.Documents.Modify(ctx, key, func(*lab.Document) error { return nil })),
			tx.Documents.Delete(ctx, row),
			tx.Documents.DeleteByKey(ctx, key),
		} {
			require.ErrorIs(e, err, sqlock.ErrNotFound, i)
		}
		return nil
	}, retry.Isolation(sql.LevelReadCommitted))) // It reads both before and after its locks.
	require.ErrorIs(e, errorOf(e.Lab.Documents.Get(ctx, key)), sqlock.ErrNotFound)
	require.Error(e, errorOf(e.Lab.Documents.Put(ctx, lab.InsertDocumentParams{Tenant: row.Tenant, ID: row.ID})))
}

func TestNoMethodSeesASoftDeletedRow(t *testing.T) {
	harness.Each(t, func(e *env) {
		row := must(e.Lab.Documents.Insert(e.Ctx, lab.InsertDocumentParams{Tenant: 1, ID: 1}))(e)
		e.Must(e.Lab.Documents.Delete(e.Ctx, row))
		row.Version++
		requireUnseen(e.Ctx, e, row)
		require.EqualValues(e, 1, e.Int("SELECT count(*) FROM documents WHERE gone AND version = 2 AND edits = 1"))

		e.Must(e.Shop.Products.DeleteByKey(e.Ctx, newProduct(e, "a").ID))
		require.EqualValues(e, 1, e.Int("SELECT count(deleted_at) FROM products"))
	})
}

func TestNoMethodReachesAnotherTenantsRow(t *testing.T) {
	harness.Each(t, func(e *env) {
		row := must(e.Lab.Documents.Insert(e.Ctx, lab.InsertDocumentParams{Tenant: 1, ID: 1}))(e)
		forged := row
		forged.Tenant = 2
		requireUnseen(e.Ctx, e, forged)
		require.Equal(e, row, must(e.Lab.Documents.Get(e.Ctx, lab.DocumentKey{Tenant: 1, ID: 1}))(e))
	})
}

func TestOnWriteAndReadOnlyColumnsBelongToTheServer(t *testing.T) {
	harness.Each(t, func(e *env) {
		key := lab.DocumentKey{Tenant: 1, ID: 1}
		row := must(e.Lab.Documents.Insert(e.Ctx, lab.InsertDocumentParams{Tenant: 1, ID: 1}))(e)
		e.Exec(e.Other, "UPDATE documents SET checksum = 42")
		row.Edits = 99
		must(e.Lab.Documents.Update(e.Ctx, row))(e)
		must(e.Lab.Documents.AddViews(e.Ctx, key, 1))(e)
		row = must(e.Lab.Documents.Put(e.Ctx, lab.InsertDocumentParams{Tenant: 1, ID: 1}))(e)
		require.Equal(e, []int32{42, 3}, []int32{row.Checksum, row.Edits})
		require.ErrorContains(e, errorOf(e.Lab.Documents.Modify(e.Ctx, key, func(d *lab.Document) error { d.Checksum++; return nil })), "checksum cannot be changed")

		p := newProduct(e, "a")
		e.Exec(e.Other, "UPDATE products SET updated_at = '2001-01-01 00:00:00'")
		require.False(e, must(e.Shop.Products.Patch(e.Ctx, p.ID, shop.ProductColumns.Name.To("b")))(e).UpdatedAt.Before(p.UpdatedAt))
	})
}

type tenantKey struct{}

func TestBeginPutsEveryCallUnderRowLevelSecurity(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, postgresTargets, func(e *env) {
		// A built-in role, so that nothing outside the test's database is made.
		e.Alter(`GRANT ALL ON documents TO pg_monitor;
			ALTER TABLE documents ENABLE ROW LEVEL SECURITY;
			CREATE POLICY own ON documents USING (tenant = current_setting('app.tenant')::int)`)
		e.Use(retry.Config{Begin: func(ctx context.Context, tx *retry.Tx) error {
			return errorOf(tx.ExecContext(ctx, "SELECT set_config('role', 'pg_monitor', true), set_config('app.tenant', $1, true)", ctx.Value(tenantKey{})))
		}})
		ours, theirs := context.WithValue(e.Ctx, tenantKey{}, "1"), context.WithValue(e.Ctx, tenantKey{}, "2")
		key := lab.DocumentKey{Tenant: 1, ID: 1}

		row := must(e.Lab.Documents.Insert(ours, lab.InsertDocumentParams{Tenant: 1, ID: 1}))(e)
		requireUnseen(theirs, e, row)
		require.Equal(e, row, must(e.Lab.Documents.Get(ours, key))(e))
		require.EqualValues(e, 1, must(e.Lab.Documents.AddViews(ours, key, 1))(e))
	})
}

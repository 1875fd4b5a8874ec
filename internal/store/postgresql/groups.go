package postgresql

import (
	"context"

	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// Values that are equal have the same hash, whatever their type and collation. The table's number keeps tenants' schemas apart.
func (postgres) GroupName(t *store.Table, group []*table.Column) store.Expr {
	row := t.Statement("ROW(").Join(", ", t.Names(group)).Write(")").String()
	return store.Param(around("hash_record_extended("+row+", (SELECT to_regclass(", "::text)::oid::bigint))::text"), t.Quoted)
}

func (postgres) LockGroups(ctx context.Context, t *store.Table, scope *txn.Scope, locks []int64) (map[int64]bool, error) {
	var values []store.Expr
	for _, lock := range store.Padded(locks) {
		values = append(values, store.Param(around("(", "::bigint)"), lock))
	}
	query := t.Statement("SELECT n FROM (VALUES ").Join(", ", values).Write(") AS locks (n) WHERE pg_try_advisory_xact_lock(n)")
	got := make(map[int64]bool, len(locks))
	_, err := scope.Send(ctx, query.ForRows(record.All), func(row record.Row) error {
		var lock int64
		err := row.Scan(&lock)
		got[lock] = true
		return err
	})
	return got, err
}

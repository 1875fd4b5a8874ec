package mysql

import (
	"context"

	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// Where the clocks change, the session's time cannot be added to or compared. So a TIMESTAMP goes by seconds since 1970.
const thisMoment = "(UNIX_TIMESTAMP() + MICROSECOND(NOW(6)) * 0.000001)"

var laterMoment = around(thisMoment+" + CAST(", " AS SIGNED) * 0.000001")

// A moment is stored by way of the session's time, and in the hour that comes twice that can mean the other one. A statement in UTC
// then puts it right. The write itself cannot run in UTC, since that would move its other times, and those of its triggers.
func (innoDB) AfterUpdate(ctx context.Context, t *store.Table, scope *txn.Scope, changes []table.Change, keys [][]any) error {
	for _, ch := range changes {
		if ch.Kind != table.SetNow || !ch.Column.Moment {
			continue
		}
		column := t.Q(ch.Column)
		quartersOff := store.Param(laterMoment, ch.Value).Following("ROUND((").Then(store.Text(" - UNIX_TIMESTAMP(" + column + ")) / 900)"))
		update := t.Statement("UPDATE ", t.KeepRange(keys), t.ByKeyIndex(), " SET ", column, " = ", column, " + INTERVAL 15 * ").Add(quartersOff).Write(" MINUTE")
		for _, c := range t.Columns {
			if c.OnUpdate && c != ch.Column {
				update.Write(", ", t.Q(c), " = ", t.Q(c))
			}
		}
		update.Write(" WHERE ").KeyIn(t.Key, keys).Write(" AND ABS(").Add(quartersOff).Write(") IN (2, 4, 8)")
		if _, err := update.WithSetting("time_zone = '+00:00'").Exec(ctx, scope); err != nil {
			return err
		}
	}
	return nil
}

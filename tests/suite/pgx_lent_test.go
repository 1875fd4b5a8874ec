package suite

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/pgxtx"
	"github.com/sqlock/sqlock/sqlocktest"
)

// These tests are about what pgx lends to users' code, and what that code hands to pgx.

func TestWhatPgxRowsHaveGivenOutSurvivesTheConnectionsNextUser(t *testing.T) {
	onNative(t, nativeTargets, func(e *nativeEnv) {
		e.LimitPool(1)
		e.rebind()
		ctx, cancel := context.WithCancel(e.Ctx)
		defer cancel()
		err := e.PGX.Do(ctx, func(ctx context.Context, tx *pgxtx.Tx) error {
			rows := must(tx.Query(context.WithoutCancel(ctx), "SELECT 'mine-mine' AS mine"))(e.env)
			require.True(e, rows.Next())
			fields, raw := rows.FieldDescriptions(), rows.RawValues()
			cancel()
			for range 20 {
				e.Must(e.PGX.QueryRow(e.Ctx, "SELECT repeat('THEIRS', 2000) AS theirs").Scan(new(string)))
			}
			require.Equal(e, []string{"mine", "mine-mine"}, []string{fields[0].Name, string(raw[0])})
			return nil
		})
		require.ErrorIs(e, err, context.Canceled)

		var text pgtype.DriverBytes
		e.Must(e.PGX.QueryRow(e.Ctx, "INSERT INTO notes VALUES (1, 'kept') RETURNING text::bytea").Scan(&text))
		require.EqualValues(e, "kept", text)
	})
}

func TestABatchCallbacksErrorDoesNotPassForARefusal(t *testing.T) {
	onNative(t, nativeTargets, func(e *nativeEnv) {
		send := func(callbackErr error) error {
			var batch pgx.Batch
			batch.Queue("INSERT INTO notes VALUES (1, 'a')").Exec(func(pgconn.CommandTag) error { return callbackErr })
			batch.Queue("INSERT INTO notes VALUES (2, 'b')")
			return e.PGX.SendBatch(e.Ctx, &batch).Close()
		}
		require.ErrorIs(e, send(&pgconn.PgError{Code: "23502"}), sqlock.ErrCommitUnknown)
		require.Equal(e, []int64{1, 2}, e.notes())
		require.ErrorAs(e, send(nil), new(*pgconn.PgError))
	})
}

// wrappedSource cannot be compared, so only the source in it tells two uses apart.
type wrappedSource struct {
	pgx.CopyFromSource
	columns []string
}

func TestACopySourceIsRefusedInAWrapperAndAfterASavepoint(t *testing.T) {
	onNative(t, nativeTargets, func(e *nativeEnv) {
		newSource := func() wrappedSource {
			return wrappedSource{pgx.CopyFromRows([][]any{{1, "a"}}), []string{"id", "text"}}
		}
		source := newSource()
		copying := func(ctx context.Context, tx *pgxtx.Tx) error {
			return errorOf(tx.CopyFrom(ctx, pgx.Identifier{"notes"}, source.columns, source))
		}
		err := e.PGX.Do(e.Ctx, func(ctx context.Context, tx *pgxtx.Tx) error {
			undone := e.PGX.Do(ctx, func(ctx context.Context, tx *pgxtx.Tx) error { e.Must(copying(ctx, tx)); return errOwn })
			require.ErrorIs(e, undone, errOwn)
			return copying(ctx, tx)
		})
		require.ErrorContains(e, err, "make the source inside the callback")

		source = newSource()
		sqlocktest.Force(e.T, e.Runner, sqlocktest.Conflict, 1)
		require.ErrorContains(e, e.PGX.Do(e.Ctx, copying), "make the source inside the callback")
		require.Empty(e, e.notes())
	})
}

package suite

import (
	"context"
	"errors"
	"testing"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/pgxtx"
	"github.com/sqlock/sqlock/sqlocktest"
	"github.com/sqlock/sqlock/tests/harness"
)

type receiptJob struct {
	Attempt int `json:"attempt"`
}

func (receiptJob) Kind() string { return "receipt" }

func TestRiversJobsCommitAndRollBackWithTheDo(t *testing.T) {
	harness.NeedsMoreRights(t)
	onNative(t, harness.Direct(describing()), func(e *nativeEnv) {
		driver := riverpgxv5.New(e.Twin(e.DB))
		must(must(rivermigrate.New(driver, nil))(e.env).Migrate(e.Ctx, rivermigrate.DirectionUp, nil))(e.env)
		jobs := must(river.NewClient(driver, &river.Config{}))(e.env)
		sqlocktest.Force(e.T, e.Runner, sqlocktest.Conflict, 1)
		attempt := 0
		for _, outcome := range []error{nil, errOwn} {
			require.ErrorIs(e, e.PGX.Do(e.Ctx, func(ctx context.Context, tx *pgxtx.Tx) error {
				attempt++
				must(jobs.InsertTx(ctx, tx.PGX(), receiptJob{attempt}, nil))(e.env)
				must(jobs.InsertManyFastTx(ctx, tx.PGX(), []river.InsertManyParams{{Args: receiptJob{-attempt}}}))(e.env)
				return errors.Join(errorOf(e.store.Tills.AddCoins(ctx, 1, 1)), outcome)
			}), outcome)
		}
		require.Equal(e, []int64{2, -2}, harness.Column[int64](e.env, e.Other, "SELECT (args ->> 'attempt')::int FROM river_job ORDER BY id"))
		require.EqualValues(e, 1, e.coins())
	})
}

//go:build cluster

package cluster

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/replica"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
)

// A rig is a test on a pair, with one account that the replica has too.
type rig struct {
	*env
	pair
	set *replica.Set
}

func onReplicas(t *testing.T, targets []harness.Target, test func(r *rig)) {
	pairs, err := sharedPairs()
	require.NoError(t, err)
	harness.Across(t, targets, func(t *testing.T, target harness.Target) {
		p := pairs[target.Dialect]
		test(newRig(harness.NewEnv(t, target, p.primary.Server), p))
	})
}

func newRig(e *env, p pair) *rig {
	r := &rig{env: e, pair: p}
	r.Accounts(1)
	r.awaitReplica()
	r.use(open(e, p.replica.Address()))
	return r
}

// awaitReplica does without the package under test.
func (r *rig) awaitReplica() {
	note, db := rand.Text(), open(r.env, r.replica.Address())
	r.Must(r.Audit(r.Ctx, r.Other, note))
	r.Await("the replica has caught up", func() bool {
		return db.QueryRowContext(r.Ctx, r.SQL("SELECT 1 FROM audits WHERE note = ?"), note).Scan(new(int)) == nil
	})
}

func (r *rig) use(replicas ...*sql.DB) {
	var err error
	r.set, err = r.Replicas(replicas...)
	r.Must(err)
}

func (r *rig) holdReplay() (resume func()) {
	r.Must(r.replica.HoldReplay(r.Ctx))
	resume = sync.OnceFunc(func() { r.Must(r.replica.ResumeReplay(r.Ctx)) })
	r.Cleanup(resume)
	return resume
}

// write returns the new balance, and a token that covers it.
func (r *rig) write() (int64, string) {
	balance, err := r.Lab.Accounts.AddBalance(r.Ctx, 1, 1)
	r.Must(err)
	token, err := r.set.Token(r.Ctx)
	r.Must(err)
	return balance, token
}

// read returns the balance, and whether the replica gave it.
func (r *rig) read(consistency replica.Consistency, opts ...retry.Option) (balance int64, fromReplica bool) {
	r.Helper()
	r.Must(r.set.Read(r.Ctx, consistency, func(ctx context.Context, _ *retry.Tx) error {
		account, err := r.Lab.Accounts.Get(ctx, 1)
		served, portErr := port(ctx, r.env, r.Runner)
		balance, fromReplica = account.Balance, served == r.replica.Port
		return errors.Join(err, portErr)
	}, opts...))
	return balance, fromReplica
}

func (r *rig) expect(consistency replica.Consistency, balance int64, fromReplica bool, opts ...retry.Option) {
	r.Helper()
	got, served := r.read(consistency, opts...)
	require.Equal(r, balance, got)
	require.Equal(r, fromReplica, served, "whether the replica answered")
}

// awaitServed returns once the replica answers, and checks every read until then.
func (r *rig) awaitServed(consistency replica.Consistency, want int64, opts ...retry.Option) {
	r.Helper()
	r.Await("the replica answers", func() bool {
		balance, fromReplica := r.read(consistency, opts...)
		require.Equal(r, want, balance)
		return fromReplica
	})
}

func nothing(context.Context, *retry.Tx) error { return nil }

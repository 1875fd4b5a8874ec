//go:build vitess

// Package vitess runs sqlock on a real Vitess with two shards. make test-vitess runs it.
package vitess

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/lease"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/sharded"
	"github.com/sqlock/sqlock/tests/lab/gen/shardedmy"
	"github.com/sqlock/sqlock/tests/servers"
)

func TestMain(m *testing.M) { harness.Main(m) }

const single, interpolated = "transaction_mode=%27single%27", "interpolateParams=true"

// The hash puts these tenants on different shards.
const low, high = 1, 4

var (
	first, second = sharded.WalletKey{Tenant: low, ID: 1}, sharded.WalletKey{Tenant: low, ID: 2}
	elsewhere     = sharded.WalletKey{Tenant: high, ID: 1}
	wallet        = sharded.WalletColumns
)

// A rig has two runners, as two processes would, and a pool on the MySQL behind the shards.
type rig struct {
	*testing.T
	ctx          context.Context
	gate         *servers.Server
	runner       *retry.Runner
	store, other *sharded.Store
	mysql        *sql.DB
}

func must[T any](value T, err error) func(rig) T {
	return func(r rig) T {
		r.Helper()
		require.NoError(r, err)
		return value
	}
}

func errorOf[T any](_ T, err error) error { return err }

func (r rig) newRunner(settings ...string) (*retry.Runner, error) {
	db := must(sql.Open("mysql", r.gate.With(append(settings, "parseTime=true")...).DSN))(r)
	r.Cleanup(func() { _ = db.Close() })
	db.SetMaxOpenConns(8)
	return retry.New(r.ctx, db, retry.Config{})
}

// stored asks MySQL itself.
func (r rig) stored(query string) (value string) {
	r.Helper()
	require.NoError(r, r.mysql.QueryRowContext(r.ctx, query).Scan(&value))
	return value
}

func TestOnTwoShards(t *testing.T) {
	r := rig{T: t, ctx: t.Context()}
	mysql := harness.StartServer(t, sqlock.MySQL)
	tables, vschema := must(os.ReadFile("../lab/sharded/sharded.sql"))(r), must(os.ReadFile("../lab/sharded/vschema.json"))(r)
	r.gate = must(mysql.StartVitess(r.ctx, must(servers.BuildVitess(r.ctx))(r), string(tables), string(vschema)))(r)
	harness.Remember(t, r.gate)
	r.mysql = must(mysql.Open())(r)
	defer r.mysql.Close()

	for name, test := range map[string]func(rig){
		"a DSN that allows half a commit is refused":       halfCommitsAreRefused,
		"one of many writers of a version wins":            versionsHold,
		"counters and Modify lose nothing":                 countersHold,
		"every other write works within a shard":           writesWork,
		"locks keep others out":                            locksHold,
		"a read under a lock sees the last holder's write": readsUnderLocksAreFresh,
		"deadlocks and failed attempts store nothing":      attemptsRollBack,
		"a joined transaction stays on its shard":          joiningWorks,
		"a cancelled call stores nothing":                  cancellingWorks,
		"claims give each row to one worker":               claimsHold,
		"what spans shards is refused and stores nothing":  spanningIsRefused,
		"what rests on sqlock's own tables is refused":     ownTablesAreRefused,
		"a key that each shard numbers gives no wrong row": shardsOwnNumbersMisleadNobody,
	} {
		t.Run(name, func(t *testing.T) {
			r := r
			var cancel context.CancelFunc
			r.ctx, cancel = context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			r.T = t
			r.runner = must(r.newRunner(single, interpolated))(r)
			r.store, r.other = sharded.New(r.runner), sharded.New(must(r.newRunner(single, interpolated))(r))
			for _, shard := range servers.Shards {
				require.NoError(t, mysql.Run(r.ctx, "USE "+shard+"; DELETE FROM wallets; DELETE FROM chores; DELETE FROM notes; DELETE FROM stamps"))
			}
			for _, key := range []sharded.WalletKey{first, second, elsewhere} {
				must(r.store.Wallets.Insert(r.ctx, sharded.InsertWalletParams{Tenant: key.Tenant, ID: key.ID, Handle: string(rune('a' + key.ID))}))(r)
			}
			require.Equal(t, "2 1", r.stored("SELECT CONCAT((SELECT count(*) FROM low.wallets), ' ', (SELECT count(*) FROM high.wallets))"))
			test(r)
		})
	}
}

// together has each worker use one of the two runners.
func (r rig) together(n int, work func(s *sharded.Store, i int) error) (succeeded int, failures error) {
	errs := harness.Together(n, func(i int) error { return work([]*sharded.Store{r.store, r.other}[i%2], i) })
	for _, err := range errs {
		if err == nil {
			succeeded++
		}
	}
	return succeeded, errors.Join(errs...)
}

func halfCommitsAreRefused(r rig) {
	for _, settings := range [][]string{nil, {single}, {interpolated}} {
		require.ErrorContains(r, errorOf(r.newRunner(settings...)), single+"&"+interpolated)
	}
}

func versionsHold(r rig) {
	row := must(r.store.Wallets.Get(r.ctx, first))(r)
	won, lost := r.together(12, func(s *sharded.Store, _ int) error { return errorOf(s.Wallets.Update(r.ctx, row)) })
	require.Equal(r, 1, won, lost)
	require.ErrorIs(r, lost, sqlock.ErrStale)
	require.ErrorIs(r, r.store.Wallets.Delete(r.ctx, row), sqlock.ErrStale)
	require.Equal(r, "2", r.stored("SELECT version FROM low.wallets WHERE id = 1"))
}

func countersHold(r rig) {
	_, err := r.together(24, func(s *sharded.Store, i int) error {
		key := []sharded.WalletKey{first, elsewhere}[i/12]
		return errors.Join(errorOf(s.Wallets.AddBalance(r.ctx, key, "0.10")), errorOf(s.Wallets.Modify(r.ctx, key, func(w *sharded.Wallet) error {
			w.Handle += "x"
			return nil
		})))
	})
	require.NoError(r, err)
	require.Equal(r, "1.20 13 25", r.stored("SELECT CONCAT_WS(' ', balance, length(handle), version) FROM high.wallets"))
	paid, refused := r.together(12, func(s *sharded.Store, _ int) error { return errorOf(s.Wallets.AddBalance(r.ctx, first, "-0.25")) })
	require.Equal(r, 4, paid, refused)
	require.ErrorIs(r, refused, sqlock.ErrCondition)
}

func writesWork(r rig) {
	wallets, third := r.store.Wallets, sharded.InsertWalletParams{Tenant: high, ID: 3, Handle: "third"}
	_, err := r.together(8, func(s *sharded.Store, _ int) error {
		_, _, err := s.Wallets.ByHandle.GetOrInsert(r.ctx, third)
		return errors.Join(err, errorOf(s.Wallets.Put(r.ctx, third, wallet.Balance.Add("1"))))
	})
	require.NoError(r, err)
	require.Equal(r, "8.00", r.stored("SELECT balance FROM high.wallets WHERE id = 3"))
	require.ErrorIs(r, errorOf(wallets.Insert(r.ctx, third)), sqlock.ErrExists)
	require.Len(r, must(wallets.PatchMany(r.ctx, []sharded.WalletKey{first, second}, wallet.Seen.ToNow(-time.Minute)))(r), 2)
	require.ErrorIs(r, errorOf(wallets.Patch(r.ctx, first, wallet.Seen.AfterNow())), sqlock.ErrCondition)
	require.NoError(r, wallets.DeleteByKey(r.ctx, second, wallet.Handle.Is("c")))
	require.NoError(r, r.store.CombinedTx(r.ctx, sharded.CombinedKeys{Wallets: []sharded.WalletKey{first}}, func(tx *sharded.CombinedTx) error {
		tx.Notes.Insert(sharded.InsertNoteParams{Tenant: low, ID: 1, Wallet: 1})
		return errorOf(tx.Wallets.AddBalance(first, "2"))
	}))
	require.Equal(r, "2.00 4", r.stored("SELECT group_concat(balance, ' ', version) FROM low.wallets"), "the note has raised its parent too")
}

// hold has the other runner keep a lock until release.
func (r rig) hold(key sharded.WalletKey) (release func()) {
	gate := harness.NewGate()
	wait := harness.Go(func() error {
		return r.other.Tx(r.ctx, func(ctx context.Context, tx *sharded.Tx) error {
			defer gate.Pass()
			return errorOf(tx.Wallets.Lock(ctx, key))
		})
	})
	<-gate.Reached
	return func() { gate.Open(); require.NoError(r, wait()) }
}

func locksHold(r rig) {
	defer r.hold(first)()
	require.ErrorIs(r, r.store.Tx(r.ctx, func(ctx context.Context, tx *sharded.Tx) error {
		free := must(tx.Wallets.LockMany(ctx, []sharded.WalletKey{first, second}, pessimistic.SkipLocked))(r)
		require.Len(r, free, 1)
		return errorOf(tx.Wallets.Lock(ctx, first, pessimistic.NoWait))
	}), sqlock.ErrLocked)
	require.ErrorContains(r, errorOf(r.store.Wallets.AddBalance(r.ctx, first, "1", retry.LockTimeout(time.Second))), "a deadline")
	must(r.store.Wallets.AddBalance(r.ctx, elsewhere, "1"))(r)
}

func readsUnderLocksAreFresh(r rig) {
	errFull, allHaveRead := errors.New("the wallet is full"), harness.NewBarrier(6)
	added, refused := r.together(6, func(_ *sharded.Store, i int) error {
		wait := sync.OnceFunc(allHaveRead.Wait)
		return r.store.Tx(r.ctx, func(ctx context.Context, tx *sharded.Tx) error {
			_, err := tx.Wallets.Get(ctx, second) // It begins the snapshot.
			wait()
			err = errors.Join(err, errorOf(tx.Wallets.Lock(ctx, first)))
			notes, countErr := shardedmy.New(r.runner).CountNotes(ctx, shardedmy.CountNotesParams{Tenant: low, Wallet: 1})
			if err = errors.Join(err, countErr); err != nil {
				return err
			}
			if notes >= 2 {
				return errFull
			}
			return errorOf(tx.Notes.Insert(ctx, sharded.InsertNoteParams{Tenant: low, ID: int64(i), Wallet: 1}))
		})
	})
	require.Equal(r, 2, added, refused)
	require.Equal(r, "2", r.stored("SELECT count(*) FROM low.notes"))
}

func attemptsRollBack(r rig) {
	bothHoldOne := harness.NewBarrier(2)
	_, err := r.together(2, func(s *sharded.Store, i int) error {
		keys, wait := []sharded.WalletKey{first, second}, sync.OnceFunc(bothHoldOne.Wait)
		return s.Tx(r.ctx, func(ctx context.Context, tx *sharded.Tx) error {
			_, _ = tx.Wallets.AddBalance(ctx, keys[i], "1")
			wait()
			_, _ = tx.Wallets.AddBalance(ctx, keys[1-i], "1")
			return nil
		})
	})
	require.NoError(r, err)

	errOwn := errors.New("the callback's own error")
	require.NoError(r, r.store.Tx(r.ctx, func(ctx context.Context, tx *sharded.Tx) error {
		require.ErrorIs(r, r.store.Tx(ctx, func(ctx context.Context, tx *sharded.Tx) error {
			return errors.Join(errorOf(tx.Wallets.AddBalance(ctx, first, "100")), errOwn)
		}), errOwn)
		return errorOf(tx.Wallets.AddBalance(ctx, first, "1"))
	}))
	require.Equal(r, "3.00,2.00", r.stored("SELECT group_concat(balance ORDER BY id) FROM low.wallets"))
}

func joiningWorks(r rig) {
	db := must(sql.Open("mysql", r.gate.With(single, interpolated, "parseTime=true").DSN))(r)
	defer db.Close()
	runner := must(retry.New(r.ctx, db, retry.Config{}))(r)
	for i := range 8 {
		own := must(db.BeginTx(r.ctx, nil))(r)
		ctx, _ := runner.Join(r.ctx, own)
		must(sharded.New(runner).Wallets.AddBalance(ctx, []sharded.WalletKey{first, elsewhere}[i%2], "1"))(r)
		require.NoError(r, own.Commit())
	}
	require.Equal(r, "4.00", r.stored("SELECT balance FROM high.wallets"))
}

func cancellingWorks(r rig) {
	release := r.hold(first)
	ctx, cancel := context.WithTimeout(r.ctx, 200*time.Millisecond)
	defer cancel()
	require.ErrorIs(r, errorOf(r.store.Wallets.AddBalance(ctx, first, "5")), context.DeadlineExceeded)
	release()
	require.Equal(r, "1.00", must(r.store.Wallets.AddBalance(r.ctx, first, "1"))(r))
}

func (r rig) addChores(tenant, n int64) {
	chores := make([]sharded.InsertChoreParams, n)
	for i := range chores {
		chores[i] = sharded.InsertChoreParams{Tenant: tenant, ID: int64(i)}
	}
	must(r.store.Chores.InsertMany(r.ctx, chores))(r)
}

func claimsHold(r rig) {
	r.addChores(low, 200)
	r.addChores(high, 5)
	var claimed sync.Map
	_, err := r.together(8, func(s *sharded.Store, i int) error {
		for {
			chores, err := s.Chores.ClaimNext(r.ctx, 1+i%3, sharded.ClaimNextChoreParams{Tenant: low})
			for _, chore := range chores {
				if _, twice := claimed.LoadOrStore(chore.ID, true); twice || chore.State != "running" {
					return errors.New("a row was claimed wrongly")
				}
			}
			if err != nil || len(chores) == 0 {
				return err
			}
		}
	})
	require.NoError(r, err)
	for range 8 {
		var level string
		require.NoError(r, r.runner.QueryRowContext(r.ctx, "SELECT @@transaction_isolation").Scan(&level))
		require.Equal(r, "REPEATABLE-READ", level, "a claim's level has stayed with its session")
	}
	require.Equal(r, "200 0", r.stored("SELECT CONCAT((SELECT sum(state = 'running') FROM low.chores), ' ', (SELECT sum(state = 'running') FROM high.chores))"))
}

func spanningIsRefused(r rig) {
	r.addChores(low, 1)
	r.addChores(high, 1)
	both := []sharded.WalletKey{first, elsewhere}
	for i, err := range []error{
		r.store.Tx(r.ctx, func(ctx context.Context, tx *sharded.Tx) error {
			must(tx.Wallets.AddBalance(ctx, first, "1"))(r)
			_, _ = tx.Wallets.AddBalance(ctx, elsewhere, "1")
			return nil
		}),
		r.store.Tx(r.ctx, func(ctx context.Context, tx *sharded.Tx) error {
			must(tx.Wallets.AddBalance(ctx, first, "1"))(r)
			_ = r.store.Tx(ctx, func(ctx context.Context, tx *sharded.Tx) error {
				return errorOf(tx.Wallets.AddBalance(ctx, elsewhere, "1"))
			})
			_, _ = tx.Wallets.AddBalance(ctx, second, "1")
			return nil
		}),
		errorOf(r.store.Wallets.PatchMany(r.ctx, both, wallet.Balance.Add("1"))),
		errorOf(r.store.Chores.ClaimAnywhere(r.ctx, 5)),
		errorOf(r.runner.ExecContext(r.ctx, "UPDATE wallets SET balance = 9")),
	} {
		require.ErrorContains(r, err, "multi-db transaction", i)
	}
	const changed = `SELECT (SELECT sum(balance) FROM low.wallets) + (SELECT sum(balance) FROM high.wallets)
		+ (SELECT sum(state <> 'ready') FROM low.chores) + (SELECT sum(state <> 'ready') FROM high.chores)`
	require.Equal(r, "0.00", r.stored(changed))
}

func ownTablesAreRefused(r rig) {
	r.addChores(low, 1)
	for i, err := range []error{
		errorOf(r.store.Wallets.AddBalance(r.ctx, first, "1", retry.IdempotencyKey("k"))),
		lease.Hold(r.ctx, r.runner, "job", time.Minute, func(context.Context, int64) error { return nil }),
		r.runner.Do(r.ctx, func(ctx context.Context, tx *retry.Tx) error { return pessimistic.LockName(ctx, tx, "job") }),
		errorOf(r.store.Chores.ClaimInOrder(r.ctx, 1, sharded.ClaimInOrderChoreParams{Tenant: low})),
	} {
		require.ErrorContains(r, err, "cannot be used on server", i)
	}
}

// With no sequence, each shard gives out the same ids.
func shardsOwnNumbersMisleadNobody(r rig) {
	for _, tenant := range []int64{low, high} {
		must(r.runner.ExecContext(r.ctx, "INSERT INTO stamps (id, tenant, hits) VALUES (7, ?, ?)", tenant, tenant))(r)
	}
	require.Error(r, errorOf(r.store.Stamps.Get(r.ctx, 7)))
	require.Error(r, errorOf(r.store.Stamps.AddHits(r.ctx, 7, 1)))
	must(r.runner.ExecContext(r.ctx, "INSERT INTO stamps (tenant) VALUES (?)", high))(r)
	require.ErrorContains(r, errorOf(r.store.Stamps.Insert(r.ctx, sharded.InsertStampParams{Tenant: low})), "not unique")
	require.Equal(r, "1 4,0", r.stored("SELECT CONCAT((SELECT group_concat(hits) FROM low.stamps), ' ', (SELECT group_concat(hits) FROM high.stamps))"))
}

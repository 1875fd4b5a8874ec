package faults

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/lease"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/combined"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/lab/gen/untriggered"
	"github.com/sqlock/sqlock/tests/load"
	"github.com/sqlock/sqlock/tests/proxy"
)

const mostMessages = 60

var silences = []proxy.Fault{proxy.SilenceBefore, proxy.SilenceAfter}

// A service has a proxy, a pool and a runner of its own, and closes them when it is done.
type service struct {
	*env
	proxy *proxy.Proxy
}

func newService(e *env, poolSize int, config retry.Config) (_ service, done func()) {
	own := *e
	p, err := proxy.Start(e.Address(e.Front))
	e.Must(err)
	server := e.At(p.Address())
	if e.Driver == "postgres" {
		server = server.With("connect_timeout=5") // Nothing else frees the place of a connection that is silent from the start.
	}
	own.DB, err = e.Open(server)
	e.Must(err)
	own.DB.SetMaxOpenConns(poolSize)
	own.Use(config)
	return service{&own, p}, func() {
		// Each waits for the other's connections: the proxy for the idle ones, and a pgxpool for the silent ones.
		closed := harness.Go(own.DB.Close)
		p.Close()
		_ = closed()
	}
}

func errorOf[T any](_ T, err error) error { return err }

func addOne(a *lab.Account) error { a.Balance++; return nil }

var errRefused = errors.New("the callback refused")

// A kind of call adds 1 to an account if it writes.
type kind struct {
	config retry.Config
	reads  bool
	// cutsCommit has the reply to the first COMMIT lost, so that settling follows.
	cutsCommit bool
	call       func(ctx context.Context, c service, id int64) error
}

var kinds = map[string]kind{
	"Get": {reads: true, call: func(ctx context.Context, c service, id int64) error { return errorOf(c.Lab.Accounts.Get(ctx, id)) }},
	"a statement": {call: func(ctx context.Context, c service, id int64) error {
		return errorOf(c.Runner.ExecContext(ctx, c.SQL("UPDATE accounts SET balance = balance + 1 WHERE id = ?"), id))
	}},
	"Modify": {call: func(ctx context.Context, c service, id int64) error {
		return errorOf(c.Lab.Accounts.Modify(ctx, id, addOne))
	}},
	"Modify with no transaction": {call: func(ctx context.Context, c service, id int64) error {
		return errorOf(untriggered.New(c.Runner).Accounts.Modify(ctx, id, func(a *untriggered.Account) error { a.Balance++; return nil }))
	}},
	"a batch": {call: func(ctx context.Context, c service, id int64) error {
		accounts, holding := combined.New(c.Runner).Accounts, harness.NewGate()
		// The first call takes the turn and writes nothing. The second then makes a batch.
		first := harness.Go(func() error {
			defer func() { go holding.Pass() }()
			return errorOf(accounts.Modify(ctx, id, func(*lab.Account) error { holding.Pass(); return errRefused }))
		})
		<-holding.Reached
		var ended atomic.Bool
		second := harness.Go(func() error { defer ended.Store(true); return errorOf(accounts.AddBalance(ctx, id, 1)) })
		c.AwaitInProcess("the second call is queued", func() bool { return c.Queued() > 0 || ended.Load() })
		holding.Open()
		_ = first()
		return second()
	}},
	"CombinedTx": {call: func(ctx context.Context, c service, id int64) error {
		return combined.New(c.Runner).CombinedTx(ctx, combined.CombinedKeys{Accounts: []int64{id}}, func(tx *combined.CombinedTx) error {
			return errors.Join(errorOf(tx.Accounts.AddBalance(id, 1)), tx.SetReceipt([]byte("paid")))
		}, retry.IdempotencyKey(fmt.Sprint(id)))
	}},
	"Do, with rows, a prepared statement and an inner Do": {call: func(ctx context.Context, c service, id int64) error {
		return c.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
			rows, err := tx.QueryContext(ctx, fmt.Sprintf("SELECT id FROM accounts WHERE id = %d FOR UPDATE", id))
			if err != nil {
				return err
			}
			_ = rows.Close()
			return c.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
				stmt, err := tx.PrepareContext(ctx, harness.Touch(int(id)))
				if err != nil {
					return err
				}
				return errorOf(stmt.ExecContext(ctx))
			})
		})
	}},
	"PatchMany": {call: func(ctx context.Context, c service, id int64) error {
		return errorOf(c.Lab.Accounts.PatchMany(ctx, []int64{id}, lab.AccountColumns.Balance.Add(1)))
	}},
	"Once": {call: func(ctx context.Context, c service, id int64) error {
		_, _, err := retry.Once(ctx, c.Runner, fmt.Sprint(id), nil, func(ctx context.Context, _ *retry.Tx) (int64, error) { return c.Lab.Accounts.AddBalance(ctx, id, 1) })
		return err
	}},
	"a fenced write": {call: func(ctx context.Context, c service, id int64) error {
		return lease.Hold(ctx, c.Runner, fmt.Sprint(id), time.Hour, func(ctx context.Context, _ int64) error {
			return errorOf(c.Runner.ExecContext(ctx, harness.Touch(int(id))))
		})
	}},
	"a rollback": {reads: true, call: func(ctx context.Context, c service, id int64) error {
		return c.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
			return errors.Join(errorOf(tx.ExecContext(ctx, harness.Touch(int(id)))), errRefused)
		})
	}},
	"settling": {config: retry.Config{Ledger: true}, cutsCommit: true,
		call: func(ctx context.Context, c service, id int64) error {
			return c.Runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error {
				return errorOf(tx.ExecContext(ctx, harness.Touch(int(id))))
			})
		}},
}

// silenceEachMessage makes one call for each message that such a call sends.
func (k kind) silenceEachMessage(e *env, nextID func() int64, fault proxy.Fault) {
	// Only its timeout ends settling on a silent connection, so that is kept short.
	k.config.SettleTimeout = 500 * time.Millisecond
	for n := int64(1); n < mostMessages; {
		switch struck, err := k.silenceAt(e, nextID(), n, fault); {
		case struck:
			n++
		case errors.Is(err, sqlock.ErrCommitUnknown) && k.cutsCommit:
			// On a busy machine that time was too short to reach the nth message.
			k.config.SettleTimeout *= 2
			require.Less(e, k.config.SettleTimeout, 10*time.Second, "settling never ends: %v", err)
		default:
			require.True(e, err == nil || errors.Is(err, errRefused), "the call met no silence, and gave: %v", err)
			require.Greater(e, n, int64(1), "no message met silence")
			return
		}
	}
	require.Fail(e, "the call sends too many messages")
}

// silenceAt makes a call whose nth message meets silence, and whose context ends at that moment.
// It reports false if the call sent fewer messages.
func (k kind) silenceAt(e *env, id int64, n int64, fault proxy.Fault) (struck bool, outcome error) {
	c, done := newService(e, 2, k.config)
	defer done()
	ctx, cancel := context.WithCancel(e.Ctx)
	defer cancel()
	var sent atomic.Int64
	var counting atomic.Bool
	counting.Store(!k.cutsCommit)
	c.proxy.Set(&proxy.Rule{Choose: func(message []byte) proxy.Fault {
		switch {
		case proxy.IsCommit(message) && counting.CompareAndSwap(false, true):
			return proxy.CutAfter
		case counting.Load() && sent.Add(1) == n:
			cancel()
			return fault
		}
		return proxy.None
	}})
	var ended atomic.Bool
	wait := harness.Go(func() error { defer ended.Store(true); return k.call(ctx, c, id) })
	e.AwaitInProcess(fmt.Sprintf("the call returns, with silence at message %d", n), ended.Load)
	struck = sent.Load() >= n
	sent.Store(n) // The clean-up goes unharmed.
	e.AwaitInProcess(fmt.Sprintf("the pool has its places back, with silence at message %d", n), func() bool { return c.InUse() == 0 })

	// The lock is free only once the server has ended the silent session.
	locking, stop := context.WithTimeout(e.Ctx, 20*time.Second)
	defer stop()
	var balance int64
	require.NoError(e, e.Other.QueryRowContext(locking, e.SQL("SELECT balance FROM accounts WHERE id = ? FOR UPDATE"), id).Scan(&balance), "message %d", n)
	switch err := wait(); {
	case errors.Is(err, sqlock.ErrCommitUnknown) && !k.reads:
		require.LessOrEqual(e, balance, int64(1))
	case err == nil && !k.reads:
		require.EqualValues(e, 1, balance, "message %d", n)
	default:
		require.Zero(e, balance, "message %d: %v", n, err)
	}
	return struck, wait()
}

func TestEveryCallReturnsWhereverItsConnectionGoesSilent(t *testing.T) {
	harness.On(t, harness.Heavy(t, harness.Plain), func(e *env) {
		silenceEachKind(e, kinds)
	})
}

func TestACallInTurnReturnsWhereverItsConnectionGoesSilent(t *testing.T) {
	underSavepoint := kind{call: func(ctx context.Context, c service, id int64) error {
		keys := combined.CombinedKeys{Accounts: []int64{id, -id}} // The second is missing.
		return combined.New(c.Runner).CombinedTx(ctx, keys, func(tx *combined.CombinedTx) error { return errorOf(tx.Accounts.AddBalance(id, 1)) })
	}}
	harness.On(t, harness.Heavy(t, harness.Plain), func(e *env) {
		addAuditTrigger(e, "accounts")
		silenceEachKind(e, map[string]kind{"ahead": kinds["CombinedTx"], "under a savepoint": underSavepoint})
	})
}

func silenceEachKind(e *env, kinds map[string]kind) {
	e.Install()
	e.Accounts(len(kinds) * len(silences) * mostMessages)
	var ids atomic.Int64
	var running sync.WaitGroup
	for name, k := range kinds {
		for _, fault := range silences {
			running.Go(func() {
				e.Run(fmt.Sprint(name, " ", fault), func(t *testing.T) {
					own := *e
					own.T = t
					k.silenceEachMessage(&own, func() int64 { return ids.Add(1) }, fault)
				})
			})
		}
	}
	running.Wait()
}

func TestConnectingToASilentServerEndsWithTheContext(t *testing.T) {
	harness.On(t, harness.Only(harness.Plain, sqlock.PostgreSQL), func(e *env) {
		p, err := proxy.Start(e.Address(e.Front))
		e.Must(err)
		defer p.Close()
		db, err := e.Open(e.At(p.Address())) // With no connect_timeout.
		e.Must(err)
		defer db.Close()
		db.SetMaxIdleConns(0)
		accounts := lab.New(e.RunnerOn(db, retry.Config{})).Accounts
		if e.Native {
			e.Twin(db).Reset()
		}
		ctx, cancel := context.WithCancel(e.Ctx)
		p.Set(&proxy.Rule{Choose: func([]byte) proxy.Fault { cancel(); return proxy.SilenceBefore }})
		var ended atomic.Bool
		wait := harness.Go(func() error { defer ended.Store(true); return errorOf(accounts.Get(ctx, 1)) })
		e.AwaitInProcess("the call returns", ended.Load)
		require.ErrorIs(e, wait(), context.Canceled)
	})
}

func TestThePoolRecoversFromRollbacksAndCommitsThatAreNeverAnswered(t *testing.T) {
	harness.On(t, harness.All, func(e *env) {
		e.Accounts(2)
		c, done := newService(e, 2, retry.Config{})
		defer done()
		ctx, cancel := context.WithCancel(e.Ctx)
		c.proxy.Set(&proxy.Rule{Choose: func(sent []byte) proxy.Fault {
			if proxy.IsCommit(sent) {
				cancel()
			} else if !proxy.IsRollback(sent) {
				return proxy.None
			}
			return proxy.SilenceBefore
		}})
		// The rollback has no deadline at all.
		errs := harness.Together(2, func(i int) error {
			return c.Runner.Do([]context.Context{ctx, context.Background()}[i], func(ctx context.Context, tx *retry.Tx) error {
				return errors.Join(errorOf(tx.ExecContext(ctx, harness.Touch(i+1))), []error{nil, errRefused}[i])
			})
		})
		require.ErrorIs(e, errs[0], sqlock.ErrCommitUnknown)
		require.ErrorIs(e, errs[1], errRefused)
		c.proxy.Set(nil)
		soon, stop := context.WithTimeout(e.Ctx, 20*time.Second)
		defer stop()
		e.Must(errors.Join(harness.Together(2, func(i int) error { return errorOf(c.Lab.Accounts.AddBalance(soon, int64(i+1), 1)) })...))
	})
}

func TestAHotRowRecoversFromASilentBatch(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(2)
		e.Must(errors.Join(harness.Together(2, func(i int) error {
			id, at := int64(i+1), []func([]byte) bool{proxy.IsBegin, proxy.IsCommit}[i]
			c, done := newService(e, 8, retry.Config{})
			defer done()
			told, accounts := new(load.Tally), combined.New(c.Runner).Accounts
			var struck atomic.Bool
			told.During(e, func(int64) error {
				ctx, cancel := context.WithTimeout(e.Ctx, 500*time.Millisecond)
				defer cancel()
				return errorOf(accounts.AddBalance(ctx, id, 1))
			}, func() {
				c.proxy.Set(proxy.Once(func(sent []byte) bool { return at(sent) && !struck.Swap(true) }, proxy.SilenceBefore, nil))
				e.AwaitInProcess("a connection has gone silent", struck.Load)
			})
			return told.Check(e.Int("SELECT balance FROM accounts WHERE id = ? FOR UPDATE", id))
		})...))
	})
}

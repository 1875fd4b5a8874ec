package suite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/sqlc-dev/pqtype"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/club"
)

func document(text string) pqtype.NullRawMessage {
	return pqtype.NullRawMessage{RawMessage: json.RawMessage(text), Valid: true}
}

func TestCompareAndSwapAndVerifySeeAChangeInAnyColumn(t *testing.T) {
	inClub(t, harness.All, func(c *clubEnv, e *env) {
		params := club.InsertSeatParams{ID: 1, Rating: sql.NullFloat64{Float64: 1234567, Valid: true}, Extras: document(`{"n": 9007199254740993, "a": [1.50]}`)}
		verify := func(row club.Seat) error {
			return c.Tx(e.Ctx, func(ctx context.Context, tx *club.Tx) error { return tx.Seats.Verify(ctx, row) })
		}
		for _, set := range []string{"state = 'FREE'", "state = 'free '", "price = 1.01", "rating = 1234568", "rating = NULL", "shown_at = '2030-01-01'",
			`extras = '{"n": 9007199254740992, "a": [1.50]}'`, "extras = 'null'"} {
			old := must(c.Seats.Put(e.Ctx, params))(e)
			changed := old
			changed.State = "sold"
			e.Exec(e.Other, "UPDATE seats SET "+set)
			require.Equal(e, &sqlock.StaleError{Table: "seats", Key: int64(1)}, errorOf(c.Seats.CompareAndSwap(e.Ctx, old, changed)), set)
			require.ErrorIs(e, verify(old), sqlock.ErrStale, set)
		}

		old := must(c.Seats.Put(e.Ctx, params))(e)
		old.Price, old.Extras = "1", document(`{"a":[1.5],"n":9007199254740993}`) // As a client may send them back.
		e.Must(verify(old))
		changed := old
		changed.State = "sold"
		require.Equal(e, "sold", must(c.Seats.CompareAndSwap(e.Ctx, old, changed))(e).State)
		changed.ID = 2
		require.ErrorContains(e, errorOf(c.Seats.CompareAndSwap(e.Ctx, old, changed)), "id cannot be changed")
		require.ErrorIs(e, errorOf(c.Seats.CompareAndSwap(e.Ctx, changed, changed)), sqlock.ErrNotFound)
		require.ErrorIs(e, verify(changed), sqlock.ErrNotFound)
	})
}

func TestVerifyGoesByTheVersionUnlessOthersIgnoreIt(t *testing.T) {
	inClub(t, harness.Plain, func(c *clubEnv, e *env) {
		c.join(1)
		m, p := c.member(1), must(c.Profiles.Insert(e.Ctx, club.InsertProfileParams{Handle: "a"}))(e)
		e.Exec(e.Other, "UPDATE members SET name = 'unseen'")
		e.Exec(e.Other, "UPDATE profiles SET visits = 1")
		e.Must(c.Tx(e.Ctx, func(ctx context.Context, tx *club.Tx) error {
			require.ErrorIs(e, tx.Profiles.Verify(ctx, p), sqlock.ErrStale)
			e.Must(tx.Members.Verify(ctx, m))
			require.True(e, e.IsLocked("SELECT * FROM members"))
			// The lock is shared.
			return c.Tx(retry.Detach(ctx), func(ctx context.Context, tx *club.Tx) error { return tx.Members.Verify(ctx, m) })
		}))
		require.EqualValues(e, 2, must(c.Members.CompareAndSwap(e.Ctx, c.member(1), c.member(1)))(e).Version)
		err := c.Tx(e.Ctx, func(ctx context.Context, tx *club.Tx) error { return tx.Members.Verify(ctx, m) })
		require.Equal(e, &sqlock.StaleError{Table: "members", Key: int64(1), Expected: 1, Current: 2}, err)
	})
}

// raceAgainst has ours and a statement that ignores the version each add 1, many times, and checks the total.
func raceAgainst(e *env, theirs, total string, ours func() error) {
	const each = 15
	before := e.Int(total)
	e.Must(errors.Join(harness.Together(6, func(i int) (err error) {
		for range each {
			if i%2 == 0 {
				err = errors.Join(err, ours())
			} else {
				err = errors.Join(err, errorOf(e.Other.ExecContext(e.Ctx, theirs)))
			}
		}
		return err
	})...))
	require.Equal(e, before+6*each, e.Int(total))
}

func TestAWriterThatIgnoresTheVersionLosesNothingBesideALockOrCompareAndSwap(t *testing.T) {
	inClub(t, harness.Plain, func(c *clubEnv, e *env) {
		const theirs, total = "UPDATE profiles SET visits = visits + 1", "SELECT visits FROM profiles"
		must(c.Profiles.Insert(e.Ctx, club.InsertProfileParams{Handle: "a"}))(e)
		raceAgainst(e, theirs, total, func() error {
			return errorOf(c.Profiles.Modify(e.Ctx, "a", func(p *club.Profile) error { p.Visits++; return nil }))
		})
		raceAgainst(e, theirs, total, func() error {
			return c.Tx(e.Ctx, func(ctx context.Context, tx *club.Tx) error {
				old, err := tx.Profiles.Get(ctx, "a")
				changed := old
				changed.Visits++
				return errors.Join(err, errorOf(tx.Profiles.CompareAndSwap(ctx, old, changed)))
			})
		})
	})
}

// versionTriggers returns what the generator prints for each engine.
var versionTriggers = sync.OnceValues(func() (map[string]string, error) {
	root, err := scratch.Root()
	scripts := map[string]string{}
	for _, engine := range []string{"postgresql", "mysql", "sqlite"} {
		command := exec.CommandContext(context.Background(), "go", "run", ".", "schema", "--engine", engine, "--version-triggers", "-f", filepath.Join(root, "tests/lab/club.yaml"))
		command.Dir, command.Env = filepath.Join(root, "cmd/sqlock"), append(command.Environ(), "GOWORK=off")
		script, runErr := command.Output()
		scripts[engine], err = string(script), errors.Join(err, runErr)
	}
	return scripts, err
})

func TestWithVersionTriggersAWriterThatIgnoresTheVersionLosesNothing(t *testing.T) {
	scripts, err := versionTriggers() // It may have to build the generator, which takes longer than a test may.
	require.NoError(t, err)
	inClub(t, harness.Direct(harness.Plain), func(c *clubEnv, e *env) {
		script := scripts[e.Database.Engine()]
		e.Alter(script + script) // It can be run again.
		c.join(1)
		old := c.member(1)
		e.Exec(e.Other, "UPDATE members SET name = 'theirs'")
		e.Exec(e.Other, "UPDATE members SET version = 1") // As a writer of whole rows would.
		require.Equal(e, &sqlock.StaleError{Table: "members", Key: int64(1), Expected: 1, Current: 3}, errorOf(c.Members.Update(e.Ctx, old)))
		require.EqualValues(e, 4, must(c.Members.Patch(e.Ctx, 1))(e).Version)

		raise := func(m *club.Member) error { m.Allowance++; return nil }
		raceAgainst(e, "UPDATE members SET allowance = allowance + 1", "SELECT allowance FROM members", func() error {
			return errorOf(c.Members.With(retry.MaxAttempts(20)).Modify(e.Ctx, 1, raise))
		})

		batches := new(batchCounter)
		c.use(retry.Config{Observer: batches})
		release := harness.Occupy(e, c.Members, 1)
		var waits []func() (string, error)
		for range 3 {
			waits = append(waits, harness.Enqueue(e.Ctx, e, func(ctx context.Context) (string, error) { return c.Members.AddBalance(ctx, 1, "0.5") }))
		}
		release()
		for _, wait := range waits {
			must(wait())(e)
		}
		require.EqualValues(e, 3, batches.calls.Load(), "the triggers do not keep calls from combining")
		require.EqualValues(e, 4+90+3, c.member(1).Version)
	})
}

func TestCompareAndSwapTakesAnotherSpellingOfWhatOnlyPgxCanEncode(t *testing.T) {
	onNative(t, harness.Direct(harness.NativeOnly(harness.Plain)), func(e *nativeEnv) {
		e.Exec(e.Other, "INSERT INTO tills (id, hours, tips) VALUES (2, '[1,3)', '{1.50}')")
		old := must(e.store.Tills.Get(e.Ctx, 2))(e.env)
		old.Hours.Upper.Int32, old.Hours.UpperType = 2, pgtype.Inclusive
		e.Must(old.Tips[0].Scan("1.5"))
		old = must(e.store.Tills.CompareAndSwap(e.Ctx, old, old))(e.env)
		e.Must(old.Tips[0].Scan("1.51"))
		require.ErrorIs(e, errorOf(e.store.Tills.CompareAndSwap(e.Ctx, old, old)), sqlock.ErrStale)
	})
}

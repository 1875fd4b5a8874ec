package suite

import (
	"database/sql"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/observe"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/books"
	"github.com/sqlock/sqlock/tests/lab/gen/usual"
)

// These tests are of what a batch might foresee wrongly, with no sign of it in the rows that it leaves.

var postgresPlain = harness.Only(harness.Plain, sqlock.PostgreSQL)

func TestACombinedCallSeesWhatATriggerDidThoughALaterWriteUndoesIt(t *testing.T) {
	const flag = "NEW.label = CASE WHEN NEW.moves = OLD.moves THEN NEW.label WHEN NEW.moves < 0 THEN 'overdrawn' ELSE 'none' END;"
	const unflag = "UPDATE funds SET label = 'none' WHERE id = NEW.fund_id;"
	for name, undo := range map[string]combinedCall{"a counter": onFunds(func(tx *books.CombinedTx) error {
		return errorOf(tx.Funds.AddMoves(1, 2))
	}, 1), "another table's trigger": postingTo(1, 1)} {
		t.Run(name, func(t *testing.T) {
			harness.On(t, harness.Plain, func(e *env) {
				withFunds(e, 1)
				e.Alter(trigger{"funds", "BEFORE UPDATE", flag, "SET " + flag}.sql(e) + trigger{"postings", "AFTER INSERT", unflag, unflag}.sql(e))
				var seen books.Fund
				overdraw := onFunds(func(tx *books.CombinedTx) (err error) {
					seen, err = tx.Funds.Modify(1, func(f *books.Fund) error { f.Moves = -1; return nil })
					return err
				}, 1)
				e.Must(errors.Join(inOneBatch(e, overdraw, undo)...))
				require.Equal(e, []string{"overdrawn", "none"}, []string{seen.Label, fund(e, 1).Label})
			})
		})
	}
}

func TestAModifyThatHasToRunStepwiseKeepsWhatATriggerOfAnotherRowDid(t *testing.T) {
	harness.On(t, postgresPlain, func(e *env) {
		const crowd = 13 // With one more than half the pool, calls on different rows share a transaction.
		withFunds(e, 2+crowd)
		e.Alter("UPDATE funds SET label = id; ALTER TABLE funds ADD UNIQUE (label);" +
			trigger{table: "funds", when: "AFTER UPDATE", postgres: "UPDATE funds SET moves = moves + 100 WHERE id = 1 AND NEW.id = 2;"}.sql(e))
		e.SetTurn(time.Hour)
		funds, gate := books.New(e.Runner).Funds, harness.NewGate()
		var entered atomic.Int64
		var waits []func() error
		for n := range int64(crowd) {
			waits = append(waits, harness.Go(func() error {
				return errorOf(funds.Modify(e.Ctx, 3+n, func(*books.Fund) error { entered.Add(1); gate.Pass(); return nil }))
			}))
			e.AwaitInProcess("the call has come", func() bool { return entered.Load() > n })
		}
		child := harness.Enqueue(e.Ctx, e, modifying(funds, 2, func(f *books.Fund) error { f.Moves++; return nil }))
		parent := harness.Enqueue(e.Ctx, e, modifying(funds, 1, func(f *books.Fund) error { f.Moves, f.Label = f.Moves+1, "new"; return nil }))
		gate.Open()
		e.Must(errors.Join(append(awaitAll(waits), errorOf(child()), errorOf(parent()))...))
		require.EqualValues(e, 101, fund(e, 1).Moves)
	})
}

func TestTheSharedClockFailsNoWriteToAHistoryTable(t *testing.T) {
	const keep = "INSERT INTO history (id) VALUES (NEW.id);"
	harness.On(t, harness.Plain, func(e *env) {
		withClients(e)
		e.Alter("CREATE TABLE history (id bigint, at timestamp(6) DEFAULT CURRENT_TIMESTAMP(6), PRIMARY KEY (id, at));" + trigger{"clients", "AFTER UPDATE", keep, keep}.sql(e))
		pay := func(tx *usual.CombinedTx) error { return errorOf(tx.Clients.AddBalance(1, "1")) }
		e.Must(errors.Join(onClients(e, pay, pay)...))
		require.EqualValues(e, 2, e.Int("SELECT count(*) FROM history"))
	})
}

func TestACombinedModifyReturnsTheTimeThatARunningClockStored(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		withClients(e)
		e.Alter("DROP TRIGGER stamp" + e.Pick(" ON clients;", ";") +
			trigger{"clients", "BEFORE UPDATE", "NEW.updated_at := clock_timestamp();", "SET NEW.updated_at = SYSDATE(6);"}.sql(e))
		var got usual.Client
		e.Must(onClients(e, func(tx *usual.CombinedTx) (err error) {
			got, err = tx.Clients.Modify(1, func(c *usual.Client) error { c.Standing = "active"; return nil })
			return err
		})[0])
		require.Equal(e, must(usual.New(e.Runner).Clients.Get(e.Ctx, 1))(e), got)
	})
}

func TestATimeThatReplacesANullComesInTheSessionsZone(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, harness.Direct(harness.Plain), func(e *env) {
		counter := withClients(e)
		e.Alter("ALTER TABLE clients ADD CONSTRAINT in_order CHECK (paid_at <= updated_at)")
		e.DB = e.Pool(e.Database.With(e.Pick("timezone=America/New_York", "loc=America%2FNew_York")))
		e.Use(retry.Config{Observer: counter})
		var got usual.Client
		e.Must(onClients(e, func(tx *usual.CombinedTx) (err error) {
			got, err = tx.Clients.Modify(1, func(c *usual.Client) error {
				c.PaidAt = sql.NullTime{Time: time.Date(2021, 5, 7, 3, 8, 0, 0, time.UTC), Valid: true}
				return nil
			})
			return err
		})[0])
		stored := must(usual.New(e.Runner).Clients.Get(e.Ctx, 1))(e)
		require.Equal(e, stored.PaidAt.Time.Format(time.RFC3339), got.PaidAt.Time.Format(time.RFC3339))
		require.Equal(e, 2, counter.went(observe.Merged, ""), counter)
	})
}

func TestCodeThatCouldTellASharedTransactionIsFoundWhereverItHides(t *testing.T) {
	afterUpdate := func(body string) trigger { return trigger{table: "funds", when: "AFTER UPDATE", postgres: body} }
	harness.On(t, pqTargets, func(e *env) {
		withFunds(e, 1)
		e.Alter(`CREATE SCHEMA util; CREATE TABLE util.log (tx bigint DEFAULT txid_current());
			CREATE DOMAIN stamp AS bigint DEFAULT txid_current(); CREATE DOMAIN own_stamp AS stamp; CREATE TABLE stamps (tx own_stamp);
			CREATE TABLE carts (id int PRIMARY KEY); CREATE TABLE items (cart int REFERENCES carts ON DELETE CASCADE);` +
			trigger{table: "items", when: "AFTER DELETE", postgres: "NOTIFY gone;"}.sql(e))
		for script, want := range map[string]observe.Way{
			afterUpdate("INSERT INTO log DEFAULT VALUES;").sql(e) + "ALTER FUNCTION funds_after_update SET search_path = util": observe.Singly,
			afterUpdate("-- once\nSET LOCAL app.seen = 1;").sql(e):                                                             observe.Singly,
			afterUpdate("INSERT INTO stamps DEFAULT VALUES;").sql(e):                                                           observe.Singly,
			afterUpdate("DELETE FROM carts;").sql(e):                                                                           observe.Singly,
			afterUpdate("PERFORM 1; -- no need to notify\n").sql(e):                                                            observe.InTurn,
		} {
			e.Alter("DROP FUNCTION IF EXISTS funds_after_update CASCADE;" + script)
			counter := new(commitCounter)
			e.Use(retry.Config{Observer: counter})
			e.Must(moving(1).run(e.Ctx, e))
			require.Equal(e, 1, counter.went(want, "funds_after_update"), "%s: %v", script, counter)
		}
	})
}

func TestATriggersRowCannotHaveItsParentFromALaterInsert(t *testing.T) {
	const note = "INSERT INTO notes (reference) VALUES ('later');"
	harness.On(t, harness.Plain, func(e *env) {
		withFunds(e, 1)
		e.Alter("CREATE TABLE notes (reference varchar(40), FOREIGN KEY (reference) REFERENCES transfers (reference));" + trigger{"funds", "AFTER UPDATE", note, note}.sql(e))
		require.ErrorIs(e, onFunds(func(tx *books.CombinedTx) error {
			_, err := tx.Funds.AddMoves(1, 1)
			tx.Transfers.Insert(books.InsertTransferParams{Reference: "later", Amount: "0"})
			return err
		}, 1).run(e.Ctx, e), sqlock.ErrForeignKey)
	})
}

func TestTheCheckOfADomainUnderADomainSeesTheEarlierCallsRows(t *testing.T) {
	harness.On(t, postgresPlain, func(e *env) {
		withFunds(e, 1)
		e.Alter(`CREATE FUNCTION few() RETURNS boolean LANGUAGE sql STABLE AS $$ SELECT count(*) < 2 FROM postings $$;
			CREATE DOMAIN rare AS bigint CHECK (few()); CREATE DOMAIN rare_id AS rare; ALTER TABLE postings ALTER fund_id TYPE rare_id`)
		require.Equal(e, 2, count(inOneBatch(e, slices.Repeat([]combinedCall{postingTo(1, 1)}, 4)...), sqlock.ErrCheck))
	})
}

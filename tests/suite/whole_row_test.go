package suite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/lab/gen/live"
)

func TestWholeRowWritesKeepWhatTheGoTypesLack(t *testing.T) {
	onLiveTables(t, harness.All, func(e *env, s *live.Store) {
		unseen := stored(e, "share, notice", "meters")
		for i, write := range []func(m live.Meter) error{
			func(m live.Meter) error { return errorOf(s.Meters.Update(e.Ctx, m)) },
			func(m live.Meter) error {
				return errorOf(s.Meters.Modify(e.Ctx, 1, func(now *live.Meter) error { *now = m; return nil }))
			},
			func(m live.Meter) error {
				return errorOf(s.Meters.CompareAndSwap(e.Ctx, must(s.Meters.Get(e.Ctx, 1))(e), m))
			},
			func(m live.Meter) error {
				row := live.InsertMeterParams{ID: 1, Note: m.Note, Taken: m.Taken, Due: m.Due, Share: m.Share, Terms: m.Terms, Notice: m.Notice}
				return errorOf(s.Meters.Put(e.Ctx, row))
			},
		} {
			for _, editsJSON := range []bool{false, true} {
				meter := must(s.Meters.Get(e.Ctx, 1))(e)
				meter.Note, meter.Terms.Breakfast = fmt.Sprint(i), meter.Terms.Breakfast != editsJSON
				e.Must(write(meter))
				require.Equal(e, meter.Terms, must(s.Meters.Get(e.Ctx, 1))(e).Terms)
				require.Equal(e, unseen+meter.Note, stored(e, "share, notice, note", "meters"), i)
				require.Contains(e, stored(e, "terms", "meters"), "9007199254740993", i)
			}
		}
	})
}

func TestPutKeepsAComputedDefaultAndResetsAConstantOne(t *testing.T) {
	onLiveTables(t, harness.All, func(e *env, s *live.Store) {
		e.Exec(e.Other, "UPDATE marks SET created_at = '2020-01-02 12:00:00'")
		mark := must(s.Marks.Put(e.Ctx, live.InsertMarkParams{ID: 1, Token: "b"}))(e)
		require.Equal(e, []int{2020, 0}, []int{mark.CreatedAt.Year(), int(mark.Hits)})
	})
}

func TestEveryWriteReturnsWhatItsAfterTriggerHasStored(t *testing.T) {
	onLiveTables(t, harness.Only(harness.All, sqlock.PostgreSQL), func(e *env, s *live.Store) {
		e.Alter(`CREATE FUNCTION restamp() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN UPDATE marks SET held_until = clock_timestamp() WHERE id = NEW.id; RETURN NULL; END'`)
		check := func(got live.Mark, err error) {
			e.Helper()
			e.Must(err)
			require.True(e, must(s.Marks.Get(e.Ctx, got.ID))(e).HeldUntil.Time.Equal(got.HeldUntil.Time))
		}
		first := func(rows []live.Mark, err error) (live.Mark, error) { return must(rows, err)(e)[0], nil }
		hit := live.MarkColumns.Hits.Add(1)
		id := int64(1)
		another := func() live.InsertMarkParams { id++; return live.InsertMarkParams{ID: id, Token: fmt.Sprint(id)} }
		writes := []func(){
			func() { check(s.Marks.Insert(e.Ctx, another())) },
			func() { check(first(s.Marks.InsertMany(e.Ctx, []live.InsertMarkParams{another()}))) },
			func() { check(s.Marks.Put(e.Ctx, another())) },
			func() { made, _, err := s.Marks.GetOrInsert(e.Ctx, another()); check(made, err) },
			func() { check(s.Marks.Patch(e.Ctx, 1, hit)) },
			func() { check(first(s.Marks.PatchMany(e.Ctx, []int64{1}, hit))) },
			func() { check(s.Marks.Modify(e.Ctx, 1, func(m *live.Mark) error { m.Hits++; return nil })) },
			func() { check(first(s.Marks.ClaimUnseen(e.Ctx, 1))) },
		}
		for _, before := range []string{"", "CREATE TRIGGER older BEFORE UPDATE ON marks FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();"} {
			for _, write := range writes {
				// The trigger is newer than what the runner knows.
				e.Alter("DROP TRIGGER IF EXISTS restamp ON marks; DROP TRIGGER IF EXISTS older ON marks;" + before)
				e.Use(retry.Config{})
				s = live.New(e.Runner)
				must(s.Marks.Patch(e.Ctx, 1, hit))(e)
				e.Alter("CREATE TRIGGER restamp AFTER INSERT OR UPDATE OF hits ON marks FOR EACH ROW EXECUTE FUNCTION restamp()")
				write()
			}
		}
		for _, write := range writes {
			e.Use(retry.Config{})
			s = live.New(e.Runner)
			write()
		}
	})
}

func TestAWriteReturnsWhatATriggerStoredThatItsOldSnapshotCannotSee(t *testing.T) {
	onLiveTables(t, harness.Only(harness.Plain, sqlock.PostgreSQL), func(e *env, s *live.Store) {
		writes := []func(context.Context) (live.Mark, error){
			func(ctx context.Context) (live.Mark, error) {
				return s.Marks.Patch(ctx, 1, live.MarkColumns.Hits.Add(1))
			},
			func(ctx context.Context) (live.Mark, error) {
				return s.Marks.Insert(ctx, live.InsertMarkParams{ID: 2, Token: "b"})
			},
		}
		addTrigger := func(_ context.Context, e *env) error {
			e.Alter(trigger{table: "marks", when: "AFTER INSERT OR UPDATE OF hits", postgres: "UPDATE marks SET held_until = now() WHERE id = NEW.id;"}.sql(e))
			return nil
		}
		e.Must(errorOf(runSteps(e, inOrder(statement("SELECT pg_sleep(1.01)"), addTrigger, func(ctx context.Context, e *env) error {
			for _, write := range writes {
				require.True(e, must(write(ctx))(e).HeldUntil.Valid)
			}
			return nil
		}), retry.Isolation(sql.LevelRepeatableRead))))
	})
}

func TestAWriteThatANewTriggerUndoesIsAnErrorAtOnce(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Accounts(1)
		freeze := e.Pick(`CREATE OR REPLACE FUNCTION freeze_it() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.balance = OLD.balance; RETURN NEW; END';
			CREATE TRIGGER frozen BEFORE UPDATE ON accounts FOR EACH ROW EXECUTE FUNCTION freeze_it()`,
			"CREATE TRIGGER frozen BEFORE UPDATE ON accounts FOR EACH ROW SET NEW.balance = OLD.balance",
			"CREATE TRIGGER frozen BEFORE UPDATE ON accounts BEGIN SELECT RAISE(IGNORE); END")
		for name, debit := range map[string]bookingStep{
			"Add": func(ctx context.Context, e *env) error { return errorOf(e.Lab.Accounts.AddBalance(ctx, 1, -10)) },
			"Modify": func(ctx context.Context, e *env) error {
				return errorOf(e.Lab.Accounts.Modify(ctx, 1, func(a *lab.Account) error { a.Balance -= 10; return nil }))
			},
		} {
			e.Use(retry.Config{})
			e.Must(debit(e.Ctx, e))
			e.Alter(freeze)
			require.ErrorContains(e, errorOf(runSteps(e, debit)), "a trigger", name)
			require.ErrorContains(e, debit(e.Ctx, e), "a trigger", name)
			e.Alter("DROP TRIGGER frozen" + e.Pick(" ON accounts", ""))
		}
	})
}

func TestInsertNeverReturnsTheOlderRowThatATriggerMovedItsOwnAwayFrom(t *testing.T) {
	onLiveTables(t, mysqlTargets, func(e *env, s *live.Store) {
		e.Exec(e.Other, "INSERT INTO slugs VALUES ('plan', 'someone else')")
		e.Alter(`CREATE TRIGGER free_slug BEFORE INSERT ON slugs FOR EACH ROW
			SET NEW.slug = IF(EXISTS (SELECT 1 FROM slugs WHERE slug = NEW.slug), CONCAT(NEW.slug, '-2'), NEW.slug)`)
		for _, first := range []bookingStep{nothing, openTicket} {
			for _, most := range []int{1, 2} {
				var slug live.Slug
				insert := func(ctx context.Context, _ *env) (err error) {
					slug, err = s.Slugs.Insert(ctx, live.InsertSlugParams{Slug: "plan"})
					return err
				}
				if _, err := runSteps(e, inOrder(first, insert), retry.MaxAttempts(most)); err == nil {
					require.Equal(e, "plan-2", slug.Slug)
					e.Must(s.Slugs.DeleteByKey(e.Ctx, slug.Slug))
				}
				require.EqualValues(e, 1, e.Int("SELECT count(*) FROM slugs"))
			}
		}
	})
}

func TestInsertNeverReturnsARowThatTookItsKeyWhileItsTriggerRan(t *testing.T) {
	onLiveTables(t, mysqlTargets, func(e *env, s *live.Store) {
		e.Accounts(1)
		e.Alter(`CREATE TRIGGER free_slug BEFORE INSERT ON slugs FOR EACH ROW IF NEW.owner = 'nobody' THEN
			UPDATE accounts SET balance = balance WHERE id = 1; SET NEW.slug = CONCAT(NEW.slug, '-2'); END IF`)
		var slug live.Slug
		insert := func(ctx context.Context, _ *env) (err error) {
			slug, err = s.Slugs.Insert(ctx, live.InsertSlugParams{Slug: "plan"})
			return err
		}
		for name, run := range map[string]func() error{
			"alone":   func() error { return insert(e.Ctx, e) },
			"in a Do": func() error { return errorOf(runSteps(e, insert)) },
			"joined":  func() error { return joinSteps(e, func(*sql.Tx) bookingStep { return insert }) },
		} {
			other := e.Hold(harness.Touch(1))
			wait := harness.Go(run)
			e.AwaitWaiters(1)
			e.Exec(other, "INSERT INTO slugs VALUES ('plan', 'someone else')")
			e.Must(other.Commit())
			if wait() == nil {
				require.Equal(e, "plan-2", slug.Slug, name)
				e.Must(s.Slugs.DeleteByKey(e.Ctx, slug.Slug))
			}
			require.EqualValues(e, 1, e.Int("SELECT count(*) FROM slugs"), name)
			e.Exec(e.Other, "DELETE FROM slugs")
		}
	})
}

func TestAnInsertBetweenLocksBeginsNoSnapshotWhereNoAttemptCanFollow(t *testing.T) {
	onLiveTables(t, mysqlTargets, func(e *env, s *live.Store) {
		e.Must(s.Tx(e.Ctx, func(ctx context.Context, tx *live.Tx) error {
			must(tx.Meters.Lock(ctx, 1))(e)
			must(tx.Slugs.Insert(ctx, live.InsertSlugParams{Slug: "a"}))(e)
			must(tx.Marks.Lock(ctx, 1))(e)
			return errorOf(tx.Slugs.Get(ctx, "a"))
		}, retry.MaxAttempts(1)))
	})
}

func TestAnInsertThatWaitsForADeleteOfItsKeySucceedsThoughTriggersAreHidden(t *testing.T) {
	harness.NeedsMoreRights(t)
	onLiveTables(t, mysqlTargets, func(e *env, _ *live.Store) {
		e.Exec(e.Other, "INSERT INTO slugs (slug) VALUES ('a')")
		s, row := live.New(e.RunnerOn(e.Pool(e.RowsOnlyAccount()), retry.Config{})), live.InsertSlugParams{Slug: "a"}
		for _, insert := range []func() error{
			func() error { return errorOf(s.Slugs.Insert(e.Ctx, row)) }, func() error { return errorOf(s.Slugs.Put(e.Ctx, row)) },
		} {
			other := e.Hold("DELETE FROM slugs WHERE slug = 'a'")
			wait := harness.Go(insert)
			e.AwaitWaiters(1)
			e.Must(other.Commit())
			e.Must(wait())
		}
	})
}

// Of the grants on databases that match, MySQL applies only the most specific.
func TestATriggerThatAWiderGrantWouldShowStillFiresForEachCall(t *testing.T) {
	harness.NeedsMoreRights(t)
	onLiveTables(t, harness.Only(harness.Plain, sqlock.MySQL), func(e *env, _ *live.Store) {
		account := e.RowsOnlyAccount()
		user := must(mysql.ParseDSN(account.DSN))(e).User
		e.Alter("GRANT ALL ON `sqlock%`.* TO " + user + `;
			CREATE TRIGGER audited AFTER UPDATE ON meters FOR EACH ROW INSERT INTO tickets (open) VALUES (true)`)
		s := live.New(e.RunnerOn(e.Pool(account), retry.Config{}))
		e.Must(errors.Join(harness.Together(40, func(int) error { return errorOf(s.Meters.AddAmount(e.Ctx, 1, "1")) })...))
		require.EqualValues(e, 40, e.Int("SELECT count(*) FROM tickets"))
	})
}

func TestATriggerThatIsNewOnOnePartitionCountsAtOnce(t *testing.T) {
	harness.On(t, postgresTargets, func(e *env) {
		e.Alter(`DROP TABLE accounts CASCADE;
			CREATE TABLE accounts (id bigint PRIMARY KEY, owner text NOT NULL DEFAULT '', balance bigint NOT NULL DEFAULT 0, version bigint NOT NULL DEFAULT 1)
				PARTITION BY RANGE (id);
			CREATE TABLE all_accounts PARTITION OF accounts DEFAULT;
			CREATE FUNCTION divert() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audits VALUES (random(), 1); RETURN NULL; END'`)
		e.Accounts(1)
		for range 2 {
			must(e.Lab.Accounts.Modify(e.Ctx, 1, deposit(1)))(e)
		}
		e.Alter("CREATE TRIGGER divert BEFORE UPDATE ON all_accounts FOR EACH ROW EXECUTE FUNCTION divert()")
		require.ErrorContains(e, errorOf(e.Lab.Accounts.Modify(e.Ctx, 1, deposit(1))), "a trigger")
		require.Zero(e, e.Int("SELECT count(*) FROM audits"))
	})
}

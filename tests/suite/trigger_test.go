package suite

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/optlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/hostile"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/lab/money"
)

// A trigger has its body for each engine. A table has at most one for each time and event.
type trigger struct{ table, when, postgres, mysql string }

func triggerName(table, when string) string {
	return strings.ToLower(table + "_" + strings.Join(strings.Fields(when)[:2], "_"))
}

var (
	mysqlIf   = regexp.MustCompile(`^IF (.*) THEN (.*) END IF;$`)
	mysqlSet  = regexp.MustCompile(`SET (NEW\..*?);`)
	newColumn = regexp.MustCompile(`(^|, )NEW\.(\w+ =)`)
)

// forSQLite respells MySQL's body. SQLite's triggers cannot set the new row, so they write it again afterwards.
func (t trigger) forSQLite() string {
	when, condition, body := t.when, "TRUE", t.mysql
	if t.postgres == "RETURN NULL;" {
		body = "SELECT RAISE(IGNORE);"
	}
	if parts := mysqlIf.FindStringSubmatch(body); parts != nil {
		condition, body = parts[1], parts[2]
	}
	body = strings.NewReplacer("SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'overdrawn'", "SELECT RAISE(ABORT, 'overdrawn')",
		"SIGNAL SQLSTATE '45000'", "SELECT RAISE(ABORT, 'refused')").Replace(body)
	body = mysqlSet.ReplaceAllStringFunc(body, func(set string) string {
		when = strings.Replace(when, "BEFORE", "AFTER", 1)
		return "UPDATE " + t.table + " SET " + newColumn.ReplaceAllString(set[len("SET "):len(set)-1], "$1$2") + " WHERE rowid = NEW.rowid;"
	})
	return fmt.Sprintf("CREATE TRIGGER %s %s ON %s WHEN %s BEGIN %s END;", triggerName(t.table, t.when), when, t.table, condition, body)
}

func (t trigger) sql(e *env) string {
	if e.SQLite() {
		return t.forSQLite()
	}
	return fmt.Sprintf(e.Pick(
		`CREATE OR REPLACE FUNCTION %[1]s() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN %[4]s RETURN NEW; END $$;
		CREATE TRIGGER %[1]s %[3]s ON %[2]s FOR EACH ROW EXECUTE FUNCTION %[1]s();`,
		"CREATE TRIGGER %[1]s %[3]s ON %[2]s FOR EACH ROW BEGIN %[4]s END;"),
		triggerName(t.table, t.when), t.table, t.when, e.Pick(t.postgres, t.mysql))
}

func dropTriggers(e *env, tables ...string) (script string) {
	for _, table := range tables {
		for _, when := range []string{"BEFORE UPDATE", "AFTER UPDATE"} {
			script += "DROP TRIGGER IF EXISTS " + triggerName(table, when) + e.Pick(" ON "+table, "") + ";"
		}
	}
	return script
}

func auditing(table string) trigger {
	body := "INSERT INTO firings (row_id, what) VALUES (NEW.id, CONCAT('" + table + " ', OLD.units, ' ', NEW.units, ' ', NEW.balance));"
	return trigger{table, "AFTER UPDATE", body, body}
}

// eachAccount runs a test as an account that sees triggers and, on MySQL and MariaDB, as one that does not.
func eachAccount(t *testing.T, prepare, test func(e *env)) {
	t.Run("owner", func(t *testing.T) { harness.Each(t, func(e *env) { prepare(e); test(e) }) })
	t.Run("no rights but to rows", func(t *testing.T) {
		harness.On(t, mysqlTargets, func(e *env) {
			prepare(e)
			e.DB = e.Pool(e.RowsOnlyAccount())
			e.Use(retry.Config{})
			test(e)
		})
	})
}

func TestAWriteThatChangesNothingFiresItsTriggersOnce(t *testing.T) {
	eachAccount(t, func(e *env) {
		e.AddHostileTables()
		e.Alter("INSERT INTO purses VALUES (1, 5, 7);" + auditing("purses").sql(e))
	}, func(e *env) {
		purses, units := hostile.New(e.Runner).Purses, int32(7)
		must(purses.Patch(e.Ctx, 1, hostile.PurseColumns.Units.To(7)))(e)
		must(purses.Put(e.Ctx, hostile.InsertPurseParams{ID: 1, Balance: money.Cents(500), Units: &units}))(e)
		must(purses.AddUnits(e.Ctx, 1, 0))(e)
		require.EqualValues(e, 3, e.Int("SELECT count(*) FROM firings"))
	})
}

// requireUndone makes a write inside a Do that ignores its error. Nothing of that Do may commit.
func requireUndone(e *env, name string, write func(ctx context.Context) error) {
	e.Helper()
	require.ErrorContains(e, write(e.Ctx), "a trigger", name)
	require.ErrorContains(e, e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
		e.Must(e.Audit(ctx, tx, name))
		_ = write(ctx)
		return nil
	}), "a trigger", name)
	require.Empty(e, e.Audits())
}

func TestAWriteThatATriggerUndoesIsAnError(t *testing.T) {
	eachAccount(t, func(e *env) {
		e.Accounts(1)
		e.Alter("INSERT INTO tallies VALUES (1, 3, 'kept'); INSERT INTO tasks (id, queue, a, b) VALUES (1, 'q', 1, 2); INSERT INTO documents (id, tenant) VALUES (1, 1);" +
			trigger{"accounts", "BEFORE UPDATE", "NEW.balance := OLD.balance;", "SET NEW.balance = OLD.balance;"}.sql(e) +
			trigger{"tallies", "BEFORE UPDATE", "RETURN NULL;", "SET NEW.hits = OLD.hits, NEW.label = OLD.label;"}.sql(e) +
			trigger{"tasks", "BEFORE UPDATE", "RETURN OLD;", "SET NEW.version = OLD.version;"}.sql(e) +
			trigger{"documents", "BEFORE UPDATE", "NEW.gone := false;", "SET NEW.gone = false;"}.sql(e))
	}, func(e *env) {
		T := lab.TallyColumns
		for name, write := range map[string]func(ctx context.Context) error{
			"a counter beside a version": func(ctx context.Context) error { return errorOf(e.Lab.Accounts.AddBalance(ctx, 1, 5)) },
			"Modify of that counter":     func(ctx context.Context) error { return errorOf(e.Lab.Accounts.Modify(ctx, 1, deposit(5))) },
			"a counter":                  func(ctx context.Context) error { return errorOf(e.Lab.Tallies.AddHits(ctx, 1, 5)) },
			"a text":                     func(ctx context.Context) error { return errorOf(e.Lab.Tallies.Patch(ctx, 1, T.Label.To("other"))) },
			"a longer text":              func(ctx context.Context) error { return errorOf(e.Lab.Tallies.Patch(ctx, 1, T.Label.To("KEPT too"))) },
			"a version":                  func(ctx context.Context) error { return errorOf(e.Lab.Tasks.Patch(ctx, 1)) },
			"a soft deletion":            func(ctx context.Context) error { return e.Lab.Documents.DeleteByKey(ctx, documentKey) },
			"a claim": func(ctx context.Context) error {
				return errorOf(e.Lab.Tasks.ClaimSwap(ctx, 1, lab.ClaimSwapTaskParams{Queue: "q"}))
			},
		} {
			requireUndone(e, name, write)
		}
		require.Equal(e, lab.Tally{ID: 1, Hits: 3, Label: "kept"}, must(e.Lab.Tallies.Patch(e.Ctx, 1, T.Label.To("kept"), T.Hits.To(3)))(e), "it is as asked")
	})
}

func TestADeleteThatATriggerTurnsIntoAnUpdateIsRolledBack(t *testing.T) {
	harness.On(t, postgresTargets, func(e *env) {
		e.Accounts(1)
		e.Alter(trigger{table: "accounts", when: "BEFORE DELETE", postgres: "UPDATE accounts SET owner = 'gone', version = version + 1 WHERE id = OLD.id; RETURN NULL;"}.sql(e))
		row := account(e, 1)
		requireUndone(e, "Delete", func(ctx context.Context) error { return e.Lab.Accounts.Delete(ctx, row) })
		require.Equal(e, row, account(e, 1))
	})
}

func TestInsertNeverReturnsAnotherRowWhenATriggerFillsTheKey(t *testing.T) {
	const next = "(SELECT COALESCE(MAX(place), 0) + 1 FROM invoice_lines WHERE invoice = NEW.invoice);"
	eachAccount(t, func(e *env) {
		e.AddHostileTables()
		e.Alter(trigger{"invoice_lines", "BEFORE INSERT", "NEW.place := " + next, "SET NEW.place = " + next}.sql(e))
	}, func(e *env) {
		lines, params := hostile.New(e.Runner).InvoiceLines, hostile.InsertInvoiceLineParams{Invoice: 7, Label: "same"}
		if e.SQLite() {
			require.ErrorContains(e, errorOf(lines.Insert(e.Ctx, params)), "changed the key")
			require.Zero(e, e.Int("SELECT count(*) FROM invoice_lines"))
			return
		}
		require.EqualValues(e, 1, must(lines.Insert(e.Ctx, params))(e).Place)
		if e.Dialect == sqlock.MySQL {
			explicit := hostile.InsertInvoiceLineParams{Invoice: 7, Place: new(int32(1)), Label: "other"}
			require.ErrorContains(e, errorOf(lines.Insert(e.Ctx, explicit)), "changed the key")
			require.ErrorContains(e, e.Runner.Do(e.Ctx, func(ctx context.Context, _ *retry.Tx) error { return errorOf(lines.Insert(ctx, params)) }), "changed the key")
			owner := hostile.New(e.RunnerOn(e.Pool(e.Database.Server), retry.Config{}))
			require.ErrorContains(e, owner.Tx(e.Ctx, func(ctx context.Context, tx *hostile.Tx) error {
				return errorOf(tx.InvoiceLines.Insert(ctx, explicit))
			}), "changed the key", "in a new runner's first transaction")
		}
		second, err := lines.Insert(e.Ctx, params)
		if e.Dialect != sqlock.MySQL {
			require.EqualValues(e, 2, must(second, err)(e).Place)
			return
		}
		require.ErrorContains(e, err, "changed the key")
		require.EqualValues(e, 1, e.Int("SELECT count(*) FROM invoice_lines"))
	})
}

func TestAskingAboutTriggersDoesNotFixTheCallersSnapshot(t *testing.T) {
	harness.NeedsMoreRights(t) // Where triggers are hidden, the Insert has to look for its key.
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(2)
		e.Must(e.Runner.Do(e.Ctx, func(ctx context.Context, _ *retry.Tx) error {
			must(e.Lab.Accounts.AddBalance(ctx, 1, 1))(e)
			must(e.Lab.Accounts.Insert(ctx, lab.InsertAccountParams{ID: 3}))(e)
			e.Exec(e.Other, harness.Touch(2))
			require.EqualValues(e, 1, must(e.Lab.Accounts.Get(ctx, 2))(e).Balance)
			return nil
		}))
	})
}

func TestAPutThatLosesTheRaceToInsertKeepsNothingOfItsTrigger(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		const note = "IF NEW.label = 'ours' THEN INSERT INTO tickets (open) VALUES (true); END IF;"
		e.Alter(trigger{"tallies", "BEFORE INSERT", note, note}.sql(e))
		rival := e.Hold("INSERT INTO tallies (id) VALUES (1)")
		wait := harness.Go(func() error {
			return errorOf(e.Lab.Tallies.Put(e.Ctx, lab.InsertTallyParams{ID: 1, Label: new("ours")}))
		})
		e.AwaitWaiters(1)
		e.Must(errors.Join(rival.Commit(), wait()))
		require.Zero(e, e.Int("SELECT count(*) FROM tickets"))
	})
}

func TestASkippedWriteOfAnyTypeIsAnError(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, harness.Plain, func(e *env) {
		e.AddHostileTables()
		e.Alter("INSERT INTO visits VALUES (1, 'plain', '2030-01-01 10:00:00', 'order-1', 1.5);" +
			trigger{"visits", "BEFORE UPDATE", "RETURN NULL;", "SET NEW.kind = OLD.kind, NEW.seen = OLD.seen, NEW.note = OLD.note, NEW.score = OLD.score;"}.sql(e))
		visits, V := hostile.New(e.Runner).Visits, hostile.VisitColumns
		row := must(visits.Get(e.Ctx, 1))(e)
		for name, change := range map[string]optlock.Change[hostile.Visit]{
			"an enum": V.Kind.To("gold"), "a time": V.Seen.To(row.Seen.Add(time.Hour)), "letter case": V.Note.To("ORDER-1"), "a float": V.Score.To(1.500001),
		} {
			requireUndone(e, name, func(ctx context.Context) error { return errorOf(visits.Patch(ctx, 1, change)) })
		}
		require.Equal(e, row, must(visits.Patch(e.Ctx, 1, V.Kind.To(row.Kind), V.Seen.To(row.Seen), V.Note.To(row.Note), V.Score.To(row.Score)))(e))
	})
}

func TestRepeatingAWriteThatTheServerRespellsSucceeds(t *testing.T) {
	eachAccount(t, func(e *env) {
		e.Alter(e.Pick("ALTER TABLE tallies ALTER label TYPE varchar(10)", "ALTER TABLE tallies MODIFY label SET('read', 'write') NOT NULL") + "; INSERT INTO tallies VALUES (1, 0, 'read')")
	}, func(e *env) {
		for range 2 {
			must(e.Lab.Tallies.Patch(e.Ctx, 1, lab.TallyColumns.Label.To("write,read")))(e)
		}
	})
}

func TestAClaimPassesOverARowThatATriggerSkips(t *testing.T) {
	harness.On(t, postgresTargets, func(e *env) {
		e.Alter("INSERT INTO tasks (id, queue, a, b) VALUES (1, 'q', 1, 2), (2, 'q', 1, 2);" +
			trigger{table: "tasks", when: "BEFORE UPDATE", postgres: "IF OLD.id = 1 THEN RETURN NULL; END IF;"}.sql(e))
		claimed := must(e.Lab.Tasks.ClaimSwap(e.Ctx, 5, lab.ClaimSwapTaskParams{Queue: "q"}))(e)
		require.Len(e, claimed, 1)
		require.EqualValues(e, 2, claimed[0].ID)
	})
}

func TestWritesNeedNoMoreRightsBesideATrigger(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, postgresTargets, func(e *env) {
		role := e.Database.Name + "_deleter"
		e.Accounts(1)
		e.Alter(trigger{table: "accounts", when: "BEFORE INSERT"}.sql(e) + "INSERT INTO tallies (id) VALUES (1); CREATE ROLE " + role +
			"; GRANT SELECT, DELETE ON accounts TO " + role + "; GRANT SELECT, UPDATE ON tallies TO " + role + "; REVOKE SELECT ON pg_trigger FROM PUBLIC")
		defer e.Alter("DROP OWNED BY " + role + "; DROP ROLE " + role)
		e.Use(retry.Config{Partition: harness.TenantOf, Begin: func(ctx context.Context, tx *retry.Tx) error {
			return errorOf(tx.ExecContext(ctx, "SET LOCAL ROLE "+role))
		}})
		e.Must(e.Lab.Accounts.DeleteByKey(e.Ctx, 1))
		require.EqualValues(e, 1, must(e.Lab.Tallies.AddHits(e.Ctx, 1, 1))(e))
	})
}

func TestATriggerBehindAViewIsNoticed(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Alter("INSERT INTO tallies (id) VALUES (1); ALTER TABLE tallies RENAME TO counted; CREATE VIEW tallies AS SELECT * FROM counted;" +
			trigger{"counted", "BEFORE UPDATE", "RETURN NULL;", "SET NEW.hits = OLD.hits;"}.sql(e))
		requireUndone(e, "a counter", func(ctx context.Context) error { return errorOf(e.Lab.Tallies.AddHits(ctx, 1, 5)) })
	})
}

func TestATransactionThatSwitchesSchemaMeetsThatSchemasTriggers(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.LimitPool(1)
		purses, tenant := hostileStore(e).Purses, e.NewTenant("a")
		tenant.Run("INSERT INTO purses VALUES (1, 0, 0);" + trigger{"purses", "BEFORE UPDATE", "RETURN OLD;", "SET NEW.units = OLD.units;"}.sql(e))
		must(purses.AddUnits(e.Ctx, 1, 1))(e)
		require.ErrorContains(e, e.Runner.Do(tenant.Ctx, func(ctx context.Context, tx *retry.Tx) error {
			return errors.Join(e.BeginAsTenant(ctx, tx), errorOf(purses.AddUnits(ctx, 1, 1)))
		}), "a trigger")
	})
}

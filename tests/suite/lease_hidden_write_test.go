package suite

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

func TestAQueryThatWritesBehindAViewIsFenced(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.Each(t, func(e *env) {
		e.NotOnSQLite("a query cannot write")
		e.Install()
		e.Accounts(1)
		e.Alter(e.Pick("CREATE FUNCTION touch(a int DEFAULT 0) RETURNS int LANGUAGE sql AS $$ "+harness.Touch(1)+" RETURNING 1 $$",
			"CREATE FUNCTION touch() RETURNS int DETERMINISTIC BEGIN "+harness.Touch(1)+"; RETURN 1; END"))
		e.Alter("CREATE VIEW touching AS SELECT touch() AS n; CREATE VIEW Around AS SELECT n FROM touching; CREATE VIEW counted AS SELECT count(*) AS n FROM accounts")
		queries := []string{"SELECT n FROM touching", "SELECT n FROM (SELECT n FROM Around) AS one"}
		if e.Postgres() {
			e.Alter(`CREATE OPERATOR @! (RIGHTARG = int, FUNCTION = touch);
				CREATE FUNCTION wraps() RETURNS int STABLE LANGUAGE sql RETURN touch(); CREATE VIEW wrapped AS SELECT wraps();
				CREATE DOMAIN checked AS int CHECK (touch() = 1); CREATE VIEW casts AS SELECT 1::checked;
				CREATE FUNCTION bump(counted) RETURNS int LANGUAGE sql RETURN touch();
				CREATE DOMAIN rechecked AS checked;
				CREATE FUNCTION step(int, int) RETURNS int LANGUAGE sql RETURN touch();
				CREATE AGGREGATE total(int) (SFUNC = step, STYPE = int); CREATE VIEW totals AS SELECT total(1);
				CREATE FUNCTION "Claims"() RETURNS int STABLE LANGUAGE plpgsql AS $$ BEGIN RETURN TOUCH /* it */ (); END $$;
				CREATE FUNCTION passes() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT "Claims"()'; CREATE VIEW passed AS SELECT passes();
				CREATE FUNCTION reads() RETURNS int STABLE LANGUAGE sql AS 'TABLE touching'; CREATE VIEW read AS SELECT reads();
				CREATE FUNCTION makes() RETURNS int STABLE LANGUAGE plpgsql AS $$ DECLARE n int; BEGIN EXECUTE 'SELECT tou' || 'ch()' INTO n; RETURN n; END $$;
				CREATE VIEW made AS SELECT makes();
				CREATE FUNCTION rank(int) RETURNS int LANGUAGE sql RETURN touch();
				CREATE VIEW exported AS SELECT length(table_to_xml('touching', true, true, '')::text);
				CREATE EXTENSION tablefunc; CREATE VIEW pivot AS SELECT b FROM crosstab('SELECT 1, 1, n FROM touching') AS c (a int, b int);
				CREATE TYPE pair AS (a checked); CREATE TABLE lists (items checked[]); INSERT INTO lists VALUES ('{}');
				CREATE VIEW filled AS SELECT a FROM jsonb_populate_record(NULL::pair, '{"a": 1}');
				CREATE VIEW ` + strings.Repeat("long", 20) + ` AS TABLE touching`)
			queries = append(queries, "SELECT @! 1", "TABLE wrapped", "TABLE casts", "SELECT c.bump FROM counted c", `TABLE U&"t\006fuching"`,
				"SELECT 1::rechecked", "TABLE totals", "TABLE passed", "TABLE read", "TABLE made", "SELECT rank(1)", "TABLE exported",
				"TABLE pivot", "TABLE filled", "SELECT (ROW(1)::pair).a", "SELECT cardinality(items || '{2}') FROM lists", "TABLE "+strings.Repeat("long", 20))
		} else {
			queries = append(queries, "SELECT n FROM { OJ touching LEFT JOIN audits ON TRUE }")
		}
		if e.Dialect == sqlock.MySQL {
			queries = append(queries, "TABLE touching")
		}
		for _, query := range queries {
			before := balanceOfFirst(e)
			var whileHeld int64 // A literal is checked each time that the driver has the query parsed, so one query may add more than 1.
			_ = underLease(e.Ctx, e, query, func(ctx context.Context) error {
				e.Must(e.Runner.QueryRowContext(ctx, query).Scan(new(int)))
				whileHeld = balanceOfFirst(e)
				joined := joinTransaction(e.Ctx, e)
				refusal := e.Runner.Do(joined.ctx, func(_ context.Context, tx *retry.Tx) error { return errorOf(tx.ExecContext(ctx, query)) })
				joined.rollBack()
				require.ErrorContains(e, refusal, "joined without the lease")

				supersede(e, query)
				e.Must(e.Runner.QueryRowContext(ctx, "SELECT n FROM counted").Scan(new(int)))
				require.ErrorIs(e, e.Runner.QueryRowContext(ctx, query).Scan(new(int)), sqlock.ErrLeaseLost, query)
				return nil
			})
			require.Greater(e, whileHeld, before, query)
			require.Equal(e, whileHeld, balanceOfFirst(e), query)
		}
	})
}

// requireFencedOnceAltered checks that a holder who has been replaced may run a query until a change lets it write.
func requireFencedOnceAltered(e *env, query, change string) {
	e.Helper()
	_ = underLease(e.Ctx, e, change, func(ctx context.Context) error {
		supersede(e, change)
		e.Must(e.Runner.QueryRowContext(ctx, query).Scan(new(int)))
		e.Alter(change)
		require.ErrorIs(e, e.Runner.QueryRowContext(ctx, query).Scan(new(int)), sqlock.ErrLeaseLost, change)
		return nil
	})
}

func TestARepositorysReadThatWritesBehindAViewIsFenced(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.Each(t, func(e *env) {
		e.NotOnSQLite("a query cannot write")
		e.Install()
		e.Accounts(1)
		const note = "INSERT INTO looks VALUES (1)"
		e.Alter("CREATE TABLE looks (n int)")
		looks := func() int64 { return e.Int("SELECT count(*) FROM looks") }
		e.Alter(e.Pick("CREATE FUNCTION noted() RETURNS boolean LANGUAGE sql AS $$ "+note+" RETURNING true $$",
			"CREATE FUNCTION noted() RETURNS boolean DETERMINISTIC BEGIN "+note+"; RETURN true; END"))
		e.Alter("ALTER TABLE accounts RENAME TO all_accounts; CREATE VIEW accounts AS SELECT * FROM all_accounts WHERE noted()")
		withLedger := lab.New(e.RunnerOn(e.Other, retry.Config{Ledger: true}))
		var whileHeld int64
		_ = underLease(e.Ctx, e, "job", func(ctx context.Context) error {
			must(e.Lab.Accounts.Get(ctx, 1))(e)
			must(withLedger.Accounts.Get(ctx, 1))(e)
			whileHeld = looks()
			joined := joinTransaction(e.Ctx, e)
			refusal := e.Lab.Tx(joined.ctx, func(_ context.Context, tx *lab.Tx) error { return errorOf(tx.Accounts.Get(ctx, 1)) })
			joined.rollBack()
			require.ErrorContains(e, refusal, "joined without the lease")

			supersede(e, "job")
			require.ErrorIs(e, errorOf(e.Lab.Accounts.Get(ctx, 1)), sqlock.ErrLeaseLost)
			return nil
		})
		require.Positive(e, whileHeld)
		require.Equal(e, whileHeld, looks())
	})
}

func TestAQueryIsFencedIfABuiltInBehindItsViewMayWrite(t *testing.T) {
	harness.On(t, harness.Only(harness.Plain, sqlock.PostgreSQL), func(e *env) {
		e.Install()
		e.Alter("CREATE VIEW stored AS SELECT length(gen_random_uuid()::text) AS n")
		requireFencedOnceAltered(e, "TABLE stored", "CREATE OR REPLACE VIEW stored AS SELECT lo_create(0)::int AS n")
		require.Zero(e, e.Int("SELECT count(*) FROM pg_largeobject_metadata"))
	})
}

func TestAQueryIsFencedIfACastOrAnOperatorThatItDoesNotSpellMayWrite(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, harness.Only(harness.Plain, sqlock.PostgreSQL), func(e *env) {
		e.Install()
		e.Alter(`CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE moods AS SELECT 'calm'::mood AS mood;
			CREATE FUNCTION differs(mood, boolean) RETURNS boolean STABLE LANGUAGE sql RETURN true;
			CREATE OPERATOR <> (LEFTARG = mood, RIGHTARG = boolean, FUNCTION = differs);
			CREATE FUNCTION number(mood) RETURNS int STABLE LANGUAGE sql RETURN 1; CREATE CAST (mood AS int) WITH FUNCTION number AS IMPLICIT`)
		requireFencedOnceAltered(e, "SELECT 1 FROM moods WHERE mood != true", "ALTER FUNCTION differs VOLATILE")
		e.Alter("ALTER FUNCTION differs STABLE")
		requireFencedOnceAltered(e, "SELECT mood + 1 FROM moods", "ALTER FUNCTION number VOLATILE")
		const explicit = "DROP CAST (mood AS int); CREATE CAST (mood AS int) WITH FUNCTION number"
		e.Alter(explicit)
		requireFencedOnceAltered(e, "SELECT 1 FROM moods", explicit+" AS IMPLICIT")
		e.Alter(explicit + "; ALTER FUNCTION number STABLE")
		requireFencedOnceAltered(e, "SELECT mood::int FROM moods", "ALTER FUNCTION number(mood) VOLATILE")
	})
}

func TestAQueryIsFencedIfItsViewReadsOneThatTheAccountCannotSee(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, harness.Standard(mysqlTargets), func(e *env) {
		e.Install()
		e.Accounts(1)
		user, password := e.Database.Name+"_visitor", rand.Text()
		e.Alter("CREATE FUNCTION touch() RETURNS int DETERMINISTIC BEGIN " + harness.Touch(1) + "; RETURN 1; END")
		e.Alter(fmt.Sprintf("CREATE VIEW %[1]s.unseen AS SELECT %[4]s.touch() AS n; CREATE VIEW seen AS SELECT n FROM %[1]s.unseen;"+
			"CREATE USER %[2]s IDENTIFIED BY '%[3]s'; GRANT ALL ON %[4]s.* TO %[2]s", e.NewTenant("apart").Name, user, password, e.Database.Name))
		e.Cleanup(func() { e.Exec(e.Other, "DROP USER "+user) })
		account := e.At(e.Address(e.Front))
		account.DSN = user + ":" + password + account.DSN[strings.LastIndex(account.DSN, "@"):]
		visitor := e.RunnerOn(e.Pool(account), retry.Config{})
		_ = underLease(e.Ctx, e, "job", func(ctx context.Context) error {
			supersede(e, "job")
			require.ErrorIs(e, visitor.QueryRowContext(ctx, "SELECT n FROM seen").Scan(new(int)), sqlock.ErrLeaseLost)
			return nil
		})
		require.Zero(e, balanceOfFirst(e))
	})
}

func TestAQueryIsFencedIfItsTablesPolicyMayWrite(t *testing.T) {
	harness.On(t, harness.Only(harness.Plain, sqlock.PostgreSQL), func(e *env) {
		e.Install()
		e.Alter(`CREATE FUNCTION knows(depth int) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
				BEGIN RETURN depth = 0 OR knows(depth - 1) AND current_setting('app.tenant', true) IS NULL; END $$;
			CREATE FUNCTION allows() RETURNS boolean LANGUAGE sql STABLE AS $$ SELECT knows(1) $$;
			CREATE POLICY asks ON accounts USING (allows())`)
		for _, function := range []string{"allows", "knows"} {
			requireFencedOnceAltered(e, "SELECT count(*) FROM accounts", "ALTER FUNCTION "+function+" VOLATILE")
			e.Alter("ALTER FUNCTION " + function + " STABLE")
		}
	})
}

func TestAReadOnlyPoolReadsUnderALeaseThoughItsPolicyIsVolatile(t *testing.T) {
	harness.On(t, harness.Direct(pqTargets), func(e *env) {
		e.Install()
		e.Accounts(1)
		e.Alter(`CREATE FUNCTION allows() RETURNS boolean LANGUAGE sql RETURN true; CREATE POLICY asks ON accounts USING (allows())`)
		pool := e.Pool(e.Front.With("default_transaction_read_only=on"))
		withBegin := retry.Config{Begin: func(context.Context, *retry.Tx) error { return nil }}
		e.Must(underLease(e.Ctx, e, "job", func(ctx context.Context) error {
			must(lab.New(e.RunnerOn(pool, retry.Config{})).Accounts.Get(ctx, 1))(e)
			for _, config := range []retry.Config{{}, withBegin} {
				e.Must(e.RunnerOn(pool, config).QueryRowContext(ctx, "SELECT id FROM accounts").Scan(new(int)))
			}
			return nil
		}))
	})
}

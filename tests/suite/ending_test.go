package suite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/handle"
	"github.com/sqlock/sqlock/internal/sqltext"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
)

// endingStatements would each end a transaction.
func endingStatements(e *env) []string {
	all := []string{"ROLLBACK", "commit", "ROLLBACK -- back to the start", "\f\vCOMMIT WORK", "COMMIT AND CHAIN", "SELECT 1; ROLLBACK"}
	switch e.Dialect {
	case sqlock.SQLite:
		return append(all, "END", "/* no /* nesting */ END", "SELECT [a]]; COMMIT", "DROP TABLE rates", "VACUUM", "PRAGMA foreign_keys = OFF")
	case sqlock.PostgreSQL:
		return append(all, "END", "/* a /* nested */ comment */ COMMIT", "-- a comment\rABORT", "PREPARE TRANSACTION 'a'")
	case sqlock.MariaDB:
		all = append(all, "SET STATEMENT max_statement_time = 99 FOR TRUNCATE rates", "EXECUTE IMMEDIATE 'TRUNCATE rates'", "/*M! TRUNCATE rates */")
	}
	return append(all, "TRUNCATE rates", "/*!40000 TRUNCATE rates */", "check table rates", "BEGIN", "SET autocommit = 0", "/*!999999 DO */ COMMIT")
}

func TestAStatementThatWouldEndTheTransactionIsRefusedAndNothingIsStored(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.Install()
		for _, statement := range endingStatements(e) {
			n, err := attempts(e, func(ctx context.Context, tx *retry.Tx, _ int) error {
				e.Must(e.Audit(ctx, tx, "before"))
				e.Exec(tx, "SAVEPOINT own")
				e.Exec(tx, "ROLLBACK TO SAVEPOINT own")
				_, _ = tx.ExecContext(ctx, statement)
				_ = e.Audit(ctx, tx, "after")
				return nil
			}, retry.IdempotencyKey("one for all"))
			require.Regexp(e, "the runner ends this transaction|run it on the pool", err, statement)
			require.NotErrorIs(e, err, sqlock.ErrCommitUnknown, statement)
			require.Equal(e, 1, n, statement)
			require.Empty(e, e.Audits(), statement)
		}
	})
}

func TestNeitherAJoinedNorAReadOnlyTransactionIsEndedByAStatement(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		own := must(e.DB.BeginTx(e.Ctx, nil))(e)
		ctx, _ := e.Runner.Join(e.Ctx, own)
		e.Must(e.Audit(ctx, e.Runner, "joined"))
		require.Error(e, errorOf(e.Runner.ExecContext(ctx, e.Pick("COMMIT", "TRUNCATE rates", "END"))))
		require.Error(e, own.Commit())

		require.ErrorContains(e, e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
			_, _ = tx.ExecContext(ctx, "COMMIT")
			return e.Audit(ctx, tx, "read-only")
		}, retry.ReadOnly()), "the runner ends this transaction")
		require.Empty(e, e.Audits())
	})
}

func TestAProcedureThatCommitsStopsTheAttempt(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, mysqlTargets, func(e *env) {
		e.Alter("CREATE PROCEDURE restart() BEGIN COMMIT; START TRANSACTION; END")
		n, err := attempts(e, func(ctx context.Context, tx *retry.Tx, _ int) error {
			e.Exec(tx, "CREATE TEMPORARY TABLE IF NOT EXISTS harmless (n int)")
			e.Exec(tx, "DROP TEMPORARY TABLE harmless")
			_, _ = tx.ExecContext(ctx, "CALL restart()")
			_ = e.Audit(ctx, tx, "after")
			return sqlock.ErrConflict
		})
		require.ErrorIs(e, err, sqlock.ErrCommitUnknown)
		require.Equal(e, 1, n)
		require.Empty(e, e.Audits())
	})
}

func TestTheServersStatusShowsAnEndThatTheTextDoesNot(t *testing.T) {
	harness.On(t, harness.Direct(harness.Standard(harness.All)), func(e *env) {
		e.LimitPool(1)
		// Only with the pool's one connection in hand can the test end the transaction behind sqlock's back.
		own := must(e.DB.Conn(e.Ctx))(e)
		var raw any
		e.Must(own.Raw(func(conn any) error { raw = conn; return nil }))
		e.Must(own.Close())
		err := e.Runner.Do(e.Ctx, func(ctx context.Context, tx *retry.Tx) error {
			e.Must(errorOf(raw.(driver.ExecerContext).ExecContext(ctx, "ROLLBACK", nil)))
			_, _ = tx.ExecContext(ctx, "SELECT 1")
			return e.Audit(ctx, tx, "after")
		})
		require.ErrorIs(e, err, sqlock.ErrCommitUnknown)
		require.Empty(e, e.Audits())
	})
}

func TestAStatementOutsideDoLeavesNoTransactionOpen(t *testing.T) {
	harness.Each(t, func(e *env) {
		e.LimitPool(1)
		require.ErrorContains(e, errorOf(e.Runner.ExecContext(e.Ctx, "BEGIN")), e.Pick("left a transaction open", "left a transaction open", "run it on the pool"))
		e.Must(e.Audit(e.Ctx, e.Runner, "later"))
		require.Equal(e, []string{"later"}, e.Audits())
	})
}

var scriptSeed = flag.Uint64("scripts", 1, "the seed of the scripts that the lexer and the servers are compared on")

func TestTheLexerAgreesWithTheServerOnWhatEndsATransaction(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, harness.Direct(harness.OnDrivers(harness.Plain, "postgres", "mysql")), func(e *env) {
		e.Alter("CREATE TABLE scratch (n int)")
		for _, escapes := range []bool{false, true} {
			compareWithServer(e, scriptWriter{rand.New(rand.NewPCG(*scriptSeed, 0)), e.Dialect, escapes})
		}
	})
}

func compareWithServer(e *env, writer scriptWriter) {
	db := must(e.Open(e.Database.With(writer.settings()...)))(e)
	defer db.Close()
	dialect := handle.Unwrap(e.RunnerOn(db, retry.Config{})).Pool().Engine().Dialect
	conn := must(db.Conn(e.Ctx))(e)
	defer conn.Close()

	successes := map[bool]int{}
	for range 300 {
		script := writer.script()
		ended, failed := endsTransaction(e, conn, script)
		if !failed {
			successes[ended]++
		}
		// A script that fails may not have got as far as the statement that ends the transaction.
		if ended || !failed {
			require.Equal(e, ended, dialect.Read(script).Any(sqltext.Ends), "%q with %s", script, writer.settings())
		}
	}
	require.Greater(e, successes[true], 50, "scripts that ended the transaction")
	require.Greater(e, successes[false], 50, "scripts that did not")
}

// endsTransaction runs a script in a transaction. A savepoint from before it shows whether that transaction is still open.
func endsTransaction(e *env, conn *sql.Conn, script string) (ended, failed bool) {
	e.Exec(conn, "BEGIN; SAVEPOINT witness; SAVEPOINT own")
	_, scriptErr := conn.ExecContext(e.Ctx, script)
	_, witnessErr := conn.ExecContext(e.Ctx, "ROLLBACK TO SAVEPOINT witness")
	e.Exec(conn, e.Pick("ROLLBACK; DEALLOCATE ALL", "ROLLBACK; UNLOCK TABLES"))
	return witnessErr != nil, scriptErr != nil
}

// A scriptWriter writes statements with the white space, comments and quotes of one server.
type scriptWriter struct {
	*rand.Rand
	dialect sqlock.Dialect
	// escapes is set if a backslash escapes in a plain string.
	escapes bool
}

func (w scriptWriter) pick(choices ...string) string { return choices[w.IntN(len(choices))] }

// settings returns what the DSN needs for the writer's scripts.
func (w scriptWriter) settings() []string {
	switch {
	case w.dialect == sqlock.PostgreSQL:
		return []string{fmt.Sprintf("standard_conforming_strings=%v", !w.escapes)}
	case w.escapes:
		return []string{"multiStatements=true"}
	}
	return []string{"multiStatements=true", "sql_mode=NO_BACKSLASH_ESCAPES"}
}

func (w scriptWriter) script() string {
	statements := make([]string, 1+w.IntN(3))
	for i := range statements {
		words := strings.Fields(w.statement())
		for j, word := range words {
			if words[j] = w.pick(word, strings.ToLower(word)); word == "TEXT" {
				words[j] = w.text()
			}
			words[j] = w.gap() + words[j]
		}
		statements[i] = strings.Join(words, "") + w.gap()
	}
	return strings.Join(statements, ";")
}

func (w scriptWriter) statement() string {
	if w.IntN(2) == 0 {
		return w.pick("SELECT TEXT", "SELECT TEXT , TEXT", "ROLLBACK TO own", "ROLLBACK WORK TO SAVEPOINT own", "DELETE FROM scratch")
	}
	common := w.pick("COMMIT", "COMMIT WORK", "COMMIT AND CHAIN", "ROLLBACK", "ROLLBACK AND CHAIN", "BEGIN", "START TRANSACTION",
		"TRUNCATE scratch", "DROP TABLE IF EXISTS missing", "CREATE TEMPORARY TABLE IF NOT EXISTS brief (n int)")
	switch w.dialect {
	case sqlock.PostgreSQL:
		return w.pick(common, common, "END", "ABORT", "ROLLBACK TRANSACTION TO own", "PREPARE transaction AS SELECT 1",
			"CREATE OR REPLACE FUNCTION one() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END ; END")
	case sqlock.MariaDB:
		common = w.pick(common, common, "SET STATEMENT max_statement_time = 99 FOR "+common, "ANALYZE SELECT 1",
			"/*M!100000 COMMIT */", "CREATE OR REPLACE TEMPORARY TABLE brief (n int)",
			w.pick("CREATE OR REPLACE TEMPORARY SEQUENCE turns", "DROP TEMPORARY SEQUENCE IF EXISTS turns", "ANALYZE WITH a AS (SELECT 1) SELECT 1"))
	}
	return w.pick(common, common, common, w.pick("/*! COMMIT */", "/*!50000 COMMIT */", "/*!80000 COMMIT */", "/*M! COMMIT */"),
		w.pick("ANALYZE TABLE scratch", "CHECK TABLE scratch", "LOCK TABLES scratch WRITE", "FLUSH TABLES scratch", "UNLOCK TABLES"),
		w.pick("DROP TEMPORARY TABLE IF EXISTS brief", "SET @autocommit = @@autocommit", "SELECT 1--1", "ALTER TABLE scratch COMMENT 'a'"))
}

// gap returns what the server passes over between two words.
func (w scriptWriter) gap() string {
	common := w.pick(" ", "\n", "\t", "\r\n", "\f", "/**/", "/* ; COMMIT ' */", " -- to ; ROLLBACK '\n")
	if w.dialect == sqlock.PostgreSQL {
		return w.pick(" ", common, common, "/* /* */ ; COMMIT ; */", "--;END\r")
	}
	return w.pick(" ", " ", " ", common, common, w.pick("\v", "# ; COMMIT\r;COMMIT\n", " /* /* */", " /*!999999 ; COMMIT */ "))
}

// text returns a string, or a quoted name, that hides a statement.
func (w scriptWriter) text() string {
	plain := w.pick(`'; COMMIT'`, `'a''; ROLLBACK; '`, `'/*'`, `'--'`, `'\\'`, `'C:\'`)
	if w.escapes && plain == `'C:\'` {
		plain = `'it\'s; COMMIT'`
	}
	if w.dialect == sqlock.PostgreSQL {
		return w.pick(plain, plain, `E'\'; COMMIT'`, "E'a'\n'\\'; END'", `$a$ $$; COMMIT; $a$`, `1 AS "; COMMIT '"`, `1 AS a$b$`)
	}
	return w.pick(plain, plain, `"; COMMIT '"`, "1 AS `; COMMIT '`")
}

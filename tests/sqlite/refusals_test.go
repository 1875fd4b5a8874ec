package sqlite

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/internal/sqltext"
	"github.com/sqlock/sqlock/replica"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/sqlocktest"
)

func TestADatabaseInMemoryIsRefusedWithWhatToUse(t *testing.T) {
	for _, dsn := range []string{":memory:", "file::memory:?cache=shared", "file:named?mode=memory&cache=shared", ""} {
		db, err := sql.Open(driver, dsn)
		require.NoError(t, err)
		require.ErrorContains(t, errorOf(retry.New(t.Context(), db, retry.Config{})), "t.TempDir()", dsn)
		require.NoError(t, db.Close())
	}
}

func TestAFileWithNoJournalIsRefused(t *testing.T) {
	inJournal(t, "delete", func(e *env) {
		db := must(sql.Open(driver, plain(e).With("_pragma=journal_mode(off)", "_journal_mode=OFF").DSN))(e)
		defer db.Close()
		require.ErrorContains(e, errorOf(retry.New(e.Ctx, db, retry.Config{})), "cannot roll back")
	})
}

func TestReplicasAndInterleaveAreRefused(t *testing.T) {
	inJournal(t, "wal", func(e *env) {
		require.ErrorContains(e, errorOf(replica.New(e.Ctx, e.Runner, e.Other)), "SQLite")
		nothing := func(context.Context, *sql.DB) error { return nil }
		require.ErrorContains(e, errorOf(sqlocktest.Explore(e.Ctx, sqlocktest.Scenario[*sql.DB]{
			Server: sqlocktest.OnSQL(driver, plain(e).DSN), Schema: nothing, Actors: []func(context.Context, *sql.DB) error{nothing, nothing},
		})), "SQLite")
	})
}

func TestTheRootModuleRequiresNoSQLiteDriver(t *testing.T) {
	root, err := scratch.Root()
	require.NoError(t, err)
	module, err := os.ReadFile(filepath.Join(root, "go.mod"))
	require.NoError(t, err)
	require.NotContains(t, string(module), "sqlite")
}

// randomScript has SQLite's comments and quotes, with words inside them that would end a transaction.
func randomScript(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var script strings.Builder
	for range 1 + random.IntN(3) {
		statement := pick("SELECT TEXT", "SELECT 1 AS NAME", "ROLLBACK TO own", "ROLLBACK TRANSACTION TO SAVEPOINT own", "SELECT CASE WHEN 1 THEN 2 END",
			"CREATE TEMP TRIGGER IF NOT EXISTS t AFTER INSERT ON audits BEGIN SELECT CASE WHEN 1 THEN TEXT END ; SELECT 1 ; END",
			"COMMIT", "END TRANSACTION", "ROLLBACK")
		for word := range strings.FieldsSeq(statement) {
			switch word {
			case "TEXT":
				word = pick(`'; COMMIT'`, `'\'`, `''''`, `'--'`, `'/*'`, `x'00'`)
			case "NAME":
				word = pick(`[;END']`, "`;END```", `"a"";END\"`, `[--]`)
			}
			script.WriteString(pick(" ", "\r\n", "\f", "/* /* ; END */", "-- \r; END '\n", "/*! ; END */") + word)
		}
		script.WriteString(";")
	}
	return script.String()
}

func TestTheLexerAgreesWithSQLiteOnWhatEndsATransaction(t *testing.T) {
	inJournal(t, "wal", func(e *env) {
		conn := must(e.Other.Conn(e.Ctx))(e)
		defer conn.Close()
		random, seen := rand.New(rand.NewPCG(1, 0)), map[bool]int{}
		for range 400 {
			script := randomScript(random)
			e.Exec(conn, "BEGIN; SAVEPOINT own")
			_, scriptErr := conn.ExecContext(e.Ctx, script)
			ended := errorOf(conn.ExecContext(e.Ctx, "ROLLBACK")) != nil
			require.True(e, ended || scriptErr == nil, "%q: %v", script, scriptErr)
			require.Equal(e, ended, sqltext.Dialect{Family: sqltext.SQLite}.Read(script).Any(sqltext.Ends), "%q", script)
			seen[ended]++
		}
		require.Greater(e, min(seen[true], seen[false]), 100)
	})
}

package schemas

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/tests/harness"
)

var (
	histories = flag.Int("histories", 10, "how many random histories of DDL to run on each server")
	firstSeed = flag.Int("first-history", 1, "the seed of the first of them")
)

// historyLength counts the statements that the server refuses too.
const historyLength = 30

// An indexed table is as `sqlock inspect --json` prints it.
type indexed struct {
	table
	Indexes []index
}

type index struct {
	Name               string
	Columns            []string
	Unique, Deferrable bool
}

// A moment is the DDL that a server has accepted so far, and its catalog then.
type moment struct {
	seed   int
	ddl    string
	tables []indexed
}

func TestTheReplayOfRandomDDLMatchesTheCatalog(t *testing.T) {
	generator := harness.Generator(t)
	for _, dialect := range []sqlock.Dialect{sqlock.PostgreSQL, sqlock.MySQL, sqlock.MariaDB} {
		t.Run(fmt.Sprint(dialect), func(t *testing.T) {
			t.Parallel()
			database := load(t, harness.Server(t, dialect), t.TempDir())
			db, err := database.Open()
			require.NoError(t, err)
			defer db.Close()
			var moments []moment
			for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
				moments = append(moments, live(t, db, database.Engine(), newAuthor(dialect, seed))...)
			}
			require.Greater(t, len(moments), *histories*historyLength/4, "the server refuses too much of the DDL")

			exact, failed := 0, map[int]bool{}
			for i, replayed := range inspectEach(t, generator, database.Engine(), moments) {
				m := moments[i]
				switch want := withheld(m.tables, replayed); {
				case failed[m.seed]:
				case fmt.Sprint(replayed) == fmt.Sprint(m.tables):
					exact++
				case fmt.Sprint(want) != fmt.Sprint(named(replayed)):
					failed[m.seed] = true
					t.Errorf("-first-history %d:\n%sserver: %v\nreplay: %v", m.seed, m.ddl, m.tables, replayed)
				}
			}
			t.Logf("%d statements, %d of them replayed with nothing withheld", len(moments), exact)
			require.Greater(t, exact, len(moments)/2)
		})
	}
}

// live runs a history, and leaves the database empty.
func live(t *testing.T, db *sql.DB, engine string, a *author) (moments []moment) {
	ddl := ""
	for range historyLength {
		statement := a.next()
		switch _, err := db.ExecContext(t.Context(), statement); {
		case err == nil:
			ddl, a.tables = ddl+statement+";\n", indexedCatalog(t, db, engine)
			moments = append(moments, moment{a.seed, ddl, a.tables})
		case engine == "mysql" && strings.Contains(statement, "RENAME INDEX"):
			// Even when it fails, the open table forgets that the index was made for a foreign key.
			_, err := db.ExecContext(t.Context(), "FLUSH TABLES "+a.subject.Name)
			require.NoError(t, err)
		}
	}
	_, err := db.ExecContext(t.Context(), "DROP TABLE IF EXISTS "+strings.Join(tableNames, ", ")+", "+referenced+" CASCADE")
	require.NoError(t, err)
	return moments
}

// indexQueries give table, index, column, unique and deferrable.
var indexQueries = map[string]string{
	"postgresql": `SELECT t.relname, x.relname, COALESCE(attname, 'expr'), indisunique, NOT indimmediate
		FROM pg_index JOIN pg_class t ON t.oid = indrelid JOIN pg_class x ON x.oid = indexrelid
		CROSS JOIN generate_series(0, indnkeyatts - 1) place LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[place]
		WHERE t.relnamespace = 'public'::regnamespace ORDER BY place`,
	"mysql": `SELECT table_name, index_name, COALESCE(column_name, 'expr'), non_unique = 0, FALSE
		FROM information_schema.statistics WHERE table_schema = DATABASE() ORDER BY seq_in_index`,
}

func indexedCatalog(t *testing.T, db *sql.DB, engine string) (tables []indexed) {
	var owner, column string
	var i index
	indexes := map[string]map[string]index{}
	each(t, db, indexQueries[engine], func() {
		if indexes[owner] == nil {
			indexes[owner] = map[string]index{}
		}
		i.Columns = append(indexes[owner][i.Name].Columns, column)
		indexes[owner][i.Name] = i
	}, &owner, &i.Name, &column, &i.Unique, &i.Deferrable)
	for _, table := range catalog(t, db, engine) {
		tables = append(tables, indexed{table, slices.SortedFunc(maps.Values(indexes[table.Name]), byName)})
	}
	return tables
}

func byName(a, b index) int { return cmp.Compare(a.Name, b.Name) }

// inspectEach replays each moment as an entry of one project.
func inspectEach(t *testing.T, generator, engine string, moments []moment) (replays [][]indexed) {
	project, config := t.TempDir(), "version: '2'\nsql:\n"
	write := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(project, name), []byte(text), 0o600))
	}
	for i, m := range moments {
		write(fmt.Sprint(i, ".sql"), m.ddl)
		config += fmt.Sprintf("- {engine: %s, schema: %d.sql, queries: query.sql}\n", engine, i)
	}
	write("query.sql", "")
	write("sqlc.yaml", config)
	var entries []struct{ Tables []indexed }
	require.NoError(t, json.Unmarshal([]byte(run(t, project, nil, generator, "inspect", "--json")), &entries))
	require.Len(t, entries, len(moments))
	for _, entry := range entries {
		for _, table := range entry.Tables {
			slices.SortFunc(table.Indexes, byName)
		}
		// The catalog is read by columns, and PostgreSQL lets a table have none.
		replays = append(replays, slices.DeleteFunc(entry.Tables, func(t indexed) bool { return len(t.Columns) == 0 }))
	}
	return replays
}

func isNameless(i index) bool { return i.Name == "" }

// named leaves out the indexes on which MySQL and MariaDB differ.
func named(replayed []indexed) []indexed {
	tables := slices.Clone(replayed)
	for i := range tables {
		tables[i].Indexes = slices.DeleteFunc(slices.Clone(tables[i].Indexes), isNameless)
	}
	return tables
}

// withheld returns a catalog less what the replay does not claim, in the tables that it says differ between the servers.
func withheld(catalog, replayed []indexed) []indexed {
	tables := slices.Clone(catalog)
	for i, claimed := range replayed[:min(len(replayed), len(tables))] {
		if !slices.ContainsFunc(claimed.Indexes, isNameless) {
			continue
		}
		tables[i].Indexes = slices.DeleteFunc(slices.Clone(tables[i].Indexes), func(own index) bool {
			return !slices.ContainsFunc(claimed.Indexes, func(other index) bool { return other.Name == own.Name })
		})
		if len(claimed.Key) == 0 {
			tables[i].Key = nil
		}
	}
	return tables
}

package schema

import (
	"strings"
	"testing"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// replayed returns the table t.
func replayed(t *testing.T, engine syntax.Engine, ddl string) *Table {
	t.Helper()
	catalog, err := Replay(engine, []*source.File{source.New("s.sql", ddl)})
	if err != nil {
		t.Fatal(err)
	}
	return catalog.Table("", "t")
}

func keyOf(t *Table) string {
	if t.Doubt != nil {
		return "doubt"
	}
	return strings.Join(Names(t.Key()), ",")
}

func TestADoBlockIsTakenForIdempotentDDL(t *testing.T) {
	const (
		add, addOther = "ALTER TABLE t ADD CONSTRAINT k PRIMARY KEY (a);", "ALTER TABLE t ADD CONSTRAINT k PRIMARY KEY (b);"
		ignore        = " EXCEPTION WHEN duplicate_object THEN NULL; WHEN others THEN RAISE NOTICE 'skipped';"
		ifMissing     = "IF NOT EXISTS (SELECT 1 FROM pg_constraint WHERE conname = 'k') THEN "
		ifNoIndex     = "IF NOT EXISTS (SELECT FROM pg_indexes WHERE indexname = 'i') THEN "
		replace       = "ALTER TABLE t DROP CONSTRAINT k; " + addOther
	)
	for _, test := range []struct{ before, body, key string }{
		{"", add, "a"},
		{"", add + ignore, "a"},
		{addOther, add + ignore, "b"},
		{addOther, "ALTER TABLE t DROP CONSTRAINT k; " + add, "a"},
		{"", "BEGIN " + addOther + ignore + " END; BEGIN " + add + ignore + " END;", "b"},
		{"", "CREATE UNIQUE INDEX i ON t (b); " + add + ignore, "a"},
		{"", ifMissing + add + " END IF;", "a"},
		{"", ifMissing + add + " ELSE NULL; END IF;" + ignore, "a"},
		{addOther, ifMissing + add + " END IF;", "b"},
		{"", "IF NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = 'public.t'::regclass AND contype = 'p') THEN ALTER TABLE t ADD PRIMARY KEY (a); END IF;", "a"},
		{add, "IF EXISTS (SELECT FROM pg_constraint WHERE conname = 'k') THEN ALTER TABLE t DROP CONSTRAINT k; END IF;", ""},
		{add, "ALTER TABLE t ADD CONSTRAINT f FOREIGN KEY (b) REFERENCES t;" + ignore, "a"},
		// What is there already skips the rest of its group, and nothing after that.
		{"CREATE INDEX i ON t (b);", add + " CREATE INDEX i ON t (a);" + ignore, ""},
		{"CREATE INDEX i ON t (b);", ifNoIndex + "CREATE INDEX IF NOT EXISTS i ON t (b); " + add + " END IF;", ""},
		{"CREATE INDEX i ON t (b);", ifNoIndex + "BEGIN CREATE INDEX i ON t (b);" + ignore + " END; " + addOther + " END IF; " + add, "a"},
		// Conditions are not worked out.
		{"", "IF EXISTS (SELECT FROM pg_tables WHERE tablename = 't') THEN " + ifMissing + add + " END IF; END IF;", "a"},
		{add, "IF EXISTS (SELECT FROM pg_constraint WHERE conname = 'k' AND cardinality(conkey) = 1) THEN " + replace + " END IF;", "b"},
		// Any other code may do anything.
		{"", ifMissing + add + " ELSE " + addOther + " END IF;", "doubt"},
		{"", add + " EXCEPTION WHEN others THEN " + addOther, "doubt"},
		{"", "IF random() > 0.5 THEN " + add + " END IF;", "doubt"},
		{"", "FOR n IN 1..2 LOOP " + add + " END LOOP;", "doubt"},
		{"", "RETURN; " + add, "doubt"},
		{"", "EXECUTE '" + add + "';", "doubt"},
	} {
		ddl := "CREATE TABLE t (a int, b int); " + test.before + " DO $$ BEGIN " + test.body + " END $$;"
		if got := keyOf(replayed(t, syntax.PostgreSQL, ddl)); got != test.key {
			t.Errorf("%s: got the key %q, want %q", ddl, got, test.key)
		}
	}
}

func TestAKeyThatIsGoneIsNotTrusted(t *testing.T) {
	for engine, histories := range map[syntax.Engine][]string{
		syntax.PostgreSQL: {
			"CREATE TABLE t (a int NOT NULL, b int, UNIQUE (a) INCLUDE (b)); ALTER TABLE t DROP b",
			"CREATE TABLE t (a int PRIMARY KEY UNIQUE); ALTER TABLE t DROP CONSTRAINT t_pkey",
			"CREATE DOMAIN d AS int; CREATE DOMAIN e AS d; CREATE TABLE t (a int, b e, PRIMARY KEY (a, b)); DROP DOMAIN d CASCADE",
			"CREATE TABLE p (a int NOT NULL) PARTITION BY LIST (a); CREATE TABLE t PARTITION OF p DEFAULT; CREATE UNIQUE INDEX i ON ONLY p (a);" +
				"CREATE UNIQUE INDEX j ON t (a); ALTER INDEX i ATTACH PARTITION j; DROP INDEX i",
			"CREATE TABLE app.u (a int NOT NULL); CREATE UNIQUE INDEX k ON app.u (a); CREATE TABLE v (a int); CREATE INDEX k ON v (a);" +
				"SET search_path = app, public; DROP INDEX k; ALTER TABLE u RENAME TO t; ALTER TABLE t SET SCHEMA public",
		},
		syntax.MySQL: {
			"CREATE TABLE t (c int NOT NULL, CONSTRAINT a UNIQUE KEY b (c)); DROP INDEX b ON t",
			"CREATE TABLE t (a int NOT NULL, UNIQUE (a, b), b int, KEY (a)); DROP INDEX a ON t; ALTER TABLE t MODIFY b int NOT NULL",
			"CREATE TABLE t (a int NOT NULL, CONSTRAINT k FOREIGN KEY (a) REFERENCES u (id)); CREATE UNIQUE INDEX IF NOT EXISTS k ON t (a)",
			"CREATE TABLE t (a int UNIQUE); ALTER TABLE t CHANGE IF EXISTS old a int NOT NULL",
		},
	} {
		for _, ddl := range histories {
			if got := keyOf(replayed(t, engine, ddl)); got != "" {
				t.Errorf("%s: got the key %q", ddl, got)
			}
		}
	}
}

func TestCodeThatIsNotFollowedCastsDoubtOnlyOnTheTablesThatItMayReplace(t *testing.T) {
	const start = "CREATE TABLE t (a int, b int, c int, CONSTRAINT k UNIQUE (c), PRIMARY KEY (a, b)); CREATE TABLE u (a int);"
	do := func(code string) string { return "DO $$ BEGIN " + code + " END $$;" }
	for engine, histories := range map[syntax.Engine]map[string]string{
		syntax.PostgreSQL: {
			do("ALTER TABLE t RENAME TO old; ALTER TABLE u RENAME TO t;"):     "doubt",
			do(`DROP TABLE IF EXISTS u, public."t"; CREATE TABLE t (a int);`): "doubt",
			do("CREATE TABLE heir () INHERITS (t);"):                          "doubt",
			do("ALTER TABLE u INHERIT t;"):                                    "doubt",
			do("ALTER TABLE t DROP b; ALTER TABLE t ADD b int;"):              "doubt",
			do("INSERT INTO t SELECT a, a FROM u; DROP TABLE u;"):             "a,b",
			do("ALTER TABLE u RENAME TO old; UPDATE t SET c = a;"):            "a,b",
			do("ALTER TABLE t ALTER a DROP DEFAULT;"):                         "a,b",
		},
		syntax.MySQL: {
			"SET @s = 'RENAME TABLE t TO old, u TO t'":  "doubt",
			"SELECT @s := 'ALTER TABLE t DROP INDEX k'": "doubt",
			"SELECT count(*) FROM t":                    "a,b",
		},
	} {
		for ddl, want := range histories {
			if got := keyOf(replayed(t, engine, start+ddl)); got != want {
				t.Errorf("%s: got the key %q, want %q", ddl, got, want)
			}
		}
	}
}

func TestAKeyThatWasAddedWithOnlyIsInDoubtUntilThePartitionsHaveIt(t *testing.T) {
	const start = "CREATE TABLE t (a int NOT NULL) PARTITION BY LIST (a); CREATE TABLE p PARTITION OF t DEFAULT; ALTER TABLE ONLY t ADD PRIMARY KEY (a);"
	for ddl, want := range map[string]string{start: "doubt", start + "ALTER TABLE ONLY p ADD PRIMARY KEY (a); ALTER INDEX t_pkey ATTACH PARTITION p_pkey": "a"} {
		if got := keyOf(replayed(t, syntax.PostgreSQL, ddl)); got != want {
			t.Errorf("%s: got the key %q, want %q", ddl, got, want)
		}
	}
}

func TestAKeyThatOnlyMySQLHasIsInDoubtUnlessTheDDLIsForMySQL(t *testing.T) {
	const start = "CREATE TABLE t (a int PRIMARY KEY UNIQUE); ALTER TABLE t DROP PRIMARY KEY;"
	for ddl, want := range map[string]string{start: "doubt", start + "ALTER TABLE t RENAME INDEX a TO b": "a"} {
		if got := keyOf(replayed(t, syntax.MySQL, ddl)); got != want {
			t.Errorf("%s: got the key %q, want %q", ddl, got, want)
		}
	}
}

func TestOnConflictCannotNameAKeyThatIsOrMayBeDeferrable(t *testing.T) {
	for ddl, want := range map[string]bool{
		"CREATE TABLE t (a int PRIMARY KEY REFERENCES t DEFERRABLE)":                                                              true,
		"CREATE TABLE t (a int PRIMARY KEY, EXCLUDE (a WITH =) DEFERRABLE)":                                                       true,
		"CREATE TABLE t (a int, b int, PRIMARY KEY (a, b), UNIQUE (b, a) DEFERRABLE)":                                             false,
		"CREATE TABLE t (a int PRIMARY KEY) PARTITION BY LIST (a); CREATE TABLE p PARTITION OF t (UNIQUE (a) DEFERRABLE) DEFAULT": false,
		"CREATE TABLE t (a int PRIMARY KEY); DO $$ BEGIN EXECUTE 'ALTER TABLE t ADD UNIQUE (a) DEFERRABLE'; END $$":               false,
	} {
		if table := replayed(t, syntax.PostgreSQL, ddl); table.CanArbitrate(table.Indexes[0]) != want {
			t.Errorf("%s: want %t", ddl, want)
		}
	}
}

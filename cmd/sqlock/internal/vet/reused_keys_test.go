package vet

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

func TestAQueryMayNotLetAStaleVersionMatchANewRow(t *testing.T) {
	const sameVersion, otherKey, movesRow, clean = "at a random v", "does not find its row of t by id", "sets the key of t", ""
	const chosen, insert, versioned = "id bigint PRIMARY KEY", "INSERT INTO t (code) VALUES (1)", "-- sqlock: versioned\n"
	const twoParts = "id int NOT NULL, part int NOT NULL"
	numbered := map[syntax.Engine]string{
		syntax.PostgreSQL: "id bigserial PRIMARY KEY", syntax.MySQL: "id bigint AUTO_INCREMENT PRIMARY KEY", syntax.SQLite: "id integer PRIMARY KEY AUTOINCREMENT",
	}
	type example struct {
		engine                  syntax.Engine
		key, further, sql, want string
	}
	examples := []example{
		{syntax.PostgreSQL, "id uuid PRIMARY KEY DEFAULT gen_random_uuid()", "", insert, clean},
		{syntax.PostgreSQL, "id text PRIMARY KEY DEFAULT gen_random_uuid()::text", "", insert, clean},
		{syntax.PostgreSQL, "id uuid PRIMARY KEY DEFAULT current_setting('app.tenant')::uuid", "", insert, sameVersion},
		{syntax.PostgreSQL, numbered[syntax.PostgreSQL], "", "INSERT INTO t (id) VALUES (nextval('t_id_seq'))", clean},
		{syntax.PostgreSQL, "id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY (CYCLE)", "", insert, sameVersion},
		{syntax.PostgreSQL, "id text PRIMARY KEY DEFAULT 'A-' || nextval('s')", "", insert, clean},
		{syntax.PostgreSQL, "id text PRIMARY KEY DEFAULT lpad(nextval('s')::text, 3, '0')", "", insert, sameVersion},
		{syntax.PostgreSQL, "id bigint PRIMARY KEY DEFAULT nextval('s') % 1000", "", insert, sameVersion},
		{syntax.MySQL, "id bigint PRIMARY KEY DEFAULT nextval(s)", "", insert, sameVersion},
		{syntax.PostgreSQL, numbered[syntax.PostgreSQL], "", "INSERT INTO t (id) VALUES (0)", sameVersion},
		{syntax.PostgreSQL, "id uuid PRIMARY KEY DEFAULT gen_random_uuid()", "", "INSERT INTO t (id) VALUES (COALESCE(sqlc.narg(id)::uuid, gen_random_uuid()))", sameVersion},
		{syntax.PostgreSQL, "id int PRIMARY KEY DEFAULT floor(random() * 100)", "", insert, sameVersion},
		{syntax.PostgreSQL, numbered[syntax.PostgreSQL], "", versioned + "UPDATE t SET code = @code WHERE id = @id::bigint", clean},
		{syntax.PostgreSQL, chosen, "", versioned + "UPDATE t SET code = 2 FROM o WHERE o.id = t.id AND o.id = $1", otherKey},
		{syntax.PostgreSQL, chosen, "", versioned + "DELETE FROM t WHERE id IS NOT DISTINCT FROM $1", clean},
		{syntax.PostgreSQL, chosen, "", versioned + "DELETE FROM t WHERE id IS DISTINCT FROM $1", otherKey},
		{syntax.MySQL, chosen, "", versioned + "DELETE FROM t WHERE id <=> ?", clean},
		{syntax.SQLite, chosen, "", versioned + "DELETE FROM t WHERE id = @id", clean},
		{syntax.SQLite, chosen, "", versioned + "DELETE FROM t WHERE id = :id", clean},
		{syntax.PostgreSQL, numbered[syntax.PostgreSQL], "", "TRUNCATE t", clean},
		{syntax.PostgreSQL, numbered[syntax.PostgreSQL], "", "TRUNCATE t RESTART IDENTITY", "anew"},
		{syntax.PostgreSQL, numbered[syntax.PostgreSQL], "", "TRUNCATE o RESTART IDENTITY CASCADE", clean},
		{syntax.PostgreSQL, "id serial PRIMARY KEY, up int REFERENCES t", "", "TRUNCATE o RESTART IDENTITY CASCADE", clean},
		{syntax.PostgreSQL, chosen, "", "INSERT INTO t (id, v) VALUES (1, floor(random() * 2^30))", clean},
		{syntax.PostgreSQL, "id serial PRIMARY KEY, o_id int REFERENCES o", "", "TRUNCATE o RESTART IDENTITY CASCADE", "anew"},
		{syntax.PostgreSQL, numbered[syntax.PostgreSQL], "", "DO $do$ BEGIN TRUNCATE \"t\" RESTART IDENTITY; END $do$", "anew"},
		{syntax.PostgreSQL, numbered[syntax.PostgreSQL], "", "DO $$ BEGIN TRUNCATE o RESTART IDENTITY; END $$", clean},
		{syntax.PostgreSQL, numbered[syntax.PostgreSQL], "", "SELECT setval(pg_get_serial_sequence(sqlc.arg(name)::text, 'id'), 1)", "anew"},
		{syntax.PostgreSQL, numbered[syntax.PostgreSQL], "", "INSERT INTO t (id) VALUES (nextval(pg_get_serial_sequence('t', 'id')))", clean},
		{syntax.PostgreSQL, numbered[syntax.PostgreSQL], "", "INSERT INTO t (id) VALUES (nextval('o_id_seq'))", sameVersion},
		{syntax.PostgreSQL, numbered[syntax.PostgreSQL], "", "INSERT INTO t DEFAULT VALUES", clean},
		{syntax.PostgreSQL, "id int PRIMARY KEY DEFAULT 1", "", "INSERT INTO t DEFAULT VALUES", sameVersion},
		{syntax.SQLite, "id integer PRIMARY KEY", "", "INSERT INTO t DEFAULT VALUES", sameVersion},
		{syntax.PostgreSQL, "id text PRIMARY KEY DEFAULT substr(gen_random_uuid()::text, 1, 6)", "", insert, sameVersion},
		{syntax.PostgreSQL, "id text PRIMARY KEY DEFAULT gen_random_uuid()::varchar(6)", "", insert, sameVersion},
		{syntax.PostgreSQL, "id text PRIMARY KEY DEFAULT encode(gen_random_bytes(2), 'hex')", "", insert, sameVersion},
		{syntax.PostgreSQL, "id text PRIMARY KEY DEFAULT encode(gen_random_bytes(12), 'hex')", "", insert, clean},
		{syntax.MySQL, "id char(6) PRIMARY KEY", "", "INSERT INTO t (id) VALUES (LEFT(UUID(), 6))", sameVersion},
		{syntax.SQLite, "id text NOT NULL PRIMARY KEY DEFAULT (hex(randomblob(3)))", "", insert, sameVersion},
		{syntax.SQLite, "id text NOT NULL PRIMARY KEY DEFAULT (hex(randomblob(6)) || '-4' || substr(hex(randomblob(8)), 2))", "", insert, clean},
		{syntax.PostgreSQL, "id uuid PRIMARY KEY", "", "INSERT INTO t (id) VALUES (gen_random_uuid())", clean},
		{syntax.PostgreSQL, "id uuid PRIMARY KEY", "code", "INSERT INTO t (id) VALUES (gen_random_uuid())", sameVersion},
		{syntax.MySQL, "id char(36) PRIMARY KEY", "", "INSERT INTO t (id) VALUES (UUID())", clean},
		{syntax.PostgreSQL, chosen, "", "INSERT INTO t (id, v) VALUES (1, 1 + random())", sameVersion},
		{syntax.MySQL, chosen, "", "INSERT INTO t (id, v) VALUES (1, RAND(7) * 1073741824)", sameVersion},
		{syntax.PostgreSQL, chosen, "", "INSERT INTO t (id, v) SELECT 1, random() * 1e9 UNION ALL SELECT 2, random() * 1e9", clean},
		{syntax.PostgreSQL, chosen, "", "INSERT INTO t (id, v) SELECT 1, random() * 1e9 UNION ALL SELECT 2, 1", sameVersion},
		{syntax.MySQL, numbered[syntax.MySQL], "", "INSERT INTO t (id, code) SELECT NULL, id FROM o", clean},
		{syntax.MySQL, numbered[syntax.MySQL], "", "ALTER TABLE t TRUNCATE PARTITION ALL", "anew"},
		{syntax.PostgreSQL, numbered[syntax.PostgreSQL], "", "ALTER SEQUENCE t_id_seq RESTART WITH 1", "anew"},
		{syntax.PostgreSQL, numbered[syntax.PostgreSQL], "", "SELECT SETVAL('public.t_id_seq', 1)", "anew"},
		{syntax.PostgreSQL, numbered[syntax.PostgreSQL], "", "SELECT setval(pg_get_serial_sequence('t', 'id'), 1)", "anew"},
		{syntax.PostgreSQL, numbered[syntax.PostgreSQL], "", "SELECT setval('o_id_seq', (SELECT count(*) FROM t))", clean},
		{syntax.PostgreSQL, "id text PRIMARY KEY DEFAULT 'A-' || nextval('s')", "", "SELECT setval('s', 1)", "anew"},
		{syntax.MySQL, numbered[syntax.MySQL], "", "ALTER TABLE t AUTO_INCREMENT = 1", "anew"},
		{syntax.SQLite, numbered[syntax.SQLite], "", "DELETE FROM sqlite_sequence", "anew"},
		{syntax.SQLite, numbered[syntax.SQLite], "", "UPDATE sqlite_sequence SET seq = 0 WHERE name = 't'", "anew"},
		{syntax.SQLite, numbered[syntax.SQLite], "", "SELECT seq FROM sqlite_sequence WHERE name = 't'", clean},
		{syntax.MySQL, numbered[syntax.MySQL], "", "truncate table `t`", "anew"},
		{syntax.MySQL, numbered[syntax.MySQL], "", versioned + "DELETE FROM t WHERE id = ?", clean},
		{syntax.SQLite, numbered[syntax.SQLite], "", versioned + "DELETE FROM t WHERE id = ?", clean},
		{syntax.MySQL, "id binary(16) PRIMARY KEY DEFAULT (uuid_to_bin(uuid()))", "", insert, clean},
		{syntax.MySQL, numbered[syntax.MySQL], "", "INSERT INTO t (id) VALUES (NULL)", clean},
		{syntax.MySQL, numbered[syntax.MySQL], "", insert + " ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id), v = v + 1", clean},
		{syntax.SQLite, "id blob NOT NULL PRIMARY KEY DEFAULT (randomblob(16))", "", insert, clean},
		{syntax.SQLite, "id integer PRIMARY KEY", "", insert, sameVersion},
	}
	for _, engine := range syntax.Engines {
		examples = append(examples, []example{
			{engine, chosen, "", "INSERT INTO t (id) VALUES (1)", sameVersion},
			{engine, chosen, "", "INSERT INTO t VALUES (1, 1, 1)", sameVersion},
			{engine, chosen, "", "INSERT INTO t (id) SELECT code FROM t", sameVersion},
			{engine, chosen, "", "INSERT INTO t (id, v) VALUES (1, sqlc.arg(version))", sameVersion},
			{engine, chosen, "", "INSERT INTO t (id, v) VALUES (1, " + randomVersion[engine] + ")", clean},
			{engine, chosen, "", "-- sqlock: ignore_reused_keys\nINSERT INTO t (id) VALUES (1)", clean},
			{engine, chosen, "", "-- sqlock: ignore_version\nINSERT INTO t (id) VALUES (1)", sameVersion},
			{engine, chosen, "", versioned + "UPDATE t SET code = 2 WHERE code = 1", otherKey},
			{engine, chosen, "", versioned + "UPDATE t SET code = 2 WHERE id = 1", clean},
			{engine, chosen, "", versioned + "UPDATE t SET code = 2 WHERE abs(sqlc.arg(id)) = id", clean},
			{engine, chosen, "", versioned + "UPDATE t SET code = 2 WHERE id IN (sqlc.arg(id))", clean},
			{engine, chosen, "", versioned + "UPDATE t SET code = 2 WHERE id NOT IN (1)", otherKey},
			{engine, chosen, "", versioned + "UPDATE t SET code = 2 WHERE id = 1 OR code = 1", otherKey},
			{engine, chosen, "", versioned + "UPDATE t SET code = 2 WHERE id = (SELECT o.id FROM o WHERE o.code = 1)", otherKey},
			{engine, chosen, "", versioned + "UPDATE t SET code = 2 WHERE id = COALESCE(sqlc.narg(id), id)", otherKey},
			{engine, twoParts, "", versioned + "DELETE FROM t WHERE (id, part) = (sqlc.arg(id), 2)", clean},
			{engine, twoParts, "", versioned + "DELETE FROM t WHERE id = 1", otherKey},
			{engine, twoParts, "", versioned + "DELETE FROM t WHERE id = 1 AND part = 2", clean},
			{engine, chosen, "", "INSERT INTO t (id, v) SELECT code, " + randomVersion[engine] + " FROM t", clean},
			{engine, chosen, "", "UPDATE t SET id = 2, v = v + 1", movesRow},
			{engine, numbered[engine], "", insert, clean},
			{engine, numbered[engine], "", "INSERT INTO t SELECT * FROM t", "names no columns"},
			{engine, numbered[engine], "", versioned + "UPDATE t SET code = 2 WHERE code = (SELECT o.id FROM o)", otherKey},
			{engine, numbered[engine], "", versioned + "UPDATE t SET code = 2 WHERE code = 1 AND id > 1", otherKey},
			{engine, numbered[engine], "", versioned + "DELETE FROM t WHERE id = sqlc.arg(id) AND code = 1", clean},
			{engine, numbered[engine], "", "INSERT INTO t (id) VALUES (1)", sameVersion},
			{engine, numbered[engine], "code", insert, sameVersion},
			{engine, numbered[engine], "", "UPDATE t SET id = 2, v = v + 1", movesRow},
			{engine, numbered[engine], "", versioned + "UPDATE t SET code = 2 WHERE t.id = 1", clean},
			{engine, numbered[engine], "", versioned + "UPDATE t SET code = id WHERE code = 1", otherKey},
			{engine, numbered[engine], "", versioned + "DELETE FROM t WHERE code = 1", otherKey},
			{engine, numbered[engine], "code", versioned + "DELETE FROM t WHERE code = 1", otherKey},
		}...)
	}
	for _, e := range examples {
		columns := e.key + ", code int NOT NULL UNIQUE, v int NOT NULL DEFAULT 1"
		if e.key == twoParts {
			columns += ", PRIMARY KEY (id, part)"
		}
		ddl := "CREATE TABLE o (" + numbered[e.engine] + "); CREATE TABLE t (" + columns + ");"
		if got := reuseFindings(t, e.engine, ddl, e.further, e.sql); (got == "") != (e.want == clean) || !strings.Contains(got, e.want) {
			t.Errorf("%+v gave %q", e, got)
		}
	}
}

func TestTheSuggestedVersionServesAsADefault(t *testing.T) {
	for _, engine := range syntax.Engines {
		ddl := "CREATE TABLE t (id int NOT NULL PRIMARY KEY, v int NOT NULL DEFAULT " + randomVersion[engine] + ");"
		if got := reuseFindings(t, engine, ddl, "", "INSERT INTO t (id) VALUES (1)"); got != "" {
			t.Errorf("%s: %s", engine, got)
		}
	}
}

// reuseFindings vets a schema and a query, where t has the version v, reused_keys and maybe a further key.
func reuseFindings(t *testing.T, engine syntax.Engine, ddl, further, sql string) string {
	t.Helper()
	catalog, err := schema.Replay(engine, []*source.File{source.New("schema.sql", ddl)})
	if err != nil {
		t.Fatal(err)
	}
	options := []*settings.Table{{Name: settings.Word{Text: "t"}, Version: settings.Word{Text: "v"}, ReusedKeys: new(true)}}
	if name := (settings.Word{Text: further}); further != "" {
		options[0].Keys = []settings.Key{{Name: name, Columns: []settings.Word{name}}}
	}
	tables := plan.ReusingKeysIn(plan.Source{Entry: &settings.Entry{Engine: engine}, Catalog: catalog}, options)
	if len(tables) != 1 {
		t.Fatalf("the settings do not fit %s", ddl)
	}
	checker := Checker{Catalog: catalog, Settings: plan.SettingsIn(catalog, options), ReusingKeys: tables}
	found, unread := checker.Findings(source.New("q.sql", "-- name: Q :exec\n"+sql+";"))
	if err := errors.Join(slices.Concat(checker.SchemaFindings(), found, unread)...); err != nil {
		return err.Error()
	}
	return ""
}

package vet

import (
	"strings"
	"testing"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

func TestARoutineMayNotLetAStaleVersionMatchANewRow(t *testing.T) {
	function := func(body string) string {
		return "CREATE FUNCTION f(n int) RETURNS void LANGUAGE plpgsql AS $$ DECLARE x int; BEGIN " + body + "; END $$;"
	}
	const insert = "INSERT INTO t (id) VALUES (n)"
	for _, e := range []struct {
		engine    syntax.Engine
		routine   string
		isRefused bool
	}{
		{syntax.PostgreSQL, function("IF n > 0 THEN " + insert + " RETURNING id INTO x; END IF"), true},
		{syntax.PostgreSQL, function("INSERT INTO o VALUES (1); insert into public.t (id) values (NEW.id)"), true},
		{syntax.PostgreSQL, function("WITH w AS (" + insert + ") SELECT 1 INTO x"), true},
		{syntax.PostgreSQL, function("INSERT INTO t SELECT * FROM t"), true},
		{syntax.PostgreSQL, "CREATE FUNCTION f(n int) RETURNS void LANGUAGE sql AS '" + insert + "';", true},
		{syntax.PostgreSQL, function("INSERT INTO o SELECT id FROM t; RAISE 'INSERT INTO t'"), false},
		{syntax.PostgreSQL, function(insert) + "DROP FUNCTION f(int);", false},
		{syntax.PostgreSQL, function(insert) + function("NULL"), false},
		{syntax.PostgreSQL, function(insert) + "ALTER TABLE t ALTER v SET DEFAULT " + randomVersion[syntax.PostgreSQL], false},
		{syntax.PostgreSQL, "CREATE FUNCTION f() RETURNS void LANGUAGE plpython3u AS $$ # it's not ) SQL: insert into $$;", false},
		{syntax.PostgreSQL, function("-- A note.\r" + insert), true},
		{syntax.PostgreSQL, function("-- sqlock: ignore_reused_keys\n" + insert), false},
		{syntax.PostgreSQL, function(insert) + "DROP FUNCTION f;", false},
		{syntax.PostgreSQL, function(insert) + "DROP FUNCTION IF EXISTS f(text);", true},
		{syntax.PostgreSQL, function(insert) + "CREATE FUNCTION f() RETURNS void LANGUAGE sql AS 'SELECT f(1)';", true},
		{syntax.PostgreSQL, function(insert) + "CREATE FUNCTION other.f(n int) RETURNS void LANGUAGE sql AS 'SELECT 1';", true},
		{syntax.PostgreSQL, function(insert) + "ALTER FUNCTION f(integer) RENAME TO g; DROP FUNCTION g(int4);", false},
		{syntax.PostgreSQL, "ALTER TABLE t SET SCHEMA app;" + function(insert), true},
		{syntax.PostgreSQL, "CREATE FUNCTION f(n int) RETURNS void LANGUAGE sql BEGIN ATOMIC SELECT 1; " + insert + "; END;", true},
		{syntax.PostgreSQL, "CREATE FUNCTION f() RETURNS int LANGUAGE sql RETURN 1; INSERT INTO t VALUES (1, 1);", false},
		{syntax.MySQL, "CREATE PROCEDURE f(IN n int) BEGIN DECLARE x int; BEGIN SELECT 1; END; IF n > 0 THEN SELECT 2; END IF;\nINSERT t (id) VALUES (n); END;", true},
		{syntax.MySQL, "CREATE PROCEDURE f() BEGIN SELECT CASE WHEN 1 THEN 2 END; END; INSERT INTO t VALUES (1, 1);", false},
		{syntax.MySQL, "CREATE PROCEDURE f(IN n int) BEGIN " + insert + "; END;", true},
		{syntax.MySQL, "CREATE PROCEDURE f(IN n int) BEGIN " + insert + "; END; DROP PROCEDURE f;", false},
		{syntax.PostgreSQL, "CREATE RULE f AS ON INSERT TO o DO ALSO (SELECT 1; INSERT INTO t (id) VALUES (NEW.id));", true},
		{syntax.PostgreSQL, "CREATE RULE f AS ON INSERT TO o DO ALSO INSERT INTO t (id) VALUES (NEW.id); DROP RULE f ON o;", false},
		{syntax.SQLite, "CREATE TRIGGER f AFTER UPDATE OF id ON o BEGIN INSERT INTO t (id) VALUES (new.id); END;", true},
		{syntax.SQLite, "CREATE TRIGGER f AFTER INSERT ON o BEGIN INSERT OR IGNORE INTO t (id) VALUES (new.id); END;", true},
		{syntax.SQLite, "CREATE TRIGGER f AFTER INSERT ON t BEGIN INSERT INTO o (id) VALUES (new.id); END;", false},
	} {
		got := reuseFindings(t, e.engine, "CREATE TABLE o (id int); CREATE TABLE t (id int PRIMARY KEY, v int NOT NULL DEFAULT 1);\n"+e.routine, "", "SELECT 1")
		if (got != "") != e.isRefused || e.isRefused && !strings.HasPrefix(got, "schema.sql:2: f does not start its row of ") {
			t.Errorf("%s gave %q", e.routine, got)
		}
	}
}

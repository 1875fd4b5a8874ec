package vet

import (
	"strings"
	"testing"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

func TestACascadeOrARoutineMayNotMoveAKeyOrRestartItsNumbers(t *testing.T) {
	const moves, anew = "sets the key of t", "rows of t anew"
	child := func(action string) string {
		return `CREATE TABLE o (id int NOT NULL PRIMARY KEY, x int);
			CREATE TABLE m (id int NOT NULL PRIMARY KEY, FOREIGN KEY (id) REFERENCES o (id) ON UPDATE CASCADE);
			CREATE TABLE t (id int NOT NULL PRIMARY KEY, v int NOT NULL, FOREIGN KEY (id) REFERENCES m (id) ` + action + ");"
	}
	function := func(body string) string {
		return "CREATE TABLE t (id serial PRIMARY KEY, v int NOT NULL); CREATE FUNCTION f() RETURNS void LANGUAGE plpgsql AS $$ BEGIN " + body + "; END $$;"
	}
	type example struct {
		engine         syntax.Engine
		ddl, sql, want string
	}
	examples := []example{
		{syntax.PostgreSQL, function("UPDATE t SET id = 2"), "SELECT 1", moves},
		{syntax.PostgreSQL, function("PERFORM 1 FROM t FOR UPDATE; UPDATE t SET v = v + 1 WHERE id = 2; TRUNCATE t"), "SELECT 1", ""},
		{syntax.PostgreSQL, function("IF true THEN TRUNCATE t RESTART IDENTITY; END IF"), "SELECT 1", anew},
		{syntax.PostgreSQL, function("PERFORM setval('t_id_seq', 1)"), "SELECT 1", anew},
		{syntax.MySQL, "CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, v int NOT NULL); CREATE PROCEDURE f() BEGIN SELECT 1; TRUNCATE t; END;", "SELECT 1", anew},
		{syntax.MySQL, "CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, v int NOT NULL); CREATE PROCEDURE f() BEGIN SELECT TRUNCATE(v, 0) FROM t; END;", "SELECT 1", ""},
	}
	for _, engine := range syntax.Engines {
		examples = append(examples, []example{
			{engine, child("ON UPDATE CASCADE"), "UPDATE o SET id = 2", moves},
			{engine, child("ON UPDATE CASCADE"), "UPDATE o SET x = 2", ""},
			{engine, child("ON DELETE CASCADE"), "UPDATE o SET id = 2", ""},
		}...)
	}
	for _, e := range examples {
		if got := reuseFindings(t, e.engine, e.ddl, "", e.sql); (got == "") != (e.want == "") || !strings.Contains(got, e.want) {
			t.Errorf("%+v gave %q", e, got)
		}
	}
}

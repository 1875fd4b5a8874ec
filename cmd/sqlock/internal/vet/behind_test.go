package vet

import (
	"strings"
	"testing"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

func TestAWriteOfAViewOrAPartitionIsCheckedAsOneOfItsTable(t *testing.T) {
	const table = "CREATE TABLE t (id int PRIMARY KEY, code int, v int NOT NULL DEFAULT 1)"
	const views = table + `; CREATE VIEW every AS SELECT * FROM t; CREATE VIEW part (n, c) AS SELECT id, code FROM every WHERE code > 0;
		CREATE VIEW renamed AS SELECT code + 1 AS x, t.id AS n, v FROM t; CREATE VIEW aliased AS SELECT id, code, v AS w FROM t;
		CREATE VIEW joined AS SELECT t.code FROM t JOIN part ON n = id;`
	const partitions = table + ` PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (9) PARTITION BY RANGE (id);
		CREATE TABLE lowest (v int NOT NULL, code int, id int NOT NULL); ALTER TABLE low ATTACH PARTITION lowest DEFAULT;`
	const notRaised, sameVersion = "writes t without raising v", "its row of t at a random v"
	type example struct {
		engine         syntax.Engine
		ddl, sql, want string
	}
	examples := []example{
		{syntax.PostgreSQL, partitions, "UPDATE low SET code = 1", notRaised},
		{syntax.PostgreSQL, partitions, "UPDATE lowest SET code = 1, v = v + 1", ""},
		{syntax.PostgreSQL, partitions, "INSERT INTO lowest (id) VALUES (1)", sameVersion},
		{syntax.PostgreSQL, partitions, "INSERT INTO lowest VALUES (random() * 1e9, 1, 1)", ""},
		{syntax.PostgreSQL, partitions + "ALTER TABLE t DETACH PARTITION low;", "UPDATE lowest SET code = 1", ""},
	}
	for _, engine := range []syntax.Engine{syntax.PostgreSQL, syntax.MySQL} {
		examples = append(examples, []example{
			{engine, views, "UPDATE every SET code = 1", notRaised},
			{engine, views, "UPDATE every SET code = 1, v = v + 1", ""},
			{engine, views, "UPDATE aliased SET code = 1, w = w + 1", ""},
			{engine, views, "UPDATE aliased SET code = 1, w = w", notRaised},
			{engine, views, "UPDATE part SET c = 1", notRaised},
			{engine, views, "INSERT INTO part VALUES (1, 1)", sameVersion},
			{engine, views, "INSERT INTO renamed (n, v) VALUES (1, " + randomVersion[engine] + ")", ""},
			{engine, views, "UPDATE renamed SET n = 1, v = v + 1", "sets the key of t"},
			{engine, views, "SELECT code FROM joined", ""},
		}...)
	}
	for _, e := range examples {
		if got := reuseFindings(t, e.engine, e.ddl, "", e.sql); (got == "") != (e.want == "") || !strings.Contains(got, e.want) {
			t.Errorf("%s: %s gave %q", e.engine, e.sql, got)
		}
	}
}

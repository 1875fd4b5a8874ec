package variant

import (
	"strings"
	"testing"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/query"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

const testSchema = `
CREATE TABLE t (id int PRIMARY KEY, a int, v bigint NOT NULL);
CREATE TABLE n (id int PRIMARY KEY, b int, v int);
CREATE VIEW w AS SELECT * FROM t;`

var (
	postgres = []syntax.Engine{syntax.PostgreSQL}
	mysql    = []syntax.Engine{syntax.MySQL}
	both     = []syntax.Engine{syntax.PostgreSQL, syntax.MySQL}
)

func derive(t *testing.T, engine syntax.Engine, text string) (*File, error) {
	t.Helper()
	catalog, err := schema.Replay(engine, []*source.File{source.New("schema.sql", testSchema)})
	if err != nil {
		t.Fatal(err)
	}
	deriver := Deriver{Catalog: catalog, Version: func(table *schema.Table) *schema.Column { return table.Column("v") }}
	file, _, err := deriver.Derive(source.New("q.sql", text))
	return file, err
}

func withAnnotation(annotation, sql string) string {
	return "-- name: Q :exec\n-- sqlock: " + annotation + "\n" + sql + ";"
}

func TestVariantsAddToTheRightClause(t *testing.T) {
	const check = "t.v = sqlc.arg(expected_version)"
	for _, test := range []struct {
		engines               []syntax.Engine
		annotation, sql, want string
	}{
		{both, query.ForUpdate, "select * from t limit 1 -- last\n", "select * from t limit 1\nFOR UPDATE"},
		{both, query.ForUpdate, "SELECT (SELECT max(b) FROM n), ';' FROM t", "SELECT (SELECT max(b) FROM n), ';' FROM t\nFOR UPDATE"},
		{postgres, query.ForShare, "SELECT x.a FROM (SELECT a FROM t) x", "SELECT x.a FROM (SELECT a FROM t) x\nFOR SHARE"},
		{mysql, query.ForUpdate, "SELECT count(*) FROM t LEFT JOIN n USING (id) # last\n", "SELECT count(*) FROM t LEFT JOIN n USING (id)\nFOR UPDATE"},
		{both, query.Versioned, "DELETE FROM t", "DELETE FROM t WHERE " + check},
		{both, query.Versioned, "UPDATE t SET a = (SELECT b FROM n WHERE id = 1)", "UPDATE t SET a = (SELECT b FROM n WHERE id = 1), v = t.v + 1 WHERE " + check},
		{postgres, query.Versioned, "update t set v = 1 + v where a = 1 or a = 2", "update t set v = 1 + v where (a = 1 or a = 2) AND " + check},
		{mysql, query.Versioned, "update t set a = IF(a = 1, 2, 3), v = 1 + v where a = 1 or a = 2",
			"update t set a = IF(a = 1, 2, 3), v = IF(t.v < 9223372036854775807, 1 + v, ~0 + (t.v > 0)) where (a = 1 or a = 2) AND " + check},
		{mysql, query.Versioned, "UPDATE t SET v := v + 1", "UPDATE t SET v := IF(t.v < 9223372036854775807, v + 1, ~0 + (t.v > 0)) WHERE " + check},
		{both, query.Versioned, "WITH c AS (SELECT id FROM n WHERE b = 1) DELETE FROM t WHERE id IN (SELECT id FROM c)",
			"WITH c AS (SELECT id FROM n WHERE b = 1) DELETE FROM t WHERE (id IN (SELECT id FROM c)) AND " + check},
		{postgres, query.Versioned, "UPDATE t SET a = CASE WHEN a IS DISTINCT FROM 1 THEN 2 END RETURNING a",
			"UPDATE t SET a = CASE WHEN a IS DISTINCT FROM 1 THEN 2 END, v = t.v + 1 WHERE " + check + " RETURNING a"},
		{postgres, query.Versioned, "DELETE FROM t USING n WHERE n.id = t.id AND $$ where $$ > ''", "DELETE FROM t USING n WHERE (n.id = t.id AND $$ where $$ > '') AND " + check},
		{mysql, query.Versioned, `UPDATE t SET a = 1--1 WHERE 'it\'s' > '' LIMIT 1`, `UPDATE t SET a = 1--1, v = t.v + 1 WHERE ('it\'s' > '') AND ` + check + " LIMIT 1"},
		{mysql, query.Versioned, "UPDATE n JOIN t USING (id) SET a = b", "UPDATE n JOIN t USING (id) SET a = b, t.v = t.v + 1 WHERE " + check},
		{mysql, query.Versioned, "DELETE t FROM n JOIN t USING (id)", "DELETE t FROM n JOIN t USING (id) WHERE " + check},
	} {
		for _, engine := range test.engines {
			file, err := derive(t, engine, withAnnotation(test.annotation, test.sql))
			if err != nil {
				t.Errorf("%s: %s: %v", engine, test.sql, err)
			} else if got := strings.NewReplacer(`"`, "", "`", "").Replace(file.Variants[0].sql); got != test.want {
				t.Errorf("%s:\n got %s\nwant %s", engine, got, test.want)
			}
		}
	}
}

func TestVariantsThatWouldMisleadAreRefused(t *testing.T) {
	for _, test := range []struct {
		engines    []syntax.Engine
		text, want string
	}{
		{both, withAnnotation(query.ForUpdate, "SELECT a FROM t UNION SELECT b FROM n"), "not a plain SELECT"},
		{both, withAnnotation(query.ForUpdate, "DELETE FROM t"), "not a plain SELECT"},
		{both, withAnnotation(query.ForShare, "SELECT a FROM t FOR UPDATE"), "locking clause already"},
		{both, withAnnotation(query.ForUpdate, "SELECT 1"), "reads no table"},
		{both, withAnnotation(query.ForUpdate, "WITH c AS (SELECT * FROM t) SELECT * FROM c"), "the CTE c"},
		{both, withAnnotation(query.ForUpdate, "SELECT * FROM n JOIN w USING (id)"), "the view w"},
		{mysql, withAnnotation(query.ForUpdate, "SELECT * FROM (SELECT * FROM t) x"), "the subquery x"},
		{mysql, withAnnotation(query.ForUpdate, "SELECT * FROM t /*! LIMIT 1 */"), "differs from server to server"},
		{postgres, withAnnotation(query.ForUpdate, "SELECT * FROM t LEFT JOIN n USING (id)"), "outer join"},
		{postgres, withAnnotation(query.ForUpdate, "SELECT coalesce(sum(a), 0) FROM t"), "sum()"},
		{postgres, withAnnotation(query.ForUpdate, "SELECT * FROM (SELECT DISTINCT a FROM t) x"), "DISTINCT"},
		{both, withAnnotation(query.Versioned, "SELECT * FROM t"), "not an UPDATE or a DELETE"},
		{both, withAnnotation(query.Versioned, "UPDATE t SET v = 5"), "may not be higher"},
		{both, withAnnotation(query.Versioned, "UPDATE t SET v = a + 1"), "may not be higher"},
		{both, withAnnotation(query.Versioned, "UPDATE n SET v = v + 1"), "write COALESCE(v, 0) + 1"},
		{both, withAnnotation(query.Versioned, "UPDATE t SET a = sqlc.arg(expected_version)"), "rename that parameter"},
		{both, withAnnotation(query.Versioned, "DELETE FROM missing"), "no table missing"},
		{postgres, withAnnotation(query.Versioned, "WITH d AS (DELETE FROM n) UPDATE t SET a = 1"), "would write even when"},
		{mysql, withAnnotation(query.Versioned, "UPDATE t JOIN n USING (id) SET a = 1, b = 2"), "writes to 2"},
		{mysql, withAnnotation(query.Versioned, "UPDATE IGNORE t SET a = 1"), "remove IGNORE"},
		{both, "-- sqlock: for_update\nSELECT * FROM t;", "q.sql:1: the annotation belongs to no named query"},
		{both, "-- name: Q :one\nSELECT * FROM t; -- sqlock: for_update\n-- name: R :one\nSELECT * FROM t;", "q.sql:2: an annotation follows a semicolon"},
		{both, withAnnotation(query.ForUpdate, "SELECT '"), "q.sql:3: the SQL does not parse"},
		{both, withAnnotation(query.ForUpdate, "SELECT "+strings.Repeat("(", 100_000)), "nest deeper than 200"},
	} {
		for _, engine := range test.engines {
			if _, err := derive(t, engine, test.text); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("%s: %.80q:\n got %v\nwant %s", engine, test.text, err, test.want)
			}
		}
	}
}

func TestAnAnnotationInsideAStringIsText(t *testing.T) {
	for _, engine := range both {
		if file, err := derive(t, engine, "-- name: Q :one\nSELECT '\n-- sqlock: for_update\n' FROM t;"); file != nil || err != nil {
			t.Errorf("%s: got %v, %v", engine, file, err)
		}
	}
}

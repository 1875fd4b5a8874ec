package vet

import (
	"errors"
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

const testSchema = `
CREATE TABLE t (id int PRIMARY KEY, a int, v int NOT NULL);
CREATE TABLE n (id int PRIMARY KEY, b int, v int);
CREATE TABLE c (id int PRIMARY KEY, low int, both_ends int);
CREATE TABLE other (id int PRIMARY KEY, x int, v int, d decimal(19, 4));
CREATE TABLE child (id int PRIMARY KEY, t_id int, y int);
CREATE TABLE locked (id int PRIMARY KEY, a int, v int NOT NULL);`

func findings(t *testing.T, engine syntax.Engine, sql string) []error {
	t.Helper()
	catalog, err := schema.Replay(engine, []*source.File{source.New("schema.sql", testSchema)})
	if err != nil {
		t.Fatal(err)
	}
	versioned := &settings.Table{Version: settings.Word{Text: "V"}}
	checker := Checker{Catalog: catalog, Settings: plan.TableSettings{
		catalog.Table("", "t"):      versioned,
		catalog.Table("", "n"):      versioned,
		catalog.Table("", "child"):  {Parent: &settings.Parent{Table: settings.Word{Text: "T"}}},
		catalog.Table("", "locked"): {Version: versioned.Version, Modify: settings.Word{Text: settings.ModifyLock}},
		catalog.Table("", "c"): {Counters: []settings.Counter{
			{Column: settings.Word{Text: "low"}, Min: settings.Bound{Number: big.NewRat(0, 1)}},
			{Column: settings.Word{Text: "both_ends"}, Min: settings.Bound{Number: big.NewRat(1, 1)}, Max: settings.Bound{Number: big.NewRat(9, 1)}},
		}},
	}}
	found, unread := checker.Findings(source.New("q.sql", "-- name: Q :exec\n"+sql+";"))
	return append(found, unread...)
}

func TestFindings(t *testing.T) {
	const version, low, high, clean = "without raising v", "below its min", "above its max", ""
	postgres, mysql := []syntax.Engine{syntax.PostgreSQL}, []syntax.Engine{syntax.MySQL}
	both := append(postgres, mysql...)
	for _, test := range []struct {
		engines   []syntax.Engine
		sql, want string
	}{
		{both, "UPDATE t SET a = 1", "q.sql:2: Q writes t without raising v"},
		{both, "UPDATE child SET y = 1", "Q writes child without raising the version of its parent t"},
		{both, "INSERT INTO child (id) VALUES (1)", "its parent t"},
		{both, "DELETE FROM child", "its parent t"},
		{both, "-- sqlock: ignore_version\nDELETE FROM child", clean},
		{mysql, "DELETE k FROM child k JOIN other ON other.id = k.id", "its parent t"},
		{mysql, "DELETE other FROM child k JOIN other ON other.id = k.id", clean},
		{mysql, "UPDATE child JOIN t ON t.id = t_id SET y = 1, v = v + 1", clean},
		{postgres, "WITH raised AS (UPDATE t SET v = v + 1 RETURNING id) DELETE FROM child USING raised WHERE t_id = raised.id", clean},
		{postgres, "DELETE FROM other USING child WHERE other.id = child.id", clean},
		{both, "update T x set a = 1, V = 1 + x.v", clean},
		{both, "UPDATE t SET v = v", version},
		{both, "UPDATE t SET v = v - 1", version},
		{both, "UPDATE t SET v = a + 1", version},
		{both, "UPDATE t SET v = sqlc.arg(seen) + 1 WHERE v = sqlc.arg('seen')", clean},
		{both, "UPDATE t SET v = sqlc.arg(seen) + 1 WHERE v = sqlc.arg(seen) OR a = 1", version},
		{both, "UPDATE n SET v = v + 1", "set v = COALESCE(v, 0) + 1"},
		{both, "UPDATE n SET v = COALESCE(v, 0) + 1", clean},
		{both, "UPDATE n SET v = v + 1 WHERE v = 3", clean},
		{both, "UPDATE other SET x = 1", clean},
		{both, "DELETE FROM t", clean},
		{both, "INSERT INTO t (id, a) VALUES (1, 2)", clean},
		{both, "SELECT 'UPDATE t SET a = 1' FROM t FOR UPDATE", clean},
		{both, "-- sqlock: versioned\nUPDATE t SET a = 1", clean},
		{both, "-- sqlock: ignore_version\nUPDATE t SET a = 1", clean},
		{both, "-- sqlock: ignore_bounds\nUPDATE t SET a = 1", version},
		{postgres, "INSERT INTO t (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET a = 1", version},
		{postgres, "INSERT INTO t (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET v = excluded.v + 1", version},
		{postgres, "INSERT INTO t (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET v = t.v + 1", clean},
		{postgres, "WITH u AS (UPDATE public.t SET a = 1 RETURNING id) SELECT * FROM u", version},
		{postgres, "UPDATE t SET (a, v) = (1, v + 1)", clean},
		{postgres, "UPDATE t SET v = other.v + 1 FROM other", version},
		{postgres, "MERGE INTO t USING other ON true WHEN MATCHED THEN UPDATE SET a = x", version},
		{mysql, "INSERT INTO t (id) VALUES (1) ON DUPLICATE KEY UPDATE a = 1", version},
		{mysql, "INSERT INTO t (id) VALUES (1) ON DUPLICATE KEY UPDATE v = v + 1", clean},
		{mysql, "REPLACE INTO t (id, v) VALUES (1, 2)", version},
		{mysql, "UPDATE other JOIN t USING (id) SET x = a", clean},
		{mysql, "UPDATE other JOIN t USING (id) SET a = x, other.v = other.v + 1", version},

		{both, "UPDATE c SET low = low - 1", "q.sql:2: Q can take c.low below its min of 0"},
		{both, "UPDATE c SET low = low - 1 WHERE id = 1 AND (low > 0)", clean},
		{both, "UPDATE c SET low = low - 2 WHERE low > 0", low},
		{both, "UPDATE c SET low = low - 1 WHERE low > 0 OR id = 1", low},
		{both, "UPDATE c SET low = low + 1", clean},
		{both, "UPDATE c SET low = low + sqlc.arg(n)", low},
		{both, "UPDATE c SET low = low + sqlc.arg(n) WHERE sqlc.arg(n) > 0", clean},
		{both, "UPDATE c SET low = low - sqlc.arg(n) WHERE low >= sqlc.arg(n)", clean},
		{both, "UPDATE c SET low = low - sqlc.arg(n) WHERE low >= sqlc.arg(m)", low},
		{both, "UPDATE c SET low = low - sqlc.arg(n) WHERE low <= sqlc.arg(n)", low},
		{both, "UPDATE c SET low = GREATEST(low * 2 - 5, 0)", clean},
		{both, "UPDATE c SET low = -1", low},
		{both, "UPDATE c SET low = CASE WHEN low >= 1 THEN low - 1 ELSE 0 END", clean},
		{both, "UPDATE c SET low = CASE WHEN low < sqlc.arg(n) THEN 0 ELSE low - sqlc.arg(n) END", clean},
		{both, "UPDATE c SET low = CASE WHEN low >= 1 THEN low - 2 ELSE 0 END", low},
		{both, "UPDATE c SET low = CASE WHEN low < 1 AND id IN (1, 2) THEN 0 ELSE low - 1 END", low},
		{both, "UPDATE c SET both_ends = CASE WHEN both_ends < 9 THEN both_ends + 1 ELSE both_ends END", clean},
		{both, "UPDATE c SET low = low - LEAST(low, sqlc.arg(n))", clean},
		{both, "UPDATE c SET low = low - GREATEST(low, sqlc.arg(n))", low},
		{both, "UPDATE c SET low = CASE WHEN low = 0 THEN 0 ELSE low - 1 END", clean},
		{both, "UPDATE c SET low = CASE WHEN low = 1 THEN 0 ELSE low - 1 END", low},
		{both, "UPDATE c SET low = GREATEST(low, 1) - 1", clean},
		{both, "UPDATE c SET low = GREATEST(low, 1) - 2", low},
		{both, "UPDATE c SET low = low - CASE WHEN low > 0 THEN 1 ELSE 0 END", clean},
		{mysql, "UPDATE c SET low = IF(low > 0, low - 1, 0)", clean},
		{mysql, "UPDATE c SET low = IF(low > 0, 0, low - 1)", low},
		{both, "UPDATE c SET both_ends = both_ends + 1", high},
		{both, "UPDATE c SET both_ends = LEAST(both_ends + 1, 9)", clean},
		{both, "UPDATE c SET both_ends = both_ends + sqlc.arg(n) WHERE both_ends + sqlc.arg(n) BETWEEN 1 AND 9", clean},
		{both, "INSERT INTO c (id, low) VALUES (1, 0), (2, DEFAULT)", clean},
		{both, "INSERT INTO c (id, low) VALUES (1, sqlc.arg(n)), (2, sqlc.arg(n))", low},
		{both, "INSERT INTO c VALUES (1, 0, 10)", high},
		{both, "INSERT INTO c (id, low) SELECT id, x FROM other", low},
		{both, "-- sqlock: ignore_bounds\nUPDATE c SET low = -1", clean},
		{postgres, "UPDATE c SET low = low - @n::int WHERE low >= @n", clean},
		{postgres, "UPDATE c SET low = low - $1 WHERE low - $1 >= 0", clean},
		{mysql, "UPDATE c SET low = LAST_INSERT_ID(low - ?) WHERE low >= ?", clean},

		{both, "UPDATE locked SET a = 1", clean},
		{mysql, "UPDATE other SET d = d + ?", "CAST(sqlc.arg(name) AS DECIMAL(19, 4))"},
		{mysql, "UPDATE other SET d = GREATEST(0, d - (sqlc.arg(n)))", "may work in floats"},
		{mysql, "INSERT INTO other (id) VALUES (1) ON DUPLICATE KEY UPDATE d = ? * d", "may work in floats"},
		{mysql, "UPDATE other SET d = d + CAST(? AS DECIMAL(19, 4)), x = x + ?", clean},
		{mysql, "UPDATE other SET d = ?", clean},
		{postgres, "UPDATE other SET d = d + $1", clean},
	} {
		for _, engine := range test.engines {
			got := findings(t, engine, test.sql)
			if len(got) != min(len(test.want), 1) || !strings.Contains(fmt.Sprint(errors.Join(got...)), test.want) {
				t.Errorf("%s: %s:\n got %v\nwant %s", engine, test.sql, got, test.want)
			}
		}
	}
}

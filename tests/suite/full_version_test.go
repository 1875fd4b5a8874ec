package suite

import (
	"database/sql"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/gen/mysql"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/optlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/myqueries"
)

func TestAVersionedVariantOverflowsAFullVersionInALaxMode(t *testing.T) {
	harness.On(t, mysqlTargets, func(e *env) {
		e.DB = e.Pool(e.Database.With("sql_mode=''"))
		e.Use(retry.Config{})
		e.Exec(e.Other, "INSERT INTO Meters (Reading, Version) VALUES (7, 255)")
		require.ErrorIs(e, optlock.Check(myqueries.New(e.Runner).ResetMetersVersioned(e.Ctx, uint8(255))), sqlock.ErrOverflow)
		require.EqualValues(e, 7, e.Int("SELECT Reading FROM Meters"))

		product := must(e.Shop.Products.Insert(e.Ctx, shop.InsertProductParams{Name: "Desk"}))(e)
		order := must(e.Shop.Orders.Insert(e.Ctx, shop.InsertOrderParams{ProductID: product.ID, Quantity: 1, UnitPrice: "1"}))(e)
		e.Exec(e.Other, "UPDATE orders SET version = ?", math.MaxInt32)
		note := mysql.SetNoteVersionedParams{ID: order.ID, ExpectedVersion: sql.NullInt32{Int32: math.MaxInt32, Valid: true}}
		require.ErrorIs(e, optlock.Check(mysql.New(e.Runner).SetNoteVersioned(e.Ctx, note)), sqlock.ErrOverflow)
	})
}

type versionType struct {
	sql     string
	highest uint64
}

func versionTypes() (types []versionType) {
	for name, bits := range map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64} {
		for _, null := range []string{" NULL", " NOT NULL"} {
			types = append(types, versionType{name + null, math.MaxUint64 >> (65 - bits)}, versionType{name + " unsigned" + null, math.MaxUint64 >> (64 - bits)})
		}
	}
	return types
}

// variantsFor generates a table tN for each type. It returns their DDL and, for each, variants that take a note and the expected version.
func variantsFor(t *testing.T, types []versionType) (ddl []string, variants [][]string) {
	config := `{version: "2", sql: [{engine: mysql, schema: s.sql, queries: "q*.sql", gen: {go: {out: db}}}], options: {sqlock: {out: store, tables: {`
	sets := []string{"note = ?", "v = COALESCE(v, 0) + 1, note = ?", "note = ?, v = 1 + COALESCE(v, 0)"}
	var queries string
	for i, version := range types {
		ddl = append(ddl, fmt.Sprintf("CREATE TABLE t%d (id int PRIMARY KEY, note int NOT NULL, v %s);", i, version.sql))
		config += fmt.Sprintf("t%d: {version: v}, ", i)
		for j, set := range sets {
			queries += fmt.Sprintf("-- name: Set%dOf%d :exec\n-- sqlock: versioned\nUPDATE t%d SET %s WHERE id = 1;\n", j, i, i, set)
		}
	}
	project := t.TempDir()
	for name, text := range map[string]string{"go.mod": "module m", "sqlc.yaml": config + "}}}}", "s.sql": strings.Join(ddl, "\n"), "q.sql": queries} {
		require.NoError(t, os.WriteFile(filepath.Join(project, name), []byte(text), 0o600))
	}
	printed, err := exec.CommandContext(t.Context(), harness.Generator(t), "generate", "-f", filepath.Join(project, "sqlc.yaml")).CombinedOutput()
	require.NoError(t, err, "%s", printed)
	text, err := os.ReadFile(filepath.Join(project, "q.sqlock.sql"))
	require.NoError(t, err)
	bound := regexp.MustCompile(`sqlc\.n?arg\(\w+\)`).ReplaceAllString(string(text), "?")
	updates := regexp.MustCompile(`UPDATE [^;]+`).FindAllString(bound, -1)
	require.Len(t, updates, len(types)*len(sets))
	for ; len(updates) > 0; updates = updates[len(sets):] {
		variants = append(variants, updates[:len(sets)])
	}
	return ddl, variants
}

func TestNoVersionedVariantWritesWithoutRaisingAVersionOfAnyType(t *testing.T) {
	types := versionTypes()
	ddl, variants := variantsFor(t, types)
	harness.On(t, mysqlTargets, func(e *env) {
		e.DB = e.Pool(e.Database.With("sql_mode=''"))
		e.Use(retry.Config{})
		for i, version := range types {
			e.Alter(ddl[i])
			for _, variant := range variants[i] {
				write := func(note int, expected any) error {
					result, err := e.Runner.ExecContext(e.Ctx, variant, note, expected)
					if err != nil {
						return optlock.Check(0, err)
					}
					return optlock.Check(result.RowsAffected())
				}
				// The other row is full, and must not fail a write that leaves it alone.
				e.Exec(e.Other, fmt.Sprintf("REPLACE INTO t%d VALUES (1, 0, %d), (2, 0, %d)", i, version.highest-1, version.highest))
				require.NoError(e, write(1, version.highest-1), "%s: %s", version.sql, variant)
				require.ErrorIs(e, write(2, version.highest-1), sqlock.ErrStale, "%s: %s", version.sql, variant)
				require.ErrorIs(e, write(3, version.highest), sqlock.ErrOverflow, "%s: %s", version.sql, variant)
				require.EqualValues(e, 1, e.Int(fmt.Sprintf("SELECT note FROM t%d WHERE id = 1 AND v = %d", i, version.highest)))
				if !strings.Contains(version.sql, "unsigned") {
					e.Exec(e.Other, fmt.Sprintf("UPDATE t%d SET v = -2", i))
					require.NoError(e, write(4, -2), "%s: %s", version.sql, variant)
					require.EqualValues(e, -1, e.Int(fmt.Sprintf("SELECT v FROM t%d WHERE id = 1", i)))
				}
			}
		}
	})
}

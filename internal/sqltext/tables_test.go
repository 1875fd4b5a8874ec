package sqltext

import (
	"slices"
	"strings"
	"testing"
)

func TestWhichTablesAStatementNames(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT a, b FROM t WHERE x IN (1, 2) ORDER BY a, b FOR UPDATE OF t":                               "t",
		"select * from db . `a``b` AS x, u y /* , v */ for update":                                         "db.a`b u",
		"SELECT STRAIGHT_JOIN a FROM (t JOIN (u, v) USING (id, n)) STRAIGHT_JOIN w ON w.from = f(1, 2), x": "t u v w x",
		"SELECT * FROM t FORCE INDEX FOR ORDER BY (i), u USE INDEX FOR JOIN (j), v":                        "t u v",
		"SELECT EXTRACT(YEAR FROM due), (SELECT 1 FROM u) FROM t":                                          "u t",
		"SELECT 1 FROM DUAL": "",
		"INSERT IGNORE db.t (a, b) VALUES (1, 2), (3, 4) ON DUPLICATE KEY UPDATE t.a = 1, t.b = 2": "db.t",
		"REPLACE INTO t SELECT a, b FROM db.u":                                                     "t db.u",
		"UPDATE LOW_PRIORITY t, db.u SET t.a = 1, u.b = 2":                                         "t db.u",
		"DELETE FROM db.t WHERE t.id = 1; DELETE FROM u":                                           "db.t u",
	} {
		var got []string
		for _, table := range mysql.Tables(text) {
			got = append(got, strings.TrimPrefix(table.Schema+"."+table.Name, "."))
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: got %q", text, got)
		}
	}
}

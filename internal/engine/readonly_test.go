package engine

import "testing"

func TestOnlyAQueryOfHarmlessBuiltInsCountsAsARead(t *testing.T) {
	for query, writes := range map[string]bool{
		"-- name: List :many\r\nSELECT count(*), COALESCE(max(id), 0) FROM t WHERE id IN (1, 2) AND (a OR b);\n": false,
		"(select 1) union (select cast(x as decimal(9, 2)) from t)":                                              false,
		"SELECT next_run, analysis FROM t FOR UPDATE":                                                            false,
		"SHOW TABLES":                     false,
		"SELECT pay()":                    true,
		"SELECT * FROM pay (1)":           true,
		"SELECT count(pay(1))":            true,
		"SELECT billing.count(1)":         true,
		`SELECT "count"(1)`:               true,
		"SELECT `pay`(1)":                 true,
		"SELECT pay/**/(1)":               true,
		"SELECT pay -- the sum\n(1)":      true,
		"SELECT écount(1)":                true,
		"SELECT nextval('s')":             true,
		"SELECT NEXT VALUE FOR s":         true,
		"SELECT * INTO copy FROM t":       true,
		"SELECT 1; DELETE FROM t":         true,
		"EXPLAIN ANALYZE DELETE FROM t":   true,
		"EXPLAIN (ANALYSE) DELETE FROM t": true,
		"UPDATE t SET a = 1":              true,
	} {
		if MayWrite(query) != writes {
			t.Errorf("MayWrite(%q) is %v", query, !writes)
		}
	}
}

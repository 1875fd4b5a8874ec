package syntax

import (
	"fmt"
	"testing"
)

func TestAConditionIsSplitOnlyAtItsOwnAnds(t *testing.T) {
	for sql, want := range map[string]string{
		"a = 'Ready ' and (b IS NULL AND NOT c)":       "[{a = 'Ready ' ['ready']} {b IS NULL [null]} {NOT c [0]}]",
		"(a IN (1, '2')) AND /* and */ b":              "[{a IN (1, '2') [1 2]} {b [1]}]",
		"a = 1 AND b = 2 OR c":                         "[{a = 1 AND b = 2 OR c []}]",
		"(a OR b) AND (c OR d)":                        "[{a OR b []} {c OR d []}]",
		"a BETWEEN 1 AND 2 AND b = TRUE":               "[{a BETWEEN 1 AND 2 []} {b = TRUE [1]}]",
		"CASE WHEN a AND b THEN 1 END = 1 AND c = d":   "[{CASE WHEN a AND b THEN 1 END = 1 []} {c = d []}]",
		"(SELECT a FROM u WHERE b AND c) AND d = 'é'":  "[{(SELECT a FROM u WHERE b AND c) []} {d = 'é' []}]",
		"a = ' AND ' AND b < NOW() - sqlc.arg(and_so)": "[{a = ' AND ' [' and']} {b < NOW() - sqlc.arg(and_so) []}]",
	} {
		for _, engine := range []Engine{PostgreSQL, MySQL} {
			if got, err := engine.Conjuncts(sql); err != nil || fmt.Sprint(got) != want {
				t.Errorf("%s: %s gives %v, %v", engine, sql, got, err)
			}
		}
	}
	if got, _ := MySQL.Conjuncts("a AND b || c"); len(got) != 1 {
		t.Errorf("|| is MySQL's OR, but the parts are %v", got)
	}
}

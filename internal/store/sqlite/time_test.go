package sqlite

import (
	"os"
	"testing"
)

// Users have indexes on these expressions, which serve only while the queries have the very same ones.
func TestTheGeneratorProposesIndexesOnTheExpressionsThatQueriesHave(t *testing.T) {
	const path = "../../../cmd/sqlock/internal/plan/sqlite_times.sql"
	proposed, err := os.ReadFile(path)
	if want := moment + "\n" + day + "\n"; err != nil || string(proposed) != want {
		t.Errorf("%v; %s should have:\n%s", err, path, want)
	}
}

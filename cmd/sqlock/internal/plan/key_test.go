package plan

import (
	"testing"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
)

func TestAKeyThatADoBlockMayHaveKeptCanBeNamed(t *testing.T) {
	const start = "CREATE TABLE t (a int NOT NULL, b int NOT NULL); CREATE UNIQUE INDEX i ON t (a); CREATE TABLE u (a int);"
	key := []settings.Word{{Text: "a"}}
	for ddl, accepted := range map[string]bool{
		"DO $$ BEGIN IF EXISTS (SELECT FROM u) THEN DROP INDEX i; END IF; END $$": true,
		"DROP INDEX i; DO $$ BEGIN CREATE INDEX j ON u (a); END $$":               false,
	} {
		err := resolved(t, start+ddl, settings.Table{Key: key, Keys: []settings.Key{{Name: key[0], Columns: []settings.Word{{Text: "b"}}}}})
		if (err == nil) != accepted {
			t.Errorf("%s: got %v", ddl, err)
		}
	}
}

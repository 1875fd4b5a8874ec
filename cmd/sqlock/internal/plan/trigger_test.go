package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

func resolved(t *testing.T, ddl string, options settings.Table) error {
	t.Helper()
	catalog, err := schema.Replay(syntax.PostgreSQL, []*source.File{source.New("s.sql", ddl)})
	if err != nil {
		t.Fatal(err)
	}
	options.Name.Text = "t"
	_, err = Resolve(&options, []Source{{Entry: &settings.Entry{Engine: syntax.PostgreSQL}, Catalog: catalog}})
	return err
}

func TestNoTriggersIsRefusedWhileATriggerOrRuleIsInForce(t *testing.T) {
	const (
		plain     = "CREATE TABLE t (a int PRIMARY KEY, b int); CREATE TABLE u (a int PRIMARY KEY);"
		parent    = "CREATE TABLE t (a int PRIMARY KEY) PARTITION BY LIST (a); CREATE TABLE u PARTITION OF t DEFAULT;"
		partition = "CREATE TABLE u (a int PRIMARY KEY) PARTITION BY LIST (a); CREATE TABLE t PARTITION OF u DEFAULT;"
		onT       = "CREATE TRIGGER x AFTER UPDATE ON t FOR EACH ROW EXECUTE FUNCTION f();"
		onU       = "CREATE TRIGGER x AFTER UPDATE ON u FOR EACH ROW EXECUTE FUNCTION f();"
		rule      = "CREATE RULE x AS ON UPDATE TO t DO ALSO DELETE FROM u;"
		none      = ""
	)
	for ddl, want := range map[string]string{
		plain:        none,
		plain + onT:  "t the trigger x",
		plain + onU:  none,
		plain + rule: "t the rule x",
		plain + "CREATE CONSTRAINT TRIGGER x AFTER INSERT ON public.t FOR EACH ROW EXECUTE FUNCTION f();": "t the trigger x",
		plain + strings.Replace(onT, " x ", " sqlock_version ", 1):                                        none,

		plain + onT + "DROP TRIGGER x ON public.t":                                                   none,
		plain + onT + onU + "DROP TRIGGER x ON u":                                                    "t the trigger x",
		plain + onT + rule + "DROP TRIGGER x ON t":                                                   "t the rule x",
		plain + rule + "ALTER RULE x ON t RENAME TO y; DROP RULE y ON t":                             none,
		plain + onT + "ALTER TRIGGER x ON t RENAME TO y; DROP TRIGGER IF EXISTS x ON t":              "t the trigger y",
		plain + onT + strings.Replace(onT, "CREATE", "CREATE OR REPLACE", 1) + "DROP TRIGGER x ON t": none,
		plain + onT + "DROP TABLE t; CREATE TABLE t (a int PRIMARY KEY)":                             none,
		plain + onT + "ALTER TABLE t RENAME TO old; CREATE TABLE t (LIKE old INCLUDING ALL)":         none,
		plain + onU + "DROP TABLE t; ALTER TABLE u RENAME TO t":                                      "t the trigger x",
		plain + onT + "DROP FUNCTION f CASCADE":                                                      none,
		plain + onT + "DROP FUNCTION IF EXISTS f(int), other.f() CASCADE":                            "t the trigger x",
		plain + onT + "ALTER FUNCTION f() RENAME TO g; DROP FUNCTION g() CASCADE":                    none,
		plain + strings.Replace(onT, "f()", "audit.f()", 1) + "DROP SCHEMA audit CASCADE":            none,
		plain + onT + "ALTER TABLE t DISABLE TRIGGER x":                                              none,
		plain + onT + "ALTER TABLE t DISABLE TRIGGER ALL; ALTER TABLE t ENABLE TRIGGER USER":         "t the trigger x",
		plain + rule + "ALTER TABLE t DISABLE TRIGGER ALL":                                           "t the rule x",
		plain + "DO $$ BEGIN IF NOT EXISTS (SELECT FROM pg_trigger) THEN " + onT + " END IF; END $$": "t the trigger x",
		plain + onT + "DO $$ DECLARE n int; BEGIN DROP TRIGGER x ON t; END $$":                       none,

		parent + onU: "u the trigger x",
		parent + onU + "ALTER TABLE t DETACH PARTITION u":       none,
		parent + onU + "DROP TABLE u":                           none,
		partition + onU:                                         "u the trigger x",
		partition + strings.Replace(onU, "ROW", "STATEMENT", 1): none,
		partition + onU + "ALTER TABLE u DETACH PARTITION t":    none,
	} {
		err := resolved(t, ddl, settings.Table{NoTriggers: true})
		if (err == nil) != (want == none) || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s:\n got %v\nwant %s", ddl, err, want)
		}
	}
}

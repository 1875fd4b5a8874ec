package render

import (
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// Each statement is on one line, since migration tools split a script at the ends of lines.
// The runtime knows these triggers by their names, and counts a table that has no others as having none.
const (
	postgresTrigger = `CREATE OR REPLACE FUNCTION %[1]s() RETURNS trigger LANGUAGE plpgsql AS '%[4]s';
CREATE OR REPLACE TRIGGER sqlock_version BEFORE UPDATE ON %[2]s FOR EACH ROW WHEN (COALESCE(NEW.%[3]s, 0) <= COALESCE(OLD.%[3]s, 0)) EXECUTE FUNCTION %[1]s();
`
	postgresTriggerBody = "BEGIN NEW.%[1]s := COALESCE(OLD.%[1]s, 0) + 1; RETURN NEW; END"

	// SQLite's triggers cannot change the row that is being written.
	sqliteTrigger = "CREATE TRIGGER IF NOT EXISTS %[1]s AFTER UPDATE ON %[2]s FOR EACH ROW WHEN COALESCE(NEW.%[3]s, 0) <= COALESCE(OLD.%[3]s, 0) " +
		"BEGIN UPDATE %[2]s SET %[3]s = COALESCE(OLD.%[3]s, 0) + 1 WHERE %[4]s; END;\n"
	mysqlTrigger = "CREATE TRIGGER IF NOT EXISTS %[1]s BEFORE UPDATE ON %[2]s FOR EACH ROW SET NEW.%[3]s = GREATEST(COALESCE(NEW.%[3]s, 0), COALESCE(OLD.%[3]s, 0) + 1);\n"
)

// VersionTrigger returns the SQL for a trigger that raises a table's version when an UPDATE did not.
func VersionTrigger(table *plan.Side) string {
	engine := table.Engine()
	name, version := engine.Quote(triggerName(table.Name)), engine.Quote(table.Version.Name)
	if table.Schema != "" {
		name = engine.Quote(table.Schema) + "." + name
	}
	if engine == syntax.MySQL {
		return fmt.Sprintf(mysqlTrigger, name, table.Quoted(engine), version)
	}
	if engine == syntax.SQLite {
		var sameRow []string
		for _, c := range table.Key {
			sameRow = append(sameRow, engine.Quote(c.Name)+" IS NEW."+engine.Quote(c.Name))
		}
		return fmt.Sprintf(sqliteTrigger, name, table.Quoted(engine), version, strings.Join(sameRow, " AND "))
	}
	body := strings.ReplaceAll(fmt.Sprintf(postgresTriggerBody, version), "'", "''")
	return fmt.Sprintf(postgresTrigger, name, table.Quoted(engine), version, body)
}

// maxName is in bytes. PostgreSQL would cut a longer name, and MySQL would refuse it.
const maxName = 63

func triggerName(table string) string {
	name := "sqlock_version_" + table
	if len(name) <= maxName {
		return name
	}
	sum := fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(table)))
	return strings.ToValidUTF8(name[:maxName-len(sum)], "") + sum
}

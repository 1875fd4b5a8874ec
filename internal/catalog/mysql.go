package catalog

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/sqltext"
	"github.com/sqlock/sqlock/internal/table"
)

type mysqlReader struct{ server *engine.Engine }

func (mysqlReader) unknown() Triggers { return Triggers{} }

// There is a row for each trigger, one for a view, and one for each right of the account's own. Rights that come from a role are not found.
// The trigger of `sqlock schema --version-triggers` does nothing to a write that raises the version.
const mysqlTriggers = `SELECT CONCAT(ACTION_TIMING, ' ', EVENT_MANIPULATION), ACTION_STATEMENT FROM information_schema.TRIGGERS
	WHERE EVENT_OBJECT_SCHEMA = :schema AND EVENT_OBJECT_TABLE = :table AND LEFT(TRIGGER_NAME, 15) <> 'sqlock_version_'
UNION ALL SELECT 'VIEW', '' FROM information_schema.TABLES WHERE TABLE_SCHEMA = :schema AND TABLE_NAME = :table AND TABLE_TYPE = 'VIEW'
UNION ALL ` + mysqlRights

// mysqlRights has a RIGHT for each of the account's rights that is sure to apply to the schema. Of the grants whose pattern
// matches, the server applies only one, so they all must have the right.
const mysqlRights = `SELECT 'RIGHT', PRIVILEGE_TYPE FROM information_schema.USER_PRIVILEGES WHERE ` + isOwnRight + `
UNION ALL SELECT 'RIGHT', PRIVILEGE_TYPE FROM information_schema.SCHEMA_PRIVILEGES WHERE ` + matchesSchema + ` AND ` + isOwnRight + `
GROUP BY PRIVILEGE_TYPE HAVING COUNT(*) = (
	SELECT COUNT(DISTINCT CAST(TABLE_SCHEMA AS BINARY)) FROM information_schema.SCHEMA_PRIVILEGES WHERE ` + matchesSchema + ` AND ` + isOwn + `)`

const (
	isOwn         = `CAST(REPLACE(GRANTEE, CHAR(39), '') AS BINARY) = CAST(CURRENT_USER() AS BINARY)`
	isOwnRight    = `PRIVILEGE_TYPE IN ('TRIGGER', 'UPDATE') AND ` + isOwn
	matchesSchema = `CAST(:schema AS BINARY) LIKE CAST(TABLE_SCHEMA AS BINARY)`
)

var mysqlNames = regexp.MustCompile(`:schema|:table`)

// bindNames turns :schema and :table into arguments.
func bindNames(query string, of Names) (_ string, args []any) {
	query = mysqlNames.ReplaceAllStringFunc(query, func(name string) string {
		value := map[string]string{":schema": of.Schema, ":table": of.Name}[name]
		if value == "" {
			return "DATABASE()"
		}
		args = append(args, value)
		return "?"
	})
	return query, args
}

func (c mysqlReader) triggers(ctx context.Context, db engine.Querier, of Names) (t Triggers, _ error) {
	query, args := bindNames(mysqlTriggers, of)
	rows, err := db.Read(ctx, query, args, record.All)
	if err != nil {
		return t, err
	}
	visible := false
	for _, row := range rows {
		var kind, detail sql.NullString
		if err := row.Scan(&kind, &detail); err != nil {
			return t, err
		}
		if kind.String == "RIGHT" {
			visible = visible || c.showsTriggers(detail.String)
			continue
		}
		t.Present = true
		t.View = t.View || kind.String == "VIEW"
		t.MayUndo = t.MayUndo || t.View || firesBefore(kind.String, "UPDATE")
		t.MayMoveKey = t.MayMoveKey || firesBefore(kind.String, "INSERT") && assignsAny(detail.String, of.Key)
	}
	t.Absent = visible && !t.Present
	return t, nil
}

// firesBefore takes a trigger's timing and its events, of which MariaDB 12 allows several.
func firesBefore(kind, event string) bool {
	return strings.HasPrefix(kind, "BEFORE ") && strings.Contains(kind, event)
}

// showsTriggers reports whether the account sees all triggers, given one of its mysqlRights.
func (c mysqlReader) showsTriggers(right string) bool {
	return right == "TRIGGER" || writersSeeTriggers(c.server.Dialect)
}

// writersSeeTriggers reports whether a trigger is shown, without its text, to any account that may write its table. That came with MDEV-37474.
func writersSeeTriggers(server sqltext.Dialect) bool {
	since := func(version int) bool { return server.Version >= version && server.Version/100 == version/100 }
	return server.Family == sqltext.MariaDB && (since(10_11_16) || since(11_04_10) || since(11_08_06) || server.Version >= 12_02_02)
}

// assignsAny reports whether a trigger's body may assign one of the columns of NEW. A comparison counts as an assignment too.
func assignsAny(body string, columns []string) bool {
	squeeze := func(text string) string {
		return strings.ToLower(strings.NewReplacer("`", "", `"`, "").Replace(strings.Join(strings.Fields(text), "")))
	}
	body = squeeze(body)
	return slices.ContainsFunc(columns, func(column string) bool {
		name := "new." + squeeze(column)
		return strings.Contains(body, name+"=") || strings.Contains(body, name+":=") || strings.Contains(body, "call") && strings.Contains(body, name)
	})
}

// shapes reads the table's definition, since information_schema hides constraints from some accounts.
func (c mysqlReader) shapes(ctx context.Context, db engine.Querier, of Names) ([]table.Shape, error) {
	rows, err := db.Read(ctx, "SHOW CREATE TABLE "+of.Quoted, nil, 1)
	var definition string
	if err == nil && len(rows) == 1 {
		err = rows[0].ScanCell(1, &definition)
	}
	definition = strings.ToLower(definition)
	columns := make([]table.Shape, len(of.Columns))
	if strings.Contains(definition, "partition by") || strings.Contains(definition, "system versioning") {
		return columns, err
	}
	lines := strings.Split(definition, "\n")
	for i, name := range of.Columns {
		columns[i] = mysqlColumnShape(lines, strings.ToLower(name), strings.ToLower(c.server.Syntax.Quote(name)))
	}
	return columns, err
}

var mysqlType = regexp.MustCompile(`^\w+(\([\d,]+\))?( unsigned)?( zerofill)?`)

// mysqlColumnShape reads a column's shape from the lines of SHOW CREATE TABLE. Any
// mention of the column, other than its own definition and its bounds, makes it Checked.
func mysqlColumnShape(lines []string, name, quoted string) (c table.Shape) {
	for _, line := range lines[min(1, len(lines)):] {
		line = strings.TrimSpace(line)
		if rest, defines := strings.CutPrefix(line, quoted+" "); defines {
			printed, _ := readType(mysqlType.FindString(rest))
			c.Form, _ = mysqlReader{}.formOf(printed)
			c.Nullable = !strings.Contains(rest, "not null")
			line = rest
		}
		if rest, check, found := strings.Cut(strings.TrimSuffix(line, ","), " check ("); found && c.AddBounds(check, name) {
			line = rest
		}
		if strings.Contains(line, quoted) {
			c.Checked = true
			c.Keyed = c.Keyed || strings.HasPrefix(line, "unique ") || strings.HasPrefix(line, "primary ") || strings.Contains(line, " foreign key ")
		}
	}
	return c
}

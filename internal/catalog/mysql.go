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
)

type mysqlReader struct{ server *engine.Engine }

func (mysqlReader) unknown() Triggers { return Triggers{} }

// There is a row for each trigger, one for a view, and one for each right of the account's own. Rights that come from a role are not found.
// The trigger of `sqlock schema --version-triggers` does nothing to a write that raises the version.
const mysqlTriggers = `SELECT CONCAT(ACTION_TIMING, ' ', EVENT_MANIPULATION, ':', TRIGGER_NAME), ACTION_STATEMENT` + mysqlOwnTriggers + `
UNION ALL SELECT 'VIEW', '' FROM information_schema.TABLES WHERE TABLE_SCHEMA = :schema AND TABLE_NAME = :table AND TABLE_TYPE = 'VIEW'
UNION ALL ` + mysqlRights

const mysqlOwnTriggers = ` FROM information_schema.TRIGGERS
	WHERE EVENT_OBJECT_SCHEMA = :schema AND EVENT_OBJECT_TABLE = :table AND LEFT(TRIGGER_NAME, 15) <> 'sqlock_version_'`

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
	found, visible, err := c.listTriggers(ctx, db, of)
	t.View, t.MayUndo = found.IsView, found.IsView
	for _, trigger := range found.Triggers {
		t.MayUndo = t.MayUndo || trigger.IsPlain && trigger.OnUpdate
		t.MayMoveKey = t.MayMoveKey || trigger.IsPlain && trigger.OnInsert && assignsAny(trigger.Body, of.Key)
	}
	t.Present = t.View || len(found.Triggers) > 0
	t.Absent = visible && !t.Present && err == nil
	return t, err
}

// listTriggers also reports whether the account would see every trigger.
func (c mysqlReader) listTriggers(ctx context.Context, db engine.Querier, of Names) (f facts, visible bool, _ error) {
	query, args := bindNames(mysqlTriggers, of)
	rows, err := db.Read(ctx, query, args, record.All)
	for _, row := range rows {
		var kind, detail sql.NullString
		if err := row.Scan(&kind, &detail); err != nil {
			return f, false, err
		}
		switch events, name, _ := strings.Cut(kind.String, ":"); events {
		case "RIGHT":
			visible = visible || c.showsTriggers(detail.String)
		case "VIEW":
			f.IsView = true
		default: // MariaDB 12 allows several events.
			f.Triggers = append(f.Triggers, triggerFacts{
				Name: name, Body: detail.String, IsPlain: strings.HasPrefix(events, "BEFORE "),
				OnUpdate: strings.Contains(events, "UPDATE"), OnInsert: strings.Contains(events, "INSERT"),
			})
		}
	}
	return f, visible, err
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

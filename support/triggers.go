package support

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/relay"
	"github.com/sqlock/sqlock/internal/servererr"
	"github.com/sqlock/sqlock/internal/txn"
)

// triggers is what is known of a table's triggers and rules. The zero value is that nothing is.
type triggers struct {
	// absent is set if there are certainly none, and present if there are some.
	// With neither, the account may not be allowed to see them.
	absent, present bool
	// view is set if the table is one. It counts as having triggers.
	view bool
	// mayUndo is set if one may keep an UPDATE from changing the row.
	mayUndo bool
	// mayMoveKey is set if, on MySQL, one that runs before an INSERT assigns a part of the key.
	mayMoveKey bool
}

// triggers returns what the catalog says, if it can be asked now, and otherwise what it last said.
func (p *plan) triggers(ctx context.Context, scope *txn.Scope) (triggers, error) {
	known, fresh := p.knownTriggers.last(scope.Partition())
	switch {
	case fresh:
	case p.catalogFixesSnapshot && !scope.Attempt().Private:
		// The caller's later reads must not come from an earlier snapshot than they otherwise would.
		scope.Attempt().RunLast(p, func(ctx context.Context, scope *txn.Scope) error {
			_, err := p.currentTriggers(ctx, scope)
			return err
		})
		known.absent = false
	default:
		var err error
		if known, err = p.currentTriggers(ctx, scope); err != nil {
			return known, err
		}
	}
	// The answer may be about another tenant's table.
	known.absent = known.absent && scope.KnowsPartition()
	return known, nil
}

// currentTriggers asks under a savepoint, so that a catalog which the account may not read fails nothing.
func (p *plan) currentTriggers(ctx context.Context, scope *txn.Scope) (triggers, error) {
	return p.knownTriggers.get(scope.Partition(), func() (t triggers, err error) {
		ask := p.askMySQLTriggers
		if p.postgres {
			ask = p.askPostgresTriggers
		}
		err = inSavepoint(ctx, scope, func(ctx context.Context, scope *txn.Scope) (err error) {
			t, err = ask(ctx, scope)
			return err
		})
		if _, refused := servererr.First(err); refused && !scope.Failed() && ctx.Err() == nil {
			return triggers{}, nil
		}
		return t, err
	})
}

// A table that is partitioned or inherited from has its children's triggers too.
const postgresTriggers = `WITH RECURSIVE family (id) AS (
	SELECT to_regclass($1::text)::oid UNION SELECT inhrelid FROM pg_inherits, family WHERE inhparent = id)
SELECT COALESCE(bool_or(relkind NOT IN ('r', 'p')), false),
	COALESCE(bool_or(relhasrules OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = id AND NOT tgisinternal)), false)
FROM family JOIN pg_class ON oid = id`

func (p *plan) askPostgresTriggers(ctx context.Context, scope *txn.Scope) (t triggers, err error) {
	_, err = scope.Scan(ctx, postgresTriggers, []any{p.table}, &t.view, &t.present)
	t.present = t.present || t.view
	t.absent, t.mayUndo = !t.present, t.present
	return t, err
}

// There is a row for each trigger, one for a view, and one for each right of the account's own. Rights that come from a role are not found.
const mysqlTriggers = `SELECT CONCAT(ACTION_TIMING, ' ', EVENT_MANIPULATION), ACTION_STATEMENT FROM information_schema.TRIGGERS
	WHERE EVENT_OBJECT_SCHEMA = :schema AND EVENT_OBJECT_TABLE = :table
UNION ALL SELECT 'VIEW', '' FROM information_schema.TABLES WHERE TABLE_SCHEMA = :schema AND TABLE_NAME = :table AND TABLE_TYPE = 'VIEW'
UNION ALL SELECT 'RIGHT', PRIVILEGE_TYPE FROM (
	SELECT GRANTEE, PRIVILEGE_TYPE FROM information_schema.USER_PRIVILEGES
	UNION ALL SELECT GRANTEE, PRIVILEGE_TYPE FROM information_schema.SCHEMA_PRIVILEGES WHERE CAST(:schema AS BINARY) LIKE CAST(TABLE_SCHEMA AS BINARY)
) AS rights WHERE PRIVILEGE_TYPE IN ('TRIGGER', 'UPDATE') AND CAST(REPLACE(GRANTEE, CHAR(39), '') AS BINARY) = CAST(CURRENT_USER() AS BINARY)`

var mysqlNames = regexp.MustCompile(`:schema|:table`)

func (p *plan) askMySQLTriggers(ctx context.Context, scope *txn.Scope) (t triggers, err error) {
	var args []any
	query := mysqlNames.ReplaceAllStringFunc(mysqlTriggers, func(name string) string {
		value := map[string]string{":schema": p.layout.Schema, ":table": p.layout.Table}[name]
		if value == "" {
			return "DATABASE()"
		}
		args = append(args, value)
		return "?"
	})
	visible := false
	err = scope.Read(ctx, query, args, relay.All, func(row relay.Row) error {
		var kind, detail sql.NullString
		if err := row.Scan(&kind, &detail); err != nil {
			return err
		}
		if kind.String == "RIGHT" {
			// MariaDB also shows a trigger, without its text, to an account that may write the table.
			visible = visible || detail.String == "TRIGGER" || scope.Pool().Dialect == sqlock.MariaDB
			return nil
		}
		t.present = true
		t.view = t.view || kind.String == "VIEW"
		t.mayUndo = t.mayUndo || t.view || kind.String == "BEFORE UPDATE"
		t.mayMoveKey = t.mayMoveKey || kind.String == "BEFORE INSERT" && p.assignsKey(detail.String)
		return nil
	})
	t.absent = visible && !t.present
	return t, err
}

// assignsKey also takes a comparison for an assignment.
func (p *plan) assignsKey(body string) bool {
	squeeze := func(text string) string {
		return strings.ToLower(strings.NewReplacer("`", "", `"`, "").Replace(strings.Join(strings.Fields(text), "")))
	}
	body = squeeze(body)
	return slices.ContainsFunc(p.key, func(c *column) bool {
		name := "new." + squeeze(c.Name)
		return strings.Contains(body, name+"=") || strings.Contains(body, name+":=") || strings.Contains(body, "call") && strings.Contains(body, name)
	})
}

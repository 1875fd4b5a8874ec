package support

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sqlock/sqlock/internal/relay"
	"github.com/sqlock/sqlock/internal/txn"
)

// trustCatalogFor is how long the catalog's answer is used, and so how soon a migration is noticed.
const trustCatalogFor = time.Second

// answers keeps what the server's catalog said of one table, for each partition.
type answers[T any] struct {
	mu          sync.Mutex
	byPartition map[string]answer[T]
}

type answer[T any] struct {
	value T
	asked time.Time
}

// maxPartitions is the size at which old answers are dropped.
const maxPartitions = 4096

// last returns the zero value if there is no answer.
func (a *answers[T]) last(partition string) (_ T, fresh bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	known, ok := a.byPartition[partition]
	return known.value, ok && time.Since(known.asked) < trustCatalogFor
}

// get calls ask unless the last answer is fresh.
func (a *answers[T]) get(partition string, ask func() (T, error)) (T, error) {
	if value, fresh := a.last(partition); fresh {
		return value, nil
	}
	asked := time.Now()
	value, err := ask()
	if err != nil {
		return value, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byPartition == nil || len(a.byPartition) >= maxPartitions {
		a.byPartition = map[string]answer[T]{}
	}
	a.byPartition[partition] = answer[T]{value, asked}
	return value, nil
}

// triggers is what is known of a table's triggers and rules. The zero value is that nothing is.
type triggers struct {
	// absent is set if there are certainly none, and present if there certainly are some.
	// MySQL shows them only to an account with the TRIGGER privilege.
	absent, present bool
	// deferrable is set if one may run at COMMIT.
	deferrable bool
	// mayMoveKey is set if, on MySQL, one that runs before an INSERT names a part of the key.
	mayMoveKey bool
}

// triggers asks the catalog if it can.
func (p *plan) triggers(ctx context.Context, scope *txn.Scope) (triggers, error) {
	if !scope.Pool().KnowsPartitions() {
		return triggers{}, nil
	}
	partition := scope.Partition()
	last, fresh := p.knownTriggers.last(partition)
	if fresh {
		return last, nil
	}
	get := func(ctx context.Context, scope *txn.Scope) (triggers, error) {
		return p.knownTriggers.get(partition, func() (triggers, error) { return p.askTriggers(ctx, scope) })
	}
	if !p.catalogFixesSnapshot || scope.Attempt().Private {
		return get(ctx, scope)
	}
	// The caller's later reads must not come from an earlier snapshot than they otherwise would.
	scope.Attempt().RunLast(p, func(ctx context.Context, scope *txn.Scope) error {
		_, err := get(ctx, scope)
		return err
	})
	last.absent = false
	return last, nil
}

// A table that is partitioned or inherited from has its children's triggers too, and a view stands for anything.
const postgresTriggers = `WITH RECURSIVE family (id) AS (
	SELECT to_regclass($1::text)::oid UNION SELECT inhrelid FROM pg_inherits, family WHERE inhparent = id)
SELECT EXISTS (SELECT FROM pg_class, family WHERE oid = id AND (relhasrules OR relkind NOT IN ('r', 'p'))),
	count(*) > 0, COALESCE(bool_or(tgdeferrable), false)
FROM pg_trigger WHERE tgrelid = ANY (ARRAY (TABLE family)) AND NOT tgisinternal`

func (p *plan) askTriggers(ctx context.Context, scope *txn.Scope) (t triggers, err error) {
	if !p.postgres {
		return p.askMySQLTriggers(ctx, scope)
	}
	var rules bool
	_, err = scope.Scan(ctx, postgresTriggers, []any{p.table}, &rules, &t.present, &t.deferrable)
	t.present = t.present || rules
	t.absent = !t.present
	return t, err
}

// The last row, with no timing, is there if the account may see triggers. Rights that come from a role are not found.
const mysqlTriggers = `SELECT CONCAT(ACTION_TIMING, ' ', EVENT_MANIPULATION), ACTION_STATEMENT FROM information_schema.TRIGGERS
	WHERE EVENT_OBJECT_SCHEMA = SCHEMA_NAME AND EVENT_OBJECT_TABLE = ?
UNION ALL SELECT '', '' FROM (
	SELECT GRANTEE, PRIVILEGE_TYPE FROM information_schema.USER_PRIVILEGES
	UNION ALL SELECT GRANTEE, PRIVILEGE_TYPE FROM information_schema.SCHEMA_PRIVILEGES WHERE CAST(SCHEMA_NAME AS BINARY) LIKE CAST(TABLE_SCHEMA AS BINARY)
) AS rights WHERE PRIVILEGE_TYPE = 'TRIGGER' AND CAST(REPLACE(GRANTEE, '''', '') AS BINARY) = CAST(CURRENT_USER() AS BINARY)`

func (p *plan) askMySQLTriggers(ctx context.Context, scope *txn.Scope) (t triggers, err error) {
	schema, args := "DATABASE()", []any{p.layout.Table}
	if name := p.layout.Schema; name != "" {
		schema, args = "?", []any{name, p.layout.Table, name}
	}
	visible := false
	err = scope.Read(ctx, strings.ReplaceAll(mysqlTriggers, "SCHEMA_NAME", schema), args, relay.All, func(row relay.Row) error {
		var when, body sql.NullString
		if err := row.Scan(&when, &body); err != nil {
			return err
		}
		visible = visible || when.String == ""
		t.present = t.present || when.String != ""
		t.mayMoveKey = t.mayMoveKey || when.String == "BEFORE INSERT" && p.namesKey(body.String)
		return nil
	})
	t.absent = visible && !t.present
	return t, err
}

// namesKey is also true of a trigger whose text the account may not read.
func (p *plan) namesKey(body string) bool {
	body = strings.ToLower(strings.NewReplacer("`", "", `"`, "", " ", "").Replace(body))
	return body == "" || slices.ContainsFunc(p.key, func(c *column) bool {
		return strings.Contains(body, "new."+strings.ToLower(strings.ReplaceAll(c.Name, " ", "")))
	})
}

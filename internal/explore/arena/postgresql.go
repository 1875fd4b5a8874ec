package arena

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/internal/engine"
)

type postgres struct {
	session *session
	// guards are what would change or refuse a reset. policies are those of them that hide rows from the tables' owner.
	guards, policies []guard
	// readCounters is a query, unless there are no sequences.
	readCounters string
	mayHasten    bool
}

// A guard has the statements that take it away and put it back.
type guard struct{ off, on string }

func (*postgres) create(ctx context.Context, home session, name string) error {
	err := home.run(ctx, "CREATE DATABASE "+name)
	if engine.Has(err, engine.Forbidden) {
		role, _ := home.value(ctx, "SELECT quote_ident(current_user)")
		return fmt.Errorf("the account may not create a database to work in; run ALTER ROLE %s CREATEDB: %w", role, err)
	}
	return err
}

func (*postgres) drop(ctx context.Context, home session, name string) error {
	return home.run(ctx, "DROP DATABASE "+name+" WITH (FORCE)")
}

func (p *postgres) enter(ctx context.Context) (string, error) {
	// With row_security off, a policy that still applies gives an error, and does not hide rows.
	err := p.session.run(ctx, "SET row_security = off; SET synchronous_commit = off; SET default_transaction_isolation = 'read committed'; SET jit = off")
	if err != nil {
		return "", err
	}
	p.mayHasten = p.session.run(ctx, "SET deadlock_timeout = '1s'") == nil
	return p.session.value(ctx, "SELECT current_database()::text")
}

// The actor may have switched to a role with fewer rights, and an error would end its transaction.
func (p *postgres) hasten() string {
	if !p.mayHasten {
		return ""
	}
	return "SELECT set_config('deadlock_timeout', '1ms', true) WHERE current_user = session_user"
}

const (
	inUsersSchema = `IN (SELECT oid FROM pg_namespace WHERE nspname <> 'information_schema' AND left(nspname, 3) <> 'pg_')`
	// An extension's table, such as PostGIS's list of coordinate systems, is no part of the scenario.
	withUsersRelations = `WITH relations AS (
	SELECT c.*, format('%s.%I', relnamespace::regnamespace, relname) AS quoted FROM pg_class c
	WHERE relnamespace ` + inUsersSchema + ` AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')) `

	postgresColumns = withUsersRelations + `SELECT relname::text, r.oid::regclass::text, quoted, attname::text, attgenerated::text
FROM relations r JOIN pg_attribute ON attrelid = r.oid WHERE relkind = 'r' AND attnum > 0 AND NOT attisdropped ORDER BY quoted, attnum`

	postgresRelations = `SELECT relname::text FROM pg_class WHERE relnamespace ` + inUsersSchema
	postgresRoutines  = `SELECT proname::text FROM pg_proc WHERE pronamespace ` + inUsersSchema

	// In tgtype, 1 stands for each row, and 12 for INSERT and DELETE.
	postgresGuards = withUsersRelations + `SELECT quoted, 'NO FORCE ROW LEVEL SECURITY', 'FORCE ROW LEVEL SECURITY' FROM relations
WHERE relkind = 'r' AND row_security_active(oid)
UNION ALL SELECT quoted, 'DISABLE ' || what, CASE mode WHEN 'A' THEN 'ENABLE ALWAYS ' ELSE 'ENABLE ' END || what FROM relations JOIN (
	SELECT tgrelid, tgenabled, format('TRIGGER %I', tgname) FROM pg_trigger WHERE NOT tgisinternal AND (tgtype & 12 <> 0 OR tgtype & 1 = 0)
	UNION ALL SELECT ev_class, ev_enabled, format('RULE %I', rulename) FROM pg_rewrite
) guards (owner, mode, what) ON owner = oid WHERE relkind = 'r' AND mode IN ('O', 'A')`

	postgresCounters = withUsersRelations + `SELECT string_agg(
	format('SELECT %1$s, format(''SELECT setval(%1$s, %%s, %%L)'', last_value, is_called) FROM %2$s', oid, quoted), ' UNION ALL ')
FROM relations WHERE relkind = 'S'`
)

func (p *postgres) catalog(ctx context.Context) (_ []*table, relations, routines []string, err error) {
	columns, columnsErr := p.session.texts(ctx, postgresColumns)
	guards, guardsErr := p.session.texts(ctx, postgresGuards)
	relations, relationsErr := p.session.column(ctx, postgresRelations)
	routines, routinesErr := p.session.column(ctx, postgresRoutines)
	p.readCounters, err = p.session.value(ctx, postgresCounters)
	p.guards, p.policies = nil, nil
	for _, row := range guards {
		alter := "ALTER TABLE ONLY " + row[0] + " "
		g := guard{alter + row[1], alter + row[2]}
		if p.guards = append(p.guards, g); strings.HasPrefix(row[2], "FORCE") {
			p.policies = append(p.policies, g)
		}
	}
	return tablesOf(columns, "ONLY ", engine.PostgreSQL().Syntax.Quote), relations, routines, errors.Join(columnsErr, guardsErr, relationsErr, routinesErr, err)
}

func (*postgres) asText(column string) string { return column + "::text" }

func scriptsOf(guards []guard) (off, on string) {
	for _, g := range guards {
		off, on = off+g.off+";", on+g.on+";"
	}
	return off, on
}

func (p *postgres) seeingAll(ctx context.Context, work func() error) error {
	if len(p.policies) == 0 {
		return work()
	}
	off, on := scriptsOf(p.policies)
	if err := p.session.run(ctx, "BEGIN;"+off); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	return p.session.run(ctx, on+"COMMIT")
}

// Foreign keys are checked at the end of a statement. So one statement empties all tables and one fills them, in any order.
func (p *postgres) restore(ctx context.Context, d *Database) error {
	var all, deletes, inserts []string
	for _, t := range d.tables {
		all, deletes = append(all, t.quoted), append(deletes, "DELETE FROM "+t.source)
		if t.saved != "" {
			inserts = append(inserts, t.refill("OVERRIDING SYSTEM VALUE"))
		}
	}
	empty := asOne(deletes)
	if d.tables[0].scrubbed { // Otherwise new rows take the places of old ones, and a scan meets them in another order.
		empty = "TRUNCATE " + strings.Join(all, ", ") + " CASCADE;"
	}
	off, on := scriptsOf(p.guards)
	rewind := strings.Join(slices.Collect(maps.Values(d.first)), ";")
	return p.session.run(ctx, off+"SET CONSTRAINTS ALL IMMEDIATE;"+empty+asOne(inserts)+on+rewind)
}

func asOne(writes []string) string {
	if len(writes) == 0 {
		return ""
	}
	parts := make([]string, len(writes))
	for i, write := range writes {
		parts[i] = fmt.Sprintf("sqlock_%d AS (%s)", i, write)
	}
	return "WITH " + strings.Join(parts, ", ") + " SELECT;"
}

func (p *postgres) counters(ctx context.Context) (Counters, error) {
	counters := Counters{}
	if p.readCounters == "" {
		return counters, nil
	}
	rows, err := p.session.texts(ctx, p.readCounters)
	for _, row := range rows {
		counters[row[0]] = row[1]
	}
	return counters, err
}

// pg_stat_activity will not do: it still shows a wait after the holder has committed.
func (p *postgres) waits(ctx context.Context, sessions []int64) (map[int64]Wait, error) {
	list := make([]string, len(sessions))
	for i, id := range sessions {
		list[i] = strconv.FormatInt(id, 10)
	}
	rows, err := p.session.texts(ctx, "SELECT waiter, unnest(pg_blocking_pids(waiter) || pg_safe_snapshot_blocking_pids(waiter)) FROM unnest(ARRAY["+
		strings.Join(list, ",")+"]) waiter")
	waits := map[int64]Wait{}
	for _, row := range rows {
		waiter, _ := strconv.ParseInt(row[0], 10, 64)
		holder, _ := strconv.ParseInt(row[1], 10, 64)
		waits[waiter] = Wait{For: append(waits[waiter].For, holder)}
	}
	return waits, err
}

func (*postgres) unseen() string { return "" }

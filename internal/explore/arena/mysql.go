package arena

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/engine"
)

type mysql struct {
	session   *session
	syntax    engine.Syntax
	isMariaDB bool
	// blindSpot says which waits cannot be seen, if there are any.
	blindSpot   string
	hasCounters bool
	// triggers has those on INSERT and DELETE, by their table's name, in the order in which they fire.
	triggers map[string][]trigger
	// versioned has MariaDB's tables with a history, which TRUNCATE refuses.
	versioned []string
}

type trigger struct {
	onInsert           bool
	name, mode, create string
}

// accountOf returns the account as GRANT takes it.
func accountOf(ctx context.Context, s session) string {
	account, _ := s.value(ctx, "SELECT CURRENT_USER()")
	at := max(strings.LastIndex(account, "@"), 0)
	return "'" + account[:at] + "'@'" + strings.TrimPrefix(account[at:], "@") + "'"
}

// isDenied reports whether the account lacks a right to a database, or a global one.
func isDenied(err error) bool { return slices.Contains([]string{"1044", "1227"}, engine.Code(err)) }

func (*mysql) create(ctx context.Context, home session, name string) error {
	var missing []error
	if _, err := home.value(ctx, innoDBStatus); isDenied(err) {
		missing = append(missing, fmt.Errorf("the account may not see who waits for a lock; run GRANT PROCESS ON *.* TO %s: %w", accountOf(ctx, home), err))
	}
	collation, err := home.value(ctx, "SELECT @@collation_database")
	if err == nil {
		err = home.run(ctx, "CREATE DATABASE "+name+" COLLATE "+collation)
	}
	switch {
	case isDenied(err):
		pattern := strings.ReplaceAll(namePrefix, "_", `\_`) + "%"
		err = fmt.Errorf("the account may not create a database to work in; run GRANT ALL ON `%s`.* TO %s: %w", pattern, accountOf(ctx, home), err)
	case err == nil && missing != nil:
		err = home.run(ctx, "DROP DATABASE "+name)
	}
	return errors.Join(append(missing, err)...)
}

// A transaction that an actor has left open would hold up the DROP.
func (*mysql) drop(ctx context.Context, home session, name string) error {
	const id, database = 0, 3
	processes, err := home.texts(ctx, "SHOW PROCESSLIST") // On MySQL 9, information_schema's list fails while any statement has binary values.
	for _, p := range processes {
		if p[database] == name {
			_ = home.run(ctx, "KILL "+p[id]) // It may have ended since.
		}
	}
	return errors.Join(err, home.run(ctx, "DROP DATABASE "+name))
}

// resetMode stores a saved row as it is, even with an id or a date that is zero.
const resetMode = "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO'"

func (m *mysql) enter(ctx context.Context) (string, error) {
	settings := resetMode + ", foreign_key_checks = 0, sql_safe_updates = 0, autocommit = 1, time_zone = '+00:00'"
	if !m.isMariaDB { // Otherwise information_schema shows old counters.
		settings += ", information_schema_stats_expiry = 0"
	}
	if err := m.session.run(ctx, settings); err != nil {
		return "", err
	}
	m.findBlindSpot(ctx)
	return m.session.value(ctx, "SELECT DATABASE()")
}

// InnoDB looks for a deadlock as soon as a wait begins.
func (*mysql) hasten() string { return "" }

const (
	mysqlTables  = "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = DATABASE()"
	mysqlColumns = `SELECT table_name, column_name, generation_expression, extra FROM information_schema.columns
WHERE table_schema = DATABASE() ORDER BY CAST(table_name AS BINARY), ordinal_position`
	mysqlRoutines = "SELECT routine_name FROM information_schema.routines WHERE routine_schema = DATABASE()"
	mysqlTriggers = `SELECT event_object_table, event_manipulation, trigger_name FROM information_schema.triggers
WHERE trigger_schema = DATABASE() AND event_manipulation <> 'UPDATE' ORDER BY action_order`
)

func (m *mysql) catalog(ctx context.Context) (_ []*table, names, routines []string, _ error) {
	relations, tablesErr := m.session.texts(ctx, mysqlTables)
	all, columnsErr := m.session.texts(ctx, mysqlColumns)
	routines, routinesErr := m.session.column(ctx, mysqlRoutines)
	isTable := map[string]bool{}
	m.versioned = nil
	for _, r := range relations {
		names, isTable[r[0]] = append(names, r[0]), r[1] != "VIEW" && r[1] != "SEQUENCE" && r[1] != "TEMPORARY"
		if r[1] == "SYSTEM VERSIONED" {
			m.versioned = append(m.versioned, r[0])
		}
	}
	var columns [][]string
	for _, c := range all {
		if isTable[c[0]] {
			columns = append(columns, []string{c[0], c[0], m.syntax.Quote(c[0]), c[1], c[2]})
			m.hasCounters = m.hasCounters || strings.Contains(c[3], "auto_increment")
		}
	}
	return tablesOf(columns, "", m.syntax.Quote), names, routines, errors.Join(tablesErr, columnsErr, routinesErr, m.readTriggers(ctx))
}

func (m *mysql) readTriggers(ctx context.Context) error {
	m.triggers = map[string][]trigger{}
	rows, err := m.session.texts(ctx, mysqlTriggers)
	for _, row := range rows {
		name := m.syntax.Quote(row[2])
		shown, err := m.session.texts(ctx, "SHOW CREATE TRIGGER "+name)
		if err != nil {
			return err
		}
		m.triggers[row[0]] = append(m.triggers[row[0]], trigger{onInsert: strings.Contains(row[1], "INSERT"), name: name, mode: shown[0][1], create: shown[0][2]})
	}
	return err
}

func (*mysql) asText(column string) string { return "CAST(" + column + " AS BINARY)" }

func (*mysql) seeingAll(_ context.Context, work func() error) error { return work() }

// A trigger cannot be turned off. TRUNCATE fires none, and where that does not help, they are dropped and made again.
func (m *mysql) restore(ctx context.Context, d *Database) error {
	rows, err := d.read(ctx)
	if err != nil {
		return err
	}
	var before, writes, after []string
	for i, t := range d.tables {
		if !t.scrubbed && slices.EqualFunc(rows[i], t.savedRows, slices.Equal) {
			continue
		}
		triggers := m.triggers[t.name]
		onInsert := slices.ContainsFunc(triggers, func(one trigger) bool { return one.onInsert })
		onDelete := slices.ContainsFunc(triggers, func(one trigger) bool { return !one.onInsert })
		truncates := (t.scrubbed || onDelete) && !slices.Contains(m.versioned, t.name)
		if truncates {
			before = append(before, "TRUNCATE "+t.quoted)
		} else {
			writes = append(writes, "DELETE FROM "+t.quoted)
		}
		if t.saved != "" {
			writes = append(writes, t.refill(""))
		}
		if counter := d.first[t.quoted]; counter != "" && (truncates && !strings.HasSuffix(counter, "= 1") || t.scrubbed && !truncates) {
			after = append(after, counter)
		}
		if onInsert && t.saved != "" || onDelete && !truncates {
			for _, one := range triggers {
				before = append(before, "DROP TRIGGER "+one.name)
				after = append(after, "SET sql_mode = '"+one.mode+"'", one.create, resetMode)
			}
		}
	}
	return m.session.run(ctx, slices.Concat(before, []string{"BEGIN"}, writes, []string{"COMMIT"}, after)...)
}

func (m *mysql) counters(ctx context.Context) (Counters, error) {
	counters := Counters{}
	if !m.hasCounters {
		return counters, nil
	}
	rows, err := m.session.texts(ctx, "SELECT table_name, auto_increment FROM information_schema.tables WHERE table_schema = DATABASE() AND auto_increment > 0")
	for _, row := range rows {
		quoted := m.syntax.Quote(row[0])
		counters[quoted] = "ALTER TABLE " + quoted + " AUTO_INCREMENT = " + row[1]
	}
	return counters, err
}

// Package arena is the database that an exploration makes for itself. It reads and resets its rows, and sees who waits for a lock.
package arena

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/explore/gate"
	"github.com/sqlock/sqlock/internal/sqltext"
)

// namePrefix begins the name of each such database.
const namePrefix = "sqlock_explore_"

// A server has what differs between the engines.
type server interface {
	// create and drop run in the database that the DSN names.
	create(ctx context.Context, home session, name string) error
	drop(ctx context.Context, home session, name string) error
	// enter readies the session, and returns the name of its database.
	enter(ctx context.Context) (string, error)
	// catalog returns the tables, and the names of all that a statement can read, and of all that it can call.
	catalog(ctx context.Context) (_ []*table, relations, routines []string, _ error)
	// asText returns SQL for a column's value, in a form that is the same for all types.
	asText(column string) string
	// seeingAll lets work read the rows that policies would hide.
	seeingAll(ctx context.Context, work func() error) error
	// restore gives the tables their saved rows, and fires no trigger.
	restore(ctx context.Context, d *Database) error
	counters(ctx context.Context) (Counters, error)
	waits(ctx context.Context, sessions []int64) (map[int64]Wait, error)
	// hasten is Database.Hasten, and unseen is Database.Unseen.
	hasten() string
	unseen() string
}

// A Database is used by one goroutine at a time.
type Database struct {
	Place   gate.Place
	Dialect sqltext.Dialect

	home, pool *sql.DB
	session    session
	server     server
	syntax     engine.Syntax

	tables []*table
	// names says of each relation and routine, in lower case, whether it is a routine. The gates read it too.
	names atomic.Pointer[map[string]bool]
	// homeName is the database that the DSN names, if a statement could reach it from this one.
	homeName string
	// first has the counters as the schema left them, and prepared as the first setup did.
	first, prepared Counters
	// isUsed is set once a scenario has begun.
	isUsed bool
}

// Create makes an empty database on the server that open leads to.
func Create(ctx context.Context, open func(gate.Place) (*sql.DB, error)) (_ *Database, err error) {
	d := new(Database)
	if d.home, err = open(gate.Place{}); err != nil {
		return nil, err
	}
	name := namePrefix + strings.ToLower(rand.Text()[:12])
	if err = d.recognize(ctx); err == nil {
		// If this were interrupted, the database might be made and never dropped.
		err = d.server.create(context.WithoutCancel(ctx), session{d.home}, name)
	}
	if err != nil {
		return nil, errors.Join(err, d.home.Close())
	}
	d.Place.Database = name
	if err := d.enter(ctx, open); err != nil {
		return nil, errors.Join(err, d.Drop(ctx))
	}
	return d, nil
}

func (d *Database) recognize(ctx context.Context) error {
	version, err := session{d.home}.value(ctx, engine.VersionSQL)
	switch {
	case engine.IsSQLite(err):
		return errors.New("SQLite has one writer, which hides the races that servers have; try the orders on PostgreSQL or MySQL")
	case err != nil:
		return fmt.Errorf("connecting: %w", err)
	case strings.HasPrefix(version, "PostgreSQL"):
		d.Place.Postgres, d.syntax = true, engine.PostgreSQL().Syntax
		d.server, d.Dialect = &postgres{session: &d.session}, sqltext.Dialect{Family: sqltext.PostgreSQL}
		return nil
	}
	d.syntax, d.Dialect = engine.MySQL().Syntax, sqltext.Dialect{Family: sqltext.MySQL, Quoting: sqltext.EscapesInBothQuotes}
	if strings.Contains(version, "MariaDB") {
		d.Dialect.Family = sqltext.MariaDB
	}
	d.server = &mysql{session: &d.session, syntax: d.syntax, isMariaDB: d.Dialect.Family == sqltext.MariaDB}
	d.homeName, err = session{d.home}.value(ctx, "SELECT DATABASE()")
	return err
}

func (d *Database) enter(ctx context.Context, open func(gate.Place) (*sql.DB, error)) (err error) {
	if d.pool, err = open(d.Place); err != nil {
		return err
	}
	conn, err := d.pool.Conn(ctx)
	if err != nil {
		return fmt.Errorf("connecting to the new database, which a pooler or the server's access rules may not allow: %w", err)
	}
	d.session = session{conn}
	name, err := d.server.enter(ctx)
	if err == nil && name != d.Place.Database {
		return fmt.Errorf("the DSN leads to %q whatever database it names, and only a new one may be used", name)
	}
	return err
}

// Drop ends the database's sessions and removes it, even if ctx has ended.
func (d *Database) Drop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	defer d.home.Close()
	if conn, ok := d.session.on.(*sql.Conn); ok {
		_ = conn.Close()
	}
	if d.pool != nil {
		_ = d.pool.Close()
	}
	if err := d.server.drop(ctx, session{d.home}, d.Place.Database); err != nil {
		return fmt.Errorf("dropping the database %s: %w", d.Place.Database, err)
	}
	return nil
}

// Has reports whether a name, in lower case, is that of a table, a view, a sequence or a routine.
func (d *Database) Has(name string) bool {
	_, found := (*d.names.Load())[name]
	return found || isOwn(name)
}

// IsRoutine is Has for routines only.
func (d *Database) IsRoutine(name string) bool { return (*d.names.Load())[name] }

func isOwn(table string) bool {
	return table == "sqlock_ledger" || table == "sqlock_leases" || table == locksTable
}

// locksTable has many rows, which never change.
const locksTable = "sqlock_locks"

// A Wait is a session's wait for a lock.
type Wait struct {
	// For has the sessions that are in the way, if the server says.
	For []int64
	// Lags is set if the server may still show the wait for a moment after it has ended.
	Lags bool
}

// Waits returns the waits of those sessions that have one.
func (d *Database) Waits(ctx context.Context, sessions []int64) (map[int64]Wait, error) {
	return d.server.waits(ctx, sessions)
}

// Hasten returns a statement after which a transaction that closes a circle of waits fails at once. It is empty if none is needed.
func (d *Database) Hasten() string { return d.server.hasten() }

// Unseen says which waits Waits would miss, and how to mend that. It is empty if there are none.
func (d *Database) Unseen() string { return d.server.unseen() }

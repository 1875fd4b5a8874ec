package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// A name has two rows in sqlock_leases: the term's row, which the holder renews, and the
// fence's row, which the holder's transactions lock. The two rows change hands together.
// With only one row, a renewal would fail every transaction that had an older snapshot.
const (
	termPart  = 0
	fencePart = 1
)

// leaseDialect has what differs between the engines' statements on sqlock_leases.
type leaseDialect struct {
	// locate gives the database's name, and the table's schema or NULL.
	locate string
	// sees asks whether the account has any right in a database. It is set if SwitchesDatabase is.
	sees string
	// These are format strings. The argument of bytes is a byte slice, that of later is
	// microseconds, and that of create is the table's name.
	bytes, later, create string
	// take has the arguments that Lease.Take lists.
	take string
	now  string
	// greatest is the function for the later of two times.
	greatest string
	// alone comes before a write that commits by itself.
	alone string
}

var postgresLeases = leaseDialect{
	// A SET may have left the session in a tenant's schema. So the query first looks along
	// the search_path that the session began with, and then restores the current path.
	locate: `WITH now AS MATERIALIZED (SELECT setting, reset_val, to_regclass('sqlock_leases') AS seen FROM pg_settings WHERE name = 'search_path'),
		moved AS MATERIALIZED (SELECT *, set_config('search_path', reset_val, true) FROM now),
		found AS MATERIALIZED (SELECT setting, COALESCE(to_regclass('sqlock_leases'), seen) AS seen FROM moved),
		back AS MATERIALIZED (SELECT seen, set_config('search_path', setting, true) FROM found)
		SELECT current_database(), (SELECT nspname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE pg_class.oid = seen) FROM back`,
	bytes:  "decode('%x', 'hex')",
	later:  "clock_timestamp() + %d * interval '1 microsecond'",
	create: "INSERT INTO %s (id, part, name, origin) VALUES ($1, 0, $2, $3), ($4, 1, $5, $6) ON CONFLICT DO NOTHING",
	take: `WITH fence AS (SELECT FROM %[1]s WHERE id = %[2]s AND part = 1 AND token = %[3]d FOR UPDATE SKIP LOCKED),
		term AS (SELECT FROM %[1]s WHERE id = %[2]s AND part = 0 AND EXISTS (SELECT FROM fence) AND expires_at > clock_timestamp() IS NOT TRUE FOR UPDATE)
		UPDATE %[1]s SET token = token + 1, holder = %[4]s, expires_at = CASE part WHEN 0 THEN %[5]s END WHERE id = %[2]s AND EXISTS (SELECT FROM term)`,
	now:      "clock_timestamp()",
	greatest: "GREATEST",
	// If the default level is SERIALIZABLE, a renewal could otherwise make the server abort a fenced transaction.
	alone: "SET LOCAL TRANSACTION ISOLATION LEVEL READ COMMITTED; ",
}

var mysqlLeases = leaseDialect{
	locate: "SELECT COALESCE(DATABASE(), ''), DATABASE()",
	sees:   "SELECT count(*) > 0 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = ?",
	bytes:  "X'%x'",
	later:  "UTC_TIMESTAMP(6) + INTERVAL %d MICROSECOND",
	create: "INSERT IGNORE INTO %s (id, part, name, origin) VALUES (?, 0, ?, ?), (?, 1, ?, ?)",
	take: `UPDATE (SELECT id FROM %[1]s WHERE id = %[2]s AND part = 1 AND token = %[3]d LIMIT 1 FOR UPDATE SKIP LOCKED) AS unfenced
		STRAIGHT_JOIN %[1]s AS term ON term.id = unfenced.id AND term.part = 0 STRAIGHT_JOIN %[1]s AS fence ON fence.id = unfenced.id AND fence.part = 1
		SET term.token = %[3]d + 1, term.holder = %[4]s, term.expires_at = %[5]s, fence.token = %[3]d + 1, fence.holder = %[4]s
		WHERE term.expires_at > UTC_TIMESTAMP(6) IS NOT TRUE`,
	now:      "UTC_TIMESTAMP(6)",
	greatest: "GREATEST",
}

// A LeaseTable says where sqlock_leases is, so that a transaction finds it whichever schema it has chosen.
type LeaseTable struct {
	Database string
	// name is quoted, and has the schema if the table was found.
	name string
}

// FindLeaseTable asks a session where it sees the table.
func (e *Engine) FindLeaseTable(ctx context.Context, db Querier) (LeaseTable, error) {
	table := LeaseTable{name: "sqlock_leases"}
	var schema sql.NullString
	err := scanRow(ctx, db, e.leases.locate, &table.Database, &schema)
	if schema.Valid {
		table.name = e.Syntax.Quote(schema.String) + "." + table.name
	}
	return table, err
}

// A Lease has the statements of one contender for one name. Only Create sends text from the user, and it binds that text.
// The other statements have sqlock's own values in their SQL, which makes each a single round trip on every driver.
type Lease struct {
	Engine *Engine
	Table  LeaseTable
	// ID stands for the name, and Holder for the contender.
	ID, Holder []byte
	Term       time.Duration
}

// A LeaseRow is one of a name's rows. The zero value stands for one that is missing.
type LeaseRow struct {
	Origin, Holder []byte
	Token          int64
	// Running is set on the term's row until the term is over, by the server's clock.
	Running bool
}

func (l Lease) literal(value []byte) string { return fmt.Sprintf(l.Engine.leases.bytes, value) }
func (l Lease) expiry() string              { return fmt.Sprintf(l.Engine.leases.later, l.Term.Microseconds()) }

func (l Lease) where(part int) string {
	return fmt.Sprintf(" WHERE id = %s AND part = %d", l.literal(l.ID), part)
}

func (l Lease) read(ctx context.Context, db Querier, part int, lock string) (row LeaseRow, _ error) {
	query := "SELECT origin, holder, token, expires_at > " + l.Engine.leases.now + " IS TRUE FROM " + l.Table.name + l.where(part) + lock
	err := scanRow(ctx, db, query, &row.Origin, &row.Holder, &row.Token, &row.Running)
	if errors.Is(err, sql.ErrNoRows) {
		return row, nil
	}
	return row, err
}

// ReadTerm returns the term's row, without locking it.
func (l Lease) ReadTerm(ctx context.Context, db Querier) (LeaseRow, error) {
	return l.read(ctx, db, termPart, "")
}

// SeesDatabase reports whether the server has the lease's database, and the account any right in it.
func (l Lease) SeesDatabase(ctx context.Context, db Querier) (sees bool, _ error) {
	err := scanRowWith(ctx, db, l.Engine.leases.sees, []any{l.Table.Database}, &sees)
	return sees, err
}

// Fence returns the fence's row, and keeps the name from changing hands until the transaction ends.
func (l Lease) Fence(ctx context.Context, db Querier) (LeaseRow, error) {
	// In a cluster a lock is local to its node. So the fence also writes the row: of two
	// transactions that change one row, only one can commit.
	if l.Engine.Certifies {
		if _, err := db.Exec(ctx, "UPDATE "+l.Table.name+" SET writes = writes + 1"+l.where(fencePart)); err != nil {
			return LeaseRow{}, err
		}
	}
	return l.read(ctx, db, fencePart, l.Engine.Syntax.shareLock)
}

// The writes below are single statements that commit by themselves, so a process that is paused holds no lock through them.

// Create adds the name's rows, unless they are there.
func (l Lease) Create(ctx context.Context, db Querier, name string) error {
	_, err := db.Exec(ctx, fmt.Sprintf(l.Engine.leases.create, l.Table.name), l.ID, []byte(name), l.Holder, l.ID, []byte(name), l.Holder)
	return err
}

// Take makes the contender the holder and raises the token from last, if the term is
// over and no fenced transaction is open. It does not wait for such a transaction.
func (l Lease) Take(ctx context.Context, db Querier, last int64) (taken bool, _ error) {
	take := fmt.Sprintf(l.Engine.leases.take, l.Table.name, l.literal(l.ID), last, l.literal(l.Holder), l.expiry())
	return l.writeAlone(ctx, db, l.Engine.Syntax.AllowJoin(take))
}

// Renew begins a new term, if the contender is the holder. An earlier renewal that comes late does not shorten it.
func (l Lease) Renew(ctx context.Context, db Querier) (renewed bool, _ error) {
	return l.setIfHeld(ctx, db, "writes = writes + 1, expires_at = "+l.Engine.leases.greatest+"(expires_at, "+l.expiry()+")")
}

// Release ends the term, if the contender is the holder. A renewal that comes late does not bring it back.
func (l Lease) Release(ctx context.Context, db Querier) error {
	_, err := l.setIfHeld(ctx, db, "holder = NULL, expires_at = NULL")
	return err
}

func (l Lease) setIfHeld(ctx context.Context, db Querier, assignments string) (bool, error) {
	return l.writeAlone(ctx, db, "UPDATE "+l.Table.name+" SET "+assignments+l.where(termPart)+" AND holder = "+l.literal(l.Holder))
}

func (l Lease) writeAlone(ctx context.Context, db Querier, statement string) (changed bool, _ error) {
	result, err := db.Exec(ctx, l.Engine.leases.alone+statement)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

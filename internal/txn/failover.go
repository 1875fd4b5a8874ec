package txn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/servererr"
)

// ErrDemoted marks work that needed the primary, and reached a read-only server.
// The runner retries it on another connection.
var ErrDemoted = errors.New("sqlock: the server is read-only, so it is not the primary")

const (
	// evictLimit bounds the wait for an idle connection that someone else took first.
	evictLimit = 100 * time.Millisecond
	// waryFor is how long after an eviction connections are checked before use.
	waryFor = time.Minute
)

// RefusedWrite reports whether err says that a transaction or a server is read-only.
func RefusedWrite(err error) bool {
	server, ok := servererr.First(err)
	return ok && server.IsReadOnly()
}

// refusedBegin reports whether a standby refused lib/pq's READ WRITE, or SERIALIZABLE.
func refusedBegin(err error) bool { return servererr.Has(err, "0A000") || RefusedWrite(err) }

// suggestsDemotion reports whether err may mean that the attempt is on the wrong server.
func (a *Attempt) suggestsDemotion(err error) bool {
	return a.lease != nil && (errors.Is(err, ErrDemoted) || !a.options.ReadOnly && RefusedWrite(err))
}

// confirmsDemotion follows a refused write, outside any transaction. The same errors come
// from a transaction that made itself read-only, so it asks whether the session still refuses.
func (l *lease) confirmsDemotion(refusal error) bool {
	if !servererr.Has(refusal, "25006", "1792") {
		return true
	}
	query := map[sqlock.Dialect]string{
		sqlock.PostgreSQL: "SELECT current_setting('transaction_read_only')::bool",
		sqlock.MySQL:      "SELECT @@transaction_read_only OR " + MySQLReadOnly,
		sqlock.MariaDB:    "SELECT @@tx_read_only OR " + MySQLReadOnly,
	}[l.pool.Dialect]
	var readOnly bool
	err := l.briefly(func(ctx context.Context) error { return l.conn.QueryRowContext(ctx, query).Scan(&readOnly) })
	return err != nil || readOnly
}

// demoted empties the pool after a refusal, and returns the error to retry.
func (p *Pool) demoted(ctx context.Context, err error) error {
	if p.evict(ctx); errors.Is(err, ErrDemoted) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrDemoted, err)
}

// evict closes the idle connections, and those in use as they are released. Reads
// would go on succeeding on them, with the rows of a server that has been replaced.
func (p *Pool) evict(ctx context.Context) {
	now := time.Now()
	p.evicted.Store(&now)
	p.evictions.Add(1)
	p.closeIdle(ctx)
}

// evictedSince reports whether there has been a recent eviction after that time.
func (p *Pool) evictedSince(then time.Time) bool {
	evicted := p.evicted.Load()
	return evicted != nil && evicted.After(then) && time.Since(*evicted) < waryFor
}

// checkSinceEviction finds a connection that escaped it: one that was in use without a lease, or idle in a pgxpool.
func (l *lease) checkSinceEviction(ctx context.Context) error {
	if !l.pool.evictedSince(l.session.seenPrimary) {
		return nil
	}
	asked := time.Now()
	var readOnly bool
	if err := l.conn.QueryRowContext(ctx, ReadOnlySQL(l.pool.Dialect)).Scan(&readOnly); err != nil {
		return err
	}
	if readOnly {
		return ErrDemoted
	}
	l.session.seenPrimary = asked
	return nil
}

func (p *Pool) closeIdle(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), evictLimit)
	defer cancel()
	for idle := p.DB.Stats().Idle; idle > 0; idle = min(idle-1, p.DB.Stats().Idle) {
		l, err := p.pin(ctx)
		if err != nil {
			return
		}
		l.discard()
	}
}

// MySQLReadOnly is true on a read-only server. From MariaDB 12 the variable is a word.
const MySQLReadOnly = "CAST(@@read_only AS CHAR) NOT IN ('0', 'OFF')"

// ReadOnlySQL asks a server whether it is read-only.
func ReadOnlySQL(dialect sqlock.Dialect) string {
	if dialect == sqlock.PostgreSQL {
		return "SELECT pg_is_in_recovery()"
	}
	return "SELECT " + MySQLReadOnly
}

// RequirePrimary fails on a read-only server, even for an account that may write there.
func (s *Scope) RequirePrimary(ctx context.Context) error {
	var readOnly bool
	if _, err := s.Scan(ctx, ReadOnlySQL(s.Pool().Dialect), nil, &readOnly); err != nil || !readOnly {
		return err
	}
	return s.Demoted()
}

// Demoted fails the attempt for being on a read-only server.
func (s *Scope) Demoted() error {
	s.Fail(ErrDemoted)
	return ErrDemoted
}

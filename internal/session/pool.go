// Package session hands out healthy connections to one server, and takes them back.
//
// It passes over connections that died in the pool, cuts those that go silent, ends the
// sessions that they leave behind, and empties the pool when the primary has changed.
// It also ends transactions, and says what became of a COMMIT.
package session

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/backend/sqlite"
	"github.com/sqlock/sqlock/internal/engine"
)

// ErrDisconnected marks an attempt that lost its connection, or got none, before
// anything could commit.
var ErrDisconnected error = unavailable("sqlock: no connection to the server")

// An unavailable is one of the reasons for sqlock.ErrUnavailable.
type unavailable string

func (u unavailable) Error() string { return string(u) }
func (unavailable) Unwrap() error   { return sqlock.ErrUnavailable }

// trustIdleFor is how long a connection is taken to be alive after its last use.
const trustIdleFor = time.Second

// A Pool is a back end's pool, and what is known of the server behind it.
type Pool struct {
	backend backend.Pool
	// engine is nil until the server has been recognized.
	engine    *engine.Engine
	orphans   orphans
	evictions atomic.Uint64
	evicted   atomic.Pointer[time.Time]
	// direct is the Facts.Direct of the connection that was described last.
	direct atomic.Value
	// mayPin is set if the runner keeps prepared statements, which tie a pooler's session to one client anyway.
	mayPin bool
	shares bool
}

// NewPool asks the server what it is.
func NewPool(ctx context.Context, from backend.Pool, settings backend.Settings) (*Pool, error) {
	p := &Pool{backend: from, mayPin: settings.Prepare}
	recognize := func(ctx context.Context, s *Session) (err error) {
		if settings.Engine, err = engine.Recognize(ctx, s.querier()); err != nil {
			return err
		}
		settings.Engine.Explored = s.link.Gated
		settings.SharesSessions, err = settings.Engine.MayShareSessions(ctx, s.querier(), s.link.ProcessID)
		return err
	}
	var s *Session
	err := sqlite.WhileBusy(ctx, func() (err error) {
		s, err = p.take(ctx, recognize)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("sqlock: finding out which server this is: %w", err)
	}
	from.Adapt(settings)
	p.engine, p.shares = settings.Engine, settings.SharesSessions
	s.readyAndRelease() // A runner that only joins transactions learns in this way whether they are direct.
	if _, simulated := s.conn.(backend.Simulated); p.engine.OneWriter && !simulated {
		p.backend = sqlite.Wrap(from, settings)
		return p, p.checkFile(ctx)
	}
	return p, nil
}

func (p *Pool) checkFile(ctx context.Context) error {
	s, err := p.take(ctx, func(ctx context.Context, s *Session) error { return engine.CheckFile(ctx, s.querier()) })
	if err != nil {
		return fmt.Errorf("sqlock: %w", err)
	}
	s.release()
	return nil
}

// SharesSessions reports whether a pooler may give each transaction another session.
func (p *Pool) SharesSessions() bool { return p.shares }

// Engine returns what the server is.
func (p *Pool) Engine() *engine.Engine { return p.engine }

// Backend returns the pool that p takes its connections from.
func (p *Pool) Backend() backend.Pool { return p.backend }

// TakeForStatement returns a session for a statement that can be sent only once. It
// therefore checks the connection first, if that may have died.
func (p *Pool) TakeForStatement(ctx context.Context) (*Session, error) {
	s, err := p.take(ctx, func(ctx context.Context, s *Session) error {
		if s.link.ChecksItself || time.Since(s.link.Released) < trustIdleFor {
			return nil
		}
		return s.exec(ctx, p.engine.Sessions.Nothing)
	})
	if err == nil && ctx.Err() != nil {
		s.release()
		return nil, ctx.Err()
	}
	return s, err
}

// AskAtHome runs a read on a session that is still in the database that it connected
// to. It closes any session that a USE has moved, and reports whether it met one.
func (p *Pool) AskAtHome(ctx context.Context, ask func(context.Context, *Session) error) (passedOver bool, _ error) {
	for {
		s, err := p.take(ctx, ask)
		if err != nil {
			return false, err
		}
		if s.LastUse() == "" {
			s.release()
			return passedOver, nil
		}
		s.conn.Discard()
		passedOver = true
	}
}

// An opening is the first use of a connection. It must be safe to repeat, and must wait for no lock.
type opening func(context.Context, *Session) error

// take pins a connection, and runs open on it if that is set. It passes over connections that died in the pool.
func (p *Pool) take(ctx context.Context, open opening) (*Session, error) {
	silence := new(alarm)
	silence.watch(ctx)
	defer silence.close()
	return p.takeWith(ctx, silence, open)
}

// takeWith is take with an alarm that watches ctx.
func (p *Pool) takeWith(ctx context.Context, silence *alarm, open opening) (*Session, error) {
	triesLeft := math.MaxInt
	for {
		s, err := p.pin(ctx)
		if err != nil {
			return nil, connectError(ctx, err)
		}
		// The last try accepts a read-only server. If every connection leads to one, it can still serve a read.
		needsPrimary := triesLeft > 1
		if err = s.ready(needsPrimary, silence, open); err == nil {
			return s, nil
		}
		// A pgxpool under database/sql has idle connections that Stats does not count.
		uncounted := errors.Is(err, ErrDemoted) && s.link.Native != nil && p.evictedSince(s.link.Opened)
		s.discardUnready()
		if !uncounted {
			triesLeft = min(triesLeft-1, p.backend.Stats().Idle+2)
		}
		if triesLeft == 0 || ctx.Err() != nil || !backend.IsNetworkError(err) && !errors.Is(err, ErrDemoted) {
			return nil, MarkIfGone(ctx, err)
		}
	}
}

// MarkIfGone marks a network error with ErrDisconnected, so that it is retried. err
// must come from work that cannot have applied anything.
func MarkIfGone(ctx context.Context, err error) error {
	if ctx.Err() != nil || !backend.IsNetworkError(err) || errors.Is(err, ErrDisconnected) {
		return backend.MatchContext(ctx, err)
	}
	return fmt.Errorf("%w: %w", ErrDisconnected, err)
}

func (p *Pool) pin(ctx context.Context) (*Session, error) {
	conn, err := pinInTurn(ctx, p.backend)
	if err != nil {
		return nil, err
	}
	link := conn.Link()
	return &Session{pool: p, ctx: ctx, conn: conn, link: link, facts: link.Facts, lastUse: link.LastUse, evictions: p.evictions.Load()}, nil
}

// connectError marks a failure to connect as one to retry, unless a server refused or the pool is closed.
// It lists only these exceptions, because drivers have too many ways to say that they found no usable host.
func connectError(ctx context.Context, err error) error {
	// Neither database/sql nor pgxpool exports an error for a pool that is closed.
	closed := strings.HasSuffix(err.Error(), "database is closed") || strings.HasSuffix(err.Error(), "closed pool")
	refused := engine.FromServer(err) && !backend.IsNetworkError(err) || errors.As(err, new(*backend.OwnFault))
	if closed || refused || ctx.Err() != nil {
		return backend.MatchContext(ctx, err)
	}
	return fmt.Errorf("%w: %w", ErrDisconnected, err)
}

// Unreachable reports whether err, under a context that has not ended, says that the
// server was not reached or has gone away.
func Unreachable(err error) bool {
	return backend.IsNetworkError(err) || errors.As(err, new(net.Error))
}

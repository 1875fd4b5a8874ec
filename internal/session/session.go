package session

import (
	"context"
	"database/sql/driver"
	"errors"
	"sync"
	"time"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/sqltext"
)

// A Session is a connection that is pinned for one transaction or statement.
type Session struct {
	pool *Pool
	// ctx is the caller's, which the pool's hooks have seen.
	ctx context.Context
	// lasting is ctx without its end, once that is needed.
	lasting context.Context
	conn    backend.Conn
	link    *backend.Link
	// facts is a copy of the link's, which lasts after the connection is given up.
	facts engine.Facts
	// evictions is the pool's count when the connection was taken.
	evictions uint64
	// modeChanged is set if facts.OwnMode has to be brought back.
	modeChanged bool
	// levelChanged is the same for Sessions.RestoreIsolation.
	levelChanged bool

	mu      sync.Mutex
	hold    hold
	lastUse string
}

// A hold says who has a session's socket.
type hold int

const (
	held hold = iota
	// cut means that the session closed its own socket, to end a wait.
	cut
	givenBack
)

// Sender returns the connection.
func (s *Session) Sender() backend.Sender { return s.conn }

func (s *Session) querier() engine.Querier { return backend.Querier{Sender: s.conn} }

// exec runs a statement that looks after the session, outside any transaction.
func (s *Session) exec(ctx context.Context, statement string) error {
	_, err := s.querier().Exec(ctx, statement)
	return err
}

// forQuickWork returns a context for work that may finish just after the caller's context has
// ended. Letting it finish saves a healthy connection. The alarm must be cleared afterwards.
func (s *Session) forQuickWork(silence *alarm) context.Context {
	if s.link.Socket == nil || s.ctx.Done() == nil {
		return s.ctx
	}
	silence.set(backend.QuickGrace, (*cutting)(s))
	return s.withoutCancel()
}

func (s *Session) withoutCancel() context.Context {
	if s.lasting == nil {
		s.lasting = context.WithoutCancel(s.ctx)
	}
	return s.lasting
}

// discardUnready closes a connection on which quick work has failed.
func (s *Session) discardUnready() {
	s.conn.Discard()
	if s.wasCut() {
		s.pool.endSession(s.ctx, s.facts.Address)
	}
}

// ready prepares a connection for use: it describes the session, ends orphans, checks
// for the primary if needsPrimary is set, sets the usual mode, and runs open.
func (s *Session) ready(needsPrimary bool, silence *alarm, open opening) error {
	ctx := s.forQuickWork(silence)
	defer silence.clear()
	if err := s.describe(ctx); err != nil {
		return err
	}
	if err := s.endOrphans(ctx); err != nil {
		return err
	}
	if needsPrimary {
		if err := s.checkSinceEviction(ctx); err != nil {
			return err
		}
	}
	if err := s.noteMembership(ctx); err != nil {
		return err
	}
	if s.facts.UsualMode != "" {
		s.modeChanged = true
		if err := s.exec(ctx, s.facts.UsualMode); err != nil {
			return err
		}
	}
	if open == nil {
		return nil
	}
	return open(ctx, s)
}

// describe asks the server about the session, unless the answer is remembered.
func (s *Session) describe(ctx context.Context) error {
	if s.link.Described || s.pool.engine == nil {
		return nil
	}
	facts, err := s.askFacts(ctx, s.querier())
	if err != nil {
		return err
	}
	s.facts, s.link.Facts, s.link.Described = facts, facts, true
	if facts.Age > 0 {
		s.link.Opened = time.Now().Add(-facts.Age)
	}
	return nil
}

func (s *Session) askFacts(ctx context.Context, db engine.Querier) (engine.Facts, error) {
	p := s.pool
	facts, err := p.engine.Sessions.Describe(ctx, db, s.link.ProcessID)
	if err != nil {
		return facts, err
	}
	direct, _ := p.direct.Load().(string)
	err = p.engine.ProveOwn(ctx, db, engine.Client{Socket: s.link.Socket, Direct: direct, MayPin: p.mayPin}, &facts)
	if s.link.Socket != nil {
		p.direct.Store(facts.Direct)
	}
	return facts, err
}

// Note updates what is remembered of the session after a statement has changed it. It
// does nothing if the session may have another user by now.
func (s *Session) Note(flight []backend.Statement, effects sqltext.Effects) {
	if !effects.Any(sqltext.UsesDatabase | sqltext.ChangesMode) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hold != held {
		return
	}
	if effects.Any(sqltext.UsesDatabase) { // The drivers that have USE have no batches.
		s.lastUse, s.link.LastUse = flight[0].Text, flight[0].Text
	}
	if effects.Any(sqltext.ChangesMode) {
		s.link.Described = false
	}
}

// Status returns what the server last said of the session's transaction, if the back end leaves that to its caller.
func (s *Session) Status() backend.Status {
	if reporter, ok := s.conn.(backend.StatusReporter); ok {
		return reporter.Status()
	}
	return backend.Unreported
}

// LastUse returns the session's last USE statement, if it has had one.
func (s *Session) LastUse() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lastUse
}

// Outcome returns the final error of a statement outside a transaction, given the error from sending it.
func (s *Session) Outcome(err error) error {
	if simulated, ok := s.conn.(backend.Simulated); ok && !errors.Is(err, backend.ErrPanic) {
		return simulated.EndAlone(err)
	}
	if err == nil && s.facts.CancelSkipsStandby { // The statement may have committed here only, and a failover would lose it.
		return backend.Answered(s.ctx.Err())
	}
	return err
}

// EndStatement gives up the session of a statement outside a transaction, and reports whether the connection outlived it.
func (s *Session) EndStatement(err error) (alive bool) {
	switch {
	case errors.Is(err, backend.ErrPanic):
		s.Cut()
		go s.abandon() // It may block, and must not hide the panic.
		return false
	case err == nil || s.survived(err):
		s.release()
		return true
	}
	s.abandon()
	return false
}

// survived reports whether the connection is still fit for use after an error. If the error does not tell, it
// tests the connection: an error's severity is in the server's language, and lib/pq hides some errors altogether.
func (s *Session) survived(err error) bool {
	traits, fromServer := engine.TraitsOf(err)
	switch {
	case s.wasCut() || errors.Is(err, driver.ErrBadConn):
		return false
	case fromServer && s.followsMembership():
		return s.stayedInCluster()
	case traits.Any(engine.Refusal) && s.ctx.Err() == nil:
		return true
	}
	// A ping would not do: under database/sql, pgx answers a failed one by giving the connection back to its pgxpool.
	return s.execBriefly(s.pool.engine.Sessions.Nothing) == nil
}

// release returns a healthy connection to the pool.
func (s *Session) release() {
	fit := s.evictions == s.pool.evictions.Load()
	if fit && s.levelChanged {
		fit = s.execBriefly(s.pool.engine.Sessions.RestoreIsolation) == nil
	}
	if fit && s.modeChanged {
		fit = s.execBriefly(s.facts.OwnMode) == nil
	}
	if !fit || !s.giveBack() {
		s.conn.Discard()
		return
	}
	s.link.Released = time.Now()
	s.conn.Release()
}

// abandon closes a connection whose session may still be at work, or hold locks, and has that session ended.
func (s *Session) abandon() {
	if s.conn.WentBack() {
		return
	}
	if s.pool.engine.CancelRequests && !s.wasCut() {
		s.conn.Discard()
		s.pool.endSessionLater(s.ctx, s.facts.Address, backend.CancelGrace) // The driver has sent a cancel request.
		return
	}
	// Whoever gets the connection's place in the pool must find the orphan.
	awaitEnd := s.pool.endSession(s.ctx, s.facts.Address)
	s.conn.Discard()
	awaitEnd()
}

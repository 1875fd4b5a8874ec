package session

import (
	"context"
	"time"

	"github.com/sqlock/sqlock/internal/backend"
)

// Cut closes the socket under the driver, which ends any wait on it.
func (s *Session) Cut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hold == held && s.link.Socket != nil {
		s.hold = cut
		s.link.CloseSocket()
	}
}

// CutAfter cuts a connection that is still silent a little after ctx has ended, unless stop is called first.
func (s *Session) CutAfter(ctx context.Context) (stop func()) {
	return backend.AfterGrace(ctx, backend.CancelGrace, s.Cut)
}

func (s *Session) wasCut() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hold == cut
}

// giveBack keeps a late Cut from closing the socket under the connection's next user.
// It reports false if the socket has been cut already.
func (s *Session) giveBack() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hold == held {
		s.hold = givenBack
	}
	return s.hold == givenBack
}

// briefly runs a statement of sqlock's own under a short time limit, because no caller's context bounds it.
func (s *Session) briefly(run func(ctx context.Context) error) error {
	defer time.AfterFunc(backend.ReplyGrace, s.Cut).Stop()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), backend.ReplyGrace+backend.QuickGrace)
	defer cancel()
	return run(ctx)
}

func (s *Session) execBriefly(statement string) error {
	return s.briefly(func(ctx context.Context) error { return s.exec(ctx, statement) })
}

// await runs COMMIT or ROLLBACK. lib/pq and the MySQL driver can be interrupted in those only by cutting
// the socket. If the socket cannot be cut, await stops waiting once ctx has ended and the grace has passed.
func await[T any](ctx context.Context, s *Session, closing func() T) (_ T, inTime bool) {
	if s.link.Socket != nil || s.link.InProcess || ctx.Done() == nil {
		return closing(), true
	}
	giveUp := make(chan struct{})
	defer backend.AfterGrace(ctx, backend.ReplyGrace, func() { close(giveUp) })()
	return backend.Aside(giveUp, closing, nil)
}

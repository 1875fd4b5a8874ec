package batch

import (
	"context"
	"time"

	"github.com/sqlock/sqlock/internal/backend"
)

// A flight collects those of a batch's statements that need not wait for each other's replies.
type flight struct {
	batch      *batch
	statements []backend.Statement
	checks     []func(backend.Reply) error
}

// add appends a statement to the flight. check tests the statement's reply, and may be nil.
func (f *flight) add(statement backend.Statement, check func(backend.Reply) error) {
	f.statements, f.checks = append(f.statements, statement), append(f.checks, check)
}

// send sends the flight's statements, checks their replies, and leaves the flight empty.
func (f *flight) send(ctx context.Context) error {
	statements, checks := f.statements, f.checks
	if len(statements) == 0 {
		return nil
	}
	f.statements, f.checks = nil, nil
	var replies []backend.Reply
	err := f.batch.promptly(f.work(len(statements)), func() (err error) {
		replies, err = f.batch.scope.SendAll(ctx, statements)
		return err
	})
	if err != nil {
		f.batch.suspectInserts()
		return err
	}
	for i, check := range checks {
		if check == nil {
			continue
		}
		if err := check(replies[i]); err != nil {
			return err
		}
	}
	return nil
}

// work returns how long so many statements may take, with all that the batch has to store.
func (f *flight) work(statements int) time.Duration {
	const perStatement, perByte = time.Millisecond, 50 * time.Nanosecond
	return time.Duration(statements)*perStatement + time.Duration(f.batch.bytes)*perByte
}

// counts returns a check that a write has stored n rows.
func counts(n int, otherwise func() error) func(backend.Reply) error {
	return func(reply backend.Reply) error {
		if !reply.Wrote(n) {
			return otherwise()
		}
		return nil
	}
}

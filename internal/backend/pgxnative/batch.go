package pgxnative

import (
	"cmp"
	"errors"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sqlock/sqlock/internal/backend"
)

var (
	errBatchOpen   = &backend.OwnFault{Reason: "a batch was left open; call Close on its results"}
	errBatchClosed = errors.New("sqlock: the batch is closed, or has no more results")
)

// batchResults wraps pgx's results so that the guard learns of every error, even one
// that the user drops. sqlc's code drops the error of Close.
type batchResults struct {
	pgx.BatchResults
	on     *sender
	call   backend.Call
	queued []*pgx.QueuedQuery

	mu     sync.Mutex
	unread int
	// rows are those of the last result that was read as a query.
	rows  *rows
	ended bool
	err   error
}

// step runs work on an open batch, with mu held. It ends the batch if work fails or panics.
func (b *batchResults) step(work func() error) (err error) {
	if b.rows != nil {
		b.rows.end(nil)
	}
	if b.ended {
		return cmp.Or(b.err, errBatchClosed)
	}
	outcome := backend.ErrPanic
	defer func() {
		if outcome != nil {
			err = b.end(outcome)
		}
	}()
	outcome = b.on.use(work)
	return nil
}

// afterResult takes the outcome of one result. Outside a transaction, the last result
// waits for the commit, which can still fail.
func (b *batchResults) afterResult(err error) error {
	b.call.NoteAnswered()
	b.unread--
	if err != nil || b.unread == 0 && !b.call.InTransaction() {
		return b.end(err)
	}
	return nil
}

// end closes the batch, with mu held, and returns the error that the user is to see.
func (b *batchResults) end(cause error) error {
	if b.ended {
		return b.err
	}
	b.ended = true
	err := cause
	if !errors.Is(cause, backend.ErrPanic) {
		err = b.on.run(func() error {
			drainErr := b.drain(b.unread)
			return cmp.Or(cause, drainErr)
		})
	}
	b.err = b.call.Finish(err)
	return b.err
}

// drain reads past results without running their callbacks, and closes pgx's batch. The caller has the turn.
func (b *batchResults) drain(results int) error {
	for range results {
		if _, err := b.BatchResults.Exec(); err != nil {
			break
		}
	}
	return b.BatchResults.Close()
}

func (b *batchResults) Exec() (tag pgconn.CommandTag, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	err = b.step(func() (err error) {
		tag, err = b.BatchResults.Exec()
		return err
	})
	if err == nil {
		err = b.afterResult(nil)
	}
	return tag, err
}

func (b *batchResults) Query() (pgx.Rows, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var opened *rows
	err := b.step(func() error {
		raw, err := b.BatchResults.Query()
		if err == nil {
			opened = newRows(b.on, raw)
		}
		return err
	})
	if err != nil {
		return failedRows(err), err
	}
	opened.mu, opened.conclude, opened.finish = &b.mu, unchanged, b.afterResult
	b.rows = opened
	return opened, nil
}

func (b *batchResults) QueryRow() pgx.Row {
	rows, _ := b.Query()
	return firstRow{rows}
}

// Close runs the callbacks of the results that have not been read.
func (b *batchResults) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	err := b.step(func() error {
		b.call.NoteAnswered()
		return b.runCallbacks()
	})
	if err != nil {
		return b.err
	}
	return b.end(nil) // Closing again shows an error that the last callback dropped.
}

// runCallbacks does what pgx's Close does, with the turn held. It also tells a callback's own error
// from an error of the batch, since only an error of the batch shows that nothing was applied.
func (b *batchResults) runCallbacks() error {
	for b.unread > 0 {
		callback := b.queued[len(b.queued)-b.unread].Fn
		b.unread--
		if callback == nil {
			callback = func(results pgx.BatchResults) error { _, err := results.Exec(); return err }
		}
		if err := callback(b.BatchResults); err != nil {
			return b.blame(err)
		}
	}
	return b.BatchResults.Close()
}

// blame takes the error of a callback, and closes pgx's batch to see whether that has failed too.
func (b *batchResults) blame(fromCallback error) error {
	own := b.drain(b.unread)
	b.unread = 0
	switch {
	case own == nil:
		return backend.Answered(fromCallback)
	case errors.Is(fromCallback, own):
		return fromCallback
	}
	return errors.Join(own, fromCallback)
}

// Tx is nil, as for any batch that begins no transaction.
func (b *batchResults) Tx() pgx.Tx { return nil }

// abandon ends a batch that is still open when its Do returns.
func (b *batchResults) abandon() {
	b.mu.Lock()
	defer b.mu.Unlock()
	_ = b.step(func() error { return errBatchOpen })
}

// beginsTransaction reports whether the batch's BeginTx has been called. pgx shows that only in a batch's results.
func beginsTransaction(batch *pgx.Batch) bool {
	return pgx.FailedBatchResults(batch, errBatchClosed).Tx() != nil
}

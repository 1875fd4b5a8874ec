package backend

import "context"

// A Guard is the door through which every statement of a caller leaves. Package txn
// implements it, and the code that serves a driver's own API to users goes through it.
type Guard interface {
	// Start admits one statement, or the statements of one batch. The call must then be finished.
	Start(ctx context.Context, flight ...Statement) (Call, error)
}

// A Call is an admitted statement's hold on a connection.
type Call interface {
	// Context is the one to send the statement with.
	Context() context.Context
	Sender() Sender
	// InTransaction is false if the statement commits by itself.
	InTransaction() bool
	// NoteAnswered records that the server has begun to answer. After that, an error from
	// the driver itself does not mean that the statement was undone.
	NoteAnswered()
	// KeepOpen says that rows outlive the method that opened them. If their scope
	// ends first it calls abandon, which must finish the call.
	KeepOpen(abandon func())
	// Finish takes the statement's outcome, and returns the error that the user is to see.
	Finish(err error) error
}

// A Tentative call has a transaction of its own, which Finish commits or rolls back.
type Tentative interface {
	// CommitsWriteAtFinish is false if the statement only reads.
	CommitsWriteAtFinish() bool
}

// Run admits a statement, has send send it, and finishes the call, even if a Valuer or a Scanner panics.
func Run(ctx context.Context, guard Guard, statement Statement, send func(Call) error) error {
	return UntilCurrent(func() (_ bool, err error) {
		call, err := guard.Start(ctx, statement)
		if err != nil {
			return true, err
		}
		err = ErrPanic
		defer func() { err = call.Finish(err) }()
		return call.InTransaction(), send(call)
	})
}

// RunOpen is like Run, but finishes the call only if send fails. Otherwise send must
// leave something open, such as rows, that will finish the call.
func RunOpen(ctx context.Context, guard Guard, flight []Statement, send func(Call) error) error {
	return UntilCurrent(func() (_ bool, err error) {
		call, err := guard.Start(ctx, flight...)
		if err != nil {
			return true, err
		}
		err = ErrPanic
		defer func() {
			if err != nil {
				err = call.Finish(err)
			}
		}()
		return call.InTransaction(), send(call)
	})
}

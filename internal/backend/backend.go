// Package backend is what sqlock needs of a driver: a pool, a connection and a transaction.
// Package stdsql implements it on database/sql, and package pgxnative on pgxpool.
//
// A back end knows how to send a statement and how to give up a connection. It decides
// nothing: what an error proves and what happens next is up to packages session and txn.
package backend

import (
	"context"
	"database/sql"
	"time"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
)

// A Pool is a service's own pool of connections.
type Pool interface {
	// Pin takes a connection, which must then be released or discarded. It returns when ctx ends.
	Pin(ctx context.Context) (Conn, error)
	// Adapt is called once, as soon as the server is known. Until then a pool takes its sessions to be shared.
	Adapt(settings Settings)
	// Habits is valid after Adapt.
	Habits() Habits
	// CloseIdle closes the connections that nobody is using.
	CloseIdle(ctx context.Context)
	Stats() Stats
	// Key is the service's pool itself. Runners with the same key share their transactions.
	Key() any
}

// Settings are what a pool is told of its server and its runner.
type Settings struct {
	Engine *engine.Engine
	// Prepare allows a cache of prepared statements.
	Prepare bool
	// Partitioned is set if the runner has a Config.Partition, and HasBegin if it has a Config.Begin.
	Partitioned, HasBegin bool
	// SharesSessions is set if a pooler may give each transaction, and each round trip outside one, another session.
	SharesSessions bool
}

// Habits are what a pool's driver and hooks do that limits how calls may run.
type Habits struct {
	// NeedsTransaction is set if only a transaction keeps a statement and its arguments on one session.
	NeedsTransaction bool
	// SeesContext is set if a hook or a wrapper gets each call's context, from which it may pick a tenant.
	SeesContext bool
}

// Stats counts a pool's connections. Max is 0 for no limit.
type Stats struct{ Idle, Open, Max int }

// A Conn is one pinned connection. Its statements commit by themselves.
type Conn interface {
	Sender
	// Begin starts a transaction. ctx must last as long as the transaction does.
	Begin(ctx context.Context, options sql.TxOptions) (Tx, error)
	Link() *Link
	// Release returns the connection to its pool, and Discard closes it.
	Release()
	Discard()
	// WentBack reports whether the driver has returned the connection to a pool by itself.
	// If so, the driver had sent nothing, and the session may have another user by now.
	WentBack() bool
}

// A LateBeginner is a Conn that can send BEGIN in the same round trip as the first statement.
type LateBeginner interface {
	// BeginLate returns a transaction whose BEGIN is still to be sent, or nil if these options
	// do not allow that. The transaction is a Postponer, and runs statements only through Send.
	BeginLate(options sql.TxOptions) Tx
}

// A Queued is a Conn on an engine with OneWriter, where beginning a transaction is the wait for its lock.
type Queued interface {
	// BeginOnTerms waits under the context that the connection was pinned with.
	BeginOnTerms(terms Terms) (Tx, error)
}

// Terms are what such a Conn has to know of a transaction before it begins.
type Terms struct {
	sql.TxOptions
	// LockTimeout is 0 if the caller has given none.
	LockTimeout time.Duration
	// OneStatement is set if the transaction encloses a statement that was sent outside any.
	OneStatement bool
}

// A SelfEnding is a Tx that an error may roll back, with no sign of that in the error.
type SelfEnding interface {
	// HasRolledBack follows an error. No statement may be under way.
	HasRolledBack() bool
}

// A StatusReporter is a Conn that does not compare each statement's outcome with the server's status by itself.
type StatusReporter interface {
	// Status returns what the server's last reply said. No statement may be under way.
	Status() Status
}

// A Status says whether a session has a transaction open.
type Status int

// Unreported means that the driver does not show the status.
const (
	Unreported Status = iota
	Idle
	InTransaction
)

// A Postponer is a Tx that can hold back a statement, and send it with the
// transaction's first statement. The error of that send then stands for both.
type Postponer interface {
	// Postpone holds a statement back, or reports false if it is too late. If no other statement follows, it is never sent.
	Postpone(statement Statement) bool
}

// A Simulated connection, which tests use, is really inside a transaction, so its statements do not commit by themselves.
type Simulated interface {
	// EndAlone takes a statement's outcome, and keeps or undoes the statement as the server
	// would outside a transaction. It returns the final outcome.
	EndAlone(outcome error) error
	// Unwrap returns the real transaction.
	Unwrap() Sender
}

// Real returns the Sender behind s if s is Simulated, and otherwise s itself.
func Real(s Sender) Sender {
	if simulated, ok := s.(Simulated); ok {
		return simulated.Unwrap()
	}
	return s
}

// A Tx is one transaction. Rollback may be called while a statement runs, and no statement can run after it.
type Tx interface {
	Sender
	Commit(ctx context.Context) error
	Rollback(ctx context.Context) error
}

// A Sender runs statements, one call at a time.
type Sender interface {
	// Send runs statements in order until one fails, in one round trip if the driver can. It returns a reply for each.
	// In a flight with neither arguments nor rows, the replies may be empty.
	Send(ctx context.Context, flight ...Statement) ([]Reply, error)
	// Open runs a query whose rows are read as they come.
	Open(ctx context.Context, statement Statement) (*sql.Rows, error)
	// Prepare checks a user's statement. It returns nil if the statement is to be run by its text.
	Prepare(ctx context.Context, text string) (*sql.Stmt, error)
}

// A Statement is SQL with its arguments.
type Statement struct {
	Text string
	Args []any
	// Author need not be set for Guard.Start, whose statements are all a user's.
	Author Author
	// Table is set on a repository's statement, whose errors then name the table and no value.
	Table string
	// Changes is set on a repository's write.
	Changes bool
	// Limit is how many rows to return. With 0, the statement is run for its effect.
	Limit int
	// Native is set if the arguments, and the targets of the rows, have pgx's own types.
	Native bool
	// Varies is set if the text depends on the size of a batch, and so is seldom sent again.
	Varies bool
	// PastSnapshot is set if the statement is safe on a row that has changed since the transaction's snapshot.
	PastSnapshot bool
	// Tentative is set for a query whose caller would be told only of its context's error, and not of ErrCommitUnknown.
	// If it may write, it commits only when its rows have been read.
	Tentative bool
	// Prepared is what Sender.Prepare returned for the text, if anything.
	Prepared *sql.Stmt
	// Reuse is set for a statement of sqlock's own, in a call that can be made again. Only those are cached.
	Reuse *Reuse
}

// An Author says who wrote a statement, and so how closely the guard has to read it.
type Author int

const (
	// Housekeeping is sqlock's own SQL, on the session or on sqlock's own tables.
	Housekeeping Author = iota
	// Repository is sqlock's own SQL on a user's table.
	Repository
	// User is SQL that a user wrote.
	User
)

// A Reply has the Rows of a query, or else a Result.
type Reply struct {
	Rows   []record.Row
	Result sql.Result
}

// Wrote reports whether the reply is to a write of so many rows.
func (r Reply) Wrote(rows int) bool {
	if r.Result == nil {
		return false
	}
	written, err := r.Result.RowsAffected()
	return err == nil && written == int64(rows)
}

// A Tagged result also has the text with which PostgreSQL ended the statement, such as "UPDATE 3".
type Tagged interface{ CommandTag() string }

// Explain returns the error of a flight as its author should get it.
func Explain(err error, flight ...Statement) error {
	for _, statement := range flight {
		if err != nil && statement.Table != "" {
			return engine.WithoutValues(statement.Table, err)
		}
	}
	return err
}

// SendOne sends a flight of one statement.
func SendOne(ctx context.Context, to FlightSender, statement Statement) (Reply, error) {
	replies, err := to.Send(ctx, statement)
	if err != nil {
		return Reply{}, Explain(err, statement)
	}
	return replies[0], nil
}

// A Querier lets an engine ask its questions on a Sender.
type Querier struct{ Sender FlightSender }

// A FlightSender is the part of a Sender that sqlock's own statements need.
type FlightSender interface {
	Send(ctx context.Context, flight ...Statement) ([]Reply, error)
}

// Exec implements engine.Querier.
func (q Querier) Exec(ctx context.Context, query string, args ...any) (sql.Result, error) {
	reply, err := SendOne(ctx, q.Sender, Statement{Text: query, Args: args})
	return reply.Result, err
}

// Read implements engine.Querier.
func (q Querier) Read(ctx context.Context, query string, args []any, limit int) ([]record.Row, error) {
	reply, err := SendOne(ctx, q.Sender, Statement{Text: query, Args: args, Limit: limit})
	return reply.Rows, err
}

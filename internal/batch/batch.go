package batch

import (
	"context"
	"errors"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/combine"
	"github.com/sqlock/sqlock/internal/ledger"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/observe"
)

// A batch is one transaction that several calls share. It takes their keys and rows (gather.go), runs
// each call in memory (apply.go), and stores what they did (insert.go, update.go).
type batch struct {
	lane  lane
	queue *combine.Batch
	scope *txn.Scope

	members []*member
	shares  []*ledger.Share
	// named counts the keys that the members have named.
	named  int
	tables map[*Table]*lockedTable
	// rows has each locked row under every spelling of its key. changed has the rows whose
	// changes have not yet been sent to the server.
	rows    map[rowID]*lockedRow
	changed []*lockedRow
	// inserted has the tables that rows were added to.
	inserted []*Table
	// closed is set once no more calls are to be taken.
	closed bool
	// mayCommit is set once COMMIT may have been sent.
	mayCommit bool
}

type rowID struct {
	table *Table
	id    string
}

// A lockedTable is a table as the catalog has it. It never changes.
type lockedTable struct {
	*Table
	shaped store.Shaped
	// hasTriggers keeps all calls that use the table out of the batch.
	hasTriggers bool
	// mayInsert is false if an INSERT may change other rows, say by a trigger that the account cannot see.
	mayInsert bool
	// refersToItself makes the batch insert each row with a statement of its own, so that no row can refer to a later one.
	refersToItself bool
	// mayMerge is false if an UPDATE may do what cannot be foreseen.
	mayMerge bool
}

type lockedRow struct {
	table *lockedTable
	// key is as the server spells it.
	key []any
	// stored is the row as the server has it, and latest as the calls have left it.
	stored, latest record.Row
	isChanged      bool
}

// A member is a call that a batch has taken.
type member struct {
	call *combine.Call
	job  *job
	// share is nil unless the call has an idempotency key.
	share *ledger.Share
	rows  []*lockedRow
	draft *draft
	fate  fate
	// err is the outcome of a call that is refused or moved.
	err error
}

type fate int

const (
	// pending calls have not been shown their rows. A call that is still pending at the end waits for the next batch.
	pending fate = iota
	accepted
	refused
	// moved calls name a row that the batch could not lock.
	moved
	// alone calls have to run singly, or have left.
	alone
)

var (
	// errApart rolls a batch back. Its calls then run singly.
	errApart = errors.New("sqlock: the calls cannot share a transaction")
	// errRegroup rolls a batch back, and has the calls that are not to blame share another.
	errRegroup = errors.New("sqlock: the calls go on in other transactions")
)

// serve runs a batch in one transaction, and tells each call its outcome.
func (l lane) serve(ctx context.Context, queue *combine.Batch) {
	b := &batch{lane: l, queue: queue, tables: map[*Table]*lockedTable{}}
	clock := l.table.runner.Pool().Observer().Start(ctx, observe.Event{Kind: observe.Batch, Table: l.table.Name})
	finished := false
	finish := func(err error) {
		if !finished {
			finished = true
			clock.Count(0, queue.Len())
			clock.End(err)
			b.finish(err)
		}
	}
	// This error is the outcome if users' code, such as Config.Begin, panics or exits.
	err := error(&sqlock.CommitUnknownError{Cause: errors.New("the shared transaction was interrupted")})
	defer func() { finish(err) }()

	c := l.table.call(nil, "Combine", func(ctx context.Context, scope *txn.Scope) error {
		b.scope = scope
		scope.Attempt().BeforeHooks(func(context.Context) { finish(nil) })
		return b.run(ctx)
	})
	c.Own.MaxAttempts = 1
	err = b.settled(ctx, c.Run(ctx))
}

// run returns nil if the transaction may commit.
func (b *batch) run(ctx context.Context) error {
	b.scope.Attempt().NoteCallback() // Another attempt would find the calls gone from the queue.
	if err := b.gather(ctx); err != nil {
		return err
	}
	b.queue.BeginServing()
	if err := b.apply(ctx); err != nil {
		return err
	}
	if err := b.holdAcrossNodes(ctx); err != nil {
		return err
	}
	b.mayCommit = b.queue.Commit()
	if !b.mayCommit {
		return ctx.Err()
	}
	return nil
}

// settled returns the transaction's outcome. If the reply to COMMIT was lost and the transaction
// had no token of its own, it uses a member's idempotency key to find out whether it committed.
func (b *batch) settled(ctx context.Context, err error) error {
	on := b.lane.table.runner
	var doubt *sqlock.CommitUnknownError
	if !b.mayCommit || on.HasLedger() || !errors.As(err, &doubt) {
		return err
	}
	for _, share := range b.shares {
		if share.Commits {
			return on.Settle(ctx, 1, share.Token, doubt)
		}
	}
	return err
}

// finish takes the outcome of the transaction.
func (b *batch) finish(err error) {
	byCall := make(map[*combine.Call]*member, len(b.members))
	for _, m := range b.members {
		byCall[m.call] = m
	}
	b.queue.Finish(func(call *combine.Call) (combine.Verdict, error) { return b.verdict(byCall[call], err) })
}

func (b *batch) verdict(m *member, err error) (combine.Verdict, error) {
	switch {
	case m.fate == moved:
		return combine.Done, m.err
	case m.fate == alone:
		return combine.Alone, nil
	case err == nil && m.fate == pending:
		return combine.Again, nil
	case err == nil && m.fate == refused && m.job.options.Plain().Retries(m.err):
		return combine.Alone, nil
	case err == nil:
		return combine.Done, m.err
	// The cases below are for a transaction that is not known to have committed. Even a
	// refusal is then not final, because it may rest on changes that were never stored.
	case b.mayCommit && m.fate == accepted && errors.Is(err, sqlock.ErrCommitUnknown):
		return combine.Done, err
	case errors.Is(err, errRegroup):
		return combine.Again, nil
	case errors.Is(err, errApart), errors.Is(err, sqlock.ErrLocked): // For a lock, each half would wait as long again.
		return combine.Alone, nil
	}
	return combine.Split, nil
}

// promptly runs statements that serve several calls, and abandons the batch if they are
// stuck. They may be waiting for one call's key.
func (b *batch) promptly(send func() error) error {
	defer b.queue.AbandonIfStuck()()
	return send()
}

// holdAcrossNodes is for the rows of each call that names a row and leaves it as it is. The others' writes reach the cluster anyway.
func (b *batch) holdAcrossNodes(ctx context.Context) error {
	if !b.lane.table.Server.Certifies {
		return nil
	}
	var names []string
	for _, m := range b.members {
		if m.fate == accepted && m.job.write == nil && slices.ContainsFunc(m.draft.rows, func(row draftRow) bool { return !row.written }) {
			for _, row := range m.rows {
				names = append(names, row.table.NameInCluster(row.key))
			}
		}
	}
	return b.scope.HoldAcrossNodes(ctx, names)
}

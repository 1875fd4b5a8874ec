package batch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/family"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// maxSubtransactions is the number at which a batch takes no more calls. It leaves room
// for the last call's, since PostgreSQL slows down for everybody once a transaction has had more than 64.
const maxSubtransactions = 48

func (b *batch) subtransactions() int { return b.scope.Attempt().Savepoints() + b.catches }

// stepwise implements way for a call that runs under a savepoint of a batch. As in a transaction of its own, each method sends real statements.
//
// It runs on the caller's goroutine while the batch waits. If that takes too long, the batch is abandoned.
type stepwise struct {
	*singly
	batch   *batch
	job     *job
	receipt []byte
	// defers is set once the call has written a table with a deferred constraint.
	defers *lockedTable
	// mayUseClock is set once the call has written a table with a trigger or the like, or inserted a row.
	mayUseClock bool
	// leaves is why the call has to run singly after all.
	leaves string
}

var errLeaves = errors.New("sqlock: the call cannot go on in a shared transaction, so the callback will run again")

// runStepwise serves a call, or sends it away.
func (b *batch) runStepwise(ctx context.Context, m *member) error {
	const steps = 16
	d := m.draft
	if m.draft = nil; !b.queue.Bind(m.call) {
		m.sendAway("")
		return nil
	}
	if err := b.deferAgain(ctx); err != nil {
		return err
	}
	b.turns++
	s := &stepwise{singly: newSingly(m.job.rows), batch: b, job: m.job}
	for _, row := range m.rows {
		s.missing = append(s.missing, row.missing)
	}
	s.neverWaits = true
	var outcome error
	var ended atomic.Bool
	returned := b.queue.Run(m.call, steps*b.pace, func() {
		defer ended.Store(true)
		defer func() {
			if s.leaves != "" || ctx.Err() != nil {
				_ = recover() // The callback may have panicked over the batch's error, which is not its caller's affair.
			}
		}()
		outcome = backend.ErrPanic
		outcome = b.scope.Savepoint(ctx, func(ctx context.Context, scope *txn.Scope) error {
			s.ctx, s.scope = family.NeverWaiting(ctx), scope
			return s.run(d)
		})
	})
	switch {
	case !returned && (!ended.Load() || outcome == nil): // It will run again, so what it has written must not commit.
		b.blamer()()
		b.queue.Abandon()
		return ctx.Err()
	case b.scope.Failed():
		return cmp.Or(outcome, backend.ErrPanic)
	case !returned, s.leaves != "", errors.Is(outcome, sqlock.ErrLocked), errors.As(outcome, new(*store.RevisedError)):
		b.sendSingly(m, cmp.Or(s.leaves, "a row or a table that it could not use"))
	case s.mayUseClock && engine.FromServer(outcome) && slices.ContainsFunc(b.members, (*member).isAccepted): // As in a history table, the earlier calls' time may be in its way.
		b.sendSingly(m, "the server refused one of its writes")
	default:
		m.fate, m.err, m.receipt = served, outcome, s.receipt
	}
	return nil
}

// deferAgain gives the next call the constraints that a new transaction would have.
func (b *batch) deferAgain(ctx context.Context) error {
	f := &flight{batch: b}
	if b.checksAtOnce {
		for _, statement := range b.lane.table.Syntax.DeferAgain {
			f.add(backend.Statement{Text: statement}, nil)
		}
	}
	b.checksAtOnce = false
	return f.send(ctx)
}

func (s *stepwise) run(d *draft) (err error) {
	if w := s.job.write; w == nil {
		s.job.hooks, err = s.job.runIn(s)
	} else {
		err = s.write(0, &table.OneWrite{Key: w.Key, Keep: w.Keep, Edit: func(row record.Row) ([]table.Change, error) {
			if d.hasEdited && slices.EqualFunc(d.steps[0].before.Cells, row.Cells, value.SameCell) {
				return d.edited, nil
			}
			return w.ChangesTo(row)
		}})
	}
	if err == nil && s.defers != nil {
		s.batch.checksAtOnce = true
		_, err = s.scope.Exec(s.ctx, s.defers.Syntax.CheckNow)
	}
	return err
}

func (s *stepwise) leave(reason string) error {
	s.leaves = reason
	s.scope.Fail(errLeaves)
	return errLeaves
}

// admit comes before a write. values returns what that stores in a column, or nil.
func (s *stepwise) admit(p *Table, values func(place int) any) error {
	t, err := s.batch.table(s.ctx, p)
	var above []*table.Rules
	if err == nil {
		above, err = p.RulesAbove(s.ctx, s.scope)
	}
	if err != nil {
		return s.leave("a table is not as it was described")
	}
	for _, rules := range append(above, t.rules) {
		if reason := cmp.Or(t.singly, rules.Singly); reason != "" {
			return s.leave(reason)
		}
		if rules.Deferred {
			s.defers = t
		}
		s.batch.noteWrite(rules)
		s.mayUseClock = s.mayUseClock || rules.Update != ""
	}
	lacks, err := s.batch.holdParents(s.ctx, t, []func(int) any{values})
	if err == nil && lacks[0] {
		return s.leave(lacksParent)
	}
	return err
}

func (s *stepwise) write(place int, w *table.OneWrite) error {
	return s.singly.write(place, &table.OneWrite{Key: w.Key, Keep: w.Keep, Edit: func(row record.Row) ([]table.Change, error) {
		changes, err := w.ChangesTo(row)
		if err != nil {
			return nil, err
		}
		for _, ch := range changes {
			s.batch.bytes += value.SizeOf(ch.Value)
		}
		return changes, s.admit(s.rows[place].table, func(place int) any {
			if i := slices.IndexFunc(changes, func(ch table.Change) bool { return ch.Column.Index == place }); i >= 0 {
				return changes[i].Value
			}
			return nil
		})
	}})
}

func (s *stepwise) insert(p *Table, row table.NewRow, next *then) error {
	s.batch.bytes += value.SizeOfAll(row.Values)
	s.mayUseClock = true
	if err := s.admit(p, row.At); err != nil {
		return err
	}
	return s.singly.insert(p, row, next)
}

func (s *stepwise) getOrInsert(place int, row table.NewRow) (_ record.Row, created bool, _ error) {
	if cells, err := s.get(place); !errors.Is(err, sqlock.ErrNotFound) {
		return cells, false, err
	}
	s.batch.bytes += value.SizeOfAll(row.Values)
	if err := s.admit(s.rows[place].table, row.At); err != nil {
		return record.Row{}, false, err
	}
	return s.insertUnlessTaken(place, row)
}

func (s *stepwise) setReceipt(receipt []byte) error {
	if !s.job.takesReceipt(receipt) {
		return s.leave("its receipt") // The plain path has the error.
	}
	s.receipt = append([]byte{}, receipt...)
	return nil
}

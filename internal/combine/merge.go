package combine

import (
	"context"
	"errors"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/record"
)

var (
	// ErrAlone is the refusal of a call that has to run by itself.
	ErrAlone = errors.New("sqlock: the call cannot be combined")
	// ErrApart rolls a batch back. Its calls then run by themselves.
	ErrApart = errors.New("sqlock: the calls cannot share a transaction")
)

// A LockedRow is the row that a batch has locked in its transaction.
type LockedRow interface {
	// Edit shows a state of the row to a call's Job, and Keep makes one its result.
	// They run users' code, so they are called on the goroutine of that call.
	Edit(job any, row record.Row) Edit
	Keep(job any, row record.Row) error

	// WriteMerged stores the state that some calls have led to, and returns the row as the server then has it.
	WriteMerged(ctx context.Context, stored, want record.Row, calls int) (record.Row, error)
	// Complete adds to a foreseen state what the server has set by itself, and reports whether that changed it.
	Complete(foreseen, stored record.Row) (_ record.Row, changed bool)
	// Failed reports whether the transaction has.
	Failed() bool
}

// An Edit is what came of showing a row to a call: a Refusal, or else a Write of its own, or else the Next state.
type Edit struct {
	Refusal error
	// Write sends the UPDATE that the call would send alone.
	Write func(ctx context.Context, stored record.Row) (record.Row, error)
	Next  record.Row
}

// A Merger applies a batch's calls to a row, in order.
//
// Calls whose result can be foreseen are merged into one UPDATE. Any other call gets
// an UPDATE of its own, so that the server refuses, rounds and triggers as it would alone.
type Merger struct {
	batch *Batch
	row   LockedRow
	// stored is the row as the server has it.
	stored record.Row
	// merged has the calls that stored lacks.
	merged []mergedCall
	// bindAtOnce is set after a withdrawal has forced edits to be made again, so that no other can.
	bindAtOnce bool
	// closed is set once a call has to run alone. Those behind it then wait, to keep their order.
	closed   bool
	refusals map[*Call]error
	// mayCommit is set once COMMIT may have been sent.
	mayCommit bool
}

type mergedCall struct {
	call *Call
	next record.Row
}

// NewMerger returns one that must be finished.
func NewMerger(batch *Batch) *Merger { return &Merger{batch: batch, refusals: map[*Call]error{}} }

// Apply takes calls from the queue until the batch is full. If it returns nil, the transaction may commit.
func (m *Merger) Apply(ctx context.Context, row LockedRow, stored record.Row) error {
	m.row, m.stored = row, stored
	if err := m.applyAll(ctx); err != nil {
		return err
	}
	m.mayCommit = m.batch.Commit()
	if !m.mayCommit {
		return m.batch.ctx.Err()
	}
	return nil
}

// Finish takes the outcome of the transaction, and tells each call its own.
func (m *Merger) Finish(err error) {
	m.batch.Finish(func(call *Call, written bool) (known bool, _ error) {
		refusal, refused := m.refusals[call]
		switch {
		case err != nil: // Even a refusal rested on a state that may never have been.
			return m.mayCommit && written && !refused && errors.Is(err, sqlock.ErrCommitUnknown), err
		case refused:
			return !errors.Is(refusal, ErrAlone) && !errors.Is(refusal, sqlock.ErrStale) && !errors.Is(refusal, sqlock.ErrConflict), refusal
		}
		return written, nil
	})
}

func (m *Merger) applyAll(ctx context.Context) error {
	// If a merged call withdraws, every call that was shown a row since the last write must be shown another.
	var shown, toShowAgain []*Call
	for {
		var call *Call
		if len(toShowAgain) > 0 {
			call, toShowAgain = toShowAgain[0], toShowAgain[1:]
		} else if !m.closed {
			call = m.batch.Next()
		}
		var own *Edit
		if call != nil {
			shown = append(shown, call)
			own = m.apply(call)
			if own == nil {
				continue
			}
		}
		if !m.bindMerged() {
			m.merged, m.bindAtOnce = nil, true
			shown, toShowAgain = nil, append(shown, toShowAgain...)
			continue
		}
		shown = nil
		if err := m.writeMerged(ctx); err != nil || call == nil {
			return err
		}
		if err := m.writeOwn(ctx, call, own); err != nil {
			return err
		}
	}
}

// apply shows the latest row to a call. It returns the edit if the call needs an UPDATE of its own.
func (m *Merger) apply(call *Call) *Edit {
	row := m.stored
	if len(m.merged) > 0 {
		row = m.merged[len(m.merged)-1].next
	}
	delete(m.refusals, call)
	edit := new(Edit)
	if !m.batch.Run(call, func() { *edit = m.row.Edit(call.Job, row) }) {
		return nil
	}
	switch {
	case edit.Refusal != nil:
		m.refusals[call] = sqlock.Classify(edit.Refusal)
		m.closed = m.closed || errors.Is(edit.Refusal, ErrAlone)
		return nil
	case edit.Write != nil:
		return edit
	}
	if m.bindAtOnce && !m.batch.Bind(call) {
		return nil
	}
	m.merged = append(m.merged, mergedCall{call, edit.Next})
	return nil
}

func (m *Merger) bindMerged() bool {
	calls := make([]*Call, len(m.merged))
	for i, merged := range m.merged {
		calls[i] = merged.call
	}
	return m.batch.Bind(calls...)
}

func (m *Merger) writeMerged(ctx context.Context) error {
	if len(m.merged) == 0 {
		return nil
	}
	merged, want := m.merged, m.merged[len(m.merged)-1].next
	stored, err := m.row.WriteMerged(ctx, m.stored, want, len(merged))
	if err != nil {
		return err
	}
	m.stored, m.merged = stored, nil
	if _, changed := m.row.Complete(want, stored); !changed {
		return nil
	}
	for _, one := range merged {
		completed, _ := m.row.Complete(one.next, stored)
		if err := m.keep(one.call, completed); err != nil {
			return err
		}
	}
	return nil
}

func (m *Merger) writeOwn(ctx context.Context, call *Call, edit *Edit) error {
	if !m.batch.Bind(call) {
		return nil
	}
	stop := m.batch.AbandonIfSlow()
	stored, err := edit.Write(ctx, m.stored)
	stop()
	if err != nil && !m.row.Failed() {
		m.refusals[call] = err
		return nil
	}
	if err != nil {
		return err
	}
	m.stored = stored
	return m.keep(call, stored)
}

// keep gives a call its result before COMMIT. If it cannot take it, its write must not commit.
func (m *Merger) keep(call *Call, row record.Row) error {
	var err error
	if !m.batch.Run(call, func() { err = m.row.Keep(call.Job, row) }) {
		return ErrApart
	}
	return err
}

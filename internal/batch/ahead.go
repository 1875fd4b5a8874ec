package batch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/observe"
)

// This file stores a run in turn. Its callbacks have run ahead, on what the batch foresaw, so the server has to confirm all that they were shown.

// sendAhead sends each call's statements in order, as many in a flight as the server answers in good time. It returns the rows to read back.
func (b *batch) sendAhead(ctx context.Context, f *flight, r *run, accepted []*member) (readBack []*lockedRow, _ error) {
	const goodTime, mostInFlight = 20 * time.Millisecond, 1024
	if err := b.prepareInserts(ctx, f, accepted); err != nil {
		return nil, err
	}
	for _, t := range b.tables {
		b.checkNow(f, t)
	}
	b.turns++
	s := &script{flight: f, surprised: func() error { return b.surprised(r) }, unconfirmed: map[*lockedRow]step{}}
	most, seen := 8, map[*lockedRow]bool{}
	for i, m := range r.shown {
		m.account = account{observe.InTurn, cmp.Or(m.draft.checked, r.inTurn)}
		for _, row := range m.rows {
			if !seen[row] {
				seen[row], readBack = true, append(readBack, row)
			}
		}
		err := s.addCall(ctx, m)
		if began := time.Now(); err == nil && (len(f.statements) >= most || i == len(r.shown)-1) {
			if err = f.send(ctx); time.Since(began) < goodTime {
				most = min(2*most, mostInFlight)
			}
		}
		switch {
		case errors.Is(err, errShowAgain): // It is too late for that, since the server has run the earlier calls' writes.
			return nil, errRegroup
		case engine.FromServer(err) && !engine.Has(err, engine.Conflict|engine.Locked|engine.Gone) && ctx.Err() == nil:
			return nil, b.surprised(r) // Under a savepoint, the refusal will be its own call's alone.
		case err != nil:
			return nil, err
		}
	}
	return readBack, nil
}

// prepareInserts merges a run's inserts if nothing could tell when they were made. Otherwise it leaves them to their calls' turns.
func (b *batch) prepareInserts(ctx context.Context, f *flight, accepted []*member) error {
	if !slices.ContainsFunc(accepted, func(m *member) bool { return m.draft.inPlace != "" }) {
		if err := b.insert(ctx, f, accepted); err != nil {
			return err
		}
		return f.send(ctx)
	}
	var inserts []draftInsert
	var owners []*member
	for _, m := range accepted {
		for _, insert := range m.draft.inserts {
			inserts, owners = append(inserts, insert), append(owners, m)
		}
	}
	return b.holdParentsOf(ctx, inserts, func(i int) { owners[i].unknown = lacksParent })
}

package batch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
	"github.com/sqlock/sqlock/observe"
)

// This file stores a run in turn. Its callbacks have run ahead, on what the batch foresaw, so the server has to confirm all that they
// were shown. Each write tests the values that its call saw, each read is made again, and at the end the rows are read back.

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
	most, surprised, seen := 8, func() error { return b.surprised(r) }, map[*lockedRow]bool{}
	for i, m := range r.shown {
		m.account = account{observe.InTurn, cmp.Or(m.draft.checked, r.inTurn)}
		for _, row := range m.rows {
			if !seen[row] {
				seen[row], readBack = true, append(readBack, row)
			}
		}
		err := b.addCall(ctx, f, m, surprised)
		if began := time.Now(); err == nil && (len(f.statements) >= most || i == len(r.shown)-1) {
			if err = f.send(ctx); time.Since(began) < goodTime {
				most = min(2*most, mostInFlight)
			}
		}
		switch {
		case errors.Is(err, errShowAgain): // It is too late for that, since the server has run the earlier calls' writes.
			return nil, errRegroup
		case engine.FromServer(err) && !engine.Has(err, engine.Conflict|engine.Locked|engine.Gone) && ctx.Err() == nil:
			return nil, surprised() // Under a savepoint, the refusal will be its own call's alone.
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
	for _, m := range accepted {
		inserts = append(inserts, m.draft.inserts...)
	}
	return b.holdParentsOf(ctx, inserts)
}

// addCall adds one call's statements to the flight. A call that was refused has only its reads.
// If the call waits for a row that it inserts, the flight is sent up to there.
func (b *batch) addCall(ctx context.Context, f *flight, m *member, surprised func() error) (err error) {
	d := m.draft
	inserts := d.inserts
	var undone []int
	for i, s := range d.steps {
		if inserts, err = b.addInserts(ctx, f, inserts, i, surprised); err != nil {
			return err
		}
		isWrite := s.after.Cells != nil
		if m.err == nil || !slices.Contains(undone, s.place) {
			addStep(f, m.rows[s.place], s, isWrite && m.err == nil, surprised)
		}
		if isWrite && m.err != nil {
			undone = append(undone, s.place)
		}
	}
	for {
		if _, err := b.addInserts(ctx, f, inserts, len(d.steps), surprised); err != nil || d.tx == nil || len(d.tx.thens) == 0 {
			return err
		}
		known := len(d.inserts)
		if err := b.runThensOf(ctx, m); err != nil {
			return err
		}
		inserts = d.inserts[known:]
		if err := b.holdParentsOf(ctx, inserts); err != nil {
			return err
		}
	}
}

// addInserts adds those of a call's inserts that follow so many of its steps, and returns the rest.
func (b *batch) addInserts(ctx context.Context, f *flight, inserts []draftInsert, stepsDone int, surprised func() error) ([]draftInsert, error) {
	for ; len(inserts) > 0 && inserts[0].steps == stepsDone; inserts = inserts[1:] {
		t := b.tables[inserts[0].table]
		if inserts[0].next == nil {
			b.checkNow(f, t)
			f.add(t.ListRows([]table.NewRow{inserts[0].row}).ForRows(0), counts(1, surprised))
		} else if err := b.sendWave(ctx, f, wave{t, []wavePart{{inserts: inserts[:1]}}}); err != nil {
			return nil, err
		}
	}
	return inserts, nil
}

func addStep(f *flight, row *lockedRow, s step, writes bool, surprised func() error) {
	t, w := row.table, table.Write{Changes: s.changes}
	writes = writes && !slices.EqualFunc(s.before.Cells, s.after.Cells, value.SameCell)
	var tested []*table.Column
	for i, c := range t.Columns {
		if (s.sawRow || c.Related || c == t.Version || w.Sets(c)) && !t.rules.Shapes[i].Clock.Runs && !slices.Contains(t.Key, c) {
			tested = append(tested, c)
		}
	}
	if !writes || !t.shaped.CanTest(tested, s.before) {
		tested = nil
		f.add(t.SelectHeld(row.key), func(reply backend.Reply) error {
			if len(reply.Rows) == 0 || !t.isAsForeseen(s.before, reply.Rows[0]) {
				return surprised()
			}
			return nil
		})
	}
	if writes {
		f.add(t.shaped.UpdateIfSame(row.key, s.changes, s.before, s.after, tested), counts(1, surprised))
	}
}

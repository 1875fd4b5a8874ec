package batch

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// A wave is inserts into one table that go in one statement, if its limits allow.
type wave struct {
	table *lockedTable
	parts []wavePart
}

// A wavePart is one call's share of a wave.
type wavePart struct {
	member  *member
	inserts []draftInsert
}

// insert stores the members' new rows, or appends their statements to the flight. It runs the functions of InsertThen too.
//
// As a rule a failure ends the transaction, and the batch is split. If inserts into a table have failed lately,
// they go under a savepoint, so that the calls to blame can be found and the others shown their rows again.
func (b *batch) insert(ctx context.Context, f *flight, members []*member) error {
	if len(members) < 2 || !slices.ContainsFunc(members, (*member).insertsSuspect) {
		err := b.insertWaves(ctx, f, members, false)
		if errors.Is(err, errShowAgain) {
			return errRegroup
		}
		return err
	}
	return b.inSavepoint(ctx, func(ctx context.Context) error {
		if err := f.send(ctx); err != nil {
			return err
		}
		return b.insertWaves(ctx, f, members, true)
	})
}

func (m *member) insertsSuspect() bool {
	return slices.ContainsFunc(m.draft.inserts, func(insert draftInsert) bool { return insert.table.insertFailed.Reason() != "" })
}

func (b *batch) suspectInserts() {
	for _, w := range b.waves {
		w.table.insertFailed.Learn("an insert has failed")
	}
}

func (b *batch) inSavepoint(ctx context.Context, work func(context.Context) error) error {
	outer := b.scope
	defer func() { b.scope = outer }()
	return store.InSavepoint(ctx, outer, func(ctx context.Context, scope *txn.Scope) error {
		b.scope = scope
		return work(ctx)
	})
}

// insertWaves inserts the members' new rows, one wave at a time. If it finds calls to
// blame for a failure, it marks them to run alone and returns errShowAgain.
func (b *batch) insertWaves(ctx context.Context, f *flight, members []*member, findsBlame bool) error {
	for {
		w := b.nextWave(members)
		if w.table == nil {
			return nil
		}
		if err := b.checkParents(ctx, f, w); err != nil {
			return err
		}
		b.waves = append(b.waves, w)
		var err error
		if findsBlame && b.subtransactions() < maxSubtransactions {
			err = b.tryWave(ctx, w, false)
		} else {
			err = b.sendWave(ctx, f, w)
		}
		if err == nil {
			err = b.runThens(ctx, w)
		}
		if err != nil {
			b.suspectInserts()
			return err
		}
	}
}

// nextWave takes the first insert that is left, and as many more inserts into the same
// table as it can. It keeps the order of each call's inserts, and the order of the calls.
func (b *batch) nextWave(members []*member) (w wave) {
	for _, m := range members {
		left := m.draft.inserts
		if len(left) == 0 {
			continue
		}
		if w.table == nil {
			w.table = b.tables[left[0].table]
		}
		elsewhere := func(insert draftInsert) bool { return insert.table != w.table.Table }
		n := slices.IndexFunc(left, elsewhere)
		if n < 0 {
			n = len(left)
		}
		if w.table.shaped.RefersToItself() { // So that no row can refer to a later one.
			n = min(n, 1)
		}
		if n > 0 {
			w.parts, m.draft.inserts = append(w.parts, wavePart{m, left[:n]}), left[n:]
		}
		hasMore := slices.ContainsFunc(left[n:], func(insert draftInsert) bool { return !elsewhere(insert) })
		if hasMore || w.table.shaped.RefersToItself() {
			break
		}
	}
	return w
}

// sendWave adds the wave's statements to the flight. If a call waits for one of the stored rows, it sends them at once.
func (b *batch) sendWave(ctx context.Context, f *flight, w wave) error {
	b.checkNow(f, w.table)
	n := 0
	for _, part := range w.parts {
		n += len(part.inserts)
	}
	rows, thens := make([]table.NewRow, 0, n), make([]*then, 0, n)
	for _, part := range w.parts {
		for _, insert := range part.inserts {
			rows, thens = append(rows, insert.row), append(thens, insert.next)
		}
	}
	if !slices.ContainsFunc(thens, func(next *then) bool { return next != nil }) {
		for len(rows) > 0 {
			some := w.table.NextInsert(rows)
			f.add(w.table.Engine.InsertMany(w.table.shaped.Shaped, some).ForRows(0), counts(len(some), b.outdated))
			rows = rows[len(some):]
		}
		return nil
	}
	if err := f.send(ctx); err != nil {
		return err
	}
	return b.promptly(f.work(len(rows)/16), func() error {
		stored, err := w.table.shaped.InsertManyReturning(ctx, b.scope, rows)
		for i, row := range stored {
			if thens[i] != nil {
				thens[i].key, _ = w.table.ValuesIn(row, w.table.Key)
				thens[i].stored = row
				b.added[rowID{w.table.Table, value.Identity(thens[i].key)}] = true
			}
		}
		return err
	})
}

// tryWave stores a wave at once. If the server refuses the wave, tryWave halves it until it has
// found the calls to blame. isRefused is set if the server is already known to refuse this wave.
func (b *batch) tryWave(ctx context.Context, w wave, isRefused bool) error {
	if !isRefused {
		f := &flight{batch: b}
		err := b.inSavepoint(ctx, func(ctx context.Context) error {
			if err := b.sendWave(ctx, f, w); err != nil {
				return err
			}
			return f.send(ctx)
		})
		if err == nil || !engine.FromServer(err) || b.scope.Failed() {
			return err
		}
	}
	if len(w.parts) == 1 {
		w.parts[0].member.sendAway("the server refused one of its inserts")
		return errShowAgain
	}
	half := len(w.parts) / 2
	first := b.tryWave(ctx, wave{w.table, w.parts[:half]}, false)
	if first != nil && !errors.Is(first, errShowAgain) {
		return first
	}
	if second := b.tryWave(ctx, wave{w.table, w.parts[half:]}, first == nil); second != nil {
		return second
	}
	return first
}

// runThens runs the wave's InsertThen functions.
func (b *batch) runThens(ctx context.Context, w wave) (outcome error) {
	for _, part := range w.parts {
		if !slices.ContainsFunc(part.inserts, func(insert draftInsert) bool { return insert.next != nil }) {
			continue
		}
		switch err := b.runThensOf(ctx, part.member); {
		case errors.Is(err, errShowAgain):
			outcome = err
		case err != nil:
			return err
		case part.member.draft.inPlace != "":
			w.table.thensInTurn.Learn(part.member.draft.inPlace)
			outcome = errShowAgain
		}
	}
	return outcome
}

// errTooLarge has a batch halved.
var errTooLarge = errors.New("sqlock: the functions given to InsertThen have added too much for one batch")

// runThensOf runs those of a call's functions whose rows are stored. If one fails, the
// call is sent away, since its error has to come from a transaction of its own.
func (b *batch) runThensOf(ctx context.Context, m *member) error {
	d := m.draft
	before, known := d.bytes, len(d.inserts)
	if !b.queue.Run(m.call, 0, d.runThens) || d.refusal != nil {
		m.sendAway("a function given to InsertThen failed or was slow")
		return errShowAgain
	}
	if err := b.judgeInserts(ctx, d, d.inserts[known:]); err != nil {
		return err
	}
	if reason := cmp.Or(d.singly, d.unknown); reason != "" {
		m.sendAway(reason)
		return errShowAgain
	}
	for _, insert := range d.inserts[known:] {
		b.noteWrite(b.tables[insert.table].rules)
	}
	if b.bytes += d.bytes - before; b.bytes > 2*maxBatchBytes || len(d.inserts) > known && b.catches > maxSubtransactions {
		return errTooLarge
	}
	return nil
}

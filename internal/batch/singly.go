package batch

import (
	"context"
	"errors"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/family"
	"github.com/sqlock/sqlock/internal/ledger"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// singly implements way for a CombinedTx that runs in a transaction of its own, or in
// the caller's. Each method sends real statements.
type singly struct {
	ctx   context.Context
	scope *txn.Scope
	rows  []namedRow
	// missing has the rows that were not there to be locked, and inserted the tables that the call has added to since.
	missing  []bool
	inserted map[*Table]bool
	// locked has a name for each row that was there, in a cluster. written has the places of the rows that the call has changed.
	locked  []string
	written map[int]bool
	// neverWaits is set in a batch, where an earlier call may have added a missing row, and no call may wait for one.
	neverWaits bool
}

func newSingly(rows []namedRow) *singly {
	return &singly{rows: rows, inserted: map[*Table]bool{}, written: map[int]bool{}}
}

// runIn runs the callback of a CombinedTx, and then the functions of InsertThen. It returns the hooks that they have added.
func (j *job) runIn(w way) (hooks []func(context.Context), _ error) {
	tx := &CombinedTx{job: j, way: w}
	if err := tx.call(inCallback, func() error { return j.callback(tx) }); err != nil {
		return nil, err
	}
	err := tx.callThens()
	return tx.hooks, err
}

// runSingly is one attempt.
func (j *job) runSingly(ctx context.Context, scope *txn.Scope) error {
	s := newSingly(j.rows)
	s.ctx, s.scope = ctx, scope
	if err := s.lockAll(); err != nil {
		return err
	}
	hooks, err := j.runIn(s)
	if ctx.Err() == nil && !errors.Is(err, sqlock.ErrLocked) {
		for _, row := range j.rows {
			row.table.queues.Suspects.ClearTable(j.partition, row.table.Name)
		}
		for p := range s.inserted {
			p.queues.Suspects.ClearTable(j.partition, p.Name)
		}
	}
	if err != nil {
		return err
	}
	if len(s.written) < len(s.locked) { // Only a write reaches the other nodes of a cluster.
		if err := scope.HoldAcrossNodes(ctx, s.locked); err != nil {
			return err
		}
	}
	for _, hook := range hooks {
		scope.AfterCommit(hook)
	}
	return nil
}

func (s *singly) call(p *Table, operation string, work txn.Func) error {
	return p.call(s.scope, operation, func(ctx context.Context, scope *txn.Scope) error {
		if err := p.Confirm(ctx, scope, store.Need{}); err != nil {
			return err
		}
		return work(ctx, scope)
	}).Run(s.ctx)
}

func (s *singly) lockAll() (err error) {
	tables := byTable(s.rows)
	named := make([]family.Named, len(tables))
	for i, rows := range tables {
		named[i] = family.Named{Table: rows[0].table.Table, Keys: keysOf(rows)}
	}
	if family.NeedsOrder(named) {
		err = s.call(s.rows[0].table, "LockMany", func(ctx context.Context, scope *txn.Scope) error { return family.HoldInOrder(ctx, scope, named) })
	}
	for i := 0; err == nil && i < len(tables); i++ {
		err = s.lock(tables[i][0].table, named[i].Keys)
	}
	return err
}

func (s *singly) lock(p *Table, keys [][]any) error {
	return s.call(p, "LockMany", func(ctx context.Context, scope *txn.Scope) error {
		matches, err := p.LockInOrder(ctx, scope, keys)
		for _, m := range matches {
			s.missing = append(s.missing, m == nil)
			if m != nil && p.Server.Certifies {
				s.locked = append(s.locked, p.NameInCluster(m.Key))
			}
		}
		return err
	})
}

// get reads the row again, since a trigger may have changed it.
func (s *singly) get(place int) (cells record.Row, _ error) {
	row := s.rows[place]
	if s.missing[place] && !s.inserted[row.table] && !s.neverWaits { // To lock it now would be out of order.
		return cells, row.table.NotFound()
	}
	err := s.call(row.table, "Get", func(ctx context.Context, scope *txn.Scope) (err error) {
		_, cells, err = row.table.Locate(ctx, scope, row.key, engine.Lock{NoKey: true, NoWait: s.missing[place] && s.neverWaits})
		return err
	})
	return cells, err
}

func (s *singly) getOrInsert(place int, row table.NewRow) (_ record.Row, created bool, _ error) {
	if cells, err := s.get(place); !errors.Is(err, sqlock.ErrNotFound) {
		return cells, false, err
	}
	return s.insertUnlessTaken(place, row)
}

// insertUnlessTaken returns the new row, or that of a racer. If another row is in the way, a plain insert gives its error.
func (s *singly) insertUnlessTaken(place int, row table.NewRow) (cells record.Row, created bool, _ error) {
	p := s.rows[place].table
	if err := p.CheckNewRow(row); err != nil {
		return cells, false, err
	}
	s.inserted[p] = true
	err := s.call(p, "GetOrInsert", func(ctx context.Context, scope *txn.Scope) error {
		stored, err := p.InsertUnlessTaken(ctx, scope, row)
		created = stored != nil
		return err
	})
	if err == nil {
		cells, err = s.get(place)
	}
	if errors.Is(err, sqlock.ErrNotFound) && !created {
		if created, err = true, s.insert(p, row, nil); err == nil {
			cells, err = s.get(place)
		}
	}
	if errors.Is(err, sqlock.ErrNotFound) {
		err = p.Moved()
		s.scope.Fail(err)
	}
	return cells, created && err == nil, err
}

func (s *singly) write(place int, w *table.OneWrite) error {
	row, err := s.get(place)
	if err != nil {
		return err
	}
	changes, err := w.ChangesTo(row)
	if err != nil {
		return err
	}
	if len(changes) > 0 {
		s.written[place] = true
	}
	p := s.rows[place].table
	return s.call(p, "Modify", func(ctx context.Context, scope *txn.Scope) error {
		return p.Update(ctx, scope, store.Write{Write: table.Write{Key: w.Key, Changes: changes}, Held: &row}, w.Keep)
	})
}

func (s *singly) insert(p *Table, row table.NewRow, next *then) error {
	s.inserted[p] = true
	return s.call(p, "Insert", func(ctx context.Context, scope *txn.Scope) error {
		if next == nil {
			return p.Append(ctx, scope, []table.NewRow{row})
		}
		stored, err := p.Insert(ctx, scope, []table.NewRow{row})
		if err == nil {
			next.stored = stored[0]
		}
		return err
	})
}

func (s *singly) setReceipt(receipt []byte) error { return ledger.SetReceipt(s.scope, receipt) }

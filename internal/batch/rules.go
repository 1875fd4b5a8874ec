package batch

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"slices"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

// catalogTime allows for the questions to the catalog, and for preparing them.
const catalogTime = 100 * time.Millisecond

// table returns p with what the catalog says about it. It asks the catalog unless the last answer is recent enough.
func (b *batch) table(ctx context.Context, p *Table) (*lockedTable, error) {
	if known := b.tables[p]; known != nil {
		return known, nil
	}
	for other := range b.tables {
		if other.Catalog == p.Catalog { // The batch would take one row for two.
			return nil, errRevised
		}
	}
	t := &lockedTable{Table: p}
	stop := b.queue.AbandonIfStuck(catalogTime+8*b.pace, b.blamer())
	err := p.Confirm(ctx, b.scope, store.Need{})
	if err == nil {
		t.shaped.Shaped, err = p.Shaped(ctx, b.scope)
	}
	if stop(); err != nil {
		return nil, errors.Join(errRevised, sqlock.Classify(err))
	}
	switch t.rules = t.shaped.Rules; {
	case !b.scope.KnowsPartition():
		t.singly = "the partition is not known"
	case len(p.Key) > 0 && p.MayRepeatKeys(b.scope):
		t.singly = "the key of " + p.Name + " may not be unique"
	default:
		t.singly = t.rules.Singly
	}
	b.tables[p] = t
	return t, nil
}

// errRevised leaves a table that has been revised, or is refused, to each call's own transaction.
var errRevised = errors.New("sqlock: the table is not as the calls expect")

// readClocks follows the locks, so that a row's time is later than its last holder's.
func (b *batch) readClocks(ctx context.Context) error {
	for _, t := range b.tables {
		if t.now = make([]driver.Value, len(t.Columns)); !t.rules.HasClock() {
			continue
		}
		err := b.promptly(0, func() (err error) {
			if t.Syntax.StopClock != "" && !b.stoppedClock {
				b.stoppedClock, err = true, b.scope.SetUntilEnd(ctx, t.Syntax.StopClock, t.Syntax.StartClock)
			}
			if err == nil {
				t.now, err = t.shaped.ReadClock(ctx, b.scope)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, row := range b.rows {
		row.table.rules.TakeSamples(row.table.now, row.stored.Cells)
	}
	return nil
}

func (b *batch) noteWrite(rules *table.Rules) {
	if rules.Catches {
		b.catches++
	}
}

// whyStepwise returns why no call that writes the table should run on what the batch foresees, or "".
func (t *lockedTable) whyStepwise() string {
	if t.HasParent() {
		return "the parent of " + t.Name
	}
	if t.rules.DeferredTrigger {
		return cmp.Or(t.rules.Update, t.rules.Insert)
	}
	return t.surprise.Reason()
}

// whyInPlace returns why a row has to be inserted at its own place among the calls' writes, or "".
func (b *batch) whyInPlace(t *lockedTable, row table.NewRow) (reason string) {
	for _, other := range b.tables {
		if other.rules.Update == "" {
			continue
		}
		reachesParent := func(key table.ForeignKey) bool {
			if !other.rules.MayWrite(key.Table) {
				return false
			}
			held, parent := b.heldBy(key), key.ParentOf(row.At)
			return held == nil || parent == nil || !b.holds(held, parent)
		}
		if other.rules.MayRead(t.Layout.Table) || slices.ContainsFunc(t.rules.Parents, reachesParent) {
			reason = other.rules.Update
		}
	}
	return cmp.Or(t.shaped.WhyNotMerged(row), reason, t.thensInTurn.Reason())
}

// checkNow has the server check deferred constraints from here on at once. At COMMIT, a wait for one call's
// key could not be cut short, and one call's rows could satisfy a constraint for another call.
func (b *batch) checkNow(f *flight, t *lockedTable) {
	if t.rules.Deferred && !b.checksAtOnce {
		b.checksAtOnce = true
		f.add(backend.Statement{Text: t.Syntax.CheckNow}, nil)
	}
}

// confirmRules makes sure that no table has got a trigger since the catalog was asked. It follows
// the writes, whose locks keep it so. With one call, nothing has been merged that a trigger would have seen apart.
func (b *batch) confirmRules(f *flight) {
	var tables []*lockedTable
	for _, t := range b.tables {
		if !t.Catalog.DeclaresNoTriggers {
			tables = append(tables, t)
		}
	}
	if len(tables) == 0 || len(b.members) < 2 {
		return
	}
	slices.SortFunc(tables, func(a, b *lockedTable) int { return cmp.Compare(a.Name, b.Name) })
	catalogs := make([]*catalog.Table, len(tables))
	for i, t := range tables {
		catalogs[i] = t.Catalog
	}
	f.add(catalog.Signatures(catalogs...), func(reply backend.Reply) error {
		for i, t := range tables {
			if !value.SameCell(reply.Rows[0].Cells[i], t.rules.Signature) {
				return b.outdated()
			}
		}
		return nil
	})
}

// outdated ends a batch in which the server has done what the catalog's answers ruled out.
func (b *batch) outdated() error {
	for _, t := range b.tables {
		t.Catalog.DoubtRules(b.scope.Partition())
	}
	return b.disband("a table has just changed", nil)
}

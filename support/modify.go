package support

import (
	"context"

	"github.com/sqlock/sqlock/internal/relay"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/retry"
)

// Modify reads a row, lets change edit it, and stores what changed.
func (r Repository[R, K]) Modify(ctx context.Context, key K, change func(*R) error, opts []retry.Option) (stored R, err error) {
	k, err := r.key(key)
	if err != nil {
		return stored, err
	}
	j := r.editing(k, change, &stored)
	return result(&stored, r.open.inTurn(ctx, r.binding, &r.open.queues.edits, k, opts, j, func(own *turn) error {
		return r.run(ctx, "Modify", opts, r.plan.modify(j, own))
	}))
}

// editing returns the job that lets callback edit a row. Each run gets a row scanned anew, so that
// it shares no memory with another's. What the driver would be sent is compared, so a slice edited in place counts.
func (r Repository[R, K]) editing(key rowKey, callback func(*R) error, stored *R) *job {
	edit := func(cells relay.Row) ([]change, error) {
		row := new(R)
		if err := r.into(row)(cells); err != nil {
			return nil, err
		}
		before, err := r.values(row)
		if err != nil {
			return nil, err
		}
		if err := callback(row); err != nil {
			return nil, err
		}
		after, err := r.values(row)
		if err != nil {
			return nil, err
		}
		return r.plan.changes(before, after)
	}
	return &job{key: key, edit: edit, keep: r.into(stored)}
}

func (p *plan) changes(before, after []any) (changes []change, _ error) {
	for i, c := range p.columns {
		switch {
		case sameValue(before[i], after[i]):
		case c.fixed != "":
			return nil, p.cannotChange(c)
		default:
			changes = append(changes, change{column: c, value: after[i]})
		}
	}
	return changes, nil
}

// modify returns the function for each attempt of a call that runs alone. own is nil in the caller's transaction.
func (p *plan) modify(j *job, own *turn) txn.Func {
	locks := p.version == nil
	return func(ctx context.Context, scope *txn.Scope) error {
		w, lock := write{key: j.key}, ""
		var row relay.Row
		if locks {
			w.held, lock = &row, p.writeLock
		}
		row, err := p.fetch(ctx, scope, j.key.values, lock)
		if err != nil {
			return err
		}
		// If this runs again it is alone in its transaction, and can lock where it reads.
		locks = true
		if own != nil {
			scope.Attempt().CalledBack = true
		}
		var changes []change
		err = own.Callback(func() (err error) {
			changes, err = j.edit(row)
			return err
		})
		if err != nil {
			return err
		}
		if p.version != nil {
			version, err := p.versionIs(row.Cells[p.version.index])
			if err != nil {
				return err
			}
			w.checks = []check{version}
		}
		return p.update(ctx, scope, p.with(w, changes), j.keep)
	}
}

package repo

import (
	"context"

	"github.com/sqlock/sqlock/internal/batch"
	"github.com/sqlock/sqlock/internal/route"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

// Add adds delta to an integer counter, and stores its new value in the integer that result points to.
func (t Table) Add(ctx context.Context, pointer any, counter string, delta int64, result any) error {
	key, err := t.keyAt(pointer)
	if err != nil {
		return err
	}
	return value.ResetOn(result, t.add(ctx, key, t.rows.IntegerAddition(counter, delta, result)))
}

// AddDecimal is Add for a decimal counter. delta and result point to values of its field's type.
func (t Table) AddDecimal(ctx context.Context, pointer any, counter string, delta, result any) error {
	key, err := t.keyAt(pointer)
	if err != nil {
		return err
	}
	a, err := t.rows.DecimalAddition(counter, delta, result)
	if err != nil {
		return err
	}
	return value.ResetOn(result, t.add(ctx, key, a))
}

func (t Table) add(ctx context.Context, key table.Key, a table.Addition) error {
	r, w := t.route(ctx, route.Call{Operation: route.Add}), batch.Adding(key, a)
	if r.Queue == route.Turns {
		defer t.queues.LeaveCrowd(t.queues.JoinCrowd())
	}
	turn, served, err := t.queues.Await(ctx, r, key, t.options, w)
	if served {
		return err
	}
	defer turn.End()
	return t.updateCall(ctx, r, "Add", table.Write{Key: key, Changes: w.Only[:]}, a.Keep).Run(ctx)
}

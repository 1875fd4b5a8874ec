package repo

import (
	"context"

	"github.com/sqlock/sqlock/internal/batch"
	"github.com/sqlock/sqlock/internal/route"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

// Add adds delta to an integer counter, and stores its new value in the integer that result points to.
func (t Table) Add(ctx context.Context, pointer any, counter string, delta int64, result any) error {
	return t.do(ctx, func(u *use) error {
		key, err := u.keyAt(pointer)
		if err != nil {
			return err
		}
		return value.ResetOn(result, u.add(ctx, key, u.rows.IntegerAddition(counter, delta, result)))
	})
}

// AddDecimal is Add for a decimal counter. delta and result point to values of its field's type.
func (t Table) AddDecimal(ctx context.Context, pointer any, counter string, delta, result any) error {
	return t.do(ctx, func(u *use) error {
		key, err := u.keyAt(pointer)
		if err != nil {
			return err
		}
		a, err := u.rows.DecimalAddition(counter, delta, result)
		if err != nil {
			return err
		}
		return value.ResetOn(result, u.add(ctx, key, a))
	})
}

func (u *use) add(ctx context.Context, key table.Key, a table.Addition) error {
	r, w := u.route(ctx, route.Call{Operation: route.Add}), batch.Adding(key, a)
	if r.Queue == route.Turns {
		defer u.queues.LeaveCrowd(u.queues.JoinCrowd())
	}
	turn, served, err := u.queues.Await(ctx, r, key, u.options, w)
	if served {
		return err
	}
	defer turn.End()
	return u.updateCall(r, "Add", store.Write{Write: table.Write{Key: key, Changes: w.Only[:]}}, a.Keep).Run(ctx)
}

package repo

import (
	"context"

	"github.com/sqlock/sqlock/internal/route"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

// Add adds to a counter.
func (t Table) Add(ctx context.Context, pointer any, sum table.Sum) error {
	return t.do(ctx, func(u *use) error {
		key, err := u.keyAt(pointer)
		if err != nil {
			return err
		}
		w, err := u.queues.Adding(key, sum)
		if err != nil {
			return err
		}
		return value.ResetOn(sum.Result, u.add(ctx, w))
	})
}

func (u *use) add(ctx context.Context, w *table.OneWrite) error {
	r, key := u.route(ctx, route.Call{Operation: route.Add}), w.Key
	u.wants(key)
	if r.Queue == route.Turns {
		crowd := u.queues.Crowd()
		crowd.Join()
		defer crowd.Leave()
	}
	turn, served, err := u.queues.Await(ctx, r, key, u.options, w)
	if served {
		return err
	}
	defer turn.End()
	return u.updateCall(r, "Add", store.Write{Write: table.Write{Key: key, Changes: w.Only[:]}}, w.Keep).Run(ctx)
}

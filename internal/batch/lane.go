package batch

import (
	"context"
	"errors"
	"fmt"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/combine"
	"github.com/sqlock/sqlock/internal/lanes"
	"github.com/sqlock/sqlock/internal/method"
	"github.com/sqlock/sqlock/internal/route"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/observe"
)

// A lane is one of a table's queues.
//
// The batches of a row's lane wait for that row, which all their calls name. No batch waits for any other row: if
// another row is held, the batch sends the calls that name it to that row's lane. So a held row delays only the
// calls that name it. And since a batch holds no row while it waits, it is never part of a deadlock among rows.
type lane struct {
	kind  lanes.Kind
	table *Table
	name  string
	// row is nil in a lane that calls share whatever their rows.
	row *namedRow
}

func laneOf(row *namedRow) lane {
	return lane{kind: lanes.Edit, table: row.table, name: row.id, row: row}
}

func (l lane) queues() *combine.Queues { return &l.table.queues.ByKind[l.kind] }

// rowIsHeld is the outcome of a call that has to go on in the lane of one of its rows.
type rowIsHeld struct{ row *namedRow }

func (rowIsHeld) Error() string { return "sqlock: one of the call's rows is held" }

// A wait is one call's time in queues.
type wait struct {
	ctx       context.Context
	hasKey    bool
	partition string
	patience  lanes.Patience
	// singly is why no batch may serve a call of a kind that batches serve.
	singly string
}

func newWait(ctx context.Context, partition string, r route.Route, options *method.Options) *wait {
	w := &wait{ctx: ctx, hasKey: options.HasKey(), partition: partition}
	if r.Combines {
		w.singly = r.Reason
	}
	w.patience = lanes.NewPatience(ctx, options.Plain().LockTimeout)
	return w
}

func (w *wait) keyOf(l lane) combine.Key { return combine.Key{Partition: w.partition, Row: l.name} }

func (w *wait) isBusy(l lane) bool {
	_, busy := l.queues().Traffic(w.keyOf(l))
	return busy
}

// in waits in one lane, and returns a turn. If a batch served the call or the wait failed,
// it sets served and returns that outcome instead. j is nil if no batch may serve the call.
func (w *wait) in(l lane, j *job, takesNoTurn bool) (_ *combine.Turn, served bool, _ error) {
	on := l.table.runner
	queued := &combine.Call{Job: j, TakesNoTurn: takesNoTurn, Grace: lanes.OutcomeGrace + on.SettleTime(w.hasKey)}
	queued.Patience = w.patience.Enter(l.kind)
	if j != nil {
		queued.Serve = l.serve
	}
	clock := on.Pool().Observer().Start(w.ctx, observe.Event{Kind: observe.Queue})
	turn, err := l.queues().Enter(w.ctx, w.keyOf(l), queued)
	if clock != nil {
		went := w.accountOf(j, turn != nil || errors.Is(err, combine.ErrAlone))
		clock.Explain(j.tableIn(l), went.way, went.reason)
	}
	switch {
	case turn != nil:
		if queued.Queued() && l.kind == lanes.Edit {
			clock.End(nil)
		}
		return turn, false, nil
	case goesOn(err):
		clock.End(nil)
		return nil, true, err
	case errors.Is(err, combine.ErrWaited):
		err = fmt.Errorf("%w: %s: %w", sqlock.ErrLocked, l.table.Name, err)
	}
	err = txn.BlameLease(w.ctx, err)
	clock.EndIn(nil, err)
	return nil, true, err
}

// accountOf follows a wait. goesAlone is set if the call now has to go to the server by itself.
func (w *wait) accountOf(j *job, goesAlone bool) account {
	switch {
	case j == nil && w.singly == "":
		return account{}
	case j == nil:
		return account{observe.Singly, w.singly}
	case goesAlone && j.account.way != observe.Singly:
		return account{observe.Singly, "its batch stalled or failed"}
	}
	return j.account
}

// goesOn reports whether a wait's error sends the call to another lane or to run alone, and so is not the call's outcome.
func goesOn(err error) bool {
	return err != nil && (errors.Is(err, combine.ErrAlone) || errors.As(err, new(rowIsHeld)))
}

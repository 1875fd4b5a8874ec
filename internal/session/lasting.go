package session

import (
	"context"

	"github.com/sqlock/sqlock/internal/engine"
)

// An Undoing is what the server said of a transaction's writes, after its rollback.
type Undoing int32

// Unconfirmed means that the server was not asked, or did not answer.
const (
	Unconfirmed Undoing = iota
	AllUndone
	SomeLasted
)

// Undoing returns what Rollback found out, if its Leftovers had MayLast set.
func (t *Tx) Undoing() Undoing { return Undoing(t.undoing.Load()) }

// confirmUndoing follows a ROLLBACK that has succeeded. It reports whether the server answered.
func (t *Tx) confirmUndoing() bool {
	lasted, err := engine.WarnsOfLastingWrites(context.WithoutCancel(t.ctx), t.querier())
	switch {
	case lasted:
		t.undoing.Store(int32(SomeLasted))
	case err == nil:
		t.undoing.Store(int32(AllUndone))
	}
	return err == nil
}

// Package history records concurrent calls on one account, and checks that they are linearizable.
package history

import (
	"errors"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

// apply is what a call does when nothing else runs.
func (c Call) apply(row lab.Account) (next lab.Account, refusal error) {
	switch next = row; c.Method {
	case "Get":
		return row, nil
	case "Update":
		if row.Version != c.Seen.Version {
			return row, sqlock.ErrStale
		}
		next.Balance = c.Amount
	case "Patch":
		if row.Balance != c.Seen.Balance {
			return row, sqlock.ErrCondition
		}
		next.Balance = c.Amount
	default:
		next.Balance += c.Amount
	}
	next.Version++
	return next, nil
}

var accountModel = porcupine.Model{
	Init: func() any { return lab.Account{ID: 1, Version: 1} },
	Step: func(state, input, output any) (bool, any) {
		c, got := input.(Call), output.(Reply)
		next, refusal := c.apply(state.(lab.Account))
		switch {
		case errors.Is(got.Err, sqlock.ErrCommitUnknown):
			// Such a call has no end. If it was not stored, it fits after all others, where nobody sees it.
			return true, next
		case errors.Is(got.Err, sqlock.ErrStale), errors.Is(got.Err, sqlock.ErrCondition):
			return errors.Is(got.Err, refusal), state
		case got.Err != nil:
			return true, state
		}
		return refusal == nil && (got.Row == next || c.Method == "Add" && got.Row.Balance == next.Balance), next
	},
}

// Linearizable checks a history against the model. The account must have begun as the schema's defaults make it.
func Linearizable(history []porcupine.Operation) porcupine.CheckResult {
	return porcupine.CheckOperationsTimeout(accountModel, history, time.Minute)
}

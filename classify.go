package sqlock

import (
	"database/sql"
	"errors"
	"fmt"

	"github.com/sqlock/sqlock/internal/engine"
)

// meanings is in order of precedence, for an error that joins several.
var meanings = []struct {
	kind  error
	trait engine.Traits
}{
	{ErrConflict, engine.Conflict},
	{ErrLocked, engine.Locked},
	{ErrExists, engine.Duplicate},
	{ErrOverflow, engine.Overflow},
}

// Classify makes an error from a hand-written query match this package's
// errors, whichever driver it came from and however it is wrapped or joined.
// The result still matches all that err matched. Nil, and errors that have no
// meaning here, come back unchanged.
//
// Errors from the runner's Do and from repositories are classified already.
func Classify(err error) error {
	if err == nil || errors.Is(err, ErrCommitUnknown) {
		return err
	}
	for _, meaning := range meanings {
		switch {
		case errors.Is(err, meaning.kind):
			return err
		case !engine.Has(err, meaning.trait):
		case meaning.trait == engine.Duplicate:
			table, constraint := engine.UniqueKey(err)
			return &ExistsError{Table: table, Constraint: constraint, cause: err}
		default:
			return fmt.Errorf("%w: %w", meaning.kind, err)
		}
	}
	if errors.Is(err, sql.ErrNoRows) && !errors.Is(err, ErrNotFound) {
		return fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	return err
}

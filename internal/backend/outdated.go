package backend

import (
	"github.com/sqlock/sqlock/internal/engine"
)

// maxOutdated is how many connections in a row may have a statement's old form. Each forgets it when it fails.
const maxOutdated = 64

// UntilCurrent calls send again while a migration has outdated the prepared form of a statement that commits by itself.
// The server refuses such a statement before it runs. send sets final if the statement was in a transaction, or was not sent.
func UntilCurrent(send func() (final bool, err error)) error {
	for tries := 1; ; tries++ {
		final, err := send()
		if final || tries == maxOutdated || !engine.Has(err, engine.StalePlan) {
			return err
		}
	}
}

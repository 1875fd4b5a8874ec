package backend

import (
	"errors"
	"fmt"
	"hash/maphash"
	"math/rand/v2"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/engine"
)

// ErrOutdated marks an attempt that failed because of a cached statement. The runner
// makes another without the cache, and does not count the first such failure.
var ErrOutdated = errors.New("a prepared statement is out of date")

// Reuse says which calls may share a statement's prepared form.
type Reuse struct {
	// Partition and LastUse decide which tables the statement's names refer to.
	Partition, LastUse string
	// Fresh is set if the statement must be prepared anew.
	Fresh bool
}

var partitionSeed = maphash.MakeSeed()

// TextForPGX adds a comment to text where pgx must not reuse its cached statement, since
// pgx caches by text. Each partition gets a text of its own, because its types may differ.
func (r *Reuse) TextForPGX(text string) string {
	switch {
	case r == nil:
		return text
	case r.Fresh:
		return fmt.Sprintf("%s\n/* %x */", text, rand.Uint64())
	case r.Partition != "":
		return fmt.Sprintf("%s\n/* %x */", text, maphash.String(partitionSeed, r.Partition))
	}
	return text
}

// A CacheFault is the way in which a cache of statements may have caused an error.
type CacheFault int

// The faults.
const (
	NotTheCache CacheFault = iota
	// MixedUp means that a pooler lost the statement, or confused it with another.
	MixedUp
	TypesChanged
	// PerhapsTypes means that the value may be bad, or that the column may have a wider type by now.
	PerhapsTypes
)

// Blame returns the way in which a cache may have caused a statement's error. reused is
// set if an earlier call may have prepared the statement.
func (r *Reuse) Blame(err error, reused bool) CacheFault {
	traits, _ := engine.TraitsOf(err)
	switch {
	case r == nil:
		return NotTheCache
	case reused && traits.Any(engine.UnknownPrepared), !r.Fresh && traits.Any(engine.DuplicatePrepared):
		return MixedUp
	case traits.Any(engine.StalePlan), reused && traits.Any(engine.WrongTypes):
		return TypesChanged
	case reused && traits.Any(engine.BadParameter):
		return PerhapsTypes
	}
	return NotTheCache
}

// Mark makes err one that the runner retries without the cache, if the cache may be at fault.
func (f CacheFault) Mark(err error) error {
	switch f {
	case NotTheCache:
		return err
	case PerhapsTypes:
		return perhapsOutdated{err}
	}
	return fmt.Errorf("%w: %w: %w", sqlock.ErrConflict, ErrOutdated, err)
}

// perhapsOutdated matches ErrOutdated but keeps the server's message, because the cache is most likely not at fault.
type perhapsOutdated struct{ error }

func (e perhapsOutdated) Unwrap() []error { return []error{e.error, ErrOutdated} }

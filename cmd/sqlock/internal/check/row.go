package check

import (
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
)

// accessGiving returns the access that a source is a result of, or nil.
func (c *checker) accessGiving(source flow.Part) *access {
	if call, at := source.Call(); call != nil {
		return c.accessAt(at)
	}
	return nil
}

// firstToPick returns the access that first found a's row: an earlier read if a takes its key from that read's result, and
// otherwise a itself.
func (c *checker) firstToPick(a *access) *access {
	for key, arg := range a.pins {
		if sources := c.argSources(a, arg, flow.Same); len(sources) == 1 {
			if readings := c.readingsIn(sources[0]); len(readings) == 1 && readings[0].column == key && readings[0].access != a {
				return readings[0].access
			}
		}
	}
	return a
}

// picksOwnRow reports whether an access takes its key from an INSERT, so that nobody else knows of the row yet.
func (c *checker) picksOwnRow(a *access) bool {
	a = c.firstToPick(a)
	for _, arg := range a.pins {
		sources := c.argSources(a, arg, flow.Same)
		if len(sources) != 1 {
			continue
		}
		if maker := c.accessGiving(sources[0]); maker != nil && maker.inserts {
			return true
		}
	}
	return false
}

// picksOtherRow reports whether two accesses find their rows by one column, with values that have nothing in common.
func (c *checker) picksOtherRow(a, b *access) bool {
	a, b = c.firstToPick(a), c.firstToPick(b)
	for key, arg := range a.pins {
		other, pinned := b.pins[key]
		if !pinned {
			continue
		}
		first, second := c.argSources(a, arg, flow.Computed), c.argSources(b, other, flow.Computed)
		// What a call has returned, such as a row, may have any key in it.
		fromCall := slices.ContainsFunc(slices.Concat(first, second), func(source flow.Part) bool { call, _ := source.Call(); return call != nil })
		shared := slices.ContainsFunc(first, func(one flow.Part) bool {
			return slices.ContainsFunc(second, func(another flow.Part) bool { return mayBeEqual(one, another) })
		})
		if len(first) > 0 && len(second) > 0 && !fromCall && !shared {
			return true
		}
	}
	return false
}

func mayBeEqual(a, b flow.Part) bool {
	if a.Frame == nil && b.Frame == nil {
		return a.String() == b.String()
	}
	_, inA := b.Path.After(a.Path)
	_, inB := a.Path.After(b.Path)
	return a.Value == b.Value && (inA || inB)
}

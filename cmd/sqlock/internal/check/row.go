package check

import (
	"maps"
	"slices"

	"golang.org/x/tools/go/ssa"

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
	for _, key := range slices.SortedFunc(maps.Keys(a.pins), compareColumns) {
		if sources := c.argSources(a, a.pins[key], flow.Same); len(sources) == 1 {
			if readings := c.valuesIn(sources[0]); len(readings) == 1 && readings[0].column == key && readings[0].access != a {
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

// picksOtherRow reports whether two accesses find their rows by values that have nothing in common.
func (c *checker) picksOtherRow(a, b *access) bool {
	a, b = c.firstToPick(a), c.firstToPick(b)
	shareColumn, allDiffer := false, len(a.pins) > 0 && len(b.pins) > 0 && a.repository == nil && b.repository == nil
	for key, arg := range a.pins {
		for otherKey, other := range b.pins {
			differ := c.differ(a, arg, b, other)
			if key == otherKey && differ {
				return true
			}
			shareColumn, allDiffer = shareColumn || key == otherKey, allDiffer && differ
		}
	}
	return !shareColumn && allDiffer
}

// differ reports whether two arguments have nothing in common, in the function that leads to both.
func (c *checker) differ(a *access, arg int, b *access, other int) bool {
	first, second := c.keySources(a, arg, b, flow.Computed), c.keySources(b, other, a, flow.Computed)
	// A row that was read may have any key in it.
	fromDatabase := slices.ContainsFunc(slices.Concat(first, second), func(source flow.Part) bool {
		return c.accessGiving(source) != nil || len(c.readingsIn(source)) > 0
	})
	if fromDatabase || areApart(first, second) {
		return !fromDatabase
	}
	// Two fields of one request are told apart only as copies.
	first, second = c.keySources(a, arg, b, flow.Same), c.keySources(b, other, a, flow.Same)
	return areApart(first, second) && !areComputed(first, second)
}

// areComputed reports whether some source is the result of arithmetic or of a conversion, which may make two alike.
func areComputed(first, second []flow.Part) bool {
	return slices.ContainsFunc(slices.Concat(first, second), func(source flow.Part) bool {
		_, isParameter := source.Value.Value.(*ssa.Parameter)
		return !isParameter && !source.IsFilled()
	})
}

// keySources returns where an argument of a comes from, as far up as the function that also leads to b.
func (c *checker) keySources(a *access, arg int, b *access, mode flow.Mode) []flow.Part {
	if arg < 0 || arg >= len(a.args) || a.args[arg].Value.Value == nil {
		return nil
	}
	holder := a.at.Frame.Common(b.at.Frame)
	if holder != nil {
		holder = holder.Declared()
	}
	sources := c.SourcesWithin(a.args[arg], a.at, mode, holder)
	if len(sources) > 1 { // Such as the Valid of a nullable value.
		sources = slices.DeleteFunc(sources, func(source flow.Part) bool { _, is := source.Value.Value.(*ssa.Const); return is })
	}
	return sources
}

func areApart(first, second []flow.Part) bool {
	return len(first) > 0 && len(second) > 0 && !overlap(first, second)
}

func overlap(first, second []flow.Part) bool {
	return slices.ContainsFunc(first, func(one flow.Part) bool {
		return slices.ContainsFunc(second, func(another flow.Part) bool { return mayBeEqual(one, another) })
	})
}

// isSame reports whether two arguments come from one value.
func (c *checker) isSame(a *access, arg int, b *access, other int) bool {
	return overlap(c.keySources(a, arg, b, flow.Computed), c.keySources(b, other, a, flow.Computed))
}

func mayBeEqual(a, b flow.Part) bool {
	if a.Frame == nil && b.Frame == nil {
		return a.String() == b.String()
	}
	_, inA := b.Path.After(a.Path)
	_, inB := a.Path.After(b.Path)
	return a.Value == b.Value && (inA || inB)
}

package table

import (
	"math/big"
	"slices"

	"github.com/sqlock/sqlock/internal/clause"
	"github.com/sqlock/sqlock/internal/value"
)

// A Relation is a counter's bound that names another column: Low <= High. NULL counts as 0 on both sides.
type Relation struct {
	Low, High *Column
	// counter is the one of them that has the bound.
	counter *Column
}

func (t *Table) relate(low, high, counter *Column) {
	low.Related, high.Related = true, true
	t.Relations = append(t.Relations, Relation{low, high, counter})
}

func (r Relation) isTouchedBy(changes []Change) bool {
	return slices.ContainsFunc(changes, func(ch Change) bool { return ch.Column == r.Low || ch.Column == r.High })
}

// A term is a column's value after a write: a constant, which is added to the old value if keepsOld is set.
type term struct {
	keepsOld bool
	constant *big.Rat
}

// termOf returns c's value after the changes. Their values must have passed checkValue.
func termOf(c *Column, changes []Change) term {
	for _, ch := range changes {
		switch {
		case ch.Column != c:
		case ch.Kind == Add:
			return term{true, ch.Delta.Number()}
		default:
			n, _ := value.NumberOf(ch.Value)
			return term{false, c.Rounded(n)}
		}
	}
	return term{true, new(big.Rat)}
}

// appendCondition appends a condition on the old row, if the changes may break the relation.
func (r Relation) appendCondition(conditions []Condition, changes []Change) []Condition {
	if !r.isTouchedBy(changes) {
		return conditions
	}
	low, high := termOf(r.Low, changes), termOf(r.High, changes)
	room := new(big.Rat).Sub(high.constant, low.constant)
	c := Condition{Kind: Related, Column: r.Low, Operator: clause.AtMost, Number: room, Refusal: Refusal{Label: r.counter.Label}}
	switch {
	case low.keepsOld && high.keepsOld:
		c.Other = r.High
	case low.keepsOld:
	case high.keepsOld:
		c.Column, c.Operator, c.Number = r.High, clause.AtLeast, room.Neg(room)
	case room.Sign() >= 0:
		return conditions
	default:
		c.Kind = Never
	}
	return append(conditions, c)
}

// holdsIn tests a relation on a row's values or cells. known is false if one of them is no number.
func (r Relation) holdsIn(valueOf func(*Column) any) (holds, known bool) {
	low, lowIsNumber := value.NumberOf(valueOf(r.Low))
	high, highIsNumber := value.NumberOf(valueOf(r.High))
	if !lowIsNumber || !highIsNumber {
		return false, false
	}
	return r.Low.Rounded(low).Cmp(r.High.Rounded(high)) <= 0, true
}

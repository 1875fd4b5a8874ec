package table

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"slices"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/clause"
	"github.com/sqlock/sqlock/internal/record"
)

// A Condition is a test of a row before a write.
type Condition struct {
	Kind     ConditionKind
	Column   *Column
	Operator clause.Operator
	Value    any
	// Number is what Within and Related compare with. Related first adds Other to it, unless that is nil.
	Number       *big.Rat
	Other        *Column
	Alternatives []Condition
	Refusal      Refusal
}

// A ConditionKind says which of a Condition's fields count.
type ConditionKind int

// The kinds of condition. In all but OnValue, NULL counts as 0.
const (
	// OnValue is a caller's comparison of a column with Value, or with the clock.
	OnValue ConditionKind = iota
	// OnVersion compares the version with Value, which is an int64.
	OnVersion
	// Within keeps a sum within a limit, and Related keeps a Relation.
	Within
	Related
	VersionHasRoom
	// KeepsDecimals holds unless a migration has left the column with fewer decimals than Value, which is an int.
	KeepsDecimals
	AnyOf
	Never
)

func (c Condition) isExactVersion() bool { return c.Kind == OnVersion && c.Operator == clause.Is }

func (c Condition) readsClock() bool {
	return c.Operator == clause.BeforeNow || c.Operator == clause.AfterNow || slices.ContainsFunc(c.Alternatives, Condition.readsClock)
}

// VersionIs returns the condition that the row is at the version in a value or a cell.
func (t *Table) VersionIs(expected any) (Condition, error) { return t.onVersion(clause.Is, expected) }

func (t *Table) onVersion(operator clause.Operator, expected any) (Condition, error) {
	n, err := t.Version.Int64Of(expected)
	c := Condition{Kind: OnVersion, Column: t.Version, Operator: operator, Value: n}
	c.Refusal = Refusal{Reason: Stale, Value: c.Value}
	return c, err
}

// A Refusal says which error a failed condition gives.
type Refusal struct {
	Reason Reason
	// Label is that of the column to blame.
	Label string
	// Value is the version that was expected, or the value that was refused.
	Value any
}

// A Reason is a kind of Refusal.
type Reason int

// The reasons.
const (
	Failed Reason = iota
	Stale
	Overflow
	BadValue
	TooFine
)

// Refuse returns the error for a row that has failed a condition.
func (t *Table) Refuse(r Refusal, key Key, row record.Row) error {
	switch r.Reason {
	case Stale:
		return t.StaleError(key, r.Value, row.Cells[t.Version.Index])
	case Overflow:
		return fmt.Errorf("%w: %s.%s", sqlock.ErrOverflow, t.Name, r.Label)
	case TooFine:
		return fmt.Errorf("sqlock: %s: the delta has more decimals than %s keeps since a migration; round it first", t.Name, r.Label)
	case BadValue:
		return t.withCurrent(t.checkValue(t.Column(r.Label), r.Value, key), row)
	}
	return t.withCurrent(t.failed(r.Label, key), row)
}

// withCurrent gives a ConditionError the value that its column has in row, if the model's field can take it.
func (t *Table) withCurrent(err error, row record.Row) error {
	refusal, ok := errors.AsType[*sqlock.ConditionError](err)
	if !ok || row.Cells == nil {
		return err
	}
	if c := t.Column(refusal.Column); c != nil {
		field := t.Model.Fields(t.Model.New())[c.Index]
		if row.ScanCell(c.Index, c.Target(field)) == nil {
			refusal.Current = reflect.ValueOf(field).Elem().Interface()
		}
	}
	return err
}

// StaleError takes two values or cells of the version.
func (t *Table) StaleError(key Key, expected, current any) error {
	stale := &sqlock.StaleError{Table: t.Name, Key: key.Typed()}
	var expectedErr, currentErr error
	stale.Expected, expectedErr = t.Version.Int64Of(expected)
	stale.Current, currentErr = t.Version.Int64Of(current)
	return cmp.Or(expectedErr, currentErr, error(stale))
}

func (t *Table) failed(label string, key Key) error {
	return &sqlock.ConditionError{Table: t.Name, Key: key.Typed(), Column: label}
}

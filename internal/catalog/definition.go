package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

// A Definition is a table as the server has it. The zero value stands for one that is missing, or may not be seen.
type Definition struct {
	// Columns has each column by its name, which on MySQL is in lower case.
	Columns map[string]Column
	// UniqueKeys has the unique indexes by name.
	UniqueKeys map[string]UniqueKey
	// HidesKeys is set if its keys may be another table's, as with a view. HasHeirs is set if tables that inherit from it may repeat a key.
	HidesKeys, HasHeirs bool
	// HidesLocks is set if a row that can be read may yet not be there to lock, as under a policy.
	HidesLocks bool
	// Stamped is set if the account can read a stamp that each write of a row changes.
	Stamped bool
	// Lasting names the storage engine, if that cannot roll back.
	Lasting string

	// Revision is set by a Table.
	Revision *Revision
	fold     func(name string) string
	// isView is set on an engine whose statements name indexes.
	isView            bool
	resolvesConflicts bool
}

// A Column is a column as the server has it.
type Column struct {
	// SQLType is the type as the server prints it, or the type under its domain.
	SQLType  string
	Nullable bool
	// ComputesDefault is set if the default is no constant, as with a clock.
	ComputesDefault bool
	// Default is set on an engine whose statements have to spell it out.
	Default string
}

// A UniqueKey is a unique index. The name of a part that is an expression is empty.
type UniqueKey struct {
	Columns []string
	// Partial is set if it has a condition, or is an exclusion constraint.
	Partial bool
}

// Column returns a column by the name that a description has for it.
func (d *Definition) Column(name string) (_ Column, found bool) {
	c, found := d.Columns[d.folded(name)]
	return c, found
}

func (d *Definition) folded(name string) string {
	if d.fold == nil {
		return name
	}
	return d.fold(name)
}

// IsWithin reports whether an index has no columns but these. One that is compared in lower case stands for any expression.
func (d *Definition) IsWithin(index UniqueKey, columns []*table.Column) bool {
	return !slices.ContainsFunc(index.Columns, func(name string) bool {
		return !slices.ContainsFunc(columns, func(c *table.Column) bool { return !c.Lowered && d.folded(c.Name) == name || c.Lowered && name == "" })
	})
}

// UniqueValues names what a new row would take in each unique index for which it has all the values.
func (d *Definition) UniqueValues(columns []*table.Column, row table.NewRow) (names []string) {
	for name, index := range d.UniqueKeys {
		var values []any
		for _, c := range columns {
			if slices.Contains(index.Columns, d.folded(c.Name)) && row.At(c.Index) != nil && !row.Leaves(c) && !row.AsksForNumber(c) {
				values = append(values, row.At(c.Index))
			}
		}
		if len(values) == len(index.Columns) && !index.Partial && !slices.ContainsFunc(values, value.IsOpaque) {
			names = append(names, name+" "+value.Identity(values))
		}
	}
	return names
}

// KeepsUnique reports whether an index keeps these columns unique. A partial one counts only in a table whose rows can be marked as deleted.
func (d *Definition) KeepsUnique(t *table.Table, columns []*table.Column) bool {
	for _, index := range d.UniqueKeys {
		if (!index.Partial || t.SoftDelete != nil) && d.IsWithin(index, columns) {
			return true
		}
	}
	return false
}

// mayKeepUnique is also true for an index that only the server understands. A write's count of rows is then the test.
func (d *Definition) mayKeepUnique(columns []*table.Column) bool {
	for _, index := range d.UniqueKeys {
		if slices.Contains(index.Columns, "") || d.IsWithin(index, columns) {
			return true
		}
	}
	return false
}

// Refusal returns why no call can use the table, or nil. by is nil for the table's own key.
func (d *Definition) Refusal(t *table.Table, by *table.FurtherKey) error {
	if d.Lasting != "" {
		return fmt.Errorf("sqlock: %s: the server's table uses %s, which cannot roll back; convert it with ALTER TABLE ... ENGINE = InnoDB", t.Name, d.Lasting)
	}
	if d.Columns == nil || d.HidesKeys {
		return nil
	}
	key := t.Key
	if by != nil && d.mayKeepUnique(key) {
		key = by.Columns
	}
	if len(key) == 0 || d.mayKeepUnique(key) {
		return nil
	}
	labels := make([]string, len(key))
	for i, c := range key {
		labels[i] = c.Label
	}
	return fmt.Errorf("sqlock: %s: the key (%s) is not unique on the server, which has no valid unique index within it; run the migration that adds one",
		t.Name, strings.Join(labels, ", "))
}

var (
	quotedText   = regexp.MustCompile(`'(?:[^']|'')*'|::[\w ."]+(?:\([\d,]*\))?`)
	callsOrClock = regexp.MustCompile(`(?i)\w\(|\b(?:current_|localtime|session_user)`)
)

// computes reports whether a default, as a server prints it, has anything but constants.
func computes(expression string) bool {
	return callsOrClock.MatchString(quotedText.ReplaceAllString(expression, ""))
}

// Package family has a write of a child row lock its parent first, and raise the parent's version. It holds no SQL.
//
// Rows are locked from the top down, and each table's in the order of their keys. The values with which a row
// names its parent are called its link. A link that is nil, or has a NULL in it, names no parent.
package family

import (
	"context"
	"errors"
	"slices"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
)

// A Table has the operations of a store.Table. Those that it overrides see to the parent, if there is one.
type Table struct {
	*store.Table
	parent *Parent
}

// A Parent is the table above another.
type Parent struct {
	Described *Table
	// Revised returns it with the column types of a revision.
	Revised func(*catalog.Revision) *Table
}

// New takes a nil parent for a table that has none.
func New(rows *store.Table, parent *Parent) *Table {
	t := &Table{Table: rows, parent: parent}
	rows.BeforeLockKeys = func(ctx context.Context, scope *txn.Scope, keys [][]any) error {
		_, err := t.holdAbove(ctx, scope, nil, keys, toWrite)
		scope.Attempt().Root().Remember(lockedFirst{}, true)
		return err
	}
	return t
}

// Revised returns the table with other column types.
func (t *Table) Revised(r *catalog.Revision) *Table {
	if rows := t.Table.Revised(r); rows != t.Table {
		return New(rows, t.parent)
	}
	return t
}

// HasParent reports whether the settings give the table a parent.
func (t *Table) HasParent() bool { return t.parent != nil }

// above returns the parent's table, with the column types that the server has.
func (t *Table) above(ctx context.Context, scope *txn.Scope) (*Table, error) {
	p := t.parent.Revised(t.parent.Described.Live(scope).Revision)
	err := p.Confirm(ctx, scope, store.Need{})
	if revised, ok := errors.AsType[*store.RevisedError](err); ok {
		p = t.parent.Revised(revised.Revision)
		err = p.Confirm(ctx, scope, store.Need{})
	}
	return p, err
}

// RulesAbove returns what the catalog says of each table that a write of this one also writes.
func (t *Table) RulesAbove(ctx context.Context, scope *txn.Scope) (all []*table.Rules, err error) {
	for t.parent != nil {
		if t, err = t.above(ctx, scope); err != nil {
			return nil, err
		}
		shaped, err := t.Shaped(ctx, scope)
		if err != nil {
			return nil, err
		}
		all = append(all, shaped.Rules)
	}
	return all, nil
}

// namesParent is false for a link that is nil, has a NULL, or leaves a column to its default.
func namesParent(link []any) bool {
	return link != nil && !slices.ContainsFunc(link, func(part any) bool { return part == nil || table.IsAbsent(part) })
}

// linksIn returns the link of each row.
func (t *Table) linksIn(rows ...record.Row) (links [][]any, err error) {
	links = make([][]any, len(rows))
	for i, row := range rows {
		if links[i], err = t.ValuesAt(row, t.Link); err != nil {
			return nil, err
		}
	}
	return links, nil
}

// linksOfMatches returns a link for each match, which is nil for a missing row.
func (t *Table) linksOfMatches(matches []*store.Match) (links [][]any, err error) {
	links = make([][]any, len(matches))
	for i, m := range matches {
		if m == nil {
			continue
		}
		if links[i], err = t.ValuesAt(m.Row, t.Link); err != nil {
			return nil, err
		}
	}
	return links, nil
}

func (t *Table) linksOfNew(rows ...table.NewRow) [][]any {
	links := make([][]any, len(rows))
	for i, row := range rows {
		links[i] = table.Pick(row.Values, t.Link)
	}
	return links
}

// withMoves adds the links that rows will have after these changes. It leaves out one that only the server can work out.
func (t *Table) withMoves(links [][]any, changes []table.Change) [][]any {
	all := slices.Clone(links)
	for _, link := range links {
		moved := slices.Clone(link)
		for _, ch := range changes {
			switch place := slices.Index(t.Link, ch.Column); {
			case place < 0 || moved == nil:
			case ch.Kind == table.Set:
				moved[place] = ch.Value
			default:
				moved = nil
			}
		}
		all = append(all, moved)
	}
	return all
}

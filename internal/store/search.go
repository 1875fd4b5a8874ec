package store

import (
	"context"
	"slices"
	"strconv"

	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/txn"
	"github.com/sqlock/sqlock/internal/value"
)

// A Search reads, in one order, the rows that have one of several keys.
type Search struct {
	*Table
	// Only has what else a row must satisfy.
	Only []Expr
	Lock string

	// by has the key's columns, and from is the table with the index that has them.
	by   []*table.Column
	from string
	// wanted are the columns to read, which include by. After them come the values of extra.
	wanted []*table.Column
	extra  []Expr
	// keyOnly keeps users' Scanners from running on any column but those of by.
	keyOnly bool
}

// searchByKey reads whole rows by the table's own key.
func (t *Table) searchByKey(lock string) Search {
	return Search{Table: t, by: t.Key, from: t.ByKeyIndex(), Only: t.Alive, wanted: t.Columns, Lock: lock}
}

// A Match is a row that a search found.
type Match struct {
	Row record.Row
	// Key has the values of the search's key as the server has them, and ID is their identity.
	Key []any
	ID  string
	// model has the search's columns filled in.
	model any
}

// Find returns an item for each key, which is nil if it has no row. Two spellings of a key get the same item.
func (s Search) Find(ctx context.Context, scope *txn.Scope, keys [][]any) ([]*Match, error) {
	return s.findWith(ctx, scope, s.selectRows(keys), keys)
}

// findWith is Find with a query of the caller's for those keys.
func (s Search) findWith(ctx context.Context, scope *txn.Scope, query *Statement, keys [][]any) ([]*Match, error) {
	byKey := make(map[string]*Match, len(keys))
	err := s.read(ctx, scope, query, func(m *Match, key string) error {
		if byKey[key] != nil && s.Server.Sharded {
			return s.twins()
		}
		byKey[key] = m
		return nil
	})
	if err == nil {
		err = s.findOtherSpellings(ctx, scope, keys, byKey)
	}
	if err != nil {
		return nil, err
	}
	matches := make([]*Match, len(keys))
	for i, key := range keys {
		matches[i] = byKey[value.Identity(key)]
	}
	return matches, nil
}

// read gives each row to keep, with the identity of its key as the server has it.
func (s Search) read(ctx context.Context, scope *txn.Scope, query *Statement, keep func(m *Match, key string) error) error {
	_, err := scope.Send(ctx, query.ForRows(record.All), func(cells record.Row) (err error) {
		m := &Match{Row: cells, model: s.Model.New()}
		fields := s.Model.Fields(m.model)
		for i, c := range s.wanted {
			if s.keyOnly && !slices.Contains(s.by, c) {
				continue
			}
			if err := cells.ScanCell(i, c.Target(fields[c.Index])); err != nil {
				return err
			}
		}
		if m.Key, err = table.Encode(s.by, table.Pick(fields, s.by)); err != nil {
			return err
		}
		m.ID = value.Identity(m.Key)
		return keep(m, m.ID)
	})
	return err
}

// findOtherSpellings adds the rows whose key equals one of the keys for the server but not
// in Go, as when the letter case differs. Each query finds one more spelling of every row.
func (s Search) findOtherSpellings(ctx context.Context, scope *txn.Scope, keys [][]any, byKey map[string]*Match) error {
	for {
		missing := slices.DeleteFunc(slices.Clone(keys), func(key []any) bool { return byKey[value.Identity(key)] != nil || hasOneSpelling(s.by, key) })
		if len(missing) == 0 {
			return nil
		}
		if len(keys) == 1 { // Whatever row was found has that key.
			for _, m := range byKey {
				byKey[value.Identity(keys[0])] = m
			}
			return nil
		}
		added := false
		err := s.read(ctx, scope, s.selectMatches(missing), func(m *Match, key string) error {
			var place int
			if err := m.Row.ScanCell(len(m.Row.Cells)-1, &place); err != nil {
				return err
			}
			if byKey[key] == nil {
				byKey[key] = m
			}
			byKey[value.Identity(missing[place])], added = byKey[key], true
			return nil
		})
		if err != nil || !added {
			return err
		}
	}
}

func hasOneSpelling(by []*table.Column, key []any) bool {
	for i, c := range by {
		if _, isNumber := key[i].(int64); !isNumber || !c.IsInteger() {
			return false
		}
	}
	return true
}

func (s Search) selectRows(keys [][]any) *Statement { return s.fromRows(s.selectColumns(keys), keys) }

// selectMatches is selectRows with a last column that says which of the keys a row has.
func (s Search) selectMatches(keys [][]any) *Statement {
	query := s.selectColumns(keys).Write(", CASE")
	for i, key := range keys {
		query.Write(" WHEN ").Join(" AND ", s.Have(s.by, key)).Write(" THEN ", strconv.Itoa(i))
	}
	return s.fromRows(query.Write(" END"), keys)
}

func (s Search) selectColumns(keys [][]any) *Statement {
	return s.Statement("SELECT ", s.KeepRange(keys)).Join(", ", append([]Expr{Text(s.selectList(s.wanted))}, s.extra...))
}

func (s Search) fromRows(query *Statement, keys [][]any) *Statement {
	query.Write(" FROM ", s.from, " WHERE ").KeyIn(s.by, keys).And(s.Only...)
	if len(keys) > 1 {
		query.Write(" ORDER BY ").Join(", ", s.Names(s.by))
	}
	return query.Write(s.Lock)
}

// Matches has an item for each key of a search, which is nil if that has no row.
type Matches []*Match

// Models returns the model of each row that was found.
func (all Matches) Models() (models []any) {
	for _, m := range all {
		if m != nil {
			models = append(models, m.model)
		}
	}
	return models
}

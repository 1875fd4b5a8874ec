package store

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/txn"
)

type triggerTests struct{ none, noneAfter []Expr }

func newTriggerTests(none, noneAfter string) triggerTests {
	return triggerTests{[]Expr{Text(none)}, []Expr{Text(noneAfter)}}
}

func (t *Table) triggerTests() triggerTests {
	if t.Catalog.InParts() {
		return t.inParts
	}
	return t.whole
}

// NoTriggers tests, in a statement on the table, that no trigger has been added since the catalog was asked. It may be empty.
func (t *Table) NoTriggers() []Expr { return t.triggerTests().none }

// NoRewrites is NoTriggers for the triggers that may change a row after it has been written.
func (t *Table) NoRewrites() []Expr { return t.triggerTests().noneAfter }

// Triggers returns what the catalog says, if it can be asked now, and otherwise what it last said.
func (t *Table) Triggers(ctx context.Context, scope *txn.Scope) (known catalog.Triggers, err error) {
	known, fresh := t.Catalog.LastTriggers(scope.Partition())
	switch {
	case t.Catalog.DeclaresNoTriggers:
		return known, nil
	case fresh:
	case t.Server.CatalogFixesSnapshot && !scope.Attempt().Options().Private:
		known, err = t.triggersWithNoSnapshot(ctx, scope, known)
	default:
		known, err = t.currentTriggers(ctx, scope)
	}
	// The answer may be about another tenant's table.
	if !scope.KnowsPartition() {
		known = known.Doubted()
	}
	return known, err
}

// The caller's later reads must not come from an earlier snapshot than they otherwise would.
func (t *Table) triggersWithNoSnapshot(ctx context.Context, scope *txn.Scope, last catalog.Triggers) (known catalog.Triggers, _ error) {
	peeked, err := scope.Peek(ctx, func() (err error) {
		known, err = t.currentTriggers(ctx, scope)
		return err
	})
	if peeked || err != nil {
		return known, err
	}
	scope.Attempt().RunLast(t.Catalog, func(ctx context.Context, scope *txn.Scope) error {
		_, err := t.currentTriggers(ctx, scope)
		return err
	})
	return last.Doubted(), nil
}

// currentTriggers asks the catalog if the last answer is old.
func (t *Table) currentTriggers(ctx context.Context, scope *txn.Scope) (catalog.Triggers, error) {
	return t.Catalog.Triggers(scope.Partition(), func(question func(context.Context, engine.Querier) error) (bool, error) {
		if t.Server.CatalogFixesSnapshot {
			scope.NoteSnapshot()
		}
		return askIn(ctx, scope)(question)
	})
}

// Settled returns written rows as they are once their triggers have run, if the server may have returned them before that.
func (t *Table) Settled(ctx context.Context, scope *txn.Scope, known catalog.Triggers, models []any) ([]any, error) {
	if !known.MayRewrite {
		return models, nil
	}
	s := t.searchByKey("")
	s.Only = nil
	for some := range slices.Chunk(models, MaxKeys(t.Key)) {
		keys, err := t.KeysOf(some)
		var matches []*Match
		if err == nil {
			matches, err = s.Find(ctx, scope, keys)
		}
		if err != nil {
			scope.Fail(err)
			return nil, err
		}
		for i, m := range matches {
			if m != nil { // Otherwise a trigger has consumed the row.
				some[i] = m.model
			}
		}
	}
	return models, nil
}

package txn

import (
	"context"
	"database/sql"
	"errors"
	"testing"
)

var errFailed = errors.New("the statement failed")

func newGuard(k kind) (*guard, *Scope) {
	a := new(Attempt)
	a.guard.current = newScope(a, nil, k)
	return &a.guard, a.guard.current
}

func expect(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// run admits a statement that ends with this outcome, and returns why it was not admitted.
func run(g *guard, s *Scope, outcome error, r reach) error {
	s, err := g.beginStatement(s, nil)
	if err == nil {
		g.endStatement(s, outcome, r)
	}
	return err
}

func enter(t *testing.T, g *guard, s *Scope, k kind) *Scope {
	t.Helper()
	inner, err := g.enter(s, nil, k)
	expect(t, err, nil)
	return inner
}

func TestNoOrderOfEventsCommitsAfterAFailureOrRunsAfterTheEnd(t *testing.T) {
	var walk func(s state, history []event, failed, ended bool)
	walk = func(s state, history []event, failed, ended bool) {
		for e := statementBegins; e <= rollbackBegins && len(history) < 7; e++ {
			next, allowed := s.after(e)
			switch {
			case !allowed && next != s:
				t.Fatalf("event %d after %v was refused, but changed the state", e, history)
			case !allowed:
				continue
			case ended, failed && (e == commitBegins || e == statementBegins), s.isRunning() && (e == commitBegins || e == statementBegins || e == tidyingBegins):
				t.Fatalf("event %d was allowed after %v", e, history)
			}
			walk(next, append(history, e), failed || e == everythingFails, e == commitBegins || e == rollbackBegins)
		}
	}
	walk(ready, nil, false, false)
}

func TestAFailedStatementFailsItsDoAndNoOther(t *testing.T) {
	g, root := newGuard(whole)
	inner := enter(t, g, root, savepoint)
	call := enter(t, g, inner, oneCall)
	expect(t, run(g, call, errFailed, itsDo), nil)
	g.close(call)
	g.leave(call, true)
	expect(t, run(g, inner, nil, itsDo), errFailed)
	if !g.beginTidying() {
		t.Fatal("the savepoint cannot be rolled back")
	}
	g.endStatement(inner, nil, itsDo)
	g.close(inner)
	g.leave(inner, false)

	expect(t, run(g, inner, nil, itsDo), sql.ErrTxDone)
	expect(t, run(g, root, nil, itsDo), nil)
	if !g.beginEnding(commitBegins) {
		t.Error("the transaction cannot commit")
	}
}

func TestALossInAnInnerDoFailsTheWholeAttempt(t *testing.T) {
	g, root := newGuard(whole)
	inner := enter(t, g, root, savepoint)
	expect(t, run(g, inner, errFailed, wrongServer), nil)
	g.leave(inner, false)
	expect(t, run(g, root, nil, itsDo), errFailed)
	expect(t, g.glance().refusal, errFailed)
	if g.beginEnding(commitBegins) {
		t.Error("the transaction can commit")
	}
}

func TestInACallersTransactionOnlyAFailedWriteIsFatal(t *testing.T) {
	g, root := newGuard(adopted)
	expect(t, run(g, root, errFailed, itsDo), nil)
	expect(t, run(g, root, errFailed, itsWrites), nil)
	expect(t, run(g, root, nil, itsDo), errFailed)
}

func TestOverlappingUseLosesTheAttempt(t *testing.T) {
	for name, occupy := range map[string]func(*guard, *Scope){
		"a running statement": func(g *guard, root *Scope) { _, _ = g.beginStatement(root, nil) },
		"an inner Do":         func(g *guard, root *Scope) { _, _ = g.enter(root, nil, savepoint) },
		"a repository's call": func(g *guard, root *Scope) { _, _ = g.enter(root, nil, oneCall) },
	} {
		t.Run(name, func(t *testing.T) {
			g, root := newGuard(whole)
			occupy(g, root)
			expect(t, run(g, root, nil, itsDo), errOverlap)
			expect(t, g.failure(root), errOverlap)
		})
	}
}

func TestAnOuterTxFollowsAnInnerContextOrASavepointBegunByHand(t *testing.T) {
	g, root := newGuard(whole)
	inner := enter(t, g, root, savepoint)
	first := enter(t, g, inner, byHand)
	second := enter(t, g, inner, byHand)
	if g.resolve(root, inner) != second || g.resolve(first, nil) != second || g.resolve(root, nil) != root {
		t.Error("a statement would run in the wrong scope")
	}
	g.close(inner)
	g.requireQuiet(inner)
	expect(t, g.failure(root), errSavepointOpen)
}

func TestHooksGoWithTheSavepointThatRollsBack(t *testing.T) {
	g, root := newGuard(whole)
	for _, keep := range []bool{true, false} {
		inner := enter(t, g, root, savepoint)
		g.addHook(root, func(context.Context) {})
		g.close(inner)
		g.leave(inner, keep)
	}
	if first, again := len(g.takeHooks(root)), len(g.takeHooks(root)); first != 1 || again != 0 {
		t.Errorf("%d hooks would run, and then %d", first, again)
	}
}

package route

import (
	"strings"
	"testing"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/store"
)

func TestEachCallGetsTheFastestRouteThatKeepsItsMeaning(t *testing.T) {
	usual := Facts{
		Triggers: catalog.Triggers{Absent: true}, Fresh: true, SharesTransactions: true, TakesShortcuts: true,
		Offers: store.Offers{UpdateAlone: true, ModifyAlone: true, ClaimAlone: true},
	}
	with := func(change func(*Facts)) Facts {
		f := usual
		change(&f)
		return f
	}
	combining := with(func(f *Facts) { f.Combine = true })
	triggered := with(func(f *Facts) {
		f.Combine, f.Triggers, f.Singly = true, catalog.Triggers{Present: true}, "a trigger uses NOTIFY"
	})
	for _, c := range []struct {
		call  Call
		facts Facts
		want  Route
	}{
		{Call{Operation: Modify}, usual, Route{Queue: Turns, Way: Shortcut}},
		{Call{Operation: Add}, usual, Route{Queue: Line, Way: Shortcut}},
		{Call{Operation: Claim}, usual, Route{Way: Shortcut}},
		{Call{Operation: Add}, combining, Route{Queue: Turns, Batch: true, Way: Shortcut}},
		{Call{Operation: Update}, combining, Route{Queue: Line, Way: Shortcut}},
		{Call{Operation: CombinedTx}, usual, Route{Queue: Turns, Batch: true}},
		{Call{Operation: Add, HasOptions: true}, combining, Route{Queue: Turns, Batch: true}},

		{Call{Operation: Modify, Joined: true}, combining, Route{Way: CallersTransaction, Reason: "transaction"}},
		{Call{NewKey: true}, usual, Route{Reason: "no single statement"}},
		{Call{Operation: Update, ReadsFirst: true}, usual, Route{Queue: Line, Reason: "no single statement"}},
		{Call{Operation: Update, HasOptions: true}, usual, Route{Queue: Line, Reason: "option"}},
		{Call{Operation: Update}, with(func(f *Facts) { f.Fresh = false }), Route{Queue: Line, Reason: "may have triggers"}},
		{Call{Operation: Modify}, with(func(f *Facts) { f.LocksFirst = true }), Route{Queue: Turns, Reason: "no single statement"}},
		{Call{Operation: Add, Fenced: true}, combining, Route{Queue: Line, Reason: "lease"}},
		{Call{Operation: Add, HasOptions: true, HasIsolation: true}, combining, Route{Queue: Line, Reason: "Isolation"}},
		{Call{Operation: Modify, ByFurtherKey: true}, combining, Route{Queue: Turns, Reason: "further key"}},
		{Call{Operation: Add}, triggered, Route{Queue: Turns, Reason: "NOTIFY"}},
		{Call{Operation: CombinedTx, Unwieldy: true}, usual, Route{Queue: Turns, Reason: "too many"}},
		{Call{Operation: CombinedTx}, with(func(f *Facts) { f.SharesTransactions = false }), Route{Queue: Line, Reason: "partition"}},
	} {
		got := Choose(c.call, c.facts)
		c.want.Combines = !c.call.Joined && (c.facts.Combine && (c.call.Operation == Add || c.call.Operation == Modify) || c.call.Operation == CombinedTx)
		if c.want.Reason != "" && strings.Contains(got.Reason, c.want.Reason) {
			got.Reason = c.want.Reason
		}
		if got != c.want {
			t.Errorf("%+v: got %+v, want %+v", c.call, got, c.want)
		}
	}
}

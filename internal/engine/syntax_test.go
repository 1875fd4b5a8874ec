package engine

import "testing"

func TestEachEngineHasItsOwnLockClausesAndQuotes(t *testing.T) {
	for e, want := range map[*Engine][3]string{
		PostgreSQL(): {" FOR SHARE NOWAIT", " FOR NO KEY UPDATE SKIP LOCKED", "\"a\"\"`b\""},
		MySQL():      {" FOR SHARE NOWAIT", " FOR UPDATE SKIP LOCKED", "`a\"``b`"},
		MariaDB():    {" LOCK IN SHARE MODE NOWAIT", " FOR UPDATE SKIP LOCKED", "`a\"``b`"},
	} {
		shared, _ := e.Syntax.LockClause(Lock{Shared: true, NoWait: true})
		noKey, _ := e.Syntax.LockClause(Lock{NoKey: true, SkipLocked: true})
		if got := [3]string{shared, noKey, e.Syntax.Quote("a\"`b")}; got != want {
			t.Errorf("%s: got %q, want %q", e.Name, got, want)
		}
		if _, err := e.Syntax.LockClause(Lock{NoWait: true, SkipLocked: true}); err == nil {
			t.Errorf("%s takes options that contradict each other", e.Name)
		}
	}
}

package suite

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/lab/gen/untriggered"
)

// indirectKeys allow only one account with the owner 'taken', though no key of the table itself lists that column.
var indirectKeys = map[string]string{
	"expression": "ALTER TABLE accounts ADD EXCLUDE (lower(owner) WITH =) %s",
	"predicate":  "ALTER TABLE accounts ADD EXCLUDE (balance WITH =) WHERE (owner = 'taken') %s",
	"generated":  "ALTER TABLE accounts ADD folded text GENERATED ALWAYS AS (lower(owner)) STORED, ADD UNIQUE (folded) %s",
	"partition": `ALTER TABLE accounts RENAME TO whole; CREATE TABLE accounts (LIKE whole INCLUDING ALL) PARTITION BY RANGE (id);
		CREATE TABLE part PARTITION OF accounts DEFAULT; ALTER TABLE part ADD UNIQUE (owner) %s`,
	"partition key": `ALTER TABLE accounts RENAME TO whole; CREATE TABLE accounts (LIKE whole INCLUDING DEFAULTS) PARTITION BY LIST (lower(owner));
		CREATE TABLE rest PARTITION OF accounts DEFAULT; CREATE TABLE part PARTITION OF accounts FOR VALUES IN ('taken');
		ALTER TABLE part ADD UNIQUE (balance) %s`,
}

func underEachIndirectKey(t *testing.T, timing string, test func(e *env)) {
	for name, ddl := range indirectKeys {
		t.Run(name, func(t *testing.T) {
			harness.On(t, harness.NativeOnly(harness.Plain), func(e *env) {
				e.Alter(fmt.Sprintf(ddl, timing) + "; INSERT INTO accounts (id, owner) VALUES (1, 'a'), (2, 'b')")
				test(e)
			})
		})
	}
}

func TestAWriteThatMayMeetAnIndirectKeyWaitsInATransaction(t *testing.T) {
	underEachIndirectKey(t, "", func(e *env) {
		holder := e.Hold("UPDATE accounts SET owner = 'taken' WHERE id = 2")
		ctx, cancel := context.WithCancel(e.Ctx)
		wait := harness.Go(func() error {
			return errorOf(untriggered.New(e.Runner).Accounts.Modify(ctx, 1, func(a *untriggered.Account) error { a.Owner = "taken"; return nil }))
		})
		e.AwaitWaiters(1)
		cancel()
		err := wait()
		require.ErrorIs(e, err, context.Canceled)
		require.NotErrorIs(e, err, sqlock.ErrCommitUnknown)
		e.Must(holder.Rollback())
	})
}

func TestACombinedCallIsCheckedByAnIndirectKeyThatIsDeferred(t *testing.T) {
	underEachIndirectKey(t, "INITIALLY DEFERRED", func(e *env) {
		e.Exec(e.Other, "UPDATE accounts SET owner = 'taken' WHERE id = 2")
		accounts := combining(e)
		rename := func(owner string) func(context.Context) (lab.Account, error) {
			return func(ctx context.Context) (lab.Account, error) {
				return accounts.Modify(ctx, 1, func(a *lab.Account) error { a.Owner = owner; return nil })
			}
		}
		release := harness.Occupy(e, accounts, int64(1))
		refused, allowed := harness.Enqueue(e.Ctx, e, rename("taken")), harness.Enqueue(e.Ctx, e, rename("free"))
		release()
		require.Error(e, errorOf(refused()))
		require.Equal(e, lab.Account{ID: 1, Owner: "free", Version: 2}, must(allowed())(e))
	})
}

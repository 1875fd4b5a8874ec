package suite

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/hostile"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/lab/money"
)

// lineUp queues edits of row 1, and returns their results once all have ended.
func lineUp[R any](e *env, rows harness.Modifier[R, int64], edits ...func(*R) error) ([]R, []error) {
	release := harness.Occupy(e, rows, 1)
	var waits []func() (R, error)
	for _, edit := range edits {
		waits = append(waits, harness.Enqueue(e.Ctx, e, modifying(rows, 1, edit)))
	}
	release()
	results, errs := make([]R, len(edits)), make([]error, len(edits))
	for i, wait := range waits {
		results[i], errs[i] = wait()
	}
	return results, errs
}

func hostileStore(e *env) *hostile.Store {
	e.AddHostileTables()
	e.Alter("INSERT INTO wallets (id) VALUES (1); INSERT INTO purses (id, balance) VALUES (1, 100.01)")
	return hostile.New(e.Runner)
}

// spend works in place, as is usual with a big.Int, and before it knows whether it will refuse.
func spend(cents int64) func(*hostile.Purse) error {
	return func(p *hostile.Purse) error {
		if p.Balance.Cents.Sub(p.Balance.Cents, big.NewInt(cents)).Sign() < 0 {
			return errOwn
		}
		return nil
	}
}

func TestARefusedCallLeavesNoTraceInAValueThatCopiesShare(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		purses := hostileStore(e).Purses
		rows, errs := lineUp(e, purses, spend(100), spend(100), spend(50000), spend(100))
		require.Equal(e, []error{nil, nil, errOwn, nil}, errs)
		require.Equal(e, "99.01 98.01 97.01", fmt.Sprint(rows[0].Balance, rows[1].Balance, rows[3].Balance))
		require.Equal(e, money.Cents(9701), must(purses.Get(e.Ctx, 1))(e).Balance)
	})
}

func TestEachCombinedCallSeesTheValueAsTheServerRoundedIt(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		wallets := hostileStore(e).Wallets
		_, errs := lineUp(e, wallets, slices.Repeat([]func(*hostile.Wallet) error{func(w *hostile.Wallet) error {
			balance, err := strconv.ParseFloat(w.Balance, 64)
			w.Balance = strconv.FormatFloat(balance+0.004, 'f', 3, 64)
			return err
		}}, 20)...)
		e.Must(errors.Join(errs...))
		require.Equal(e, "0.00", must(wallets.Get(e.Ctx, 1))(e).Balance)
	})
}

func TestACombinedCallThatTheServerWouldRefuseFailsThoughALaterOneOverwritesIt(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		wallets := hostileStore(e).Wallets
		mend := func(w *hostile.Wallet) error { w.Balance, w.Capped, w.Note = "1", 1, "short"; return nil }
		for name, spoil := range map[string]func(*hostile.Wallet) error{
			"no number": func(w *hostile.Wallet) error { w.Balance = "not a number"; return nil },
			"a CHECK":   func(w *hostile.Wallet) error { w.Capped = 51; return nil },
			"too long":  func(w *hostile.Wallet) error { w.Note = "much too long"; return nil },
		} {
			_, errs := lineUp(e, wallets, mend, spoil, mend)
			require.Error(e, errs[1], name)
			e.Must(errors.Join(errs[0], errs[2]))
		}
	})
}

func TestACombinedCallIsCheckedByATriggerThatIsDeferredToCommit(t *testing.T) {
	harness.On(t, postgresTargets, func(e *env) {
		e.Accounts(1)
		e.Alter(`CREATE FUNCTION solvent() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
				IF (SELECT balance FROM accounts WHERE id = NEW.id) < 0 THEN RAISE 'overdrawn'; END IF; RETURN NULL; END $$;
			CREATE CONSTRAINT TRIGGER solvent AFTER UPDATE ON accounts INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION solvent()`)
		_, errs := lineUp(e, combining(e), deposit(-1), deposit(5))
		require.ErrorContains(e, errs[0], "overdrawn")
		require.EqualValues(e, 5, account(e, 1).Balance)
	})
}

func TestCombinedCallsGetOnlyVersionsThatWereStored(t *testing.T) {
	eachAccount(t, func(e *env) {
		e.Accounts(1)
		e.Alter(trigger{"accounts", "BEFORE UPDATE", "NEW.version := OLD.version + 1;", "SET NEW.version = OLD.version + 1;"}.sql(e))
	}, func(e *env) {
		for round := range int64(2) {
			rows, errs := lineUp(e, combining(e), deposit(1), deposit(1), deposit(1))
			e.Must(errors.Join(errs...))
			require.Equal(e, []int64{3*round + 2, 3*round + 3, 3*round + 4}, []int64{rows[0].Version, rows[1].Version, rows[2].Version})
			require.Equal(e, rows[2], account(e, 1))
		}
	})
}

func TestAQueuedCallSeesWhatAnAfterTriggerDid(t *testing.T) {
	harness.On(t, postgresTargets, func(e *env) {
		e.Accounts(1)
		e.Alter(trigger{table: "accounts", when: "AFTER UPDATE OF balance", postgres: "UPDATE accounts SET owner = NEW.balance WHERE id = NEW.id;"}.sql(e) +
			"UPDATE accounts SET balance = 0")
		inStep := func(a *lab.Account) error {
			if a.Owner != fmt.Sprint(a.Balance) {
				return fmt.Errorf("saw %+v", *a)
			}
			return deposit(1)(a)
		}
		for _, accounts := range []harness.Modifier[lab.Account, int64]{e.Lab.Accounts, combining(e)} {
			_, errs := lineUp(e, accounts, inStep, inStep, inStep, inStep)
			e.Must(errors.Join(errs...))
		}
	})
}

func TestCodeForAWiderColumnWorksBeforeAndAfterTheMigration(t *testing.T) {
	harness.On(t, postgresTargets, func(e *env) {
		e.LimitPool(1)
		e.Accounts(1)
		e.Alter("ALTER TABLE accounts ALTER balance TYPE integer")
		writes := func(amount int64) (errs []error) {
			for range 3 {
				errs = append(errs, errorOf(e.Lab.Accounts.AddBalance(e.Ctx, 1, amount)),
					errorOf(e.Lab.Accounts.Patch(e.Ctx, 1, lab.AccountColumns.Balance.To(amount))),
					errorOf(e.Lab.Accounts.Insert(e.Ctx, lab.InsertAccountParams{ID: 2, Balance: &amount})))
				e.Exec(e.Other, "DELETE FROM accounts WHERE id = 2")
			}
			return errs
		}
		e.Must(errors.Join(writes(1)...))
		require.Equal(e, 9, count(writes(1<<40), sqlock.ErrOverflow))
		_, errs := lineUp(e, combining(e), deposit(1<<40), deposit(-1<<40+5))
		require.Equal(e, 2, count(errs, sqlock.ErrOverflow), "the narrow column would have refused each")
		e.Alter("ALTER TABLE accounts ALTER balance TYPE bigint")
		e.Must(errors.Join(writes(1 << 40)...))
	})
}

func TestAnOutdatedStatementCostsNoAttempt(t *testing.T) {
	harness.On(t, harness.Direct(pqTargets), func(e *env) {
		e.LimitPool(1)
		e.Accounts(1)
		e.Alter("ALTER TABLE accounts ALTER owner DROP DEFAULT, ALTER owner TYPE integer USING 0")
		e.Use(retry.Config{MaxAttempts: 1})
		rename := func(owner string) error {
			return errorOf(e.Lab.Accounts.Patch(e.Ctx, 1, lab.AccountColumns.Owner.To(owner)))
		}
		e.Must(errors.Join(rename("1"), rename("2"), rename("3")))
		require.ErrorContains(e, rename("Ann"), "invalid input syntax")
		require.NotErrorIs(e, rename("Ann"), sqlock.ErrConflict)
		e.Must(errors.Join(rename("4"), rename("5")))
		e.Alter("ALTER TABLE accounts ALTER owner TYPE text")
		e.Must(rename("Ann"))
		e.Alter("ALTER TABLE accounts ALTER owner TYPE varchar(9)")
		e.Must(rename("Bo"))
	})
}

func TestACombinedCallIsRefusedByATriggerThatItsAccountCannotSee(t *testing.T) {
	eachAccount(t, func(e *env) {
		e.Accounts(1)
		e.Alter(trigger{"accounts", "BEFORE UPDATE", "IF NEW.balance < 0 THEN RAISE 'overdrawn'; END IF;",
			"IF NEW.balance < 0 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'overdrawn'; END IF;"}.sql(e))
	}, func(e *env) {
		_, errs := lineUp(e, combining(e), deposit(-1), deposit(5))
		require.ErrorContains(e, errs[0], "overdrawn")
		require.EqualValues(e, 5, account(e, 1).Balance)
	})
}

func TestAMergedWriteIsComparedWithWhatItsCallsWereShown(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		e.Accounts(1)
		lineUp(e, combining(e), deposit(1), deposit(1))
		// The catalog's answer is still fresh, unless the machine is very slow.
		e.Alter(trigger{"accounts", "BEFORE UPDATE", "NEW.version := OLD.version + 1;", "SET NEW.version = OLD.version + 1;"}.sql(e))
		rows, errs := lineUp(e, combining(e), deposit(1), deposit(1), deposit(1))
		e.Must(errors.Join(errs...))
		require.Equal(e, lab.Account{ID: 1, Balance: 5, Version: 6}, account(e, 1))
		require.Equal(e, account(e, 1), rows[2])
	})
}

func TestADomainIsNotTakenForTheTypeWhoseNameItHas(t *testing.T) {
	harness.On(t, postgresTargets, func(e *env) {
		e.Accounts(1)
		e.Alter("CREATE DOMAIN mediumint AS bigint CHECK (VALUE >= 0); ALTER TABLE accounts ALTER balance TYPE mediumint")
		_, errs := lineUp(e, combining(e), deposit(-1), deposit(5))
		require.Error(e, errs[0])
	})
}

func TestWithOneAttemptABadValueRunsTheCallbackOnce(t *testing.T) {
	harness.On(t, postgresTargets, func(e *env) {
		e.LimitPool(1)
		e.Accounts(1)
		for _, owner := range []string{"good", "good", "bad\xff"} {
			n, err := attempts(e, func(ctx context.Context, _ *retry.Tx, _ int) error {
				return errorOf(e.Lab.Accounts.Patch(ctx, 1, lab.AccountColumns.Owner.To(owner)))
			}, retry.MaxAttempts(1))
			require.Equal(e, []any{1, owner == "good"}, []any{n, err == nil})
			require.NotErrorIs(e, err, sqlock.ErrConflict)
		}
	})
}

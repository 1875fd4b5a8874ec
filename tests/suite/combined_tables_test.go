package suite

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/books"
	"github.com/sqlock/sqlock/tests/load"
)

const countPosting = "UPDATE funds SET moves = moves + 100 WHERE id = 1;"

// postingMoves adds a move to fund 1, and posts how many it then has.
var postingMoves = onFunds(func(tx *books.CombinedTx) error {
	moves, err := tx.Funds.AddMoves(1, 1)
	tx.Postings.Insert(books.InsertPostingParams{FundID: 1, Amount: "0", Balance: fmt.Sprint(moves)})
	return err
}, 1)

func postedBalances(e *env) []string {
	return harness.Column[string](e, e.Other, "SELECT balance FROM postings ORDER BY id")
}

func TestCombinedCallsSeeWhatATriggerOnAnInsertDid(t *testing.T) {
	eachAccount(t, func(e *env) {
		load.OpenFunds(e, 1)
		e.Alter(trigger{"postings", "AFTER INSERT", countPosting, countPosting}.sql(e))
	}, func(e *env) {
		e.Must(errors.Join(inOneBatch(e, postingMoves, postingMoves)...))
		require.Equal(e, []string{"1.00", "102.00"}, postedBalances(e))
	})
}

func TestCombinedCallsSeeWhatADefaultsFunctionDid(t *testing.T) {
	harness.On(t, harness.Only(harness.Plain, sqlock.PostgreSQL), func(e *env) {
		load.OpenFunds(e, 1)
		e.Alter("CREATE FUNCTION number() RETURNS bigint LANGUAGE sql AS $$ UPDATE funds SET label = moves WHERE id = 1 RETURNING moves $$;" +
			"ALTER TABLE postings ALTER id SET DEFAULT number()")
		var labels [2]string
		reading := func(i int) combinedCall {
			return onFunds(func(tx *books.CombinedTx) error {
				f, err := tx.Funds.Get(1)
				labels[i] = f.Label
				return errors.Join(err, postingMoves.fn(tx))
			}, 1)
		}
		e.Must(errors.Join(inOneBatch(e, reading(0), reading(1))...))
		require.ElementsMatch(e, []string{"none", "1"}, labels)
	})
}

func TestABatchNeitherHidesNorMissesATriggerThatIsNewerThanTheCatalogsAnswer(t *testing.T) {
	for table, added := range map[string]trigger{
		"named":    {"funds", "BEFORE UPDATE", "NEW.moves := NEW.moves + 100;", "SET NEW.moves = NEW.moves + 100;"},
		"inserted": {"postings", "AFTER INSERT", countPosting, countPosting},
	} {
		t.Run(table, func(t *testing.T) {
			harness.On(t, harness.Plain, func(e *env) {
				load.OpenFunds(e, 1)
				e.Must(postingMoves.run(e.Ctx, e))
				// The answer is still fresh, unless the machine is very slow.
				e.Alter(added.sql(e))
				e.Must(errors.Join(inOneBatch(e, postingMoves, postingMoves)...))
				require.EqualValues(e, 203, fund(e, 1).Moves)
			})
		})
	}
}

func TestACombinedInsertCannotRestOnALaterCallsRow(t *testing.T) {
	// InnoDB checks each row as it inserts it.
	harness.On(t, harness.Only(harness.Plain, sqlock.PostgreSQL), func(e *env) {
		load.OpenFunds(e, 1)
		e.Alter("ALTER TABLE funds ADD FOREIGN KEY (moves) REFERENCES funds (id)")
		referring := func(id int64, other int32) combinedCall {
			return onFunds(func(tx *books.CombinedTx) error {
				tx.Funds.Insert(books.InsertFundParams{ID: id, Moves: &other})
				return nil
			}, 1)
		}
		require.Equal(e, 2, count(inOneBatch(e, referring(7, 8), referring(8, 7)), sqlock.ErrForeignKey))
	})
}

func TestCombinedCallsOnADecimalWithNoScaleKeepItsDigits(t *testing.T) {
	harness.On(t, harness.Only(harness.Plain, sqlock.PostgreSQL), func(e *env) {
		counter := withFunds(e, 0)
		e.Exec(e.Other, "INSERT INTO shelves (room, place) VALUES ('a', 1), ('a', 2)")
		store, batched, plain := books.New(e.Runner), books.ShelfKey{Room: "a", Place: 1}, books.ShelfKey{Room: "a", Place: 2}
		deltas := []string{"1", "0.50", "2.125", "-3.625", "1e2", "0"}
		got := make([]string, len(deltas))
		var calls []combinedCall
		for i, delta := range deltas {
			calls = append(calls, combinedCall{keys: books.CombinedKeys{Shelves: []books.ShelfKey{batched}}, fn: func(tx *books.CombinedTx) (err error) {
				got[i], err = tx.Shelves.AddWorth(batched, delta)
				return err
			}})
		}
		e.Must(errors.Join(inOneBatch(e, calls...)...))
		require.EqualValues(e, 2, counter.commits.Load())
		for i, delta := range deltas {
			require.Equal(e, must(store.Shelves.AddWorth(e.Ctx, plain, delta))(e), got[i])
		}
		require.Equal(e, []string{"100.000", "100.000"}, harness.Column[string](e, e.Other, "SELECT worth FROM shelves"))
	})
}

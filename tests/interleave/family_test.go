//go:build pairs

package interleave

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	core "github.com/sqlock/sqlock/internal/explore"
	"github.com/sqlock/sqlock/sqlocktest"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/family"
)

type familyActor = func(context.Context, *family.Store) error

// A story is a scenario on the tables of family.yaml. wrong is a query that counts what must not be at the end.
type story struct {
	name, setup, wrong string
	actors             []familyActor
}

const twoCarts = `INSERT INTO buyers (id) VALUES (1), (2); INSERT INTO carts (id, buyer_id) VALUES (1, 1), (2, 2);
	INSERT INTO cart_items (id, cart_id, code, quantity) VALUES (1, 1, 'a', 1), (2, 2, 'b', 1)`

func inCart(id int64) sql.NullInt64 { return sql.NullInt64{Int64: id, Valid: true} }

// noteQuantity edits a cart by its version, with what it has read of an item.
func noteQuantity(ctx context.Context, s *family.Store) error {
	cart, err := s.Carts.Get(ctx, 1)
	if err != nil {
		return err
	}
	item, err := s.CartItems.Get(ctx, 1)
	if err != nil {
		return err
	}
	cart.Note = fmt.Sprint(item.Quantity)
	_, err = s.Carts.Update(ctx, cart)
	return err
}

// addUnlessNoted changes the item, and gives up if the cart has a note by then.
func addUnlessNoted(ctx context.Context, s *family.Store) error {
	return s.Tx(ctx, func(ctx context.Context, tx *family.Tx) error {
		if _, err := tx.CartItems.AddQuantity(ctx, 1, 1); err != nil {
			return err
		}
		cart, err := tx.Carts.Get(ctx, 1)
		if err == nil && cart.Note != "" {
			return sqlock.ErrCondition
		}
		return err
	})
}

func moves() map[string]func(item, to int64) familyActor {
	patch := func(ctx context.Context, s *family.Store, item, to int64) error {
		_, err := s.CartItems.Patch(ctx, item, family.CartItemColumns.CartID.To(inCart(to)))
		return err
	}
	edit := func(to int64) func(*family.CartItem) error {
		return func(item *family.CartItem) error { item.CartID = inCart(to); return nil }
	}
	return map[string]func(item, to int64) familyActor{
		"Patch": func(item, to int64) familyActor {
			return func(ctx context.Context, s *family.Store) error { return patch(ctx, s, item, to) }
		},
		"Lock and Patch": func(item, to int64) familyActor {
			return func(ctx context.Context, s *family.Store) error {
				return s.Tx(ctx, func(ctx context.Context, tx *family.Tx) error {
					if _, err := tx.CartItems.Lock(ctx, item); err != nil {
						return err
					}
					return patch(ctx, s, item, to)
				})
			}
		},
		"CombinedTx": func(item, to int64) familyActor {
			return func(ctx context.Context, s *family.Store) error {
				return s.CombinedTx(ctx, family.CombinedKeys{CartItems: []int64{item}}, func(tx *family.CombinedTx) error {
					_, err := tx.CartItems.Modify(item, edit(to))
					return err
				})
			}
		},
	}
}

func claimLetter(ctx context.Context, s *family.Store) error {
	_, err := s.Letters.ClaimNext(ctx, 1, family.ClaimNextLetterParams{Lease: time.Hour})
	return err
}

func produceLate(ctx context.Context, s *family.Store) error {
	return s.Tx(ctx, func(ctx context.Context, tx *family.Tx) error {
		_, err := tx.Letters.Insert(ctx, family.InsertLetterParams{ID: 31, Thread: 1})
		return err
	})
}

func stories() []story {
	all := []story{{
		name: "a child's write and its parent's Update", setup: twoCarts, actors: []familyActor{noteQuantity, addUnlessNoted},
		wrong: "SELECT count(*) FROM carts, cart_items WHERE carts.id = 1 AND cart_items.id = 1 AND (note, quantity) IN (('', 1), ('1', 2))",
	}, {
		name: "two claims and a producer that commits late", setup: "INSERT INTO letters (id, thread) VALUES (32, 1)",
		actors: []familyActor{claimLetter, claimLetter, produceLate},
		wrong:  "SELECT abs(count(*) - 1) FROM letters WHERE state = 'sending'",
	}}
	for name, move := range moves() {
		all = append(all, story{
			name: "opposite moves by " + name, setup: twoCarts, actors: []familyActor{move(1, 2), move(2, 1)},
			wrong: "SELECT count(*) FROM cart_items JOIN carts ON carts.id = cart_id JOIN buyers ON buyers.id = buyer_id WHERE cart_id = cart_items.id OR carts.version <> 3 OR buyers.version <> 3",
		})
	}
	return all
}

func TestParentsAndGroupsHoldInEveryOrderWithNoDeadlock(t *testing.T) {
	on(t, harness.Heavy(t, harness.Plain), func(s site) {
		if s.Native {
			tellStories(s.nativeBench())
		} else {
			tellStories(s.standardBench())
		}
	})
}

func tellStories[DB any](b bench[DB]) {
	tables, err := os.ReadFile("../lab/family/" + b.site.server.Engine() + "/family.sql")
	require.NoError(b, err)
	database, err := core.Migrate(b.Context(), core.Scenario[DB]{Server: b.server, Schema: func(ctx context.Context, db DB) error {
		runner, err := b.newRunner(ctx, db)
		if err != nil {
			return err
		}
		return errors.Join(runner.Install(ctx), b.run(ctx, db, string(tables)))
	}})
	require.NoError(b, err)
	defer func() { require.NoError(b, database.Drop(context.Background())) }()
	aside, err := b.server.OpenOwn(database.Place)
	require.NoError(b, err)
	defer aside.Close()

	for _, story := range stories() {
		scenario := sqlocktest.Scenario[DB]{Server: b.server, Setup: b.script(story.setup), Check: func(ctx context.Context, _ DB) error {
			var wrong int
			if err := aside.QueryRowContext(ctx, story.wrong).Scan(&wrong); err != nil || wrong == 0 {
				return err
			}
			return errors.New("the rows are wrong")
		}}
		for _, act := range story.actors {
			var store *family.Store
			scenario.Actors = append(scenario.Actors, func(ctx context.Context, db DB) error {
				if store == nil {
					runner, err := b.newRunner(ctx, db)
					if err != nil {
						return err
					}
					store = family.New(runner)
				}
				return act(ctx, store)
			})
		}
		if len(story.actors) == 2 && !harness.Thorough() {
			scenario.Preemptions = 1 // That is enough for two actors to take two locks in opposite orders.
		}
		found, err := core.RunIn(b.Context(), database, core.Scenario[DB](scenario), core.Patience)
		require.NoError(b, err, story.name)
		require.True(b, found.Failure == nil && found.Complete && found.Deadlocks == 0, "%s: %+v", story.name, found)
	}
}

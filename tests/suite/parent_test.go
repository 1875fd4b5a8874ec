package suite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/observe"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/family"
)

// Buyer 1 has carts 1 and 2, and buyer 2 has cart 3. Each cart has an item with its own number, and item 4 is in none.
const cartRows = `DELETE FROM cart_visits; DELETE FROM cart_tags; DELETE FROM cart_items; DELETE FROM carts; DELETE FROM buyers;
	INSERT INTO buyers (id) VALUES (1), (2);
	INSERT INTO carts (id, buyer_id) VALUES (1, 1), (2, 1), (3, 2);
	INSERT INTO cart_items (id, cart_id, code, quantity) VALUES (1, 1, 'a', 1), (2, 2, 'b', 1), (3, 3, 'c', 1), (4, NULL, 'd', 1);
	INSERT INTO cart_tags VALUES (1, 'gift', 1), (9, 'lost', 1)`

func withCarts(e *env) *family.Store {
	e.AddLabTables("family")
	e.Alter(cartRows)
	return family.New(e.Runner)
}

func inCart(id int64) sql.NullInt64 { return sql.NullInt64{Int64: id, Valid: true} }

// raised lists the carts and the buyers whose versions have moved.
func raised(e *env) string {
	moved := func(table string) []int64 {
		return harness.Column[int64](e, e.Other, "SELECT id FROM "+table+" WHERE version > 1 ORDER BY id")
	}
	return fmt.Sprint("carts ", moved("carts"), " buyers ", moved("buyers"))
}

func cartIsLocked(e *env, id int) bool { return e.IsLocked("SELECT * FROM carts WHERE id = ?", id) }

func TestEveryWriteOfAChildRaisesTheRowsAboveIt(t *testing.T) {
	const none, first, moved = "carts [] buyers []", "carts [1] buyers [1]", "carts [1 3] buyers [1 2]"
	harness.Each(t, func(e *env) {
		s, columns := withCarts(e), family.CartItemColumns
		items, tags := s.CartItems, s.CartTags
		one := must(items.Get(e.Ctx, 1))(e)
		inThird := one
		inThird.CartID = inCart(3)
		move := func(item *family.CartItem) error { item.CartID = inCart(3); return nil }
		fresh := func(id, cart int64) family.InsertCartItemParams {
			return family.InsertCartItemParams{ID: id, CartID: inCart(cart), Code: fmt.Sprint("code", id)}
		}
		gift := family.CartTagKey{CartID: 1, Tag: "gift"}
		for _, write := range []struct {
			name, raises string
			refusal      error
			run          func(context.Context) error
		}{
			{"Insert", first, nil, func(ctx context.Context) error { return errorOf(items.Insert(ctx, fresh(5, 1))) }},
			{"InsertMany", moved, nil, func(ctx context.Context) error {
				return errorOf(items.InsertMany(ctx, []family.InsertCartItemParams{fresh(5, 3), fresh(6, 1), fresh(7, 3), {ID: 8}}))
			}},
			{"Put of a new row", first, nil, func(ctx context.Context) error { return errorOf(items.Put(ctx, fresh(5, 1))) }},
			{"Put that moves", moved, nil, func(ctx context.Context) error { return errorOf(items.Put(ctx, fresh(1, 3))) }},
			{"Put that patches", first, nil, func(ctx context.Context) error { return errorOf(items.Put(ctx, fresh(1, 3), columns.Quantity.Add(1))) }},
			{"GetOrInsert of a new row", first, nil, func(ctx context.Context) error { _, _, err := items.GetOrInsert(ctx, fresh(5, 1)); return err }},
			{"GetOrInsert of an old row", none, nil, func(ctx context.Context) error { _, _, err := items.GetOrInsert(ctx, fresh(1, 1)); return err }},
			{"Update", moved, nil, func(ctx context.Context) error { return errorOf(items.Update(ctx, inThird)) }},
			{"Patch", first, nil, func(ctx context.Context) error { return errorOf(items.Patch(ctx, 1, columns.State.To("x"))) }},
			{"Patch by a further key", moved, nil, func(ctx context.Context) error {
				return errorOf(items.ByCode.Patch(ctx, "a", columns.CartID.To(inCart(3))))
			}},
			{"Patch out of the cart", first, nil, func(ctx context.Context) error {
				return errorOf(items.Patch(ctx, 1, columns.CartID.To(sql.NullInt64{})))
			}},
			{"Patch into a cart", first, nil, func(ctx context.Context) error { return errorOf(items.Patch(ctx, 4, columns.CartID.To(inCart(1)))) }},
			{"Patch in no cart", none, nil, func(ctx context.Context) error { return errorOf(items.Patch(ctx, 4, columns.State.To("x"))) }},
			{"PatchMany", "carts [1 2 3] buyers [1 2]", nil, func(ctx context.Context) error {
				return errorOf(items.PatchMany(ctx, []int64{3, 4, 1}, columns.CartID.To(inCart(2))))
			}},
			{"Modify", moved, nil, func(ctx context.Context) error { return errorOf(items.Modify(ctx, 1, move)) }},
			{"Modify by a further key", moved, nil, func(ctx context.Context) error { return errorOf(items.ByCode.Modify(ctx, "a", move)) }},
			{"Add", first, nil, func(ctx context.Context) error { return errorOf(items.AddQuantity(ctx, 1, 1)) }},
			{"Delete", first, nil, func(ctx context.Context) error { return items.Delete(ctx, one) }},
			{"DeleteByKey", first, nil, func(ctx context.Context) error { return items.ByCode.DeleteByKey(ctx, "a") }},
			{"Claim", first, nil, func(ctx context.Context) error { return errorOf(items.ClaimNew(ctx, 1)) }},
			{"CombinedTx", moved, nil, func(ctx context.Context) error {
				return s.CombinedTx(ctx, family.CombinedKeys{CartItems: []int64{1}}, func(tx *family.CombinedTx) error { return errorOf(tx.CartItems.Modify(1, move)) })
			}},
			{"inserts in a CombinedTx", moved, nil, func(ctx context.Context) error {
				return s.CombinedTx(ctx, family.CombinedKeys{CartItems: []int64{5}}, func(tx *family.CombinedTx) error {
					tx.CartVisits.Insert(family.InsertCartVisitParams{CartID: new(int64(3))})
					_, _, err := tx.CartItems.GetOrInsert(fresh(5, 1))
					return err
				})
			}},
			{"a table that is only added to", first, nil, func(ctx context.Context) error {
				return s.CartVisits.Append(ctx, family.InsertCartVisitParams{CartID: new(int64(1))})
			}},
			{"CompareAndSwap", first, nil, func(ctx context.Context) error {
				return errorOf(tags.CompareAndSwap(ctx, family.CartTag{CartID: 1, Tag: "gift", Weight: 1}, family.CartTag{CartID: 1, Tag: "gift", Weight: 2}))
			}},
			{"a Modify that changes nothing", none, nil, func(ctx context.Context) error {
				return errorOf(tags.Modify(ctx, gift, func(*family.CartTag) error { return nil }))
			}},
			{"a missing parent", first, nil, func(ctx context.Context) error {
				return errorOf(tags.PatchMany(ctx, []family.CartTagKey{{CartID: 9, Tag: "lost"}, gift}, family.CartTagColumns.Weight.To(2)))
			}},
			{"a refused Add", none, sqlock.ErrCondition, func(ctx context.Context) error { return errorOf(items.AddQuantity(ctx, 1, -2)) }},
			{"a refused Delete", none, sqlock.ErrCondition, func(ctx context.Context) error { return items.DeleteByKey(ctx, 1, columns.State.Is("x")) }},
			{"a missing row", none, sqlock.ErrNotFound, func(ctx context.Context) error { return errorOf(items.Patch(ctx, 9, columns.CartID.To(inCart(1)))) }},
		} {
			e.Alter(cartRows)
			require.ErrorIs(e, write.run(e.Ctx), write.refusal, write.name)
			require.Equal(e, write.raises, raised(e), write.name)

			e.Alter(cartRows)
			e.Must(s.Tx(e.Ctx, func(ctx context.Context, _ *family.Tx) error {
				require.ErrorIs(e, write.run(ctx), write.refusal, write.name)
				return nil
			}, retry.Isolation(sql.LevelReadCommitted)))
			require.Equal(e, write.raises, raised(e), "%s in a transaction", write.name)
		}
		require.ErrorContains(e, s.CartVisits.Append(e.Ctx, family.InsertCartVisitParams{}), "has to name its parent")
	})
}

func TestAnEditWithAParentsOldVersionIsStaleOnceAChildHasChanged(t *testing.T) {
	harness.NeedsMoreRights(t) // Where MySQL hides its triggers, a read after a write and a lock costs an attempt.
	harness.Each(t, func(e *env) {
		s := withCarts(e)
		cart := must(s.Carts.Get(e.Ctx, 1))(e)
		must(s.CartItems.AddQuantity(e.Ctx, 1, 1))(e)
		require.ErrorIs(e, errorOf(s.Carts.Update(e.Ctx, cart)), sqlock.ErrStale)

		// The usual edit under an ETag needs no second attempt.
		cart = must(s.Carts.Get(e.Ctx, 1))(e)
		var edited family.Cart
		n, err := attempts(e, func(ctx context.Context, _ *retry.Tx, _ int) (err error) {
			must(s.Carts.Update(ctx, cart))(e)
			must(s.CartItems.Patch(ctx, 1, family.CartItemColumns.Quantity.To(7)))(e)
			edited, err = s.Carts.Get(ctx, 1)
			return err
		})
		e.Must(err)
		require.Equal(e, []any{1, int64(4)}, []any{n, edited.Version})
	})
}

func TestLocksOnAChildTakeTheRowsAboveItFirst(t *testing.T) {
	harness.On(t, harness.Direct(harness.Plain), func(e *env) {
		s := withCarts(e)
		inTx := func(work func(context.Context, *family.Tx) error) error { return s.Tx(e.Ctx, work) }
		e.Must(inTx(func(ctx context.Context, tx *family.Tx) error {
			must(tx.CartItems.ByCode.Lock(ctx, "a"))(e)
			require.Equal(e, []bool{true, false, true}, []bool{cartIsLocked(e, 1), cartIsLocked(e, 3), e.IsLocked("SELECT * FROM buyers WHERE id = 1")})
			if e.Postgres() {
				e.Exec(e.Other, "SELECT * FROM carts WHERE id = 1 FOR KEY SHARE NOWAIT")
			}
			return nil
		}))

		holder := e.Hold("SELECT * FROM buyers WHERE id = 1 FOR UPDATE")
		require.ErrorIs(e, inTx(func(ctx context.Context, tx *family.Tx) error {
			return errorOf(tx.CartItems.Lock(ctx, 1, pessimistic.NoWait))
		}), sqlock.ErrLocked)
		e.Must(inTx(func(ctx context.Context, tx *family.Tx) error {
			free := must(tx.CartItems.LockMany(ctx, []int64{4, 1, 3, 2}, pessimistic.SkipLocked))(e)
			require.Equal(e, []int64{4, 3}, []int64{free[0].ID, free[len(free)-1].ID})
			require.Len(e, free, 2)
			return nil
		}))
		claimed := must(s.CartItems.ClaimNew(e.Ctx, 9))(e)
		require.Equal(e, []int64{2, 3, 4}, []int64{int64(len(claimed)), claimed[0].ID, claimed[1].ID})

		wait := harness.Go(func() error {
			return inTx(func(ctx context.Context, tx *family.Tx) error {
				return errorOf(tx.CartItems.LockMany(ctx, []int64{2, 1}))
			})
		})
		e.AwaitWaiters(1)
		require.False(e, cartIsLocked(e, 1) || e.IsLocked("SELECT * FROM cart_items WHERE id = 1"))
		e.Exec(holder, "UPDATE cart_items SET cart_id = 3 WHERE id = 1") // It moves while the lock waits.
		e.Must(holder.Commit())
		e.Must(wait())
		require.Equal(e, "carts [3] buyers [2]", raised(e), "only the claim has written")
	})
}

func TestARetryDoesNotWaitForAParentWhileItHoldsALaterOne(t *testing.T) {
	harness.On(t, harness.Direct(harness.Plain), func(e *env) {
		s := withCarts(e)
		lock := func(id int) string { return fmt.Sprint("UPDATE carts SET note = 'held' WHERE id = ", id) }
		e.Alter("UPDATE carts SET buyer_id = NULL")
		// In turn: the item moves away under the call, which then waits for cart 2 in a new attempt; and it moves back.
		first := e.Hold(lock(1), "UPDATE cart_items SET cart_id = 2 WHERE id = 1")
		wait := harness.Go(func() error { return errorOf(s.CartItems.Patch(e.Ctx, 1, family.CartItemColumns.State.To("x"))) })
		e.AwaitWaiters(1)
		second := must(e.Other.BeginTx(e.Ctx, nil))(e)
		defer second.Rollback() //nolint:errcheck // It commits.
		queued := harness.Go(func() error { return errorOf(second.ExecContext(e.Ctx, lock(2))) })
		if e.Postgres() { // On InnoDB the foreign key of the move holds cart 2.
			e.Must(queued())
		} else {
			e.AwaitWaiters(2)
		}
		e.Must(first.Commit())
		e.Must(queued())
		e.Await("the call has let go of cart 1", func() bool { return e.Waiters() == 1 && !cartIsLocked(e, 1) })
		e.Exec(second, "UPDATE cart_items SET cart_id = 1 WHERE id = 1")
		third := must(e.Other.BeginTx(e.Ctx, nil))(e)
		defer third.Rollback() //nolint:errcheck // It commits.
		queued = harness.Go(func() error { return errorOf(third.ExecContext(e.Ctx, lock(1))) })
		if e.Postgres() {
			e.Must(queued())
		} else {
			e.AwaitWaiters(2)
		}
		e.Must(errors.Join(second.Commit(), queued()))

		e.Await("the call waits, and has let go of cart 2", func() bool { return e.Waiters() == 1 && !cartIsLocked(e, 2) })
		e.Must(errors.Join(third.Commit(), wait()))
	})
}

func TestHeldParentsCostATransactionAtMostTwoAttempts(t *testing.T) {
	harness.On(t, harness.Direct(harness.Plain), func(e *env) {
		s := withCarts(e)
		e.Alter("UPDATE carts SET buyer_id = NULL")
		var holders []*sql.Tx
		for id := 1; id <= 3; id++ {
			holders = append(holders, e.Hold(fmt.Sprint("SELECT * FROM carts WHERE id = ", id, " FOR UPDATE")))
		}
		var reached atomic.Int64
		var n int
		wait := harness.Go(func() (err error) {
			n, err = attempts(e, func(ctx context.Context, _ *retry.Tx, _ int) (err error) {
				err = errorOf(s.CartItems.AddQuantity(ctx, 4, 1))
				for id := int64(1); err == nil && id <= 3; id++ {
					reached.Store(id)
					_, err = s.CartItems.AddQuantity(ctx, id, 1)
				}
				return err
			})
			return err
		})
		for i, holder := range holders {
			e.Await("it waits for the next cart", func() bool { return reached.Load() == int64(i+1) && e.Waiters() == 1 })
			e.Must(holder.Rollback())
		}
		e.Must(wait())
		require.LessOrEqual(e, n, 2)
	})
}

func TestAClaimGoesPastTheManyRowsOfAHeldParent(t *testing.T) {
	harness.On(t, harness.Plain, func(e *env) {
		s := withCarts(e)
		var items []family.InsertCartItemParams
		for id := int64(10); id <= 400; id++ {
			items = append(items, family.InsertCartItemParams{ID: id, CartID: inCart(1 + id/400*2), Code: fmt.Sprint(id)})
		}
		must(s.CartItems.InsertMany(e.Ctx, items))(e)
		e.Hold("SELECT * FROM carts WHERE id = 1 FOR UPDATE", "SELECT * FROM cart_items WHERE id = 2 FOR UPDATE")
		var ids []int64
		for _, item := range must(s.CartItems.ClaimNew(e.Ctx, 4))(e) {
			ids = append(ids, item.ID)
		}
		require.Equal(e, []int64{3, 4, 400}, ids)
	})
}

func TestCallsInOneBatchEachRaiseTheParent(t *testing.T) {
	harness.NeedsMoreRights(t)
	harness.On(t, harness.Plain, func(e *env) {
		counter := withFunds(e, 0)
		s := withCarts(e)
		letGo := func() error { return nil }
		if !e.SQLite() {
			letGo = e.Hold("SELECT * FROM carts WHERE id = 3 FOR UPDATE").Rollback
		}
		release := harness.OccupyWith(e, func(hold func() error) error {
			return s.CombinedTx(e.Ctx, family.CombinedKeys{}, func(*family.CombinedTx) error { return hold() })
		})
		var waits []func() error
		for _, id := range []int64{1, 3, 1, 2} {
			wait := harness.Enqueue(e.Ctx, e, func(ctx context.Context) (any, error) {
				return nil, s.CombinedTx(ctx, family.CombinedKeys{CartItems: []int64{id}}, func(tx *family.CombinedTx) error {
					return errorOf(tx.CartItems.AddQuantity(id, 1))
				})
			})
			waits = append(waits, func() error { return errorOf(wait()) })
		}
		release()
		e.Must(errors.Join(waits[0](), waits[2](), waits[3]())) // The held cart delays only its own item.
		e.Must(letGo())
		e.Must(waits[1]())
		if !e.SQLite() {
			require.Equal(e, 3, counter.went(observe.InTurn, "the parent of cart_items"), counter)
		}
		require.Equal(e, []int64{3, 2, 2}, harness.Column[int64](e, e.Other, "SELECT version FROM carts ORDER BY id"))
		require.Equal(e, []int64{4, 2}, harness.Column[int64](e, e.Other, "SELECT version FROM buyers ORDER BY id"))
	})
}

// Each writer changes an item and then sums its cart, with no lock of its own.
func TestARuleAcrossChildrenHoldsUnderLoad(t *testing.T) {
	const most = 6
	harness.On(t, forVolume(t, harness.Plain), func(e *env) {
		s := withCarts(e)
		e.Must(errors.Join(harness.Together(6, func(worker int) error {
			random := rand.New(rand.NewPCG(1, uint64(worker)))
			for range 25 {
				id, cart, quantity := 1+random.Int64N(8), 1+random.Int64N(3), random.Int64N(4)
				err := s.Tx(e.Ctx, func(ctx context.Context, tx *family.Tx) error {
					_, err := tx.CartItems.Put(ctx, family.InsertCartItemParams{ID: id, CartID: inCart(cart), Code: fmt.Sprint(id), Quantity: quantity})
					if err != nil {
						return err
					}
					var sum int64
					err = tx.QueryRowContext(ctx, e.SQL("SELECT sum(quantity) FROM cart_items WHERE cart_id = ?"), cart).Scan(&sum)
					if err == nil && sum > most {
						return errOwn
					}
					return err
				})
				if err != nil && !errors.Is(err, errOwn) {
					return err
				}
				var fullest int64
				err = e.Other.QueryRowContext(e.Ctx, "SELECT max(n) FROM (SELECT sum(quantity) AS n FROM cart_items GROUP BY cart_id) AS sums").Scan(&fullest)
				if err != nil || fullest > most {
					return errors.Join(err, fmt.Errorf("a cart has %d", fullest))
				}
			}
			return nil
		})...))
	})
}

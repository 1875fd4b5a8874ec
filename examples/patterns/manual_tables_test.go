package patterns

// These hold more of the manual's code.

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/optlock"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/sqlocktest"
)

func Example_takingWhatIsFreeOrExpired() {
	added := must(store.Jobs.InsertMany(ctx, make([]shop.InsertJobParams, 2)))
	ids := []int64{added[0].ID, added[1].ID}
	for range 2 {
		J := shop.JobColumns
		jobs, err := store.Jobs.PatchMany(ctx, ids,
			optlock.Any(J.State.Is("ready"), J.LeasedUntil.BeforeNow()),
			J.State.To("running"), J.LeasedUntil.ToNow(30*time.Second))
		fmt.Println(len(jobs), err)
	}
	// Output:
	// 2 <nil>
	// 0 sqlock: jobs: a condition or bound on state refused the write
}

func Example_getOrInsert() {
	for range 2 {
		product, created, err := store.Products.BySKU.GetOrInsert(ctx, shop.InsertProductParams{SKU: "lamp-1", Name: "Lamp"})
		fmt.Println(product.Version, created, err)
	}
	// Output:
	// 1 true <nil>
	// 1 false <nil>
}

func Example_once() {
	key, requestID := newStock("once", 5), "request-2"
	for _, body := range [][]byte{[]byte("one lamp"), []byte("one lamp"), []byte("a desk")} {
		left, replayed, err := retry.Once(ctx, runner, requestID, body, func(ctx context.Context, _ *retry.Tx) (int32, error) {
			return store.Stocks.AddQuantity(ctx, key, -1)
		})
		fmt.Println(left, replayed, err)
	}
	// Output:
	// 4 false <nil>
	// 4 true <nil>
	// 0 false sqlock: this idempotency key was used for another request
}

func TestARolledBackRunnerLeavesNothing(t *testing.T) {
	t.Run("a test of yours", func(t *testing.T) {
		runner := sqlocktest.RolledBack(t, db, retry.Config{})
		store := shop.New(runner)

		must(store.Products.Insert(ctx, shop.InsertProductParams{SKU: "undone"}))
	})
	if _, err := store.Products.BySKU.Get(ctx, "undone"); !errors.Is(err, sqlock.ErrNotFound) {
		t.Error(err)
	}
}

package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sqlock/sqlock/examples/workqueue/queue"
	"github.com/sqlock/sqlock/gen/shop"
)

const (
	orderCount = 20
	relays     = 4
)

var stages = []string{"placed", "paid", "packed", "shipped"}

// relayOutbox takes orders through their stages while workers relay the events, and fails unless each order's arrive in order.
func relayOutbox(ctx context.Context, store *shop.Store) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	received := inbox{byOrder: map[int64][]string{}}
	var running sync.WaitGroup
	running.Go(func() {
		if err := runOrders(ctx, store); err != nil {
			stop(err)
		}
	})
	for range relays {
		running.Go(func() {
			for ctx.Err() == nil && !received.isComplete() {
				if taken, err := queue.Relay(ctx, store, 5, time.Minute, received.add); err != nil {
					stop(err)
				} else if taken == 0 {
					time.Sleep(20 * time.Millisecond)
				}
			}
		})
	}
	running.Wait()
	return context.Cause(ctx)
}

func runOrders(ctx context.Context, store *shop.Store) error {
	product, err := store.Products.Insert(ctx, shop.InsertProductParams{SKU: "lamp", Name: "Lamp"})
	if err != nil {
		return err
	}
	orders, err := store.Orders.InsertMany(ctx, slices.Repeat([]shop.InsertOrderParams{{ProductID: product.ID, Buyer: "buyer", Quantity: 1, UnitPrice: "9.50"}}, orderCount))
	for i := 0; err == nil && i < len(orders)*len(stages); i++ {
		err = store.Tx(ctx, func(ctx context.Context, tx *shop.Tx) error {
			return queue.Announce(ctx, tx, orders[i/len(stages)].ID, stages[i%len(stages)])
		})
	}
	return err
}

// An inbox stands for the service that the events go to.
type inbox struct {
	mu      sync.Mutex
	byOrder map[int64][]string
	events  int
}

func (in *inbox) add(_ context.Context, event shop.OrderEvent) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	before := in.byOrder[event.OrderID]
	if slices.Index(stages, event.Message) != len(before) {
		return fmt.Errorf("order %d was %s after %v", event.OrderID, event.Message, before)
	}
	in.byOrder[event.OrderID], in.events = append(before, event.Message), in.events+1
	return nil
}

func (in *inbox) isComplete() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.events == orderCount*len(stages)
}

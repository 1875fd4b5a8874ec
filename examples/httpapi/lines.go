package main

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"net/http"
	"strconv"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/retry"
)

// The order is its lines' parent in sqlc.yaml. So each write of a line locks the order, and raises the version that is its ETag.

type line struct {
	Line     int32  `json:"line"`
	Address  string `json:"address"`
	Quantity int32  `json:"quantity"`
}

func (l line) check() error {
	if !isText(l.Address, 255) || l.Quantity < 1 || l.Quantity > 1000 {
		return invalid("a line needs an address of up to 255 characters, and a quantity from 1 to 1,000")
	}
	return nil
}

func (l line) at(order int64, number int32) shop.InsertOrderLineParams {
	return shop.InsertOrderLineParams{OrderID: order, Line: number, Address: l.Address, Quantity: l.Quantity}
}

type wholeOrder struct {
	Buyer   string `json:"buyer"`
	Lines   []line `json:"lines"`
	version int32
}

func (o wholeOrder) check() error {
	if !isText(o.Buyer, 255) {
		return invalid("an order needs a buyer of up to 255 characters")
	}
	for _, l := range o.Lines {
		if err := l.check(); err != nil {
			return err
		}
	}
	return nil
}

// readOrder also checks the rule across the lines. After a write that is safe, since the transaction then holds the order.
func readOrder(ctx context.Context, tx *shop.Tx, id int64) (wholeOrder, error) {
	order, err := tx.Orders.Get(ctx, id)
	if err != nil {
		return wholeOrder{}, err
	}
	lines, err := tx.Queries.ListOrderLines(ctx, id)
	whole, left := wholeOrder{Buyer: order.Buyer, Lines: []line{}, version: order.Version.Int32}, order.Quantity
	for _, l := range lines {
		whole.Lines, left = append(whole.Lines, line{l.Line, l.Address, l.Quantity}), left-l.Quantity
	}
	if left < 0 {
		return whole, refusal{http.StatusConflict, "the lines have more units than the order"}
	}
	return whole, err
}

// withOrder runs change in a transaction, and replies with the order as that leaves it.
func (a api) withOrder(w http.ResponseWriter, r *http.Request, change func(context.Context, *shop.Tx, int64) error, opts ...retry.Option) error {
	id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
	if err != nil {
		return sqlock.ErrNotFound
	}
	var order wholeOrder
	err = a.store.Tx(r.Context(), func(ctx context.Context, tx *shop.Tx) (err error) {
		if err = change(ctx, tx, id); err == nil {
			order, err = readOrder(ctx, tx, id)
		}
		return err
	}, opts...)
	if err == nil {
		w.Header().Set("ETag", etag(int64(order.version)))
		reply(w, http.StatusOK, order)
	}
	return err
}

// getOrder reads from one snapshot, so that the ETag fits the lines.
func (a api) getOrder(w http.ResponseWriter, r *http.Request) error {
	return a.withOrder(w, r, func(context.Context, *shop.Tx, int64) error { return nil }, retry.Isolation(sql.LevelRepeatableRead), retry.ReadOnly())
}

func (a api) editOrder(w http.ResponseWriter, r *http.Request) error {
	body, err := decode[wholeOrder](r)
	if err != nil {
		return err
	}
	version, err := versionInIfMatch(r)
	if err != nil {
		return err
	}
	if version < 0 || version > math.MaxInt32 {
		return sqlock.ErrStale
	}
	return a.withOrder(w, r, func(ctx context.Context, tx *shop.Tx, id int64) error {
		// The version is checked first, since the writes of the lines raise it.
		O := shop.OrderColumns
		if _, err := tx.Orders.Patch(ctx, id, O.Version.Is(sql.NullInt32{Int32: int32(version), Valid: true}), O.Buyer.To(body.Buyer)); err != nil {
			return err
		}
		return replaceLines(ctx, tx, id, body.Lines)
	})
}

func replaceLines(ctx context.Context, tx *shop.Tx, id int64, lines []line) error {
	old, err := tx.Queries.ListOrderLines(ctx, id)
	if err != nil {
		return err
	}
	for _, l := range old {
		if err := tx.OrderLines.DeleteByKey(ctx, shop.OrderLineKey{OrderID: id, Line: l.Line}); err != nil {
			return err
		}
	}
	var added []shop.InsertOrderLineParams
	for i, l := range lines {
		added = append(added, l.at(id, int32(i+1)))
	}
	_, err = tx.OrderLines.InsertMany(ctx, added)
	return err
}

// putLine needs no ETag, and no lock of its own.
func (a api) putLine(w http.ResponseWriter, r *http.Request) error {
	body, err := decode[line](r)
	if err != nil {
		return err
	}
	number, err := strconv.ParseInt(r.PathValue("line"), 10, 32)
	if err != nil || number < 1 {
		return invalid("lines are numbered from 1")
	}
	return a.withOrder(w, r, func(ctx context.Context, tx *shop.Tx, id int64) error {
		_, err := tx.OrderLines.Put(ctx, body.at(id, int32(number)))
		if errors.Is(err, sqlock.ErrForeignKey) {
			return sqlock.ErrNotFound
		}
		return err
	})
}

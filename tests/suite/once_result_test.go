package suite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/shopspring/decimal"
	"github.com/sqlc-dev/pqtype"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/gen/shop"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
)

// payFor adds 1 to account 1 under a key, and gives result as its result.
func payFor[T any](e *env, key string, result T) (T, bool, error) {
	return retry.Once(e.Ctx, e.Runner, key, nil, func(ctx context.Context, _ *retry.Tx) (T, error) {
		return result, errorOf(e.Lab.Accounts.AddBalance(ctx, 1, 1))
	})
}

// repeatOf returns what a repeat gets, after a first call that had this result.
func repeatOf[T any](e *env, key string, result T) T {
	e.Helper()
	once := func(result T, fault error) (T, bool, error) {
		return retry.Once(e.Ctx, e.Runner, key, nil, func(context.Context, *retry.Tx) (T, error) { return result, fault })
	}
	first, _, err := once(result, nil)
	e.Must(err)
	require.Equal(e, result, first)
	repeat, _, err := once(*new(T), errors.New("the callback ran again"))
	e.Must(err)
	return repeat
}

func TestOnceRefusesAResultThatARepeatWouldNotGet(t *testing.T) {
	type receipt struct{ paymentID, left int64 }
	type login struct {
		Token string `json:"-"`
	}
	type note struct{ Text string }
	eachWithLedger(t, harness.Plain, func(e *env) {
		for field, err := range map[string]error{
			"receipt.paymentID": failureOf(payFor(e, "k", receipt{paymentID: 4711, left: 90})),
			"login.Token":       failureOf(payFor(e, "k", &login{Token: "4711"})),
			"note.Text":         failureOf(payFor(e, "k", note{Text: "4711\xff"})),
			"[key]":             failureOf(payFor(e, "k", map[string]any{"4711": int64(9007199254740993)})),
		} {
			require.ErrorContains(e, err, field)
			require.NotContains(e, err.Error(), "4711")
		}
		require.Zero(e, account(e, 1).Balance+e.Int("SELECT count(*) FROM sqlock_ledger"))
		require.Equal(e, note{"free"}, repeatOf(e, "k", note{"free"}))
	})
}

func TestOnceKeepsTimesDecimalsAndRows(t *testing.T) {
	type payment struct {
		At       time.Time
		Amount   decimal.Decimal
		Fee, Tip decimal.NullDecimal
		Nothing  decimal.Decimal
	}
	eachWithLedger(t, harness.All, func(e *env) {
		paid := payment{At: time.Now(), Amount: decimal.RequireFromString("1.50"), Fee: decimal.NewNullDecimal(decimal.New(1, 3))}
		repeat := repeatOf(e, "payment", paid)
		require.True(e, repeat.At.Equal(paid.At) && repeat.Amount.Equal(paid.Amount) && repeat.Fee.Decimal.Equal(paid.Fee.Decimal))

		bare := newProduct(e, "bare")
		require.Equal(e, bare.ID, repeatOf(e, "bare", bare).ID)
		full := must(e.Shop.Products.Insert(e.Ctx, shop.InsertProductParams{
			SKU: "full", Name: "Lamp", Description: sql.NullString{String: "<é>", Valid: true},
			Attributes: pqtype.NullRawMessage{RawMessage: json.RawMessage(`{"a": "<b>", "id": 9007199254740993}`), Valid: true},
		}))(e)
		again := repeatOf(e, "full", []shop.Product{full})[0]
		require.Contains(e, string(again.Attributes.RawMessage), "9007199254740993")
		require.True(e, full.CreatedAt.Equal(again.CreatedAt))
	})
}

func TestOnceKeepsRowsWithPgxsOwnTypes(t *testing.T) {
	onNative(t, describing(), func(e *nativeEnv) {
		e.Install()
		e.usePool(registerAddress)
		e.Exec(e.Other, `INSERT INTO bookings (nights, rooms, notice, floors, prices, total, extra, arrival, made_at, photo, rating)
			VALUES ('[2030-05-01 15:00+02,)', '{[1,3)}', '1 month', '{{1},{2}}', '{1.50,0,100,NaN,NULL}', 12000, '{"a": 1}',
				'infinity', '2030-01-02 03:04:05.000006', 'photo', 0.1),
			('empty', NULL, '0', NULL, '{}', 0, NULL, '2030-01-02', NULL, '', NULL)`)
		for _, id := range harness.Column[uuid.UUID](e.env, e.Other, "SELECT id FROM bookings") {
			booking := must(e.store.Bookings.Get(e.Ctx, pgtype.UUID{Bytes: id, Valid: true}))(e.env)
			require.Equal(e, booking.Notice, repeatOf(e.env, id.String(), booking).Notice)
		}
	})
}

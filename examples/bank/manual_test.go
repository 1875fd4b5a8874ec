package main

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/shopspring/decimal"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/bank/gen/bank"
	"github.com/sqlock/sqlock/retry"
)

func TestTheManualsPaymentIsAppliedOnce(t *testing.T) {
	onEachServer(t, func(ctx context.Context, db *sql.DB) error {
		runner, err := retry.New(ctx, db, retry.Config{})
		if err != nil {
			return err
		}
		store := bank.New(runner)
		if err := errors.Join(runner.Install(ctx), open(ctx, store)); err != nil {
			return err
		}
		from, to, amount, requestID := int64(1), int64(2), decimal.New(5, 0), "request 1"
		transfer := func() error {
			keys := bank.CombinedKeys{Accounts: []int64{from, to}}

			err := store.CombinedTx(ctx, keys, func(tx *bank.CombinedTx) error {
				left, err := tx.Accounts.AddBalance(from, amount.Neg())
				if err != nil {
					return err // sqlock.ErrCondition, if the payer has too little
				}
				now, err := tx.Accounts.AddBalance(to, amount)
				if err != nil {
					return err
				}
				tx.Payments.InsertThen(bank.InsertPaymentParams{Reference: requestID, Amount: amount}, func(p bank.Payment) error {
					tx.Entries.Insert(bank.InsertEntryParams{PaymentID: p.ID, AccountID: from, Amount: amount.Neg(), Balance: left})
					tx.Entries.Insert(bank.InsertEntryParams{PaymentID: p.ID, AccountID: to, Amount: amount, Balance: now})
					return nil
				})
				return nil
			}, retry.IdempotencyKey(requestID))

			return err
		}
		if first, second := transfer(), transfer(); first != nil || !errors.Is(second, sqlock.ErrAlreadyApplied) {
			t.Errorf("the two calls gave %v and %v", first, second)
		}
		payer, err := store.Accounts.Get(ctx, from)
		if payer.Balance.String() != "95" {
			t.Errorf("the payer has %v", payer.Balance)
		}
		return err
	})
}

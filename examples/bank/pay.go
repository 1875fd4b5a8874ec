package main

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/bank/gen/bank"
	"github.com/sqlock/sqlock/retry"
)

// fees is the account that every payment touches, which makes it the bank's hot row.
const fees int64 = 0

var fee = decimal.New(25, -2)

// A request asks for one payment. A client that is unsure of the outcome sends it again, with the same reference.
type request struct {
	reference string
	from, to  int64
	amount    decimal.Decimal
}

// pay moves the amount and the fee, and returns the payment's id. An account that cannot cover both gives sqlock.ErrCondition.
func pay(ctx context.Context, store *bank.Store, r request) (id int64, err error) {
	keys := bank.CombinedKeys{Accounts: []int64{r.from, r.to, fees}}

	err = store.CombinedTx(ctx, keys, func(tx *bank.CombinedTx) error {
		entries := []bank.InsertEntryParams{
			{AccountID: r.from, Amount: r.amount.Add(fee).Neg()},
			{AccountID: r.to, Amount: r.amount},
			{AccountID: fees, Amount: fee},
		}
		for i, entry := range entries {
			balance, err := tx.Accounts.AddBalance(entry.AccountID, entry.Amount)
			if err != nil {
				return err
			}
			entries[i].Balance = balance
		}
		_, err := tx.Accounts.Modify(r.from, func(payer *bank.Account) error {
			payer.Status, payer.PaidAt = "active", sql.NullTime{Time: time.Now(), Valid: true}
			return nil
		})
		if err != nil {
			return err
		}
		tx.Payments.InsertThen(bank.InsertPaymentParams{Reference: r.reference, Amount: r.amount}, func(p bank.Payment) error {
			for _, entry := range entries {
				entry.PaymentID = p.ID
				tx.Entries.Insert(entry)
			}
			tx.AfterCommit(func(context.Context) { id = p.ID })
			return tx.SetReceipt([]byte(strconv.FormatInt(p.ID, 10)))
		})
		return nil
	}, retry.IdempotencyKey(r.reference))

	if repeated, ok := errors.AsType[*sqlock.AlreadyAppliedError](err); ok {
		return strconv.ParseInt(string(repeated.Receipt), 10, 64)
	}
	return id, err
}

package main

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/sqlock/sqlock/examples/bank/gen/postgresql"
)

// audit checks that each entry's balance follows from those before it, and that the accounts have what their entries say.
func audit(ctx context.Context, db *sql.DB, payments int64) error {
	entries, err := postgresql.New(db).ListEntries(ctx) // The query is the same on every engine.
	if err != nil {
		return err
	}
	balances := map[int64]decimal.Decimal{fees: decimal.Zero}
	for _, entry := range entries {
		before, seen := balances[entry.AccountID]
		if !seen {
			before = openingBalance
		}
		if !before.Add(entry.Amount).Equal(entry.Balance) {
			return fmt.Errorf("entry %+v does not follow from a balance of %v", entry, before)
		}
		balances[entry.AccountID] = entry.Balance
	}

	total, collected, err := holdings(ctx, db)
	switch {
	case err != nil:
		return err
	case !total.Equal(openingBalance.Mul(decimal.NewFromInt(accounts))):
		return fmt.Errorf("the bank now holds %v", total)
	case int64(len(entries)) != 3*payments || !collected.Equal(fee.Mul(decimal.NewFromInt(payments))):
		return fmt.Errorf("%d payments left %d entries and %v in fees", payments, len(entries), collected)
	}
	return nil
}

// holdings adds the balances up here, since SQLite's sum would be a float.
func holdings(ctx context.Context, db *sql.DB) (total, collected decimal.Decimal, _ error) {
	rows, err := db.QueryContext(ctx, "SELECT id, balance FROM accounts")
	if err != nil {
		return total, collected, err
	}
	defer rows.Close()
	for rows.Next() {
		var id int64
		var balance decimal.Decimal
		if err := rows.Scan(&id, &balance); err != nil {
			return total, collected, err
		}
		if total = total.Add(balance); id == fees {
			collected = balance
		}
	}
	return total, collected, rows.Err()
}

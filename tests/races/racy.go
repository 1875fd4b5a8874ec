package races

import (
	"context"
	"database/sql"
	"errors"

	"github.com/sqlock/sqlock/tests/races/db"
)

// TopUp writes back what it has read.
func (l Library) TopUp(ctx context.Context, reader int64) error {
	return l.inTx(ctx, func(q *db.Queries) error {
		r, err := q.GetReader(ctx, reader)
		if err != nil {
			return err
		}
		return q.SetCredit(ctx, db.SetCreditParams{ID: reader, Credit: r.Credit + 5}) // want lost-update
	})
}

// PayFine tests a balance, and then lowers it.
func (l Library) PayFine(ctx context.Context, reader int64) error {
	r, err := l.q.GetReader(ctx, reader)
	if err != nil {
		return err
	}
	if r.Credit < 10 {
		return errRefused
	}
	return l.q.AddCredit(ctx, db.AddCreditParams{ID: reader, Amount: -10}) // want check-then-write
}

// Retire keeps one keeper, but locks only its own row.
func (l Library) Retire(ctx context.Context, reader int64) error {
	return l.inTx(ctx, func(q *db.Queries) error {
		if _, err := q.LockReader(ctx, reader); err != nil {
			return err
		}
		n, err := q.CountKeepers(ctx)
		if err != nil {
			return err
		}
		if n < 2 {
			return errRefused
		}
		return q.StepDown(ctx, reader) // want check-then-write
	})
}

// Borrow counts, and then inserts.
func (l Library) Borrow(ctx context.Context, reader, title int64) error {
	return l.inTx(ctx, func(q *db.Queries) error {
		n, err := q.CountLoans(ctx, reader)
		if err != nil {
			return err
		}
		if n >= 1 {
			return errRefused
		}
		return q.AddLoan(ctx, db.AddLoanParams{ReaderID: reader, TitleID: title}) // want check-then-insert
	})
}

// Enrol looks for a value that no key keeps unique.
func (l Library) Enrol(ctx context.Context, id int64, card, email string) error {
	if _, err := l.q.ReaderByEmail(ctx, email); !errors.Is(err, sql.ErrNoRows) {
		return errors.Join(errRefused, err)
	}
	return l.q.AddReader(ctx, db.AddReaderParams{ID: id, Card: card, Email: email}) // want check-then-insert
}

// WriteReceipt takes the next number.
func (l Library) WriteReceipt(ctx context.Context, reader int64) error {
	return l.inTx(ctx, func(q *db.Queries) error {
		last, err := q.LastReceipt(ctx, reader)
		if err != nil {
			return err
		}
		return q.AddReceipt(ctx, db.AddReceiptParams{ReaderID: reader, Number: last + 1}) // want check-then-insert
	})
}

// Leave deletes a parent whose children would go with it.
func (l Library) Leave(ctx context.Context, reader int64) error {
	return l.inTx(ctx, func(q *db.Queries) error {
		n, err := q.CountLoans(ctx, reader)
		if err != nil {
			return err
		}
		if n > 0 {
			return errRefused
		}
		return q.RemoveReader(ctx, reader) // want check-then-delete
	})
}

// Redeem uses a row up, whoever has deleted it.
func (l Library) Redeem(ctx context.Context, gift, reader int64) error {
	return l.inTx(ctx, func(q *db.Queries) error {
		g, err := q.GetGift(ctx, gift)
		if err != nil {
			return err
		}
		if _, err := q.RemoveGift(ctx, gift); err != nil { // want check-then-delete
			return err
		}
		return q.AddCredit(ctx, db.AddCreditParams{ID: reader, Amount: g.Amount})
	})
}

// Lend drops the count of a guarded write.
func (l Library) Lend(ctx context.Context, reader, title int64) error {
	return l.inTx(ctx, func(q *db.Queries) error {
		t, err := q.GetTitle(ctx, title)
		if err != nil {
			return err
		}
		if t.Copies == 0 {
			return errRefused
		}
		if _, err := q.TakeCopy(ctx, title); err != nil { // want unchecked-write
			return err
		}
		return q.AddLoan(ctx, db.AddLoanParams{ReaderID: reader, TitleID: title})
	})
}

// Give locks two rows in its caller's order.
func (l Library) Give(ctx context.Context, from, to, amount int64) error {
	return l.inTx(ctx, func(q *db.Queries) error {
		if err := q.AddCredit(ctx, db.AddCreditParams{ID: from, Amount: -amount}); err != nil {
			return err
		}
		return q.AddCredit(ctx, db.AddCreditParams{ID: to, Amount: amount}) // want lock-order
	})
}

// Rename leaves the version alone.
func (l Library) Rename(ctx context.Context, title int64, name string) error {
	return oneRow(l.q.SetName(ctx, db.SetNameParams{ID: title, Name: name})) // want skips-version
}

// Double locks a row on the pool.
func (l Library) Double(ctx context.Context, reader int64) error {
	r, err := l.q.LockReader(ctx, reader) // want lock-without-transaction
	if err != nil {
		return err
	}
	return l.q.SetCredit(ctx, db.SetCreditParams{ID: reader, Credit: 2 * r.Credit})
}

// Reward pays beside its transaction, so a rollback does not take that back.
func (l Library) Reward(ctx context.Context, gift, reader int64) error {
	return l.inTx(ctx, func(q *db.Queries) error {
		if _, err := q.GetGift(ctx, gift); err != nil {
			return err
		}
		if err := l.q.AddCredit(ctx, db.AddCreditParams{ID: reader, Amount: 5}); err != nil { // want escapes-transaction
			return err
		}
		return oneRow(q.RemoveGift(ctx, gift))
	})
}

package races

import (
	"context"
	"database/sql"
	"errors"

	"github.com/sqlock/sqlock/tests/races/db"
)

// TopUpSafely locks what it reads.
func (l Library) TopUpSafely(ctx context.Context, reader int64) error {
	return l.inTx(ctx, func(q *db.Queries) error {
		r, err := q.LockReader(ctx, reader)
		if err != nil {
			return err
		}
		return q.SetCredit(ctx, db.SetCreditParams{ID: reader, Credit: r.Credit + 5})
	})
}

// PayFineSafely has the test in its WHERE.
func (l Library) PayFineSafely(ctx context.Context, reader int64) error {
	return oneRow(l.q.SpendCredit(ctx, db.SpendCreditParams{ID: reader, Amount: 10}))
}

// RetireSafely takes a lock that all keepers share.
func (l Library) RetireSafely(ctx context.Context, reader int64) error {
	return l.inTx(ctx, func(q *db.Queries) error {
		if err := q.LockKeepers(ctx); err != nil {
			return err
		}
		n, err := q.CountKeepers(ctx)
		if err != nil {
			return err
		}
		if n < 2 {
			return errRefused
		}
		return q.StepDown(ctx, reader)
	})
}

// BorrowSafely locks the parent first.
func (l Library) BorrowSafely(ctx context.Context, reader, title int64) error {
	return l.inTx(ctx, func(q *db.Queries) error {
		if _, err := q.LockReader(ctx, reader); err != nil {
			return err
		}
		n, err := q.CountLoans(ctx, reader)
		if err != nil {
			return err
		}
		if n >= 1 {
			return errRefused
		}
		return q.AddLoan(ctx, db.AddLoanParams{ReaderID: reader, TitleID: title})
	})
}

// EnrolSafely looks for one that a key does keep unique.
func (l Library) EnrolSafely(ctx context.Context, id int64, card, email string) error {
	if _, err := l.q.ReaderByCard(ctx, card); !errors.Is(err, sql.ErrNoRows) {
		return errors.Join(errRefused, err)
	}
	return l.q.AddReader(ctx, db.AddReaderParams{ID: id, Card: card, Email: email})
}

// WriteReceiptSafely locks the parent first.
func (l Library) WriteReceiptSafely(ctx context.Context, reader int64) error {
	return l.inTx(ctx, func(q *db.Queries) error {
		if _, err := q.LockReader(ctx, reader); err != nil {
			return err
		}
		last, err := q.LastReceipt(ctx, reader)
		if err != nil {
			return err
		}
		return q.AddReceipt(ctx, db.AddReceiptParams{ReaderID: reader, Number: last + 1})
	})
}

// LeaveSafely locks the parent first.
func (l Library) LeaveSafely(ctx context.Context, reader int64) error {
	return l.inTx(ctx, func(q *db.Queries) error {
		if _, err := q.LockReader(ctx, reader); err != nil {
			return err
		}
		n, err := q.CountLoans(ctx, reader)
		if err != nil {
			return err
		}
		if n > 0 {
			return errRefused
		}
		return q.RemoveReader(ctx, reader)
	})
}

// RedeemSafely sees whether it has deleted the row.
func (l Library) RedeemSafely(ctx context.Context, gift, reader int64) error {
	return l.inTx(ctx, func(q *db.Queries) error {
		g, err := q.GetGift(ctx, gift)
		if err != nil {
			return err
		}
		if err := oneRow(q.RemoveGift(ctx, gift)); err != nil {
			return err
		}
		return q.AddCredit(ctx, db.AddCreditParams{ID: reader, Amount: g.Amount})
	})
}

// LendSafely tests the count.
func (l Library) LendSafely(ctx context.Context, reader, title int64) error {
	return l.inTx(ctx, func(q *db.Queries) error {
		if err := oneRow(q.TakeCopy(ctx, title)); err != nil {
			return err
		}
		return q.AddLoan(ctx, db.AddLoanParams{ReaderID: reader, TitleID: title})
	})
}

// GiveSafely locks the lower key first.
func (l Library) GiveSafely(ctx context.Context, from, to, amount int64) error {
	if to < from {
		from, to, amount = to, from, -amount
	}
	return l.inTx(ctx, func(q *db.Queries) error {
		if err := q.AddCredit(ctx, db.AddCreditParams{ID: from, Amount: -amount}); err != nil {
			return err
		}
		return q.AddCredit(ctx, db.AddCreditParams{ID: to, Amount: amount})
	})
}

// RenameSafely raises the version.
func (l Library) RenameSafely(ctx context.Context, title int64, name string) error {
	t, err := l.q.GetTitle(ctx, title)
	if err != nil {
		return err
	}
	return oneRow(l.q.SetNameVersioned(ctx, db.SetNameVersionedParams{ID: title, Name: name, ExpectedVersion: t.Version}))
}

// DoubleSafely locks it in a transaction.
func (l Library) DoubleSafely(ctx context.Context, reader int64) error {
	return l.inTx(ctx, func(q *db.Queries) error {
		r, err := q.LockReader(ctx, reader)
		if err != nil {
			return err
		}
		return q.SetCredit(ctx, db.SetCreditParams{ID: reader, Credit: 2 * r.Credit})
	})
}

// RewardSafely pays inside it.
func (l Library) RewardSafely(ctx context.Context, gift, reader int64) error {
	return l.inTx(ctx, func(q *db.Queries) error {
		if _, err := q.GetGift(ctx, gift); err != nil {
			return err
		}
		if err := q.AddCredit(ctx, db.AddCreditParams{ID: reader, Amount: 5}); err != nil {
			return err
		}
		return oneRow(q.RemoveGift(ctx, gift))
	})
}

// UseStar has a CHECK behind its test.
func (l Library) UseStar(ctx context.Context, reader int64) error {
	r, err := l.q.GetReader(ctx, reader)
	if err != nil {
		return err
	}
	if r.Stars < 1 {
		return errRefused
	}
	return l.q.SpendStar(ctx, reader)
}

// Vouch leaves the same if it runs twice.
func (l Library) Vouch(ctx context.Context, reader int64) error {
	r, err := l.q.GetReader(ctx, reader)
	if err != nil || r.Trusted {
		return err
	}
	return l.q.Trust(ctx, reader)
}

// Discard has a restricting foreign key behind its test.
func (l Library) Discard(ctx context.Context, title int64) error {
	isLent, err := l.q.IsLent(ctx, title)
	if err != nil {
		return err
	}
	if isLent {
		return errRefused
	}
	return l.q.RemoveTitle(ctx, title)
}

// Note only makes sure that the parent is there.
func (l Library) Note(ctx context.Context, reader int64) error {
	if _, err := l.q.GetReader(ctx, reader); err != nil {
		return err
	}
	return l.q.AddReceipt(ctx, db.AddReceiptParams{ReaderID: reader})
}

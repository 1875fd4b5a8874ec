package main

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"
	gormmysql "gorm.io/driver/mysql"
	gormpostgres "gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/logger"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/lab/gen/combined"
	"github.com/sqlock/sqlock/tests/lab/gen/crowded"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
	"github.com/sqlock/sqlock/tests/lab/gen/untriggered"
)

// An operation is one call. id is one of its scenario's rows, at random.
type operation func(ctx context.Context, id int64) error

// The contenders' names.
const (
	forUpdate         = "FOR UPDATE"
	forUpdatePrepared = "FOR UPDATE, prepared"
	versionLoop       = "version loop"
	versionPrepared   = "version loop, prepared"
	guardedUpdate     = "one guarded UPDATE"
	withSqlx          = "sqlx, FOR UPDATE"
	withGorm          = "GORM, FOR UPDATE"
	bareTx            = "bare transaction"
	skipLocked        = "SKIP LOCKED, prepared"

	modify            = "sqlock Modify"
	plainModify       = "sqlock Modify, no version"
	loneModify        = "sqlock Modify, no_triggers"
	combinedModify    = "sqlock combined Modify"
	crowdedModify     = "sqlock Modify, combine: table"
	combinedAdd       = "sqlock combined AddX"
	getThenUpdate     = "sqlock Get, Update in Tx"
	do                = "sqlock Do"
	doWithLedger      = "sqlock Do, ledger"
	claim             = "sqlock claim"
	plainRelay        = "sqlock claim, then done"
	orderedRelay      = "sqlock one_per claim, then done"
	plainRelayOfTen   = "sqlock claim of 10, then done"
	orderedRelayOfTen = "sqlock one_per claim of 10, then done"
)

// A venue is a server's pool, which every contender shares.
type venue struct {
	db *sql.DB
	// owner is the server as reached by an account that may change the tables.
	server, owner scratch.Server
	dialect       sqlock.Dialect
	// bind gives a query with ? the server's placeholders.
	bind func(string) string
	errs []error
	// closers end what else the contenders have opened.
	closers []func()
}

func (v *venue) close() {
	_ = v.db.Close()
	for _, end := range slices.Backward(v.closers) {
		end()
	}
}

func (v *venue) prepare(ctx context.Context, query string) *sql.Stmt {
	stmt, err := v.db.PrepareContext(ctx, v.bind(query))
	v.errs = append(v.errs, err)
	return stmt
}

func (v *venue) inTx(ctx context.Context, opts *sql.TxOptions, fn func(*sql.Tx) error) error {
	tx, err := v.db.BeginTx(ctx, opts)
	if err != nil {
		return err
	}
	if err := fn(tx); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

const (
	readAccount  = "SELECT id, owner, balance, version FROM accounts WHERE id = ?"
	writeBalance = "UPDATE accounts SET balance = ? WHERE id = ?"
	writeVersion = "UPDATE accounts SET balance = ?, version = version + 1 WHERE id = ? AND version = ?"
	addOne       = "UPDATE accounts SET balance = balance + 1 WHERE id = ? AND balance >= 0"
)

func scan(row *sql.Row) (a lab.Account, err error) {
	err = row.Scan(&a.ID, &a.Owner, &a.Balance, &a.Version)
	return a, err
}

func deposit(a *lab.Account) error {
	a.Balance++
	return nil
}

func errorOf[T any](_ T, err error) error { return err }

// retryOnVersion is the usual optimistic loop: no transaction, and jittered backoff until it wins.
func retryOnVersion(read func() *sql.Row, write func(lab.Account) (sql.Result, error)) error {
	for limit := time.Millisecond; ; limit = min(2*limit, 500*time.Millisecond) {
		a, err := scan(read())
		if err != nil {
			return err
		}
		result, err := write(a)
		if err != nil {
			return err
		}
		if rows, err := result.RowsAffected(); rows == 1 || err != nil {
			return err
		}
		time.Sleep(rand.N(limit))
	}
}

func (v *venue) peers(ctx context.Context) map[string]operation {
	read, lock, write, writeIf, add := v.bind(readAccount), v.bind(readAccount+" FOR UPDATE"), v.bind(writeBalance), v.bind(writeVersion), v.bind(addOne)
	readStmt, lockStmt := v.prepare(ctx, readAccount), v.prepare(ctx, readAccount+" FOR UPDATE")
	writeStmt, writeIfStmt, addStmt := v.prepare(ctx, writeBalance), v.prepare(ctx, writeVersion), v.prepare(ctx, addOne)

	dialector := gormmysql.New(gormmysql.Config{Conn: v.db})
	if v.dialect == sqlock.PostgreSQL {
		dialector = gormpostgres.New(gormpostgres.Config{Conn: v.db})
	}
	orm, err := gorm.Open(dialector, &gorm.Config{PrepareStmt: true, SkipDefaultTransaction: true, Logger: logger.Discard})
	v.errs = append(v.errs, err)
	x := sqlx.NewDb(v.db, "")

	return map[string]operation{
		forUpdate: func(ctx context.Context, id int64) error {
			return v.inTx(ctx, nil, func(tx *sql.Tx) error {
				a, err := scan(tx.QueryRowContext(ctx, lock, id))
				return errors.Join(err, errorOf(tx.ExecContext(ctx, write, a.Balance+1, id)))
			})
		},
		forUpdatePrepared: func(ctx context.Context, id int64) error {
			return v.inTx(ctx, nil, func(tx *sql.Tx) error {
				a, err := scan(tx.StmtContext(ctx, lockStmt).QueryRowContext(ctx, id))
				return errors.Join(err, errorOf(tx.StmtContext(ctx, writeStmt).ExecContext(ctx, a.Balance+1, id)))
			})
		},
		versionLoop: func(ctx context.Context, id int64) error {
			return retryOnVersion(func() *sql.Row { return v.db.QueryRowContext(ctx, read, id) },
				func(a lab.Account) (sql.Result, error) {
					return v.db.ExecContext(ctx, writeIf, a.Balance+1, id, a.Version)
				})
		},
		versionPrepared: func(ctx context.Context, id int64) error {
			return retryOnVersion(func() *sql.Row { return readStmt.QueryRowContext(ctx, id) },
				func(a lab.Account) (sql.Result, error) {
					return writeIfStmt.ExecContext(ctx, a.Balance+1, id, a.Version)
				})
		},
		guardedUpdate: func(ctx context.Context, id int64) error { return errorOf(addStmt.ExecContext(ctx, id)) },
		bareTx: func(ctx context.Context, id int64) error {
			return v.inTx(ctx, nil, func(tx *sql.Tx) error { return errorOf(tx.ExecContext(ctx, add, id)) })
		},
		withSqlx: func(ctx context.Context, id int64) error {
			tx, err := x.BeginTxx(ctx, nil)
			if err != nil {
				return err
			}
			var a lab.Account
			if err := errors.Join(tx.GetContext(ctx, &a, lock, id), errorOf(tx.ExecContext(ctx, write, a.Balance+1, id))); err != nil {
				return errors.Join(err, tx.Rollback())
			}
			return tx.Commit()
		},
		withGorm: func(ctx context.Context, id int64) error {
			return orm.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
				var a lab.Account
				if err := tx.Clauses(clause.Locking{Strength: "UPDATE"}).Take(&a, id).Error; err != nil {
					return err
				}
				return tx.Model(&a).Update("balance", a.Balance+1).Error
			})
		},
		skipLocked: v.handWrittenClaim(ctx),
	}
}

// contenders returns sqlock's ways and the others.
func (v *venue) contenders(ctx context.Context) (map[string]operation, error) {
	runner, err := retry.New(ctx, v.db, retry.Config{})
	if err != nil {
		return nil, err
	}
	if v.dialect == sqlock.SQLite {
		return v.sqliteContenders(ctx, runner)
	}
	settling, err := retry.New(ctx, v.db, retry.Config{Ledger: true})
	if err != nil {
		return nil, err
	}
	add := v.bind(addOne)
	doOn := func(runner *retry.Runner) operation {
		return func(ctx context.Context, id int64) error {
			return runner.Do(ctx, func(ctx context.Context, tx *retry.Tx) error { return errorOf(tx.ExecContext(ctx, add, id)) })
		}
	}

	all := v.peers(ctx)
	all[do], all[doWithLedger], all[claim] = doOn(runner), doOn(settling), generatedClaim(runner)
	all[plainRelay], all[orderedRelay] = relay(runner, 1, false), relay(runner, 1, true)
	all[plainRelayOfTen], all[orderedRelayOfTen] = relay(runner, 10, false), relay(runner, 10, true)
	v.addHandWrittenPayments(ctx, all)
	maps.Copy(all, generatedCalls(runner))
	if v.dialect == sqlock.PostgreSQL {
		v.errs = append(v.errs, v.addPgxContenders(ctx, all))
		all[pgbenchItself] = nil // It is a program of its own.
	}
	return all, errors.Join(v.errs...)
}

// generatedCalls returns the contenders that run on any runner.
func generatedCalls(runner *retry.Runner) map[string]operation {
	all := map[string]operation{combinedPgbench: pgbenchTransaction(runner)}
	addCombinedPayments(runner, all)
	store, combining, crowding := lab.New(runner), combined.New(runner), crowded.New(runner)
	all[modify] = func(ctx context.Context, id int64) error { return errorOf(store.Accounts.Modify(ctx, id, deposit)) }
	all[crowdedModify] = func(ctx context.Context, id int64) error { return errorOf(crowding.Accounts.Modify(ctx, id, deposit)) }
	all[plainModify] = func(ctx context.Context, id int64) error {
		return errorOf(store.Tallies.Modify(ctx, id, func(t *lab.Tally) error { t.Hits++; return nil }))
	}
	trusting := untriggered.New(runner)
	all[loneModify] = func(ctx context.Context, id int64) error {
		return errorOf(trusting.Accounts.Modify(ctx, id, func(a *untriggered.Account) error { a.Balance++; return nil }))
	}
	all[combinedModify] = func(ctx context.Context, id int64) error { return errorOf(combining.Accounts.Modify(ctx, id, deposit)) }
	all[combinedAdd] = func(ctx context.Context, id int64) error { return errorOf(combining.Accounts.AddBalance(ctx, id, 1)) }
	all[getThenUpdate] = func(ctx context.Context, id int64) error {
		return store.Tx(ctx, func(ctx context.Context, tx *lab.Tx) error {
			a, err := tx.Accounts.Get(ctx, id)
			if err != nil {
				return err
			}
			a.Balance++
			return errorOf(tx.Accounts.Update(ctx, a))
		})
	}
	return all
}

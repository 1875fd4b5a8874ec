package suite

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/pgxtx"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/sqlocktest"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/native"
	"github.com/sqlock/sqlock/tests/lab/gen/nativedb"
	"github.com/sqlock/sqlock/tests/proxy"
)

// A nativeEnv also has sqlc's pgx queries, and a package that was generated for pgx.
type nativeEnv struct {
	*env
	q     *nativedb.Queries
	store *native.Store
}

func onNative(t *testing.T, targets []harness.Target, test func(e *nativeEnv)) {
	harness.On(t, targets, func(e *env) {
		e.Alter(readLab(e, "native/postgresql/native.sql"))
		e.Exec(e.Other, "INSERT INTO tills (id) VALUES (1)")
		n := &nativeEnv{env: e}
		n.rebind()
		test(n)
	})
}

// rebind follows a change of the runner.
func (e *nativeEnv) rebind() { e.q, e.store = nativedb.New(e.PGX), native.New(e.Runner) }

func (e *nativeEnv) notes() []int64 {
	return harness.Column[int64](e.env, e.Other, "SELECT id FROM notes ORDER BY id")
}

func (e *nativeEnv) coins() int64 { return e.Int("SELECT coins FROM tills WHERE id = 1") }

// A noteWriter adds the notes first and first+1 in one of sqlc's ways, and returns what its caller gets to see.
type noteWriter func(ctx context.Context, q *nativedb.Queries, first int64, text string) error

func twoNotes(first int64, text string) []nativedb.AddNoteBatchParams {
	return []nativedb.AddNoteBatchParams{{ID: first, Text: "good"}, {ID: first + 1, Text: text}}
}

var noteWriters = map[string]noteWriter{
	":one": func(ctx context.Context, q *nativedb.Queries, first int64, text string) error {
		return errors.Join(errorOf(q.AddNote(ctx, nativedb.AddNoteParams{ID: first, Text: text})), errorOf(q.AddNote(ctx, nativedb.AddNoteParams{ID: first + 1, Text: text})))
	},
	":many": func(ctx context.Context, q *nativedb.Queries, first int64, text string) error {
		return errorOf(q.AddNoteRange(ctx, nativedb.AddNoteRangeParams{First: first, Last: first + 1, Text: text}))
	},
	":batchexec": func(ctx context.Context, q *nativedb.Queries, first int64, text string) (all error) {
		q.AddNoteBatch(ctx, twoNotes(first, text)).Exec(func(_ int, err error) { all = errors.Join(all, err) })
		return all
	},
	":batchexec, only closed": func(ctx context.Context, q *nativedb.Queries, first int64, text string) error {
		return q.AddNoteBatch(ctx, twoNotes(first, text)).Close()
	},
	":batchone": func(ctx context.Context, q *nativedb.Queries, first int64, text string) (all error) {
		args := []nativedb.AddAndReturnNotesParams{{ID: first, Text: "good"}, {ID: first + 1, Text: text}}
		q.AddAndReturnNotes(ctx, args).QueryRow(func(_ int, _ int64, err error) { all = errors.Join(all, err) })
		return all
	},
	":copyfrom": func(ctx context.Context, q *nativedb.Queries, first int64, text string) error {
		return errorOf(q.CopyNotes(ctx, []nativedb.CopyNotesParams{{ID: first, Text: "good"}, {ID: first + 1, Text: text}}))
	},
}

func TestSqlcsPgxQueriesCommitAndRollBackWithARepositoryWrite(t *testing.T) {
	onNative(t, nativeTargets, func(e *nativeEnv) {
		// Each way to reach the transaction, for a context that carries it or not.
		ways := map[string]func(ctx context.Context, tx *native.Tx) (context.Context, *nativedb.Queries){
			"context": func(ctx context.Context, _ *native.Tx) (context.Context, *nativedb.Queries) { return ctx, e.q },
			"DBTX": func(_ context.Context, tx *native.Tx) (context.Context, *nativedb.Queries) {
				return e.Ctx, nativedb.New(tx)
			},
			"WithTx": func(_ context.Context, tx *native.Tx) (context.Context, *nativedb.Queries) {
				return e.Ctx, e.q.WithTx(tx.PGX())
			},
		}
		for name, reach := range ways {
			for _, outcome := range []error{errOwn, nil} {
				before := e.coins()
				err := e.store.Tx(e.Ctx, func(ctx context.Context, tx *native.Tx) error {
					ctx, q := reach(ctx, tx)
					first := int64(0)
					for _, write := range noteWriters {
						e.Must(write(ctx, q, first, "good"))
						first += 2
					}
					q.NotesUpTo(ctx, []int64{1, 2}).Query(func(i int, ids []int64, err error) {
						e.Must(err)
						require.Len(e, ids, i+2)
					})
					require.Empty(e, e.notes(), name)
					return errors.Join(errorOf(tx.Tills.AddCoins(ctx, 1, 1)), outcome)
				})
				require.ErrorIs(e, err, outcome, name)
				if outcome != nil {
					require.Equal(e, []int64{0, before}, []int64{int64(len(e.notes())), e.coins()}, name)
				} else {
					require.Equal(e, []int64{int64(2 * len(noteWriters)), before + 1}, []int64{int64(len(e.notes())), e.coins()}, name)
				}
			}
			e.Exec(e.Other, "DELETE FROM notes")
		}
	})
}

func TestASwallowedErrorOfAnyPgxQueryFailsTheDo(t *testing.T) {
	onNative(t, nativeTargets, func(e *nativeEnv) {
		for name, write := range noteWriters {
			err := e.store.Tx(e.Ctx, func(ctx context.Context, tx *native.Tx) error {
				must(tx.Tills.AddCoins(ctx, 1, 1))(e.env)
				_ = write(ctx, e.q, 1, "refused")
				return nil
			})
			require.ErrorContains(e, err, "notes_text_check", name)
			requireDriverError(e.env, err)

			e.Must(e.PGX.Do(e.Ctx, func(ctx context.Context, _ *pgxtx.Tx) error {
				inner := e.PGX.Do(ctx, func(ctx context.Context, _ *pgxtx.Tx) error { _ = write(ctx, e.q, 1, "refused"); return nil })
				require.ErrorContains(e, inner, "notes_text_check", name)
				return errorOf(e.q.AddNoteRange(ctx, nativedb.AddNoteRangeParams{First: 1})) // The transaction is still usable.
			}))

			alone := write(e.Ctx, e.q, 1, "refused")
			require.ErrorContains(e, alone, "notes_text_check", name)
			require.NotErrorIs(e, alone, sqlock.ErrCommitUnknown, name)
			require.Equal(e, []int64{0, 0}, []int64{int64(len(e.notes())), e.coins()}, name)
		}
	})
}

const addNote = "INSERT INTO notes (id, text) VALUES ($1, 'good') RETURNING text"

func batchOf(statements ...string) *pgx.Batch {
	batch := new(pgx.Batch)
	for i, statement := range statements {
		batch.Queue(statement, i+1)
	}
	return batch
}

func TestWhatPgxWouldLetPassFailsTheDoAtOnce(t *testing.T) {
	onNative(t, nativeTargets, func(e *nativeEnv) {
		for cause, misuse := range map[string]func(ctx context.Context, tx *pgxtx.Tx){
			"a batch was left open": func(ctx context.Context, tx *pgxtx.Tx) { _, _ = tx.SendBatch(ctx, batchOf(addNote, addNote)).Exec() },
			"can't scan":            func(ctx context.Context, tx *pgxtx.Tx) { _ = tx.QueryRow(ctx, addNote, 1).Scan(new(int)) },
			"overlapping use": func(ctx context.Context, tx *pgxtx.Tx) {
				rows, _ := tx.Query(ctx, addNote, 1)
				defer rows.Close()
				_, _ = tx.Exec(ctx, addNote, 2)
			},
			errOwn.Error(): func(ctx context.Context, tx *pgxtx.Tx) {
				batch := new(pgx.Batch)
				batch.Queue(addNote, 1).Exec(func(pgconn.CommandTag) error { return errOwn })
				_ = tx.SendBatch(ctx, batch).Close()
			},
			"notes_text_check": func(ctx context.Context, tx *pgxtx.Tx) {
				batch := new(pgx.Batch)
				batch.Queue("INSERT INTO notes VALUES (1, 'refused') RETURNING id").QueryRow(func(row pgx.Row) error { _ = row.Scan(new(int)); return nil })
				_ = tx.SendBatch(ctx, batch).Close()
			},
			"the runner ends this transaction": func(ctx context.Context, tx *pgxtx.Tx) { _ = tx.PGX().Commit(ctx) },
			"instead of committing": func(ctx context.Context, tx *pgxtx.Tx) {
				batch := batchOf(addNote)
				batch.Queue("COMMIT")
				_ = tx.SendBatch(ctx, batch).Close()
			},
			"or rolling back":                      func(ctx context.Context, tx *pgxtx.Tx) { _ = tx.PGX().Rollback(ctx) },
			"a savepoint from Begin was left open": func(ctx context.Context, tx *pgxtx.Tx) { _, _ = tx.PGX().Begin(ctx) },
			"a statement had failed":               func(ctx context.Context, tx *pgxtx.Tx) { _, _ = tx.PGX().Conn().Exec(ctx, "SELECT 1 / 0") },
		} {
			n := 0
			err := e.PGX.Do(e.Ctx, func(ctx context.Context, tx *pgxtx.Tx) error {
				n++
				must(e.store.Tills.AddCoins(ctx, 1, 1))(e.env)
				misuse(ctx, tx)
				return nil
			})
			require.ErrorContains(e, err, cause)
			require.NotErrorIs(e, err, sqlock.ErrCommitUnknown, cause)
			require.Equal(e, []int64{1, 0, 0}, []int64{int64(n), int64(len(e.notes())), e.coins()}, cause)
		}
	})
}

func TestAMissingRowAndUnreadRowsFailNothingOnPgx(t *testing.T) {
	onNative(t, nativeTargets, func(e *nativeEnv) {
		e.Must(e.PGX.Do(e.Ctx, func(ctx context.Context, tx *pgxtx.Tx) error {
			require.Equal(e, pgx.ErrNoRows, errorOf(e.q.GetBooking(ctx, pgtype.UUID{Valid: true})))
			return errorOf(tx.Query(ctx, addNote, 1))
		}))
		require.Equal(e, []int64{1}, e.notes())
	})
}

func TestTheServersStatusShowsATransactionThatWasEndedOrLeftOpen(t *testing.T) {
	onNative(t, nativeTargets, func(e *nativeEnv) {
		for id, end := range []func(context.Context, *pgxtx.Tx){
			func(ctx context.Context, tx *pgxtx.Tx) {
				must(tx.PGX().Conn().Prepare(ctx, "finish", "COMMIT"))(e.env) // sqlock sees only the name.
				defer func() { _ = tx.PGX().Conn().Deallocate(ctx, "finish") }()
				_, _ = tx.Exec(ctx, "finish")
				_, _ = tx.Exec(ctx, addNote, 9) // It would commit by itself.
			},
			func(ctx context.Context, tx *pgxtx.Tx) { _, _ = tx.PGX().Conn().Exec(ctx, "COMMIT") },
		} {
			require.ErrorIs(e, e.PGX.Do(e.Ctx, func(ctx context.Context, tx *pgxtx.Tx) error {
				must(tx.Exec(ctx, addNote, id))(e.env)
				end(ctx, tx)
				return nil
			}), sqlock.ErrCommitUnknown)
		}
		require.ErrorContains(e, errorOf(e.PGX.Exec(e.Ctx, "BEGIN; INSERT INTO notes VALUES (5, 'lost')")), "left a transaction open")
		require.Equal(e, []int64{0, 1}, e.notes())
	})
}

func TestOutsideDoABatchsLastResultWaitsForItsCommit(t *testing.T) {
	onNative(t, nativeTargets, func(e *nativeEnv) {
		same := pgtype.Int4{Int32: 7, Valid: true} // The constraint is checked only at the commit.
		var byExec, byRow []error
		e.q.AddNoteBatch(e.Ctx, []nativedb.AddNoteBatchParams{{ID: 1, Tag: same}, {ID: 2, Tag: same}}).Exec(func(_ int, err error) { byExec = append(byExec, err) })
		e.q.AddAndReturnNotes(e.Ctx, []nativedb.AddAndReturnNotesParams{{ID: 1, Tag: same}, {ID: 2, Tag: same}}).QueryRow(func(_ int, _ int64, err error) { byRow = append(byRow, err) })
		for _, errs := range [][]error{byExec, byRow} {
			e.Must(errs[0])
			require.ErrorIs(e, sqlock.Classify(errs[1]), sqlock.ErrExists)
		}
		require.Empty(e, e.notes())
	})
}

func TestOutsideDoAPgxWriteIsSentOnceAndItsDoubtIsReported(t *testing.T) {
	onNative(t, harness.Direct(nativeTargets), func(e *nativeEnv) {
		require.ErrorIs(e, e.PGX.QueryRow(e.Ctx, addNote, 1).Scan(new(int)), sqlock.ErrCommitUnknown, "the row is stored, but cannot be scanned")
		require.Equal(e, []int64{1}, e.notes())
		unsent := errorOf(e.PGX.Exec(e.Ctx, addNote, make(chan int)))
		require.Error(e, unsent)
		require.NotErrorIs(e, unsent, sqlock.ErrCommitUnknown)

		p := e.ThroughProxy(retry.Config{})
		e.rebind()
		first := int64(10)
		for name, write := range noteWriters {
			if name == ":one" || name == ":copyfrom" {
				continue // The text is not in their last message.
			}
			text := fmt.Sprint("cut ", first)
			p.Set(proxy.Once(func(sent []byte) bool { return bytes.Contains(sent, []byte(text)) }, proxy.CutAfter, nil))
			require.ErrorIs(e, write(e.Ctx, e.q, first, text), sqlock.ErrCommitUnknown, name)
			require.EqualValues(e, 1, e.Int("SELECT count(*) FROM notes WHERE id = ?", first+1), name)
			first += 2
		}
	})
}

func TestACopySourceThatAnEarlierAttemptReadIsRefused(t *testing.T) {
	onNative(t, nativeTargets, func(e *nativeEnv) {
		sqlocktest.Force(e.T, e.Runner, sqlocktest.Conflict, 1)
		copying := func(source func() pgx.CopyFromSource) error {
			return e.PGX.Do(e.Ctx, func(ctx context.Context, _ *pgxtx.Tx) error {
				_, _ = e.PGX.CopyFrom(ctx, pgx.Identifier{"notes"}, []string{"id", "text"}, source())
				return nil
			})
		}
		fresh := func() pgx.CopyFromSource { return pgx.CopyFromRows([][]any{{1, "a"}}) }
		require.ErrorContains(e, copying(sync.OnceValue(fresh)), "make the source inside the callback")
		require.Empty(e, e.notes())
		e.Must(copying(fresh))
		require.Equal(e, []int64{1}, e.notes())
	})
}

func TestBeginOnThePgxTransactionIsASavepoint(t *testing.T) {
	onNative(t, nativeTargets, func(e *nativeEnv) {
		var hooks []int64
		var leaked pgx.Tx
		e.Must(e.PGX.Do(e.Ctx, func(ctx context.Context, tx *pgxtx.Tx) error {
			leaked = tx.PGX()
			for id, outcome := range []error{nil, errOwn, nil} {
				err := pgx.BeginFunc(ctx, tx.PGX(), func(inner pgx.Tx) error {
					tx.AfterCommit(func(context.Context) { hooks = append(hooks, int64(id)) })
					// As in pgx, what is sent on the transaction while a savepoint is open is part of that.
					return errors.Join(errorOf(inner.Exec(ctx, addNote, id)), errorOf(e.store.Tills.AddCoins(ctx, 1, 1)), outcome)
				})
				require.ErrorIs(e, err, outcome)
			}
			taken := pgx.BeginFunc(ctx, tx.PGX(), func(inner pgx.Tx) error { _, _ = inner.Exec(ctx, addNote, 0); return nil })
			require.ErrorIs(e, taken, sqlock.ErrExists)
			return errorOf(tx.SQL().ExecContext(ctx, addNote, 3))
		}))
		require.Equal(e, [][]int64{{0, 2, 3}, {0, 2}, {2}}, [][]int64{e.notes(), hooks, {e.coins()}})
		require.Error(e, errorOf(leaked.Exec(e.Ctx, addNote, 4)))
		require.ErrorIs(e, leaked.Rollback(e.Ctx), pgx.ErrTxClosed)
	})
}

func TestADeadlockThatAPgxQuerySwallowsIsRetried(t *testing.T) {
	onNative(t, nativeTargets, func(e *nativeEnv) {
		e.Accounts(2)
		n := 0
		e.Must(e.PGX.Do(e.Ctx, func(ctx context.Context, tx *pgxtx.Tx) error {
			n++
			must(tx.Exec(ctx, harness.Touch(1)))(e.env)
			if n == 1 {
				_ = e.Deadlock(1, 2, func() error {
					return pgx.BeginFunc(ctx, tx.PGX(), func(inner pgx.Tx) error { return errorOf(inner.Exec(ctx, harness.Touch(2))) })
				})
			}
			return nil
		}))
		require.Equal(e, []int64{2, 1}, []int64{int64(n), account(e.env, 1).Balance})
	})
}

func TestJoinAdoptsAPgxTransaction(t *testing.T) {
	onNative(t, nativeTargets, func(e *nativeEnv) {
		for id, commits := range []bool{false, true} {
			own, hooks := must(e.Twin(e.DB).Begin(e.Ctx))(e.env), 0
			ctx, committed := e.PGX.Join(e.Ctx, own)
			e.Must(e.store.Tx(ctx, func(ctx context.Context, tx *native.Tx) error {
				tx.AfterCommit(func(context.Context) { hooks++ })
				again, _ := e.PGX.Join(e.Ctx, tx.PGX())
				return errors.Join(errorOf(tx.Tills.AddCoins(ctx, 1, 1)), errorOf(e.q.AddNote(again, nativedb.AddNoteParams{ID: int64(id)})))
			}))
			prepared := must(e.Runner.PrepareContext(ctx, addNote))(e.env)
			e.Must(errors.Join(errorOf(prepared.ExecContext(e.Ctx, 10+id)), prepared.Close()))
			if commits {
				e.Must(own.Commit(e.Ctx))
				committed()
			} else {
				e.Must(own.Rollback(e.Ctx))
			}
			require.Equal(e, id, hooks)
			require.Error(e, errorOf(e.q.AddNote(ctx, nativedb.AddNoteParams{ID: 5})), "the transaction is over")
		}
		require.Equal(e, [][]int64{{1, 11}, {1}}, [][]int64{e.notes(), {e.coins()}})
	})
}

func TestOpenPgxRowsDoNotKeepACancelledDosLocks(t *testing.T) {
	onNative(t, nativeTargets, func(e *nativeEnv) {
		ctx, cancel := context.WithCancel(e.Ctx)
		defer cancel()
		err := e.PGX.Do(ctx, func(ctx context.Context, tx *pgxtx.Tx) error {
			must(e.store.Tills.AddCoins(ctx, 1, 1))(e.env)
			rows := must(tx.Query(ctx, "SELECT generate_series(1, 3)"))(e.env)
			require.True(e, rows.Next())
			cancel()
			e.Await("the row is free", func() bool { return !e.IsLocked("SELECT * FROM tills") })
			require.False(e, rows.Next())
			require.ErrorIs(e, rows.Err(), context.Canceled, "the rows must not seem complete")
			return nil
		})
		require.ErrorIs(e, err, context.Canceled)
		require.Zero(e, e.coins())
	})
}

type scanFunc func()

func (f scanFunc) Scan(any) error { f(); return nil }

func TestAScannerThatPanicsOrStallsInsidePgxCostsThePoolNothing(t *testing.T) {
	onNative(t, nativeTargets, func(e *nativeEnv) {
		e.LimitPool(1)
		e.rebind()
		scanning := func(ctx context.Context, scan scanFunc) error {
			return e.PGX.Do(ctx, func(ctx context.Context, tx *pgxtx.Tx) error {
				must(e.store.Tills.AddCoins(ctx, 1, 100))(e.env)
				return tx.QueryRow(ctx, "SELECT 1").Scan(scan)
			})
		}
		boom := scanFunc(func() { panic("boom") })
		require.PanicsWithValue(e, "boom", func() { _ = scanning(e.Ctx, boom) })
		require.PanicsWithValue(e, "boom", func() { _ = e.PGX.QueryRow(e.Ctx, "SELECT 1").Scan(boom) })

		ctx, cancel := context.WithCancel(e.Ctx)
		stall := harness.NewGate()
		stalled := harness.Go(func() error { return scanning(ctx, stall.Pass) })
		<-stall.Reached
		cancel()
		require.EqualValues(e, 1, must(e.store.Tills.AddCoins(e.Ctx, 1, 1))(e.env))
		stall.Open()
		require.ErrorIs(e, stalled(), context.Canceled)
	})
}

func TestAPackageForPgxSaysSoOnDatabaseSQL(t *testing.T) {
	harness.On(t, harness.Standard(harness.Plain), func(e *env) {
		store := native.New(e.Runner)
		require.ErrorContains(e, errorOf(store.Tills.Get(e.Ctx, 1)), "tills was generated with `driver: pgx`, but the runner is on database/sql")
		require.ErrorContains(e, errorOf(store.Tills.Update(e.Ctx, native.Till{})), "pgxtx.New")
		require.ErrorContains(e, errorOf(store.Queries.LongestNotice(e.Ctx)), "pgxtx.New")
		require.ErrorContains(e, store.Tx(e.Ctx, func(ctx context.Context, tx *native.Tx) error {
			_, _ = tx.PGX().Exec(ctx, "SELECT 1")
			return nil
		}), "pgxtx.New")
	})
}

package interleave

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	core "github.com/sqlock/sqlock/internal/explore"
	"github.com/sqlock/sqlock/internal/explore/arena"
	"github.com/sqlock/sqlock/pgxtest"
	"github.com/sqlock/sqlock/pgxtx"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/sqlocktest"
	"github.com/sqlock/sqlock/tests/lab/gen/live"
	"github.com/sqlock/sqlock/tests/lab/stay"
)

// A write is one use of a repository on row 1. n tells the actors apart. It returns what its caller gets to see.
type write func(ctx context.Context, s *live.Store, n int64) (seen any, _ error)

// meterWrites are on a table with a version and with combine.
func meterWrites() map[string]write {
	columns := live.MeterColumns
	see := func(m live.Meter, err error) (any, error) { return fmt.Sprint(m.Note, m.Amount, m.Version), err }
	fresh := func(n int64) live.InsertMeterParams {
		day := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
		return live.InsertMeterParams{ID: 1, Note: fmt.Sprint("new", n), Taken: day, Due: day, Terms: stay.Details{}}
	}
	marked := func(m live.Meter, n int64) live.Meter { m.Note += fmt.Sprint(n); return m }
	afterGet := func(then func(context.Context, *live.Store, live.Meter, int64) (any, error)) write {
		return func(ctx context.Context, s *live.Store, n int64) (any, error) {
			m, err := s.Meters.Get(ctx, 1)
			if err != nil {
				return nil, err
			}
			return then(ctx, s, m, n)
		}
	}
	setNote := func(ctx context.Context, s *live.Store, m live.Meter, n int64) (any, error) {
		return see(s.Meters.Patch(ctx, 1, columns.Note.To(marked(m, n).Note)))
	}
	return map[string]write{
		"Insert": func(ctx context.Context, s *live.Store, n int64) (any, error) {
			return see(s.Meters.Insert(ctx, fresh(n)))
		},
		"Put": func(ctx context.Context, s *live.Store, n int64) (any, error) {
			return see(s.Meters.Put(ctx, fresh(n)))
		},
		"GetOrInsert": func(ctx context.Context, s *live.Store, n int64) (any, error) {
			m, created, err := s.Meters.GetOrInsert(ctx, fresh(n))
			return fmt.Sprint(m.Note, created), err
		},
		"Add": func(ctx context.Context, s *live.Store, _ int64) (any, error) { return s.Meters.AddAmount(ctx, 1, "1") },
		"Patch": func(ctx context.Context, s *live.Store, n int64) (any, error) {
			return see(s.Meters.Patch(ctx, 1, columns.Note.Is("a"), columns.Note.To(fmt.Sprint(n))))
		},
		"Modify": func(ctx context.Context, s *live.Store, n int64) (any, error) {
			return see(s.Meters.Modify(ctx, 1, func(m *live.Meter) error { *m = marked(*m, n); return nil }))
		},
		"Update": afterGet(func(ctx context.Context, s *live.Store, m live.Meter, n int64) (any, error) {
			return see(s.Meters.Update(ctx, marked(m, n)))
		}),
		"Delete": afterGet(func(ctx context.Context, s *live.Store, m live.Meter, _ int64) (any, error) {
			return m.Note, s.Meters.Delete(ctx, m)
		}),
		"Get and To": transaction(func(ctx context.Context, s *live.Store, _ *live.Tx, n int64) (any, error) {
			return afterGet(setNote)(ctx, s, n)
		}),
		"Lock": transaction(func(ctx context.Context, s *live.Store, tx *live.Tx, n int64) (any, error) {
			m, err := tx.Meters.Lock(ctx, 1)
			if err != nil {
				return nil, err
			}
			return setNote(ctx, s, m, n)
		}),
		"CombinedTx": func(ctx context.Context, s *live.Store, n int64) (seen any, _ error) {
			err := s.CombinedTx(ctx, live.CombinedKeys{Meters: []int64{1}}, func(tx *live.CombinedTx) (err error) {
				seen, err = see(tx.Meters.Modify(1, func(m *live.Meter) error { *m = marked(*m, n); return nil }))
				return err
			})
			return seen, err
		},
	}
}

func transaction(work func(context.Context, *live.Store, *live.Tx, int64) (any, error)) write {
	return func(ctx context.Context, s *live.Store, n int64) (seen any, _ error) {
		err := s.Tx(ctx, func(ctx context.Context, tx *live.Tx) (err error) {
			seen, err = work(ctx, s, tx, n)
			return err
		})
		return seen, err
	}
}

// markWrites are on a table with a further key and no version.
func markWrites() map[string]write {
	columns := live.MarkColumns
	see := func(m live.Mark, err error) (any, error) { return fmt.Sprint(m.ID, m.Token, m.Hits), err }
	seeAll := func(marks []live.Mark, err error) (any, error) {
		if len(marks) == 0 {
			return "none", err
		}
		return see(marks[0], err)
	}
	double := func(n int64) func(*live.Mark) error {
		return func(m *live.Mark) error { m.Hits = 2*m.Hits + n; return nil }
	}
	fresh := live.InsertMarkParams{ID: 1, Token: "a"}
	return map[string]write{
		"InsertMany": func(ctx context.Context, s *live.Store, _ int64) (any, error) {
			return seeAll(s.Marks.InsertMany(ctx, []live.InsertMarkParams{fresh}))
		},
		"Put": func(ctx context.Context, s *live.Store, _ int64) (any, error) {
			return see(s.Marks.Put(ctx, fresh, columns.Hits.Add(1)))
		},
		"Put by token": func(ctx context.Context, s *live.Store, n int64) (any, error) {
			return see(s.Marks.ByToken.Put(ctx, live.InsertMarkParams{ID: 10 + n, Token: "a"}, columns.Hits.Add(1)))
		},
		"GetOrInsert by token": func(ctx context.Context, s *live.Store, n int64) (any, error) {
			m, created, err := s.Marks.ByToken.GetOrInsert(ctx, live.InsertMarkParams{ID: 10 + n, Token: "a"})
			return fmt.Sprint(m.ID, created), err
		},
		"Add": func(ctx context.Context, s *live.Store, _ int64) (any, error) { return s.Marks.AddHits(ctx, 1, 1) },
		"PatchMany": func(ctx context.Context, s *live.Store, n int64) (any, error) {
			return seeAll(s.Marks.PatchMany(ctx, []int64{1}, columns.Token.To(fmt.Sprint("b", n))))
		},
		"Modify": func(ctx context.Context, s *live.Store, n int64) (any, error) {
			return see(s.Marks.Modify(ctx, 1, double(n)))
		},
		"Modify by token": func(ctx context.Context, s *live.Store, n int64) (any, error) {
			return see(s.Marks.ByToken.Modify(ctx, "a", double(n)))
		},
		"CompareAndSwap": func(ctx context.Context, s *live.Store, n int64) (any, error) {
			old, err := s.Marks.Get(ctx, 1)
			if err != nil {
				return nil, err
			}
			changed := old
			changed.Hits = 2*old.Hits + n
			stored, err := s.Marks.CompareAndSwap(ctx, old, changed)
			return stored.Hits, err
		},
		"DeleteByKey": func(ctx context.Context, s *live.Store, _ int64) (any, error) {
			return nil, s.Marks.DeleteByKey(ctx, 1, columns.Hits.Is(0))
		},
		"Delete by token": func(ctx context.Context, s *live.Store, _ int64) (any, error) {
			return nil, s.Marks.ByToken.DeleteByKey(ctx, "a")
		},
		"Claim": func(ctx context.Context, s *live.Store, _ int64) (any, error) {
			marks, err := s.Marks.ClaimUnseen(ctx, 1)
			if err == nil && len(marks) == 0 { // It passes over a row that is locked.
				err = sqlock.ErrLocked
			}
			return seeAll(marks, err)
		},
	}
}

// A bench is the tables of live.yaml on one kind of pool.
type bench[DB any] struct {
	site
	server    sqlocktest.Server[DB]
	newRunner func(context.Context, DB) (*retry.Runner, error)
	run       func(context.Context, DB, string) error
	// aside is a pool on the same database, whose statements are no steps.
	aside *sql.DB
}

func (s site) standardBench() bench[*sql.DB] {
	return bench[*sql.DB]{
		site: s, server: sqlocktest.OnSQL(s.Driver, s.server.DSN),
		newRunner: func(ctx context.Context, db *sql.DB) (*retry.Runner, error) {
			return retry.New(ctx, db, retry.Config{})
		},
		run: func(ctx context.Context, db *sql.DB, text string) error { return script(text)(ctx, db) },
	}
}

func (s site) nativeBench() bench[*pgxpool.Pool] {
	return bench[*pgxpool.Pool]{
		site: s, server: pgxtest.OnPool(s.server.DSN),
		newRunner: func(ctx context.Context, pool *pgxpool.Pool) (*retry.Runner, error) {
			runner, err := pgxtx.New(ctx, pool, retry.Config{})
			if err != nil {
				return nil, err
			}
			return runner.Runner, nil
		},
		run: func(ctx context.Context, pool *pgxpool.Pool, text string) error {
			_, err := pool.Exec(ctx, text)
			return err
		},
	}
}

func (b bench[DB]) script(text string) func(context.Context, DB) error {
	return func(ctx context.Context, db DB) error { return b.run(ctx, db, text) }
}

func (b bench[DB]) schema(hasTriggers bool) string {
	tables, err := os.ReadFile("../lab/live/" + b.site.server.Engine() + "/live.sql")
	require.NoError(b, err)
	schema := string(tables) + "CREATE TABLE seen (what text); CREATE TABLE firings (what text);"
	for _, table := range map[bool][]string{true: {"meters", "marks"}}[hasTriggers] {
		for _, event := range []string{"INSERT", "UPDATE", "DELETE"} {
			schema += fmt.Sprintf(b.pick(
				`CREATE FUNCTION %[1]s_%[2]s() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO firings VALUES (''%[2]s''); RETURN NULL; END';
				CREATE TRIGGER %[1]s_%[2]s AFTER %[2]s ON %[1]s FOR EACH ROW EXECUTE FUNCTION %[1]s_%[2]s();`,
				"CREATE TRIGGER %[1]s_%[2]s AFTER %[2]s ON %[1]s FOR EACH ROW INSERT INTO firings VALUES ('%[2]s');"), table, event)
		}
	}
	return schema
}

func (b bench[DB]) firstRow(table string) string {
	if table == "marks" {
		return "INSERT INTO marks (id, token) VALUES (1, 'a')"
	}
	return "INSERT INTO meters VALUES (1, 'a', '2030-01-01', '2030-01-01', 0, 0, 0, '{}', " + b.pick("'1 s'", "1") + ", 1)"
}

// scenario has each actor store what it has seen, so that the comparison covers results too.
func (b bench[DB]) scenario(setup string, writes ...write) sqlocktest.Scenario[DB] {
	one := sqlocktest.Scenario[DB]{Server: b.server}
	if setup != "" {
		one.Setup = b.script(setup)
	}
	for i, w := range writes {
		var store *live.Store
		one.Actors = append(one.Actors, func(ctx context.Context, db DB) error {
			if store == nil { // It is kept, as a service keeps it.
				runner, err := b.newRunner(ctx, db)
				if err != nil {
					return err
				}
				store = live.New(runner)
			}
			seen, err := w(ctx, store, int64(i+1))
			if errors.Is(err, sqlock.ErrNotFound) || errors.Is(err, sqlock.ErrCondition) { // These are results, and no excuse.
				seen, err = "refused", nil
			}
			if err != nil {
				return err
			}
			return script(fmt.Sprintf("INSERT INTO seen VALUES ('%d: %v')", i, seen))(ctx, b.aside)
		})
	}
	return one
}

// migrate returns one database for many scenarios, since making it takes longer than most of them do.
func (b *bench[DB]) migrate(hasTriggers bool) *arena.Database {
	database, err := core.Migrate(b.Context(), core.Scenario[DB]{Server: b.server, Schema: b.script(b.schema(hasTriggers))})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, database.Drop(context.Background())) })
	b.aside, err = b.server.OpenOwn(database.Place)
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, b.aside.Close()) })
	return database
}

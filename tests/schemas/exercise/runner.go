package exercise

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"regexp"
	"testing"

	_ "github.com/go-sql-driver/mysql" // A driver.
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib" // A driver.
	_ "github.com/lib/pq"              // A driver.
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/pgxtx"
	"github.com/sqlock/sqlock/retry"
)

// Native is the driver's name for pgx without database/sql.
const Native = "pgxtx"

// The environment variables that name the database.
const (
	DriverVariable = "SQLOCK_EXERCISE_DRIVER"
	DSNVariable    = "SQLOCK_EXERCISE_DSN"
)

// revised matches the end of a statement for a table whose types are not the described ones.
var revised = regexp.MustCompile(` /\* \d+ \*/$`)

// NewRunner returns a runner whose statements must all prepare.
func NewRunner(t *testing.T) *retry.Runner {
	if os.Getenv(DriverVariable) == Native {
		return newNativeRunner(t)
	}
	plain, err := sql.Open(os.Getenv(DriverVariable), os.Getenv(DSNVariable))
	require.NoError(t, err)
	seen := map[string]bool{}
	db := sql.OpenDB(preparing{plain.Driver(), os.Getenv(DSNVariable), func(query string, err error) {
		if seen[query] = true; err != nil {
			t.Errorf("%s\n\t%v", query, err)
		}
		if revised.MatchString(query) {
			t.Errorf("%s\n\tthe catalog has other column types than the generator read from the same schema", query)
		}
	}})
	t.Cleanup(func() {
		fmt.Println(len(seen), "statements prepared")
		require.NoError(t, errors.Join(db.Close(), plain.Close()))
	})
	runner, err := retry.New(t.Context(), db, retry.Config{NoPreparedStatements: true})
	require.NoError(t, err)
	return runner
}

func newNativeRunner(t *testing.T) *retry.Runner {
	config, err := pgxpool.ParseConfig(os.Getenv(DSNVariable))
	require.NoError(t, err)
	tracer := &prepareTracer{t: t}
	config.ConnConfig.Tracer, config.AfterConnect = tracer, registerEnums
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() {
		fmt.Println(tracer.prepared, "statements prepared")
		pool.Close()
	})
	runner, err := pgxtx.New(t.Context(), pool, retry.Config{})
	require.NoError(t, err)
	return runner.Runner
}

// registerEnums does what pgx requires of any program that has an array of an enum.
func registerEnums(ctx context.Context, conn *pgx.Conn) error {
	rows, _ := conn.Query(ctx, "SELECT unnest(ARRAY[oid, typarray])::regtype::text FROM pg_type WHERE typtype = 'e'")
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	for _, name := range names {
		loaded, err := conn.LoadType(ctx, name)
		if err != nil {
			return err
		}
		conn.TypeMap().RegisterType(loaded)
	}
	return nil
}

// A prepareTracer fails the test for a statement that does not prepare.
type prepareTracer struct {
	t        *testing.T
	query    string
	prepared int
}

func (*prepareTracer) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

func (*prepareTracer) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

func (p *prepareTracer) TracePrepareStart(ctx context.Context, _ *pgx.Conn, data pgx.TracePrepareStartData) context.Context {
	p.query = data.SQL
	return ctx
}

func (p *prepareTracer) TracePrepareEnd(_ context.Context, _ *pgx.Conn, data pgx.TracePrepareEndData) {
	p.prepared++
	if data.Err != nil {
		p.t.Errorf("%s\n\t%v", p.query, data.Err)
	}
}

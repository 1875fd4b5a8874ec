package suite

import (
	"context"
	"database/sql"
	"net"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/lib/pq"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/pgxtx"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

// A tunnel is a custom dialer. Like those of cloud proxies and of SSH, it hides the system's sockets.
type tunnel struct {
	// deadlines counts the calls that set or clear a deadline.
	deadlines atomic.Int64

	mu     sync.Mutex
	opened []weak.Pointer[tunnelled]
}

type tunnelled struct {
	net.Conn
	through *tunnel
}

func (c *tunnelled) SetDeadline(at time.Time) error {
	c.through.deadlines.Add(1)
	return c.Conn.SetDeadline(at)
}

func (c *tunnelled) SetReadDeadline(at time.Time) error {
	c.through.deadlines.Add(1)
	return c.Conn.SetReadDeadline(at)
}

func (c *tunnelled) SetWriteDeadline(at time.Time) error {
	c.through.deadlines.Add(1)
	return c.Conn.SetWriteDeadline(at)
}

func (t *tunnel) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	conn := &tunnelled{Conn: socket, through: t}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.opened = append(t.opened, weak.Make(conn))
	return conn, nil
}

func (t *tunnel) Dial(network, address string) (net.Conn, error) {
	return t.DialContext(context.Background(), network, address)
}

func (t *tunnel) DialTimeout(network, address string, _ time.Duration) (net.Conn, error) {
	return t.Dial(network, address)
}

// hasLostAll reports whether nothing refers any more to the first n of the tunnel's connections.
func (t *tunnel) hasLostAll(n int) bool {
	runtime.GC()
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.opened) >= n && !slices.ContainsFunc(t.opened[:n], func(c weak.Pointer[tunnelled]) bool { return c.Value() != nil })
}

// open returns repositories on a pool of the target's driver, and a function that closes that pool's idle connections.
func (t *tunnel) open(e *env) (_ *lab.Store, closeIdle func()) {
	var db *sql.DB
	switch e.Driver {
	case "postgres":
		connector := must(pq.NewConnector(e.Database.DSN))(e)
		connector.Dialer(t)
		db = sql.OpenDB(connector)
	case "mysql":
		config := must(mysql.ParseDSN(e.Database.DSN))(e)
		config.DialFunc = t.DialContext
		db = sql.OpenDB(must(mysql.NewConnector(config))(e))
	default:
		config := must(pgxpool.ParseConfig(e.Database.DSN))(e)
		config.ConnConfig.DialFunc = t.DialContext
		if e.Native {
			pool := must(pgxpool.NewWithConfig(e.Ctx, config))(e)
			e.Cleanup(pool.Close)
			return lab.New(must(pgxtx.New(e.Ctx, pool, retry.Config{}))(e).Runner), pool.Reset
		}
		db = stdlib.OpenDB(*config.ConnConfig)
	}
	e.Cleanup(func() { db.Close() })
	return lab.New(must(retry.New(e.Ctx, db, retry.Config{}))(e)), func() {
		db.SetMaxIdleConns(0)
		db.SetMaxIdleConns(1)
	}
}

// churn opens and closes connections until sqlock has looked for closed ones, and has let go of the first few.
// How soon it looks depends on how many were open when it last did.
func churn(e *env) {
	const few, most = 10, 3000
	var through tunnel
	store, closeIdle := through.open(e)
	for n := 0; !through.hasLostAll(few); n += few {
		require.Less(e, n, most, "closed connections stay in memory")
		for range few {
			must(store.Accounts.Get(e.Ctx, 1))(e)
			closeIdle()
		}
	}
}

// A deadline may belong to a write that is under way, as with the MySQL driver's writeTimeout.
func TestACustomDialersClosedConnectionsAreForgottenWithNoChangeToDeadlines(t *testing.T) {
	harness.On(t, harness.Direct(harness.Plain), func(e *env) {
		e.Accounts(1)
		var watched tunnel
		store, _ := watched.open(e)
		must(store.Accounts.Get(e.Ctx, 1))(e)
		before := watched.deadlines.Load()
		churn(e)
		require.Equal(e, before, watched.deadlines.Load())
	})
}

func TestStatementsStayPreparedOnMySQLBehindACustomDialer(t *testing.T) {
	harness.On(t, innoDBTargets, func(e *env) {
		e.Accounts(1)
		var watched tunnel
		store, _ := watched.open(e)
		prepares := func() (n int64) {
			e.Must(store.Tx(e.Ctx, func(ctx context.Context, tx *lab.Tx) error {
				must(tx.Accounts.Get(ctx, 1))(e)
				return tx.QueryRowContext(ctx, "SHOW SESSION STATUS LIKE 'Com_stmt_prepare'").Scan(new(string), &n)
			}))
			return n
		}
		before := prepares()
		churn(e)
		require.Equal(e, before, prepares())
	})
}

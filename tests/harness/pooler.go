package harness

import (
	"context"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/tests/servers"
)

// PooledTargets is each PostgreSQL driver behind PgBouncer, with a plain DSN.
var PooledTargets = []Target{
	{Name: "pgbouncer-pq", Dialect: sqlock.PostgreSQL, Driver: "postgres", Pooled: true},
	{Name: "pgbouncer-pgx", Dialect: sqlock.PostgreSQL, Driver: "pgx", Pooled: true},
	{Name: "pgbouncer-pgxtx", Dialect: sqlock.PostgreSQL, Driver: "pgx", Native: true, Pooled: true},
}

func throughPooler() bool { return os.Getenv("SQLOCK_TEST_PGBOUNCER") == "true" }

// StartPgBouncer starts a pooler that lasts as long as the test, and returns the server as reached through it.
func StartPgBouncer(t *testing.T, server scratch.Server, size int) scratch.Server {
	t.Helper()
	program, err := pgBouncer()
	if err != nil {
		Missing(t, err.Error())
	}
	pooler, err := servers.StartPgBouncer(t.Context(), program, server, size)
	require.NoError(t, err)
	Remember(t, pooler)
	return pooler.Server
}

// sharedPooler is in front of the shared server, for all of a package's tests.
var sharedPooler struct {
	sync.Mutex
	server *servers.Server
}

// throughPgBouncer returns the test's database as reached through a pooler.
func (e *Env) throughPgBouncer(server scratch.Server) scratch.Server {
	if server.DSN != os.Getenv(scratch.Variable(server.Dialect)) {
		return StartPgBouncer(e.T, e.Database.Server, poolerSize)
	}
	front, err := sharedPgBouncer(e.T).Using(e.Database.Name)
	e.Must(err)
	return front
}

const poolerSize = 3 * poolSize

// sharedPgBouncer starts the pooler on first use.
func sharedPgBouncer(t *testing.T) *servers.Server {
	sharedPooler.Lock()
	defer sharedPooler.Unlock()
	if sharedPooler.server == nil {
		program, err := pgBouncer()
		if err != nil {
			Missing(t, err.Error())
		}
		pooler, err := servers.StartPgBouncer(context.Background(), program, Server(t, sqlock.PostgreSQL), poolerSize)
		require.NoError(t, err)
		Keep(pooler)
		sharedPooler.server = pooler
	}
	return sharedPooler.server
}

var pgBouncer = sync.OnceValues(func() (servers.Program, error) { return servers.PgBouncer.Get(context.Background()) })

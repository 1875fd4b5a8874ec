package harness

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/tests/servers"
)

var schemas = []string{scratch.ShopSchema, "tests/lab/schema", "tests/lab/only", "tests/lab/books"}

// databases keeps a database for each server between tests, since emptying one
// is much quicker than making one.
var databases = struct {
	sync.Mutex
	idle map[scratch.Server]*scratch.Database
	all  map[*scratch.Database]bool
	own  map[*servers.Server]bool
}{idle: map[scratch.Server]*scratch.Database{}, all: map[*scratch.Database]bool{}, own: map[*servers.Server]bool{}}

// changing is shared while a database is made or dropped, so that the servers work side by side and Ctrl-C leaves none behind.
var changing sync.RWMutex

// Keep removes a server when the package's tests end, or on Ctrl-C.
func Keep(server *servers.Server) {
	databases.Lock()
	defer databases.Unlock()
	databases.own[server] = true
}

// Remember removes a server when the test ends, or on Ctrl-C.
func Remember(t *testing.T, server *servers.Server) {
	Keep(server)
	t.Cleanup(func() {
		databases.Lock()
		defer databases.Unlock()
		delete(databases.own, server)
		require.NoError(t, server.Remove())
	})
}

// Main runs a package's tests and drops their databases, also on Ctrl-C.
func Main(m *testing.M) {
	_ = mysql.SetLogger(log.New(io.Discard, "", 0)) // It logs each connection that a test breaks.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-interrupts
		exit(1)
	}()
	exit(m.Run())
}

func exit(code int) {
	changing.Lock() // For good: no test may make another.
	databases.Lock()
	for database := range databases.all {
		if err := database.Drop(); err != nil {
			fmt.Fprintln(os.Stderr, "dropping", database.Name, err)
			code = 1
		}
	}
	for server := range databases.own {
		_ = server.Remove()
	}
	os.Exit(code)
}

func takeDatabase(server scratch.Server) (*scratch.Database, error) {
	databases.Lock()
	database := databases.idle[server]
	delete(databases.idle, server)
	databases.Unlock()
	if database != nil {
		return database, nil
	}
	changing.RLock()
	defer changing.RUnlock()
	database, err := server.Create(context.Background(), schemas...)
	if err != nil {
		return nil, err
	}
	databases.Lock()
	defer databases.Unlock()
	databases.all[database] = true
	return database, nil
}

func keepDatabase(server scratch.Server, database *scratch.Database) {
	databases.Lock()
	defer databases.Unlock()
	databases.idle[server] = database
}

func dropDatabase(database *scratch.Database) error {
	changing.RLock()
	defer changing.RUnlock()
	databases.Lock()
	delete(databases.all, database)
	databases.Unlock()
	return database.Drop()
}

// empty deletes all rows, children before their parents.
func (e *Env) empty() {
	if e.SQLite() {
		e.emptyFile()
		return
	}
	list := "SELECT CONCAT('`', table_name, '`') FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name <> 'sqlock_locks' ORDER BY table_name = 'products'"
	if e.Postgres() {
		list = "SELECT relid::regclass::text FROM pg_stat_user_tables ORDER BY relname = 'products'"
	}
	script := ""
	for _, table := range Column[string](e, e.Other, list) {
		script += "DELETE FROM " + table + ";"
	}
	if e.Postgres() { // A new connection would cost a process, and lib/pq takes a script on any.
		e.Exec(e.Other, script)
		return
	}
	e.Must(e.Database.Run(e.Ctx, "BEGIN;"+script+"COMMIT"))
}

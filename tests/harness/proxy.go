package harness

import (
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/retry"
	"github.com/sqlock/sqlock/tests/proxy"
)

// ThroughProxy puts a proxy between the server and DB, Runner and the stores.
func (e *Env) ThroughProxy(config retry.Config) *proxy.Proxy {
	p, err := proxy.Start(e.Address(e.Front))
	e.Must(err)
	e.Cleanup(p.Close)
	p.ToPooler.Store(e.Pooled)
	e.DB = e.Pool(e.At(p.Address()))
	e.Cleanup(func() { p.Set(nil) })
	e.Use(config)
	return p
}

// Address returns a server's host and port.
func (e *Env) Address(server scratch.Server) string {
	e.NotOnSQLite("there is no network")
	if e.Postgres() {
		config, err := pgconn.ParseConfig(server.DSN)
		e.Must(err)
		if !strings.HasPrefix(config.Host, "/") {
			return net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
		}
	} else {
		config, err := mysql.ParseDSN(server.DSN)
		if e.Must(err); config.Net == "tcp" {
			return config.Addr
		}
	}
	Missing(e.T, "this test needs a DSN with a TCP address")
	return ""
}

// At returns the test's database as reached at another address, without TLS.
func (e *Env) At(address string) scratch.Server {
	server := e.Front
	if e.Postgres() {
		config, err := pgconn.ParseConfig(server.DSN)
		e.Must(err)
		server.DSN = (&url.URL{Scheme: "postgres", User: url.UserPassword(config.User, config.Password), Host: address, Path: config.Database, RawQuery: "sslmode=disable"}).String()
		return server
	}
	config, err := mysql.ParseDSN(server.DSN)
	e.Must(err)
	config.Addr, config.TLSConfig = address, ""
	server.DSN = config.FormatDSN()
	return server
}

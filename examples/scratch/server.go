// Package scratch makes throwaway databases on the servers that the environment
// names, for the examples and the tests. It touches no other database.
package scratch

import (
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/go-sql-driver/mysql"
	_ "github.com/lib/pq" // The driver named postgres.

	"github.com/sqlock/sqlock"
)

// Dialects are the kinds of server, in the order in which they are reported.
var Dialects = []sqlock.Dialect{sqlock.PostgreSQL, sqlock.MySQL, sqlock.MariaDB}

// Variable returns the environment variable that holds a dialect's DSN.
func Variable(dialect sqlock.Dialect) string {
	return "SQLOCK_" + strings.ToUpper(string(dialect)) + "_DSN"
}

// A Server is where databases can be made.
type Server struct {
	Dialect sqlock.Dialect
	DSN     string
}

// Servers returns those that the environment names. None is an error.
func Servers() ([]Server, error) {
	var servers []Server
	for _, dialect := range Dialects {
		if dsn := os.Getenv(Variable(dialect)); dsn != "" {
			servers = append(servers, Server{dialect, dsn})
		}
	}
	if len(servers) == 0 {
		return nil, fmt.Errorf("there is no server: use `make demo` or `make test`, or set %s, %s or %s",
			Variable(sqlock.PostgreSQL), Variable(sqlock.MySQL), Variable(sqlock.MariaDB))
	}
	return servers, nil
}

// Engine returns sqlc's name for the server's engine.
func (s Server) Engine() string {
	if s.Dialect == sqlock.MariaDB {
		return "mysql"
	}
	return string(s.Dialect)
}

// Driver returns the name of the usual driver for the server.
func (s Server) Driver() string {
	switch s.Dialect {
	case sqlock.SQLite:
		return sqliteDriver()
	case sqlock.PostgreSQL:
		return "postgres"
	}
	return "mysql"
}

// Open returns a pool on the usual driver.
func (s Server) Open() (*sql.DB, error) { return sql.Open(s.Driver(), s.DSN) }

// With returns the server with driver settings, each written name=value.
func (s Server) With(settings ...string) Server {
	for _, setting := range settings {
		switch {
		case s.Dialect == sqlock.PostgreSQL && !s.isURL():
			s.DSN += " " + setting
		case strings.Contains(s.DSN[strings.LastIndex(s.DSN, "/")+1:], "?"):
			s.DSN += "&" + setting
		default:
			s.DSN += "?" + setting
		}
	}
	return s
}

func (s Server) isURL() bool { return strings.Contains(s.DSN, "://") }

// Using returns the server with another database selected.
func (s Server) Using(database string) (Server, error) {
	switch {
	case s.Dialect == sqlock.SQLite:
		return s.usingFile(database), nil
	case s.Dialect != sqlock.PostgreSQL:
		config, err := mysql.ParseDSN(s.DSN)
		if err != nil {
			return s, err
		}
		config.DBName, config.ParseTime = database, true
		s.DSN = config.FormatDSN()
	case s.isURL():
		address, err := url.Parse(s.DSN)
		if err != nil {
			return s, err
		}
		query := address.Query()
		query.Del("dbname")
		address.Path, address.RawQuery = "/"+database, query.Encode()
		s.DSN = address.String()
	default:
		s = s.With("dbname=" + database)
	}
	return s, nil
}

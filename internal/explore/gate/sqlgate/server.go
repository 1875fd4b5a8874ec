// Package sqlgate puts a gate in front of any database/sql driver.
package sqlgate

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/internal/backend/driverconn"
	"github.com/sqlock/sqlock/internal/explore/gate"
)

// keptConnections is more than an actor is likely to use. A connection that was closed would have to be made again in each schedule.
const keptConnections = 16

// A Server is the arguments of sql.Open.
type Server struct{ Driver, DSN string }

// OpenOwn implements gate.Server.
func (s Server) OpenOwn(at gate.Place) (*sql.DB, error) { return sql.Open(s.Driver, dsnOf(s.DSN, at)) }

// OpenGated implements gate.Server.
func (s Server) OpenGated(_ context.Context, at gate.Place, through gate.Gate) (gate.Pool[*sql.DB], error) {
	plain, err := s.OpenOwn(at) // Only a sql.DB knows the driver of a name.
	if err != nil {
		return gate.Pool[*sql.DB]{}, err
	}
	defer plain.Close()
	db := sql.OpenDB(&connector{driver: plain.Driver(), dsn: dsnOf(s.DSN, at), at: at, gate: through})
	db.SetMaxIdleConns(keptConnections)
	return gate.Pool[*sql.DB]{DB: db, InUse: func() int { return db.Stats().InUse }, Close: func() { _ = db.Close() }}, nil
}

// dsnOf returns a DSN with another database. That has a name which needs no escapes.
func dsnOf(dsn string, at gate.Place) string {
	if at.Database == "" {
		return dsn
	}
	if !at.Postgres {
		slash := strings.LastIndex(dsn, "/") + 1
		_, settings, _ := strings.Cut(dsn[slash:], "?")
		return dsn[:slash] + at.Database + "?" + settings
	}
	address, err := url.Parse(dsn)
	if err != nil || address.Scheme == "" {
		return dsn + " dbname=" + at.Database // The last one counts.
	}
	settings := address.Query()
	settings.Del("dbname")
	settings.Del("database")
	address.Path, address.RawPath, address.RawQuery = "/"+at.Database, "", strings.ReplaceAll(settings.Encode(), "+", "%20")
	return address.String()
}

type connector struct {
	driver driver.Driver
	dsn    string
	at     gate.Place
	gate   gate.Gate
}

func (c *connector) Driver() driver.Driver { return c.driver }

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	opened, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	inner, ok := opened.(driverConn)
	if !ok {
		return nil, errors.Join(fmt.Errorf("the driver's %T has no methods that take a context", opened), opened.Close())
	}
	gated := &conn{inner: inner, gate: c.gate}
	if err := c.identify(ctx, gated); err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return gated, nil
}

func (c *connector) open(ctx context.Context) (driver.Conn, error) {
	opener, ok := c.driver.(driver.DriverContext)
	if !ok {
		return c.driver.Open(c.dsn)
	}
	own, err := opener.OpenConnector(c.dsn)
	if err != nil {
		return nil, err
	}
	return own.Connect(ctx)
}

func (c *connector) identify(ctx context.Context, gated *conn) error {
	question := "SELECT CONNECTION_ID()"
	if c.at.Postgres {
		question = "SELECT pg_backend_pid()"
	}
	answer, err := gated.query(ctx, question, nil)
	if err != nil {
		return err
	}
	row := []driver.Value{nil}
	if err := answer.Next(row); err != nil {
		return err
	}
	var number sql.NullString
	if err := number.Scan(row[0]); err != nil {
		return err
	}
	if gated.session, err = strconv.ParseInt(number.String, 10, 64); err != nil {
		return err
	}
	return gate.RequireDirect(driverconn.Inspect(gated.inner).ProcessID, gated.session)
}

// Package rowsonly makes an account such as services have: it may only read and write rows. MySQL shows it no triggers.
package rowsonly

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
)

// Create returns the database as the new account reaches it, and the script that drops the account.
// On MySQL the account may also use the databases whose names begin with this one's.
func Create(ctx context.Context, d *scratch.Database) (_ scratch.Server, drop string, _ error) {
	server, user, password := d.Server, "sqlock_"+strings.ToLower(rand.Text()[:12]), rand.Text()
	if d.Dialect == sqlock.PostgreSQL {
		address, err := url.Parse(server.DSN)
		if err != nil {
			return server, "", err
		}
		address.User = url.UserPassword(user, password)
		server.DSN = address.String()
		create := fmt.Sprintf("CREATE USER %s PASSWORD '%s' IN ROLE pg_read_all_data, pg_write_all_data", user, password)
		create += "; REVOKE CREATE ON SCHEMA public FROM PUBLIC" // Before version 15, anyone may create tables there.
		return server, "SET TRANSACTION READ WRITE; DROP USER " + user, d.Run(ctx, create)
	}
	config, err := mysql.ParseDSN(server.DSN)
	if err != nil {
		return server, "", err
	}
	config.User, config.Passwd = user, password
	server.DSN = config.FormatDSN()
	account := "'" + user + "'@'%'"
	create := fmt.Sprintf("CREATE USER %[1]s IDENTIFIED BY '%[2]s'; GRANT SELECT, INSERT, UPDATE, DELETE ON `%[3]s%%`.* TO %[1]s", account, password, d.Name)
	return server, "DROP USER " + account, d.Run(ctx, create)
}

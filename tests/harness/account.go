package harness

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/go-sql-driver/mysql"

	"github.com/sqlock/sqlock/examples/scratch"
)

// RowsOnlyAccount returns the test's MySQL or MariaDB database as reached by an account that
// may only read and write rows. The server shows it no triggers.
func (e *Env) RowsOnlyAccount() scratch.Server {
	config, err := mysql.ParseDSN(e.Database.DSN)
	e.Must(err)
	config.User, config.Passwd = e.Database.Name, rand.Text()
	account := "'" + config.User + "'@'%'"
	e.Alter(fmt.Sprintf("CREATE USER %[1]s IDENTIFIED BY '%[2]s'; GRANT SELECT, INSERT, UPDATE, DELETE ON * TO %[1]s", account, config.Passwd))
	e.Cleanup(func() { e.Must(e.Database.Run(context.WithoutCancel(e.Ctx), "DROP USER "+account)) })
	return scratch.Server{Dialect: e.Dialect, DSN: config.FormatDSN()}
}

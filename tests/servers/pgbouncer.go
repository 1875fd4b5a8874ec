package servers

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
)

// PgBouncer is the pooler.
var PgBouncer = Package{
	Name: "pgbouncer", programs: []string{"pgbouncer"}, accepts: says("PgBouncer"),
	folders: []string{"usr/sbin"}, debian: []string{"pgbouncer"}, command: "sudo apt-get install pgbouncer",
}

// StartPgBouncer runs a pooler in transaction mode, with up to size sessions for each
// database. It hands them out in turn, so that clients keep changing sessions.
// It gives each session the settings that lib/pq would, so those do not give it away.
func StartPgBouncer(ctx context.Context, program Program, server scratch.Server, size int) (*Server, error) {
	target, err := pgconn.ParseConfig(server.DSN)
	if err != nil {
		return nil, err
	}
	s := &Server{Server: scratch.Server{Dialect: sqlock.PostgreSQL}, program: program, password: rand.Text()}
	return s.start(ctx, func(s *Server, _ context.Context) error {
		s.DSN = fmt.Sprintf("postgres://client:%s@%s/%s?sslmode=disable", s.password, s.Address(), target.Database)
		s.args = []string{s.path("pgbouncer.ini")}
		if err := s.writeFile("users", fmt.Sprintf("\"client\" %q\n", s.password)); err != nil {
			return err
		}
		return s.writeFile("pgbouncer.ini", fmt.Sprintf(`[databases]
* = host=%s port=%d user=%s password='%s' client_encoding=UTF8 datestyle='ISO, MDY'
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = plain
auth_file = %s
pool_mode = transaction
default_pool_size = %d
max_client_conn = 500
server_round_robin = 1
ignore_startup_parameters = extra_float_digits
`, target.Host, target.Port, target.User, strings.ReplaceAll(target.Password, "'", "''"), s.Port, s.path("users"), size))
	}, nil)
}

package servers

import (
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/sqlock/sqlock"
)

// initialize makes the data folder, and sets the server's arguments and DSN.
// Locking stays at each server's defaults.
func (s *Server) initialize(ctx context.Context) error {
	if s.Dialect == sqlock.PostgreSQL {
		return s.initializePostgreSQL(ctx)
	}
	return s.initializeMySQL(ctx)
}

// durable reports whether commits are to wait for the disk, as they do by default. Otherwise
// they wait only for the operating system, which is much quicker and still survives a killed server.
func durable() bool { return os.Getenv("SQLOCK_DURABLE") == "true" }

func (s *Server) configurePostgreSQL() {
	s.DSN = fmt.Sprintf("postgres://postgres:%s@127.0.0.1:%d/postgres?sslmode=disable", s.password, s.Port)
	s.args = []string{
		"-D", s.path("data"), "-p", strconv.Itoa(s.Port),
		"-c", "listen_addresses=127.0.0.1", "-c", "unix_socket_directories=", "-c", "max_connections=300",
	}
	if !durable() {
		s.args = append(s.args, "-c", "fsync=off")
	}
}

func (s *Server) initializePostgreSQL(ctx context.Context) error {
	s.configurePostgreSQL()
	if err := s.writeFile("password", s.password); err != nil {
		return err
	}
	// Tests make thousands of connections, and with SCRAM each takes three times as long.
	return s.run(ctx, "initdb", "-D", s.path("data"), "-U", "postgres", "-E", "UTF8", "-A", "md5", "--pwfile", s.path("password"), "--no-sync")
}

// storageArguments are those that MySQL and MariaDB need both to make a data folder and to run on it.
func (s *Server) storageArguments() []string {
	args := []string{"--no-defaults", "--basedir=" + s.program.base(), "--datadir=" + s.path("data"), "--tmpdir=" + s.dir, "--innodb-use-native-aio=0"}
	if !durable() {
		args = append(args, "--innodb-flush-method=nosync", "--innodb-flush-log-at-trx-commit=2", "--sync-binlog=0", "--innodb-doublewrite=0", "--innodb-file-per-table=0")
	}
	return args
}

func (s *Server) configureMySQL() error {
	s.DSN = fmt.Sprintf("root:%s@tcp(127.0.0.1:%d)/", s.password, s.Port)
	s.args = append(s.storageArguments(), "--port="+strconv.Itoa(s.Port), "--bind-address=127.0.0.1", "--socket="+s.path("socket"),
		"--pid-file="+s.path("pid"), "--init-file="+s.path("init.sql"), "--max-connections=300", "--secure-file-priv="+s.dir,
		"--server-id="+strconv.Itoa(s.Port))

	// The script runs at each start, before any client can connect.
	script := "SET sql_log_bin = 0;\nALTER USER root@localhost IDENTIFIED BY '" + s.password + "';\n"
	if s.Dialect == sqlock.MySQL {
		s.args = append(s.args, "--mysqlx=OFF")
		if !durable() { // On a small machine these take time from the tests, and no test looks at them.
			s.args = append(s.args, "--innodb-log-writer-threads=OFF", "--performance-schema-instrument=memory/%=OFF", "--performance-schema-consumer-statements-digest=OFF")
		}
	} else {
		script = "SET wsrep_on = 0;\n" + script + "DELETE FROM mysql.global_priv WHERE Host <> 'localhost' OR User = '';\nFLUSH PRIVILEGES;\n"
	}
	return s.writeFile("init.sql", script)
}

func (s *Server) initializeMySQL(ctx context.Context) error {
	if err := s.configureMySQL(); err != nil {
		return err
	}
	if s.Dialect == sqlock.MySQL {
		return s.run(ctx, "mysqld", append(s.storageArguments(), "--initialize-insecure")...)
	}
	return s.run(ctx, "mariadb-install-db", append(s.storageArguments(), "--auth-root-authentication-method=normal", "--skip-test-db", "--force")...)
}

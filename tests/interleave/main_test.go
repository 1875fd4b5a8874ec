// Package interleave tests sqlocktest.Interleave on real servers.
package interleave

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/examples/scratch"
	"github.com/sqlock/sqlock/sqlocktest"
	"github.com/sqlock/sqlock/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type (
	actor    = func(context.Context, *sql.DB) error
	scenario = sqlocktest.Scenario[*sql.DB]
)

var (
	standardTargets = harness.Standard(harness.Plain)
	// oneEach has one driver for each server.
	oneEach = harness.OnDrivers(harness.Plain, "postgres", "mysql")

	errRefused = errors.New("refused")
)

// A site is a test on one target.
type site struct {
	*testing.T
	harness.Target
	server scratch.Server
}

func on(t *testing.T, targets []harness.Target, test func(s site)) {
	harness.Across(t, targets, func(t *testing.T, target harness.Target) {
		server := harness.Server(t, target.Dialect)
		if target.Dialect != sqlock.PostgreSQL {
			server = server.With("multiStatements=true", "parseTime=true")
		}
		test(site{t, target, server.With(target.Settings...)})
	})
}

func (s site) postgres() bool { return s.Dialect == sqlock.PostgreSQL }

func (s site) pick(postgres, mysql string) string {
	if s.postgres() {
		return postgres
	}
	return mysql
}

// sql gives a query with ? the server's placeholders.
func (s site) sql(query string) string {
	for n := 1; s.postgres() && strings.Contains(query, "?"); n++ {
		query = strings.Replace(query, "?", "$"+strconv.Itoa(n), 1)
	}
	return query
}

func script(text string) actor {
	return func(ctx context.Context, db *sql.DB) error {
		_, err := db.ExecContext(ctx, text)
		return err
	}
}

func (s site) scenario(schema string, actors ...actor) scenario {
	return scenario{Server: sqlocktest.OnSQL(s.Driver, s.server.DSN), Schema: script(schema), Actors: actors}
}

func explore[DB any](s site, scenario sqlocktest.Scenario[DB]) sqlocktest.Report {
	s.Helper()
	report, err := sqlocktest.Explore(s.Context(), scenario)
	require.NoError(s, err)
	return report
}

func requireSafe[DB any](s site, scenario sqlocktest.Scenario[DB]) sqlocktest.Report {
	s.Helper()
	report := explore(s, scenario)
	require.True(s, report.Failure == nil && report.Complete, "%v", report)
	return report
}

func requireRace[DB any](s site, scenario sqlocktest.Scenario[DB]) *sqlocktest.Failure {
	s.Helper()
	report := explore(s, scenario)
	require.NotNil(s, report.Failure, "%v", report)
	return report.Failure
}

// inTx returns an actor that commits unless work fails.
func inTx(level sql.IsolationLevel, work func(context.Context, *sql.Tx) error) actor {
	return func(ctx context.Context, db *sql.DB) error {
		tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: level})
		if err != nil {
			return err
		}
		if err := work(ctx, tx); err != nil {
			return errors.Join(err, tx.Rollback())
		}
		return tx.Commit()
	}
}

// statements returns an actor that runs these in one transaction.
func statements(texts ...string) actor {
	return inTx(sql.LevelDefault, func(ctx context.Context, tx *sql.Tx) error {
		for _, text := range texts {
			if _, err := tx.ExecContext(ctx, text); err != nil {
				return err
			}
		}
		return nil
	})
}

const accounts = "CREATE TABLE accounts (id bigint PRIMARY KEY, balance bigint NOT NULL); INSERT INTO accounts VALUES (1, 100), (2, 100);"

// withdraw reads a balance, with a lock or none, and then stores a lower one.
func (s site) withdraw(level sql.IsolationLevel, lock string) actor {
	return inTx(level, func(ctx context.Context, tx *sql.Tx) error {
		var balance int
		if err := tx.QueryRowContext(ctx, s.sql("SELECT balance FROM accounts WHERE id = ?"+lock), 1).Scan(&balance); err != nil { // the read
			return err
		}
		_, err := tx.ExecContext(ctx, s.sql("UPDATE accounts SET balance = ? WHERE id = ?"), balance-10, 1) // the write
		return err
	})
}

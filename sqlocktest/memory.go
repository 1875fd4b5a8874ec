package sqlocktest

import (
	"context"
	"database/sql/driver"
	"fmt"
	"io"
	"maps"
	"strings"
	"sync"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
)

var postgres = engine.PostgreSQL()

// memory answers the runner's own statements as PostgreSQL would, and no others.
type memory struct {
	record.Inert
	mu        sync.Mutex
	committed map[string]row
}

// A row is a row of the ledger table.
type row struct{ nonce, receipt []byte }

func (m *memory) Connect(context.Context) (driver.Conn, error) { return &session{memory: m}, nil }

type session struct {
	*memory
	// written has the transaction's rows, and then a copy for each savepoint.
	written []map[string]row
}

func noServer(query string) error {
	return fmt.Errorf("sqlocktest: the runner from NewRunner has no server to run %.60q; repositories and queries need one, as RolledBack has", query)
}

func (s *session) Prepare(query string) (driver.Stmt, error) { return nil, noServer(query) }
func (s *session) Rollback() error                           { return nil }

func (s *session) BeginTx(context.Context, driver.TxOptions) (driver.Tx, error) {
	s.written = []map[string]row{{}}
	return s, nil
}

// lostRace is the error for the second of two transactions to commit the same key. A real server would make it wait instead.
type lostRace struct{}

func (lostRace) Error() string    { return "sqlocktest: another transaction committed the key first" }
func (lostRace) SQLState() string { return "40001" }

func (s *session) Commit() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for token := range s.written[0] {
		if _, taken := s.committed[token]; taken {
			return lostRace{}
		}
	}
	maps.Copy(s.committed, s.written[0])
	return nil
}

func (s *session) find(token string) (row, bool) {
	if r, ok := s.written[len(s.written)-1][token]; ok {
		return r, true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r, ok := s.committed[token]
	return r, ok
}

func (s *session) ExecContext(_ context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	bytes := func(i int) []byte { return args[i].Value.([]byte) }
	top := len(s.written) - 1
	switch own := postgres.Ledger; {
	case query == own.Insert:
		if _, taken := s.find(string(bytes(0))); taken {
			return driver.RowsAffected(0), nil
		}
		s.written[top][string(bytes(0))] = row{nonce: bytes(1)}
	case query == own.InsertMark:
		s.written[top][string(bytes(0))] = row{bytes(1), bytes(2)}
	case query == own.SetReceipt:
		s.written[top][string(bytes(1))] = row{s.written[top][string(bytes(1))].nonce, bytes(0)}
	case strings.HasPrefix(query, "SAVEPOINT sqlock_"):
		s.written = append(s.written, maps.Clone(s.written[top]))
	case strings.HasPrefix(query, "ROLLBACK TO SAVEPOINT sqlock_"):
		s.written[top] = s.written[top-1]
	case strings.HasPrefix(query, "RELEASE SAVEPOINT sqlock_"):
		s.written = append(s.written[:top-1], s.written[top])
	case query != own.Stamp && query != postgres.Sessions.Nothing && !strings.HasPrefix(query, "SET LOCAL "):
		return nil, noServer(query)
	}
	return driver.RowsAffected(1), nil
}

func (s *session) QueryContext(_ context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	switch {
	case query == engine.VersionSQL:
		return &oneRow{"PostgreSQL in memory"}, nil
	case query == engine.QuotingSQL:
		return &oneRow{"on"}, nil
	case query == engine.ProcessIDSQL:
		return &oneRow{int64(0)}, nil
	case query == postgres.Sessions.ServerIsReadOnly:
		return &oneRow{false}, nil
	case query == postgres.Ledger.Read:
		if r, found := s.find(string(args[0].Value.([]byte))); found {
			return &oneRow{r.nonce, r.receipt}, nil
		}
		return &oneRow{}, nil
	case strings.HasSuffix(query, "WHERE name = 'lock_timeout'"):
		return &oneRow{int64(0)}, nil
	case query == postgres.Sessions.Characteristics:
		return &oneRow{"read committed", false}, nil
	}
	return nil, noServer(query)
}

type oneRow []driver.Value

func (r *oneRow) Columns() []string { return make([]string, len(*r)) }
func (r *oneRow) Close() error      { return nil }

func (r *oneRow) Next(dest []driver.Value) error {
	if copy(dest, *r) == 0 {
		return io.EOF
	}
	*r = nil
	return nil
}

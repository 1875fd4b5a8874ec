package arena

import (
	"context"
	"database/sql"
	"errors"
)

// A session runs statements that have no arguments, and reads every value as text.
type session struct {
	on interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
}

// run stops at the first error.
func (s session) run(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := s.on.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (s session) cells(ctx context.Context, query string) (all [][]sql.NullString, _ error) {
	rows, err := s.on.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	for err == nil && rows.Next() {
		row, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range row {
			targets[i] = &row[i]
		}
		all, err = append(all, row), rows.Scan(targets...)
	}
	return all, errors.Join(err, rows.Err())
}

// texts is cells with "" for NULL.
func (s session) texts(ctx context.Context, query string) ([][]string, error) {
	rows, err := s.cells(ctx, query)
	all := make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range row {
			all[i] = append(all[i], cell.String)
		}
	}
	return all, err
}

// column returns the first cell of each row.
func (s session) column(ctx context.Context, query string) (cells []string, _ error) {
	rows, err := s.cells(ctx, query)
	for _, row := range rows {
		cells = append(cells, row[0].String)
	}
	return cells, err
}

// value returns the last cell of the first row, or "".
func (s session) value(ctx context.Context, query string) (string, error) {
	rows, err := s.cells(ctx, query)
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return rows[0][len(rows[0])-1].String, nil
}

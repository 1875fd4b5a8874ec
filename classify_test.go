package sqlock_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/lib/pq"

	"github.com/sqlock/sqlock"
)

// The suite in tests/ does the same with errors from real servers. The imports of the
// drivers also keep them in go.mod, which raises users' drivers to versions with no known vulnerability.

type stateError struct{ Code, TableName, ConstraintName string }

func (e *stateError) Error() string    { return e.Code }
func (e *stateError) SQLState() string { return e.Code }

func TestClassifyMatchesOneMeaningAndKeepsTheCause(t *testing.T) {
	kinds := []error{sqlock.ErrConflict, sqlock.ErrLocked, sqlock.ErrExists, sqlock.ErrOverflow, sqlock.ErrNotFound}
	for _, test := range []struct{ err, want error }{
		{&stateError{Code: "40001"}, sqlock.ErrConflict},
		{&mysql.MySQLError{Number: 1020}, sqlock.ErrConflict},
		{&mysql.MySQLError{Number: 40001}, nil},
		{&mysql.MySQLError{Number: 3572}, sqlock.ErrLocked},
		{&stateError{Code: "22003"}, sqlock.ErrOverflow},
		{&stateError{Code: "23514"}, nil},
		{fmt.Errorf("saving: %w", &mysql.MySQLError{Number: 1062}), sqlock.ErrExists},
		{errors.Join(&stateError{Code: "55P03"}, &mysql.MySQLError{Number: 1213}), sqlock.ErrConflict},
		{&pq.Error{Code: "40P01"}, sqlock.ErrConflict},
		{sql.ErrNoRows, sqlock.ErrNotFound},
		{context.Canceled, nil},
		{&sqlock.CommitUnknownError{Cause: &stateError{Code: "40001"}}, nil},
	} {
		got := sqlock.Classify(test.err)
		for _, kind := range kinds {
			if errors.Is(got, kind) != errors.Is(test.want, kind) {
				t.Errorf("Classify(%v) = %v, want %v", test.err, got, test.want)
			}
		}
		if !errors.Is(got, test.err) || sqlock.Classify(got).Error() != got.Error() {
			t.Errorf("Classify(%v) = %v, which loses its cause or changes when classified again", test.err, got)
		}
	}
	if sqlock.Classify(nil) != nil {
		t.Error("Classify(nil) is not nil")
	}
}

func TestAnUnknownCommitMatchesNothingThatCallersRetry(t *testing.T) {
	cause := &stateError{Code: "57P01"}
	err := error(&sqlock.CommitUnknownError{Cause: errors.Join(cause, driver.ErrBadConn, context.DeadlineExceeded)})
	if !errors.Is(err, sqlock.ErrCommitUnknown) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("%v matches the wrong errors", err)
	}
	if reached := new(*stateError); !errors.As(err, reached) || *reached != cause {
		t.Error("the driver's error is out of reach")
	}
}

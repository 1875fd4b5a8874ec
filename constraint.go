package sqlock

import "fmt"

// ExistsError is [ErrExists] with the key that is taken.
type ExistsError struct {
	// Table is empty for a hand-written query on MariaDB, which does not report it.
	Table string
	// Constraint is the server's name for the key. SQLite gives its columns instead, as in "a, b".
	Constraint string

	cause error
}

func (e *ExistsError) Error() string { return withCause(ErrExists, e.cause) }

// Is matches [ErrExists].
func (e *ExistsError) Is(target error) bool { return target == ErrExists }

// Unwrap returns the driver's error.
func (e *ExistsError) Unwrap() error { return e.cause }

// CheckError is [ErrCheck] with the constraint that refused the write.
type CheckError struct {
	// Table is empty for a hand-written query on MySQL, and for one that a
	// PostgreSQL domain refused. The server does not report it then.
	Table string
	// Constraint is the server's name for the constraint.
	Constraint string

	cause error
}

func (e *CheckError) Error() string { return withCause(ErrCheck, e.cause) }

// Is matches [ErrCheck].
func (e *CheckError) Is(target error) bool { return target == ErrCheck }

// Unwrap returns the driver's error.
func (e *CheckError) Unwrap() error { return e.cause }

// ForeignKeyError is [ErrForeignKey] with the constraint that refused the write.
type ForeignKeyError struct {
	// Table is the table that has the foreign key, even if the write was to the table that the key refers to.
	Table string
	// Constraint is the server's name for the foreign key. MySQL leaves both
	// names out for an account that has no rights on one of the two tables, and SQLite always does.
	Constraint string

	cause error
}

func (e *ForeignKeyError) Error() string { return withCause(ErrForeignKey, e.cause) }

// Is matches [ErrForeignKey].
func (e *ForeignKeyError) Is(target error) bool { return target == ErrForeignKey }

// Unwrap returns the driver's error.
func (e *ForeignKeyError) Unwrap() error { return e.cause }

func withCause(kind, cause error) string {
	if cause == nil {
		return kind.Error()
	}
	return fmt.Sprintf("%v: %v", kind, cause)
}

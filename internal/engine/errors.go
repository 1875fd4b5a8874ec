package engine

import (
	"context"
	"slices"

	"github.com/sqlock/sqlock/internal/servererr"
)

// Traits are the things that a server's error means. One error can have several.
type Traits uint32

// The first six have an error of their own in package sqlock.
const (
	Conflict Traits = 1 << iota
	Locked
	Duplicate
	Overflow
	FailedCheck
	BrokenReference

	// Refusal comes only from a check before the commit, and the session goes on after it. proof.go has what clusters change.
	Refusal
	// IdleTooLong means that the server ended the session before it read what was last sent.
	IdleTooLong
	// Gone means that the server is starting, stopping, ending this session or outside its cluster.
	Gone
	// ReadOnly means that a write was refused because the transaction or the server is read-only.
	ReadOnly
	// ReadOnlyTransaction is the kind of ReadOnly that a transaction can also bring on itself.
	ReadOnlyTransaction
	// RefusesWrites is ReadOnly where there is no other server to try.
	RefusesWrites
	// Unsupported is a standby's answer to READ WRITE or SERIALIZABLE. Many unrelated errors have this trait too.
	Unsupported
	// RowChanged means that a row is newer than the transaction's snapshot.
	RowChanged
	// Forbidden means that the account lacks a right.
	Forbidden
	MissingTable
	MissingSavepoint
	// NeedsNoTransaction means that the statement cannot run inside a transaction, as VACUUM cannot.
	NeedsNoTransaction

	// The next five are about prepared statements.
	TooManyPrepared
	UnknownPrepared
	DuplicatePrepared
	// StalePlan means that a migration has changed a prepared statement's result.
	StalePlan
	// WrongTypes means that a statement does not fit the types of its columns.
	WrongTypes
	// BadParameter means that a value could not be read as the type that its statement was prepared with.
	BadParameter

	lockWaitTimeout
	notAllowed
	malformedPosition
	// ownWork is raised while a statement is read, planned or run, and so before it commits.
	ownWork
	// tooLarge means that the server would not read the statement.
	tooLarge
	failedCertification
)

// Any reports whether t has one of the wanted traits.
func (t Traits) Any(wanted Traits) bool { return t&wanted != 0 }

func traitsOf(server servererr.Error) Traits {
	if server.MySQL {
		return mysqlTraits(server)
	}
	if server.SQLite {
		return sqliteTraits(server)
	}
	return postgresTraits(server)
}

// TraitsOf returns what the first server error in err's tree means, and whether there is one.
func TraitsOf(err error) (_ Traits, fromServer bool) {
	server, fromServer := servererr.First(err)
	if !fromServer {
		return 0, false
	}
	return traitsOf(server), true
}

// Has reports whether any server error in err's tree has one of the wanted traits.
func Has(err error, wanted Traits) bool {
	return slices.ContainsFunc(servererr.All(err), func(server servererr.Error) bool { return traitsOf(server).Any(wanted) })
}

// FromServer reports whether err's tree holds an error that a server sent.
func FromServer(err error) bool {
	_, fromServer := servererr.First(err)
	return fromServer
}

// IsRefusal reports whether the server will not answer a question, and would not if it were asked again.
func IsRefusal(ctx context.Context, err error) bool {
	return FromServer(err) && ctx.Err() == nil && !Has(err, Gone|Locked|Conflict)
}

// Code returns the server's SQLSTATE or error number, for people to read. It is empty for other errors.
func Code(err error) string {
	server, _ := servererr.First(err)
	return server.Code
}

// Constraint returns the table and the constraint named by the first server error in
// err's tree that has this trait. Names that the error lacks are empty.
func Constraint(err error, trait Traits) (table, constraint string) {
	for _, server := range servererr.All(err) {
		switch {
		case !traitsOf(server).Any(trait):
		case server.MySQL:
			return mysqlConstraint(server.Text("Message"), trait)
		case server.SQLite:
			return sqliteConstraint(server.Message(), trait)
		default:
			return server.Text("Table", "TableName"), server.Text("Constraint", "ConstraintName")
		}
	}
	return "", ""
}

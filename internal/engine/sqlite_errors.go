package engine

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/internal/servererr"
)

// sqliteCodes has the traits of SQLite's primary result codes. An I/O error is not among them, since it can follow a commit's last write.
var sqliteCodes = map[int]Traits{
	1:  Refusal,          // ERROR
	5:  Refusal | Locked, // BUSY
	6:  Refusal | Locked, // LOCKED
	8:  Refusal | RefusesWrites,
	9:  Refusal, // INTERRUPT
	13: Refusal, // FULL
	18: Refusal, // TOOBIG
	19: Refusal, // CONSTRAINT
	20: Refusal, // MISMATCH
	23: Refusal, // AUTH
	25: Refusal, // RANGE
}

// sqliteExtendedCodes has those that mean more than their primary code, or something else.
var sqliteExtendedCodes = map[int]Traits{
	262:  Refusal | Conflict, // A table's lock, under cache=shared.
	275:  Refusal | FailedCheck,
	517:  Refusal | Conflict, // The transaction has read, and another has committed since.
	787:  Refusal | BrokenReference,
	1555: Refusal | Duplicate,
	2067: Refusal | Duplicate,
	2579: Refusal | Duplicate, // A rowid.
}

// sqliteMessages has the errors that only their words tell apart.
var sqliteMessages = map[string]Traits{
	"no such table":                 MissingTable,
	"no such savepoint":             MissingSavepoint,
	"integer overflow":              Overflow,
	"within a transaction":          NeedsNoTransaction,
	"FOREIGN KEY constraint failed": BrokenReference, // RESTRICT has the code of a trigger's RAISE.
}

func sqliteTraits(server servererr.Error) Traits {
	code, _ := strconv.Atoi(server.Code)
	if traits, found := sqliteExtendedCodes[code]; found {
		return traits
	}
	traits := sqliteCodes[code&0xff]
	for words, meaning := range sqliteMessages {
		if strings.Contains(server.Message(), words) {
			traits |= meaning
		}
	}
	return traits
}

// failedConstraint matches what SQLite says of a constraint. One driver adds the code.
var failedConstraint = regexp.MustCompile(`(?s)(?:UNIQUE|CHECK) constraint failed: (.*?)(?: \(\d+\))?$`)

// sqliteConstraint returns a CHECK's name or else its text, and a unique key's columns, as in "a, b". A foreign key names nothing.
func sqliteConstraint(message string, trait Traits) (table, constraint string) {
	named := failedConstraint.FindStringSubmatch(message)
	if named == nil {
		return "", ""
	}
	if table, _, isColumn := strings.Cut(named[1], "."); trait == Duplicate && isColumn {
		return table, strings.ReplaceAll(named[1][len(table)+1:], ", "+table+".", ", ")
	}
	return "", named[1]
}

// IsBusy reports whether SQLite has refused a statement because another connection holds the file.
func IsBusy(err error) bool { return IsSQLite(err) && Has(err, Locked|Conflict) }

// IsSQLite reports whether an error is SQLite's.
func IsSQLite(err error) bool {
	server, _ := servererr.First(err)
	return server.SQLite
}

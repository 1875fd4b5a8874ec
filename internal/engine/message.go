package engine

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/servererr"
)

// These classes of SQLSTATE are about the connection, the transaction, rights and names. Their messages quote no value.
var plainClasses = []string{"08", "0A", "25", "26", "28", "3B", "3D", "3F", "40", "42", "53", "54", "55", "57", "58", "70"}

// raisedByUser has the codes of RAISE and SIGNAL, whose words are the user's own.
var raisedByUser = []string{"P0001", "1644"}

// opening matches the words before a message's first quotation mark, colon or number, in any language.
// The apostrophe of "doesn't" is no quotation mark.
var opening = regexp.MustCompile(`^(?:n't |[\pL ])*`)

// WithoutValues returns a server's error about a table, with a message that cannot show a value, since messages end up in logs.
func WithoutValues(table string, err error) error {
	server, fromServer := servererr.First(err)
	if !fromServer {
		return err
	}
	traits := traitsOf(server)
	const syntaxError = "1064" // It quotes the statement, into which the driver may have put the values.
	isPlain := server.Code != syntaxError && slices.Contains(plainClasses, server.Class()) || traits.Any(Conflict|Locked|Gone|ReadOnly)
	if isPlain || server.SQLite || slices.Contains(raisedByUser, server.Code) {
		return &hushed{fmt.Sprintf("%s: %v", table, err), err}
	}
	message := fmt.Sprintf("%s: %s (%s)", table, strings.TrimSpace(opening.FindString(server.Text("Message"))), server.Code)
	if _, constraint := Constraint(err, traits&(Duplicate|FailedCheck|BrokenReference)); constraint != "" {
		message += ", for the constraint " + constraint
	}
	if column := server.Text("Column", "ColumnName"); column != "" {
		message += ", in the column " + column
	}
	return &hushed{message, err}
}

type hushed struct {
	message string
	cause   error
}

func (h *hushed) Error() string { return h.message }
func (h *hushed) Unwrap() error { return h.cause }

// Package servererr reads the errors that servers send, from any driver.
//
// It imports no driver: that would register the driver's name in every program
// that uses sqlock, and panic in those that register the name themselves.
package servererr

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// An Error is what a server reported.
type Error struct {
	// Code is PostgreSQL's SQLSTATE or, when MySQL is set, the error number.
	Code  string
	MySQL bool

	fields reflect.Value
}

// All returns the server errors in err's tree, in the order of errors.As.
func All(err error) []Error {
	var all []Error
	for err != nil {
		if server, ok := read(err); ok {
			return append(all, server)
		}
		switch wrapper := err.(type) { //nolint:errorlint // This is the unwrapping.
		case interface{ Unwrap() error }:
			err = wrapper.Unwrap()
		case interface{ Unwrap() []error }:
			for _, joined := range wrapper.Unwrap() {
				all = append(all, All(joined)...)
			}
			return all
		default:
			return all
		}
	}
	return all
}

// First returns the first server error in err's tree.
func First(err error) (Error, bool) {
	if all := All(err); len(all) > 0 {
		return all[0], true
	}
	return Error{}, false
}

// Has reports whether err's tree holds a server error with one of the codes.
func Has(err error, codes ...string) bool {
	return slices.ContainsFunc(All(err), func(e Error) bool { return e.Is(codes...) })
}

func read(err error) (Error, bool) {
	fields := reflect.Indirect(reflect.ValueOf(err))
	if !fields.IsValid() {
		return Error{}, false
	}
	if postgres, ok := err.(interface{ SQLState() string }); ok {
		return Error{Code: postgres.SQLState(), fields: fields}, true
	}
	if fields.Kind() != reflect.Struct {
		return Error{}, false
	}
	if fields.Type().PkgPath() == "github.com/lib/pq" { // Its older releases lack the method.
		e := Error{fields: fields}
		e.Code = e.text("Code")
		return e, e.Code != ""
	}
	if fields.Type().Name() == "MySQLError" {
		if number := fields.FieldByName("Number"); number.CanUint() {
			return Error{Code: strconv.FormatUint(number.Uint(), 10), MySQL: true, fields: fields}, true
		}
	}
	return Error{}, false
}

// Is reports whether e has one of the codes. A SQLSTATE has five characters
// and MySQL's numbers have four, so one list can hold both.
func (e Error) Is(codes ...string) bool {
	return e.MySQL == (len(e.Code) != 5) && slices.Contains(codes, e.Code)
}

// IsStalePlan reports whether PostgreSQL refused a prepared statement because a
// migration changed its result. The code alone stands for anything unsupported.
func (e Error) IsStalePlan() bool {
	return e.Is("0A000") && e.text("Routine") == "RevalidateCachedQuery"
}

// IsReadOnly reports whether a write was refused because the transaction or the
// server is read-only. MySQL's 1290 also stands for other options, which it names.
func (e Error) IsReadOnly() bool {
	return e.Is("25006", "1792", "1836") || e.Is("1290") && strings.Contains(strings.ReplaceAll(e.text("Message"), "_", "-"), "read-only")
}

// IsBadParameter reports whether PostgreSQL could not read a parameter as the type that
// the statement was prepared with. In every language, the context names the parameter.
func (e Error) IsBadParameter() bool {
	return !e.MySQL && strings.HasPrefix(e.Code, "22") && namesParameter.MatchString(e.Context())
}

// A function's context has the text of its statement, but also a line for the function.
var namesParameter = regexp.MustCompile(`^[^\n"]*\$\d+[^\n]*$`)

// UniqueKey returns the table and the key that a unique violation names.
func (e Error) UniqueKey() (table, constraint string) {
	if !e.MySQL {
		return e.text("Table", "TableName"), e.text("Constraint", "ConstraintName")
	}
	// Only the message has them: Duplicate entry 'x' for key 'table.key'.
	// MariaDB leaves the table out.
	name := keyName(e.text("Message"))
	if table, constraint, qualified := strings.Cut(name, "."); qualified {
		return table, constraint
	}
	return "", name
}

// keyName relies on every translation quoting the value first and the key last.
// Only in English can it tell where a name with a quote in it begins.
func keyName(message string) string {
	end := strings.LastIndex(message, "'")
	if strings.Count(message, "'") < 4 {
		return ""
	}
	lead := "'"
	if strings.HasPrefix(message, "Duplicate entry '") {
		lead = " for key '"
	}
	start := strings.LastIndex(message[:end], lead)
	if start < 0 {
		return ""
	}
	return message[start+len(lead) : end]
}

// Context returns what PostgreSQL was doing when it failed, such as the function that it
// was in. It is empty outside a statement's own work, and for a pooler's errors.
func (e Error) Context() string { return e.text("Where") }

// text returns the first of the named fields that the driver's error has.
func (e Error) text(names ...string) string {
	if e.fields.Kind() != reflect.Struct {
		return ""
	}
	for _, name := range names {
		if field := e.fields.FieldByName(name); field.Kind() == reflect.String {
			return field.String()
		}
	}
	return ""
}

// Text returns the first of the named fields that the driver's error has.
func (e Error) Text(names ...string) string { return e.text(names...) }

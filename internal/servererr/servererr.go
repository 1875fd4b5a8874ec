// Package servererr reads the errors that servers send, from any driver. Package engine knows what they mean.
//
// It imports no driver: that would register the driver's name in every program
// that uses sqlock, and panic in those that register the name themselves.
package servererr

import (
	"reflect"
	"strconv"
	"strings"
)

// An Error is what a server reported.
type Error struct {
	// Code is PostgreSQL's SQLSTATE, MySQL's error number or SQLite's extended result code.
	Code          string
	MySQL, SQLite bool

	fields reflect.Value
	err    error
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

func read(err error) (Error, bool) {
	fields := reflect.Indirect(reflect.ValueOf(err))
	if !fields.IsValid() {
		return Error{}, false
	}
	if postgres, ok := err.(interface{ SQLState() string }); ok {
		return Error{Code: postgres.SQLState(), fields: fields}, true
	}
	if fields.Kind() == reflect.Struct && fields.Type().Name() == "MySQLError" {
		if number := fields.FieldByName("Number"); number.CanUint() {
			return Error{Code: strconv.FormatUint(number.Uint(), 10), MySQL: true, fields: fields}, true
		}
	}
	if code := sqliteCode(err, fields); code != 0 {
		return Error{Code: strconv.FormatInt(code, 10), SQLite: true, fields: fields, err: err}, true
	}
	return Error{}, false
}

// sqliteCode returns 0 unless the error is a SQLite driver's. Each driver has the code in another place.
func sqliteCode(err error, fields reflect.Value) int64 {
	if !strings.Contains(fields.Type().PkgPath(), "sqlite") {
		return 0
	}
	code := fields
	if modernc, ok := err.(interface{ Code() int }); ok {
		return int64(modernc.Code())
	} else if ncruces := reflect.ValueOf(err).MethodByName("ExtendedCode"); ncruces.IsValid() && ncruces.Type().NumIn() == 0 && ncruces.Type().NumOut() == 1 {
		code = ncruces.Call(nil)[0]
	} else if fields.Kind() == reflect.Struct {
		code = fields.FieldByName("ExtendedCode")
	}
	switch {
	case code.CanInt():
		return code.Int()
	case code.CanUint():
		return int64(code.Uint())
	}
	return 0
}

// Message returns all that a SQLite driver says of the error.
func (e Error) Message() string { return e.err.Error() }

// Text returns the first of the named fields that the driver's error has.
func (e Error) Text(names ...string) string {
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

// Class returns the first two characters of the SQLSTATE, or "" if the error has none.
func (e Error) Class() string {
	if !e.MySQL {
		if len(e.Code) != 5 {
			return ""
		}
		return e.Code[:2]
	}
	if field := e.fields.FieldByName("SQLState"); field.IsValid() && field.CanInterface() {
		if state, ok := field.Interface().([5]byte); ok && state[0] != 0 {
			return string(state[:2])
		}
	}
	return ""
}

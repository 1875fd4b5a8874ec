package backend

import (
	"database/sql"
	"database/sql/driver"
	"reflect"
	"slices"
)

// CallValuers runs users' Valuers before database/sql has locked anything. A Valuer that
// panicked or stalled inside database/sql would keep the transaction from ever rolling back.
// takesOnlyValue reports whether the driver wants nothing of an argument but its Value.
func CallValuers(args []any, takesOnlyValue func(arg any) bool) []any {
	called := args
	for i, arg := range args {
		named, isNamed := arg.(sql.NamedArg)
		if isNamed {
			arg = named.Value
		}
		valuer := valuerOf(arg)
		if valuer == nil {
			continue
		}
		value, err := valuer.Value()
		if !takesOnlyValue(arg) {
			continue // The driver asks again, but the Valuer has shown that it returns.
		}
		if &called[0] == &args[0] {
			called = slices.Clone(args)
		}
		called[i] = Valued{value, err}
		if isNamed {
			called[i] = sql.Named(named.Name, called[i])
		}
	}
	return called
}

// valuerOf returns arg's Valuer, or nil if it has none. A nil pointer whose Value has a
// value receiver stands for NULL, and also gives nil.
func valuerOf(arg any) driver.Valuer {
	valuer, _ := arg.(driver.Valuer)
	if v := reflect.ValueOf(valuer); v.Kind() == reflect.Pointer && v.IsNil() && v.Type().Elem().Implements(reflect.TypeFor[driver.Valuer]()) {
		return nil
	}
	return valuer
}

// A Valued is what a Valuer returned.
type Valued struct {
	value driver.Value
	err   error
}

// Value implements driver.Valuer.
func (v Valued) Value() (driver.Value, error) { return v.value, v.err }

package pgxnative

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/sqlock/sqlock/internal/value"

	"github.com/jackc/pgx/v5/pgtype"
)

// Convert implements value.NativeTypes. Repositories need plain values to check bounds, compare keys
// and merge writes. So Convert returns a plain value wherever that cannot change what pgx stores.
func (*Pool) Convert(given any, column value.Type) (driver.Value, error) {
	v := reflect.ValueOf(given)
	if given == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, nil
	}
	if v.Kind() == reflect.Pointer && v.Type().Elem().PkgPath() == "" { // As with emit_pointers_for_null_types.
		given = v.Elem().Interface()
	}
	if typed := valuerFor(given, column); typed != nil {
		return typed()
	}
	spelling, spelled, err := spellingOf(given)
	switch {
	case err != nil:
		return value.Opaque{Value: given}, nil // pgx may have another way, and otherwise meets the error itself.
	case spelled && (spelling == nil || isExact(given, column) || fits(spelling, column) && !isSentByString(given)):
		return spelling, nil
	}
	return value.Opaque{Value: given, Spelling: spelling}, nil
}

// valuerFor returns the method that pgx would ask first for a column of this type, if the value has it.
func valuerFor(given any, column value.Type) func() (driver.Value, error) {
	if v, ok := given.(pgtype.Int64Valuer); ok && column.IsInteger() {
		return plainly(v.Int64Value)
	}
	if v, ok := given.(pgtype.NumericValuer); ok && column == value.Decimal {
		return plainly(v.NumericValue)
	}
	if v, ok := given.(pgtype.TextValuer); ok && (column == value.Text || column == value.Char) {
		return plainly(v.TextValue)
	}
	if v, ok := given.(pgtype.BoolValuer); ok && column == value.Bool {
		return plainly(v.BoolValue)
	}
	if v, ok := given.(pgtype.BytesValuer); ok && column == value.Bytes {
		return func() (driver.Value, error) { return v.BytesValue() }
	}
	return nil
}

func plainly[T driver.Valuer](method func() (T, error)) func() (driver.Value, error) {
	return func() (driver.Value, error) {
		given, err := method()
		if err != nil {
			return nil, err
		}
		return given.Value()
	}
}

// spellingOf returns the value as database/sql would send it, if it could.
func spellingOf(given any) (_ driver.Value, spelled bool, _ error) {
	if valuer, ok := given.(driver.Valuer); ok {
		spelling, err := valuer.Value()
		return spelling, true, err
	}
	if nullable, ok := given.(interface{ IsNull() bool }); ok && nullable.IsNull() { // A range.
		return nil, true, nil
	}
	v := reflect.ValueOf(given)
	if (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.IsNil() {
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return []byte(nil), true, nil
		}
		return nil, true, nil
	}
	if invalid, ok := given.(interface{ IsValid() bool }); ok && !invalid.IsValid() && v.Type().PkgPath() == "net/netip" {
		return nil, true, nil
	}
	spelling, err := driver.DefaultParameterConverter.ConvertValue(given)
	return spelling, err == nil, nil
}

// isExact reports whether pgx sends a value and its spelling alike, in any column of this type.
func isExact(given any, column value.Type) bool {
	switch given.(type) {
	case string, json.RawMessage:
		return true
	case []byte:
		return column == value.JSON
	case bool, int16, int32, int64, float64, time.Time, pgtype.Float8, pgtype.Timestamptz, pgtype.UUID:
		return column != value.JSON
	}
	return false
}

// isSentByString reports whether pgx may send what a value's String method returns.
func isSentByString(given any) bool {
	_, isStringer := given.(fmt.Stringer)
	_, isValuer := given.(driver.Valuer)
	return isStringer && !isValuer && reflect.ValueOf(given).Kind() == reflect.String
}

// fits reports whether a spelling has the Go type of a column's own values.
func fits(spelling driver.Value, column value.Type) bool {
	switch spelling := spelling.(type) {
	case int64:
		return column.IsInteger()
	case string: // The server reads any type from text, an enum or a UUID too. But pgx would put JSON's in quotes.
		return column != value.JSON && column != value.Array && column != value.Bytes
	case bool:
		return column == value.Bool
	case []byte:
		return column == value.Bytes || spelling == nil
	}
	return false
}

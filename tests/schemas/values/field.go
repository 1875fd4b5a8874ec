package values

import (
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/lib/pq"

	"github.com/sqlock/sqlock/internal/record"
)

// fieldFor returns an edge as a value of whichever Go type sqlc has chosen.
func fieldFor(goType reflect.Type, sqlType string, edge any) (reflect.Value, error) {
	field := reflect.New(goType)
	var errs []error
	for _, fill := range []func(any, string, any) error{fillClock, fillByPGX, fillAsCell, fillArray} {
		field.Elem().SetZero()
		err := fill(field.Interface(), sqlType, edge)
		if err == nil {
			return field.Elem(), nil
		}
		errs = append(errs, err)
	}
	return field.Elem(), fmt.Errorf("%v is no %v: %v", edge, goType, errs)
}

var errOtherKind = errors.New("another kind of field")

func fillAsCell(field any, _ string, edge any) error {
	if text, isText := edge.(string); isText && strings.Contains(fmt.Sprintf("%T", field), "pqtype") {
		edge = []byte(text)
	}
	return record.Assign(field, edge)
}

func fillArray(field any, _ string, edge any) error {
	return pq.Array(field).Scan(edge)
}

// fillClock gives a time of day the form in which lib/pq reads it.
func fillClock(field any, sqlType string, edge any) error {
	text, isText := edge.(string)
	_, isTime := field.(*time.Time)
	_, isNullTime := field.(*sql.NullTime)
	if !isText || !isTime && !isNullTime {
		return errOtherKind
	}
	if text == "24:00:00" {
		return record.Assign(field, time.Date(0, 1, 2, 0, 0, 0, 0, time.UTC))
	}
	if sqlType != "timetz" {
		text += "+00"
	}
	clock, err := pq.ParseTimestamp(nil, "0000-01-01 "+text)
	if err != nil {
		return err
	}
	return record.Assign(field, clock)
}

// pgxNames has pgx's names for the types whose Go forms have no Scan method.
var pgxNames = map[string]string{
	"inet": "inet", "cidr": "cidr", "macaddr": "macaddr", "macaddr8": "macaddr", "int4range": "int4range", "numrange": "numrange",
	"daterange": "daterange", "tstzrange": "tstzrange", "int8multirange": "int8multirange", "integer[][]": "_int4", "smallint[]": "_int2",
	"numeric(9, 2)[]": "_numeric", "uuid[]": "_uuid", "timestamptz[]": "_timestamptz", "jsonb[]": "_jsonb",
}

func fillByPGX(field any, sqlType string, edge any) error {
	types := pgtype.NewMap()
	known, ok := types.TypeForName(pgxNames[sqlType])
	switch field.(type) {
	case sql.Scanner, *string, *any, *[]string:
		ok = false
	}
	if !ok {
		return errOtherKind
	}
	return types.Scan(known.OID, pgtype.TextFormatCode, []byte(edge.(string)), field)
}

package stdsql

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/backend/driverconn"
)

func (p *Pool) callValuers(args []any) []any { return backend.CallValuers(args, p.takesOnlyValue) }

// takesOnlyValue reports whether the driver wants nothing of an argument but its Value.
// pgx looks at the type, and lib/pq for one other method.
func (p *Pool) takesOnlyValue(arg any) bool {
	_, binary := arg.(interface{ BinaryValue() ([]byte, error) })
	return p.driver() == driverconn.MySQL || p.driver() == driverconn.SQLite || p.driver() == driverconn.PQ && !binary
}

// sizes returns about how many bytes a statement has, and how many its largest part has.
func sizes(statement backend.Statement) (total, largest int) {
	total, largest = len(statement.Text), len(statement.Text)
	for _, arg := range statement.Args {
		if called, ok := arg.(backend.Valued); ok {
			arg, _ = called.Value()
		}
		if v := reflect.Indirect(reflect.ValueOf(arg)); v.Kind() == reflect.String || v.Kind() == reflect.Slice {
			total, largest = total+v.Len(), max(largest, v.Len())
		}
	}
	return total, largest
}

// directArguments converts arguments as database/sql would.
func directArguments(driverConn any, args []any) ([]driver.NamedValue, error) {
	checker, _ := driverConn.(driver.NamedValueChecker)
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		named[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
		err := driver.ErrSkip
		if checker != nil {
			err = checker.CheckNamedValue(&named[i])
		}
		if errors.Is(err, driver.ErrSkip) {
			named[i].Value, err = driver.DefaultParameterConverter.ConvertValue(named[i].Value)
		}
		if err != nil {
			return nil, fmt.Errorf("sql: converting argument $%d type: %w", i+1, err)
		}
	}
	return named, nil
}

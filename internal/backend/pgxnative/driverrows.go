package pgxnative

import (
	"cmp"
	"database/sql/driver"
	"errors"
	"io"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// driverRows serve the methods of database/sql that a runner on pgx also has.
type driverRows struct {
	rows   *rows
	fields []pgconn.FieldDescription
	// typeNames has the server's name for each column's type.
	typeNames []string
	// next is a row that has been read ahead, if ahead is set.
	next  []driver.Value
	ahead bool
}

// newDriverRows waits for the first row, so that a query which the server refuses fails at once, as on other drivers.
func newDriverRows(opened *rows) (*driverRows, error) {
	d := &driverRows{rows: opened}
	err := opened.step(func() error {
		d.ahead = opened.Rows.Next()
		d.describe(opened.Rows.FieldDescriptions())
		if !d.ahead {
			return errNoMore
		}
		return opened.on.readCells(opened.Rows, plainCell, d.next)
	})
	if errors.Is(err, errNoMore) {
		return d, nil
	}
	return d, err
}

func (d *driverRows) describe(fields []pgconn.FieldDescription) {
	d.fields, d.next = append(d.fields, fields...), make([]driver.Value, len(fields))
	for _, field := range fields {
		name := strconv.FormatUint(uint64(field.DataTypeOID), 10)
		if known, ok := d.rows.on.raw.TypeMap().TypeForOID(field.DataTypeOID); ok {
			name = strings.ToUpper(known.Name)
		}
		d.typeNames = append(d.typeNames, name)
	}
}

func (d *driverRows) Columns() []string { return columnNames(d.fields) }

func (d *driverRows) Next(cells []driver.Value) error {
	if d.ahead {
		d.ahead = false
		copy(cells, d.next)
		return nil
	}
	err := d.rows.step(func() error {
		if !d.rows.Rows.Next() {
			return errNoMore
		}
		return d.rows.on.readCells(d.rows.Rows, plainCell, cells)
	})
	if err != nil {
		return cmp.Or(d.rows.Err(), io.EOF)
	}
	return nil
}

func (d *driverRows) Close() error {
	d.rows.Close()
	return d.rows.Err()
}

func (d *driverRows) ColumnTypeDatabaseTypeName(i int) string { return d.typeNames[i] }

func (d *driverRows) ColumnTypeScanType(i int) reflect.Type {
	switch d.fields[i].DataTypeOID {
	case pgtype.BoolOID:
		return reflect.TypeFor[bool]()
	case pgtype.Int2OID:
		return reflect.TypeFor[int16]()
	case pgtype.Int4OID:
		return reflect.TypeFor[int32]()
	case pgtype.Int8OID:
		return reflect.TypeFor[int64]()
	case pgtype.Float4OID:
		return reflect.TypeFor[float32]()
	case pgtype.Float8OID, pgtype.NumericOID:
		return reflect.TypeFor[float64]()
	case pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		return reflect.TypeFor[time.Time]()
	case pgtype.ByteaOID:
		return reflect.TypeFor[[]byte]()
	}
	return reflect.TypeFor[string]()
}

// modifierHeader is what the server adds to a length or a precision in a column's type modifier.
const modifierHeader = 4

func (d *driverRows) ColumnTypeLength(i int) (length int64, variable bool) {
	field := d.fields[i]
	switch field.DataTypeOID {
	case pgtype.TextOID, pgtype.ByteaOID, pgtype.VarcharOID, pgtype.BPCharOID:
		if field.TypeModifier < 0 {
			return math.MaxInt64, true
		}
		return int64(field.TypeModifier - modifierHeader), true
	}
	return 0, false
}

func (d *driverRows) ColumnTypePrecisionScale(i int) (precision, scale int64, known bool) {
	field := d.fields[i]
	if field.DataTypeOID != pgtype.NumericOID || field.TypeModifier < 0 {
		return 0, 0, false
	}
	both := int64(field.TypeModifier - modifierHeader)
	return both >> 16, both & math.MaxUint16, true
}

package pgxnative

import (
	"bytes"
	"cmp"
	"database/sql/driver"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/record"
)

// This file turns the server's bytes into the cells of a record.Row, and those into pgx's types.

// plainFormats asks for each column in the form that plainCell reads best. All others come as text.
var plainFormats = pgx.QueryResultFormatsByOID{
	pgtype.BoolOID: pgx.BinaryFormatCode, pgtype.ByteaOID: pgx.BinaryFormatCode,
	pgtype.Int2OID: pgx.BinaryFormatCode, pgtype.Int4OID: pgx.BinaryFormatCode, pgtype.Int8OID: pgx.BinaryFormatCode,
	pgtype.Float4OID: pgx.BinaryFormatCode, pgtype.Float8OID: pgx.BinaryFormatCode,
	pgtype.DateOID: pgx.BinaryFormatCode, pgtype.TimestampOID: pgx.BinaryFormatCode, pgtype.TimestamptzOID: pgx.BinaryFormatCode,
}

// A cellReader makes a cell from what the server sent for a column, which is not NULL.
type cellReader func(types *pgtype.Map, field *pgconn.FieldDescription, data []byte) (driver.Value, error)

// plainCell gives the value that a driver under database/sql would.
func plainCell(types *pgtype.Map, field *pgconn.FieldDescription, data []byte) (driver.Value, error) {
	switch field.DataTypeOID {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID, pgtype.XIDOID, pgtype.CIDOID:
		if field.Format == pgx.TextFormatCode {
			return strconv.ParseInt(string(data), 10, 64)
		}
	case pgtype.JSONOID, pgtype.JSONBOID, pgtype.XMLOID:
		if field.Format == pgx.TextFormatCode {
			return bytes.Clone(data), nil
		}
	}
	codec := plainCodecs[field.DataTypeOID]
	if codec == nil && field.Format == pgx.TextFormatCode {
		return string(data), nil
	}
	if codec == nil { // A pipeline cannot ask for text.
		known, ok := types.TypeForOID(field.DataTypeOID)
		if !ok {
			return bytes.Clone(data), nil
		}
		codec = known.Codec
	}
	return codec.DecodeDatabaseSQLValue(types, field.DataTypeOID, field.Format, data)
}

// plainCodecs are pgx's own, whatever the pool has registered in their place.
var plainCodecs = func() map[uint32]pgtype.Codec {
	defaults, codecs := pgtype.NewMap(), map[uint32]pgtype.Codec{}
	for oid := range plainFormats {
		known, _ := defaults.TypeForOID(oid)
		codecs[oid] = known.Codec
	}
	return codecs
}()

// nativeCell decodes the types whose values the repositories work with. It keeps any
// other type as it came: text as a string, and binary as bytes.
func nativeCell(types *pgtype.Map, field *pgconn.FieldDescription, data []byte) (driver.Value, error) {
	switch field.DataTypeOID {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.BoolOID, pgtype.ByteaOID:
		return plainCell(types, field, data)
	case pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		if field.Format == pgx.BinaryFormatCode {
			return plainCell(types, field, data)
		}
	case pgtype.NumericOID:
		return pgtype.NumericCodec{}.DecodeDatabaseSQLValue(types, field.DataTypeOID, field.Format, data)
	}
	if field.Format == pgx.TextFormatCode {
		return string(data), nil
	}
	return bytes.Clone(data), nil
}

// readCells fills cells from the current row, with the turn held.
func (s *sender) readCells(raw pgx.Rows, read cellReader, cells []driver.Value) (err error) {
	fields := raw.FieldDescriptions()
	for i, data := range raw.RawValues() {
		cells[i] = nil
		if data == nil {
			continue
		}
		if cells[i], err = read(s.raw.TypeMap(), &fields[i], data); err != nil {
			return fmt.Errorf("sqlock: reading column %s: %w", fields[i].Name, err)
		}
	}
	return nil
}

// readRows reads up to the statement's limit, and closes the rows. The caller has the turn.
func (s *sender) readRows(raw pgx.Rows, statement backend.Statement) (reply backend.Reply, err error) {
	var row record.Row
	read := plainCell
	for err == nil && len(reply.Rows) < statement.Limit && raw.Next() {
		if row.Columns == nil {
			row.Columns = columnNames(raw.FieldDescriptions())
		}
		if statement.Native && row.Decoder == nil {
			read, row.Decoder = nativeCell, &decoder{on: s, fields: slices.Clone(raw.FieldDescriptions())}
		}
		row.Cells = make([]driver.Value, len(row.Columns))
		err = s.readCells(raw, read, row.Cells)
		reply.Rows = append(reply.Rows, row)
	}
	raw.Close()
	err = cmp.Or(raw.Err(), err)
	if statement.Limit == 0 {
		reply.Result = result{raw.CommandTag()}
	}
	return reply, backend.AfterAnswer(err)
}

func columnNames(fields []pgconn.FieldDescription) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}

// A decoder scans what nativeCell made, with the types that are registered on the connection.
type decoder struct {
	on     *sender
	fields []pgconn.FieldDescription
}

// Decode implements record.Decoder.
func (d *decoder) Decode(column int, cell driver.Value, target any) error {
	var data []byte
	format := int16(pgx.TextFormatCode)
	switch cell := cell.(type) {
	case int64:
		data = strconv.AppendInt(nil, cell, 10)
	case bool:
		data = []byte(strconv.FormatBool(cell)[:1])
	case string:
		data = append([]byte{}, cell...)
	case time.Time:
		data, format = binaryTime(cell, d.fields[column].DataTypeOID), pgx.BinaryFormatCode
	case []byte:
		data, format = append([]byte{}, cell...), pgx.BinaryFormatCode
	}
	if cell == nil {
		format = d.fields[column].Format
	}
	if !d.on.turn.take() {
		return backend.ErrTaken
	}
	defer d.on.turn.giveBack()
	return d.on.raw.TypeMap().Scan(d.fields[column].DataTypeOID, format, data, target)
}

// binaryTime writes a time as the server does: in days or microseconds since 2000.
func binaryTime(t time.Time, oid uint32) []byte {
	const year2000, day = 946_684_800, 24 * 60 * 60
	seconds := t.Unix() - year2000
	if oid == pgtype.DateOID {
		return binary.BigEndian.AppendUint32(nil, uint32(seconds/day))
	}
	return binary.BigEndian.AppendUint64(nil, uint64(seconds*1e6+int64(t.Nanosecond()/1e3)))
}

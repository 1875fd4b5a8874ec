package driverconn

import (
	"reflect"
	"unsafe"
	"weak"
)

const (
	// postgresIdle is PostgreSQL's letter for a session outside a transaction.
	postgresIdle = 'I'
	// mysqlInTransaction is SERVER_STATUS_IN_TRANS, among the flags of each reply.
	mysqlInTransaction = 1
)

// readState finds what a driver keeps in the fields of its own connection.
func (d *Details) readState(conn reflect.Value) {
	switch d.Driver {
	case PQ:
		d.InTransaction = watchStatus(conn.FieldByName("txnStatus"), func(status uint64) bool { return status != postgresIdle })
		binary := fieldAt(conn, "cfg", "BinaryParameters")
		d.Exchange.whole = binary.Kind() == reflect.Bool && binary.Bool()
	case MySQL:
		d.InTransaction = watchStatus(conn.FieldByName("status"), func(status uint64) bool { return status&mysqlInTransaction != 0 })
	case PGX:
		if d.Native == nil {
			return
		}
		d.Exchange = ExchangeOfPGX(d.Native)
		d.Hooked = hasHook(conn, "resetSessionFunc", "shouldPing") || isSet(fieldAt(conn, "conn", "config", "Tracer"))
		if wire, ok := result(reflect.ValueOf(d.Native).MethodByName("PgConn")).Interface().(interface{ TxStatus() byte }); ok {
			d.InTransaction = func() bool { return wire.TxStatus() != postgresIdle }
		}
	}
}

// watchStatus returns a test of a connection's field, or nil if there is no such field. The test does not keep the connection in memory.
func watchStatus(field reflect.Value, test func(status uint64) bool) func() bool {
	if !field.CanUint() || !field.CanAddr() {
		return nil
	}
	of, address := field.Type(), weak.Make((*byte)(field.Addr().UnsafePointer()))
	return func() bool {
		at := address.Value()
		return at != nil && test(reflect.NewAt(of, unsafe.Pointer(at)).Elem().Uint())
	}
}

// fieldAt follows a path of fields, through pointers and interfaces. Its result is not valid if the path leads nowhere.
func fieldAt(from reflect.Value, path ...string) reflect.Value {
	for _, name := range path {
		if from = concrete(from); from.Kind() != reflect.Struct {
			return reflect.Value{}
		}
		from = from.FieldByName(name)
	}
	return from
}

func concrete(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return v
}

func isSet(field reflect.Value) bool { return field.IsValid() && !field.IsZero() }

package driverconn

import "reflect"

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
		if status := conn.FieldByName("txnStatus"); status.CanUint() {
			d.InTransaction = func() bool { return status.Uint() != postgresIdle }
		}
		binary := fieldAt(conn, "cfg", "BinaryParameters")
		d.Exchange.whole = binary.Kind() == reflect.Bool && binary.Bool()
	case MySQL:
		if status := conn.FieldByName("status"); status.CanUint() {
			d.InTransaction = func() bool { return status.Uint()&mysqlInTransaction != 0 }
		}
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

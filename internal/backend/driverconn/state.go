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
	case MySQL:
		if status := conn.FieldByName("status"); status.CanUint() {
			d.InTransaction = func() bool { return status.Uint()&mysqlInTransaction != 0 }
		}
	case PGX:
		if d.Native == nil {
			return
		}
		if wire, ok := result(reflect.ValueOf(d.Native).MethodByName("PgConn")).Interface().(interface{ TxStatus() byte }); ok {
			d.InTransaction = func() bool { return wire.TxStatus() != postgresIdle }
		}
	}
}

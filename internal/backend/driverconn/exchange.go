package driverconn

import (
	"reflect"
	"unsafe"
)

// An Exchange is the way in which a PostgreSQL driver sends a statement with arguments. That matters behind a pooler:
// if the driver prepares in one round trip and binds in the next, the arguments can reach another client's statement.
// The zero value stands for a driver that may do so.
type Exchange struct {
	// whole is set if the statement and its arguments always travel together.
	whole bool
	// mode is a pgx connection's default_query_exec_mode, if that has to change behind a pooler. It is then own or pooled.
	mode        *int32
	own, pooled int32
}

// These are values of pgx.QueryExecMode.
const (
	cacheDescribe  = 2
	exec           = 4
	simpleProtocol = 5
)

// ExchangeOfPGX looks at a *pgx.Conn that the caller has to itself.
func ExchangeOfPGX(conn any) Exchange {
	mode := fieldAt(reflect.ValueOf(conn), "config", "DefaultQueryExecMode")
	if mode.Kind() != reflect.Int32 || !mode.CanAddr() {
		return Exchange{}
	}
	own := int32(mode.Int())
	if own == cacheDescribe || own == exec || own == simpleProtocol {
		return Exchange{whole: true}
	}
	// pgx has no other way to choose the mode of a batch or a COPY.
	e := Exchange{whole: true, mode: (*int32)(unsafe.Pointer(mode.UnsafeAddr())), own: own, pooled: exec}
	// This mode also learns the types of the parameters, without which pgx cannot send a struct or a range.
	if isSet(fieldAt(reflect.ValueOf(conn), "descriptionCache")) {
		e.pooled = cacheDescribe
	}
	return e
}

// StaysWhole reports whether a statement and its arguments travel together, between SuitPooler and Restore.
func (e Exchange) StaysWhole() bool { return e.whole }

// SuitPooler keeps pgx from relying on a statement that it has prepared on some session. The caller must have the connection to itself.
func (e Exchange) SuitPooler() {
	if e.mode != nil {
		*e.mode = e.pooled
	}
}

// Restore undoes SuitPooler.
func (e Exchange) Restore() {
	if e.mode != nil {
		*e.mode = e.own
	}
}

package driverconn

import (
	"database/sql/driver"
	"reflect"
	"strings"
)

// An exploration puts a gate in front of a driver. That is no wrapper and no hook, since it picks no tenant.
// A runner has to look past it, or a test would try other statements than those that production sends.

// behindGate returns the driver's own connection, and whether it was behind a gate.
func behindGate(conn any) (_ any, gated bool) {
	if gate, ok := conn.(interface{ BehindGate() driver.Conn }); ok {
		return gate.BehindGate(), true
	}
	return conn, false
}

// isGate reports whether a connector or a tracer is an exploration's.
func isGate(v reflect.Value) bool {
	v = concrete(v)
	return v.IsValid() && strings.Contains(v.Type().PkgPath(), "/sqlock/internal/explore/gate/")
}

// GatedPGX reports whether an exploration holds the statements of a *pgx.Conn.
func GatedPGX(conn any) bool { return isGate(fieldAt(reflect.ValueOf(conn), "config", "Tracer")) }

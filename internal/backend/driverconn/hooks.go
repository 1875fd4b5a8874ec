package driverconn

import (
	"database/sql"
	"reflect"
	"runtime"
	"slices"
	"strings"
)

// This file finds users' code that gets each call's context, and so may pick a tenant where sqlock cannot see it.

// HookedPGXPool reports whether a *pgxpool.Config has such code.
func HookedPGXPool(config any) bool { return hookedPGXPool(reflect.ValueOf(config)) }

func hookedPGXPool(config reflect.Value) bool {
	// A hook that runs as a connection opens serves many calls, unless each connection is closed after one.
	forEachCall := hasHook(config, "AfterRelease") && hasHook(config, "BeforeConnect", "AfterConnect")
	tracer := fieldAt(config, "ConnConfig", "Tracer")
	return forEachCall || hasHook(config, "PrepareConn", "BeforeAcquire", "ShouldPing") || isSet(tracer) && !isGate(tracer)
}

// HookedConnector reports whether a pool's connector may have such code. Any but the drivers' own connectors may.
func HookedConnector(db *sql.DB) bool {
	connector := concrete(fieldAt(reflect.ValueOf(db), "connector"))
	if !connector.IsValid() {
		return true
	}
	switch connector.Type().PkgPath() {
	case "database/sql", pqPath, "github.com/go-sql-driver/mysql":
		return false
	case "github.com/jackc/pgx/v5/stdlib":
		return hookedPGXPool(fieldAt(connector, "pool", "config"))
	}
	return !isGate(connector) && !slices.Contains(sqlitePaths, connector.Type().PkgPath())
}

// hasHook reports whether one of the named fields has a function other than those that pgx puts there by default.
func hasHook(owner reflect.Value, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		hook := fieldAt(owner, name)
		if hook.Kind() != reflect.Func || hook.IsNil() {
			return false
		}
		// The function's name would not do, since a closure that is inlined takes its caller's.
		file, _ := runtime.FuncForPC(hook.Pointer()).FileLine(hook.Pointer())
		return !strings.Contains(file, "github.com/jackc/pgx/v5")
	})
}

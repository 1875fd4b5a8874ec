// Package stay has users' types that only native pgx can send and scan.
package stay

import (
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgtype"
)

// Details are stored as JSON.
type Details struct {
	Breakfast bool              `json:"breakfast"`
	Wishes    map[string]string `json:"wishes,omitempty"`
}

// An Address is a composite type, which the pool has to register.
type Address struct {
	Street string
	Number int32
}

// Coins is an integer with only pgx's own methods.
type Coins struct{ Count int64 }

// OnScan is called, if it is set, whenever Coins are scanned.
var OnScan atomic.Pointer[func()]

// Int64Value implements pgtype.Int64Valuer.
func (c Coins) Int64Value() (pgtype.Int8, error) {
	return pgtype.Int8{Int64: c.Count, Valid: true}, nil
}

// ScanInt64 implements pgtype.Int64Scanner.
func (c *Coins) ScanInt64(n pgtype.Int8) error {
	if trap := OnScan.Load(); trap != nil {
		(*trap)()
	}
	c.Count = n.Int64
	return nil
}

// Package money has a column type of a user's own. Like pgtype.Numeric it points to a
// big.Int, which a copy of the struct shares.
package money

import (
	"database/sql/driver"
	"fmt"
	"math/big"
	"strings"
	"sync/atomic"
)

// An Amount has two decimals.
type Amount struct{ Cents *big.Int }

// Cents returns an amount.
func Cents(n int64) Amount { return Amount{big.NewInt(n)} }

// Traps has what a test wants to happen when an amount is scanned, by its cents.
var Traps atomic.Pointer[map[int64]func()]

// Scan implements sql.Scanner.
func (a *Amount) Scan(src any) error {
	cents, ok := new(big.Int).SetString(strings.Replace(fmt.Sprintf("%s", src), ".", "", 1), 10)
	if !ok {
		return fmt.Errorf("%v is no amount", src)
	}
	if traps := Traps.Load(); traps != nil && (*traps)[cents.Int64()] != nil {
		(*traps)[cents.Int64()]()
	}
	a.Cents = cents
	return nil
}

// Value implements driver.Valuer.
func (a Amount) Value() (driver.Value, error) { return a.String(), nil }

func (a Amount) String() string { return new(big.Rat).SetFrac(a.Cents, big.NewInt(100)).FloatString(2) }

package table

import (
	"fmt"
	"math/big"
	"testing"

	"github.com/sqlock/sqlock/internal/value"
)

func TestOnlyPlainComparisonsAreTakenForBounds(t *testing.T) {
	// Each expression has the tenths from -1.0 to 1.0 that it allows, or nothing if only the server can tell.
	for expression, want := range map[string]string{
		"(n >= (0)::numeric)":                               "0 to 10",
		"(n > '-0.5'::numeric) AND (\"n\" <= 0.55)":         "-4 to 5",
		"((n >= ('-1'::integer)::numeric) AND (n < 0.3))":   "-10 to 2",
		"(`n` between -(0.25) and 1))":                      "-2 to 10",
		"`n` > -0.25 and `n` < 0.25)":                       "-2 to 2",
		"(n < 99999999999999999999999.0)":                   "-10 to 10",
		"((n >= 0) OR (n < 5))":                             "",
		"(NOT (n >= 0))":                                    "",
		"(abs(n) >= 0)":                                     "",
		"((n)::integer >= 0)":                               "",
		"(n >= (0.5)::integer)":                             "",
		"(n <> 0)":                                          "",
		"(`n` >= `m`)":                                      "",
		"(`m` >= 0)":                                        "",
		"(`n` not between 0 and 1)":                         "",
		"(`n` >= 0)) /*!80016 not enforced */":              "",
		"(n >= 0) AND ((n % (2)::numeric) = (0)::numeric))": "",
	} {
		c, got := Shape{Form: value.Form{Type: value.Decimal, Precision: 30, Scale: 1}}, ""
		if c.AddBounds(expression, "n") {
			var allowed []int64
			for tenths := int64(-10); tenths <= 10; tenths++ {
				if c.Allows(big.NewRat(tenths, 10)) != c.AllowedUnits.Has(tenths) {
					t.Errorf("%s: the two tests differ on %d tenths", expression, tenths)
				}
				if c.AllowedUnits.Has(tenths) {
					allowed = append(allowed, tenths)
				}
			}
			got = fmt.Sprint(allowed[0], " to ", allowed[len(allowed)-1])
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", expression, got, want)
		}
	}
}

package table

import (
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sqlock/sqlock/internal/value"
)

func TestOnlyComparisonsOfSumsAreTakenForChecks(t *testing.T) {
	decimal, small := value.Form{Type: value.Decimal, Precision: 30, Scale: 1}, value.Form{Type: value.Int16}
	shapes := []Shape{{Storage: value.Storage{Form: decimal}}, {Storage: value.Storage{Form: small}}, {}}
	column := func(printed string) int {
		return slices.Index([]string{"n", "m", "note"}, strings.Trim(printed, "`\""))
	}
	// Each expression has the tenths of n from -1.0 to 1.0 that are sure to pass when m is 1, or nothing if only the server can tell.
	for expression, want := range map[string]string{
		"(n >= (0)::numeric)":                             "0 to 10",
		"(n > '-0.5'::numeric) AND (\"n\" <= 0.55)":       "-4 to 5",
		"((n >= ('-1'::integer)::numeric) AND (n < 0.3))": "-10 to 2",
		"((`n` between -(0.25) and 1))":                   "-2 to 10",
		"((n + 0.5) >= (m)::numeric)":                     "5 to 10",
		"(`m` - (`n` - 0.2) > 1)":                         "-10 to 1",
		"((n = 0.3) OR (n = 0.4) AND m <> 0)":             "3 to 4",
		"((m + 32767) > 0)":                               "none",
		"(((m + 32767) > 0) OR (m = 1))":                  "none",
		"(n < 99999999999999999999999.0)":                 "",
		"(NOT (n >= 0))":                                  "",
		"(abs(n) >= 0)":                                   "",
		"((n)::integer >= 0)":                             "",
		"(n >= (0.5)::integer)":                           "",
		"(n >= (0.55)::numeric(2,1))":                     "",
		"(note >= 0)":                                     "",
		"(`n` not between 0 and 1)":                       "",
		"((n % (2)::numeric) = (0)::numeric)":             "",
		strings.Repeat("(", 100) + "n":                    "",
	} {
		got := ""
		if check := ParseCheck("c", expression, shapes, column); check != nil {
			var allowed []int
			for tenths := -10; tenths <= 10; tenths++ {
				if check.Holds([]driver.Value{fmt.Sprintf("%.1f", float64(tenths)/10), int64(1), nil}) {
					allowed = append(allowed, tenths)
				}
			}
			if got = "none"; allowed != nil {
				got = fmt.Sprint(allowed[0], " to ", allowed[len(allowed)-1])
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", expression, got, want)
		}
	}
}

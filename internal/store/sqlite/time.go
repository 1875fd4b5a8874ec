package sqlite

import (
	"strings"

	"github.com/sqlock/sqlock/internal/value"
)

// SQLite has no type for times. sqlock stores them in the form that the driver gives all the program's other
// times. But a column may hold several forms and zones, so it compares a text that each of them is turned into.
// That text is in UTC, and is as CURRENT_TIMESTAMP gives it, with any fraction of a second after it.
const (
	fractionOf, endFraction = `rtrim(substr(printf('%.9f', `, `), 2), '.0')`

	// zoneOfText is what follows the seconds and their fraction, such as Z, +01:00, or Go's own " +0100 CET".
	zoneOfText = `ltrim(substr($, 20), '.0123456789')`
	textMoment = `datetime(substr($, 1, 19) || iif(` + zoneOfText + ` GLOB ' [+-][0-9][0-9][0-9][0-9]*', ` +
		`substr(` + zoneOfText + `, 2, 3) || ':' || substr(` + zoneOfText + `, 5, 2), ` + zoneOfText + `)) || ` + fractionOf + `'0' || substr($, 20, 10)` + endFraction

	// perSecond tells seconds since 1970 from their thousandths, millionths and billionths, as the drivers do.
	perSecond     = `CASE WHEN abs($) < 1e12 THEN 1 WHEN abs($) < 1e15 THEN 1000 WHEN abs($) < 1e18 THEN 1000000 ELSE 1000000000 END`
	integerMoment = `datetime($ / ` + perSecond + `, 'unixepoch') || ` + fractionOf + `$ % ` + perSecond + ` * 1.0 / ` + perSecond + endFraction
	realMoment    = `datetime($, 'auto') || rtrim(substr(strftime('%f', $, 'auto'), 3), '.0')`

	moment = `CASE typeof($) WHEN 'integer' THEN ` + integerMoment + ` WHEN 'real' THEN ` + realMoment + ` ELSE ` + textMoment + ` END`
	// A day is the one that was written, whatever its zone.
	day = `substr(iif(typeof($) = 'text', $, ` + moment + `), 1, 10)`
)

// sortable returns SQL for a text that sorts as the time does.
func sortable(time string, of value.Type) string {
	if of == value.Date {
		return strings.ReplaceAll(day, "$", time)
	}
	return strings.ReplaceAll(moment, "$", time)
}

package engine

import (
	"fmt"
	"strconv"
	"time"
)

// asBigint casts a parameter to bigint. The parameter would otherwise keep the type that its column had when the statement
// was prepared, and a migration can widen the column. With the cast, a value too wide for the column is just not equal.
var asBigint = Around{After: "::bigint"}

var asNumeric = Around{After: "::numeric"}

func postgresValues(_ *Engine, c Column, v ValueSQL) ValueSQL {
	switch {
	case c.Type.IsInteger():
		v.Operand, v.Stored, v.Same = asBigint, asBigint, asBigint
	case c.Type == Decimal && c.Precision > 0:
		// A cast would refuse a value that is too large, where it should be just not equal.
		v.Same = Around{"round(", "::numeric, " + strconv.Itoa(c.Scale) + ")"}
	case c.Type == Text:
		v.Equals = Around{Before: c.Quoted + `::text COLLATE "C" = `}
	case c.Type == Char:
		v.Equals = Around{Before: c.Quoted + ` COLLATE "C" = `}
	case c.Type == Money:
		asMoney := Around{After: "::numeric::money"}
		v.Selected, v.Operand, v.Stored, v.Same = c.Quoted+"::numeric", asMoney, asMoney, asMoney
	case c.Type == UserDefined:
		// The = operator cannot infer a parameter's type from a composite, and does not accept
		// a domain over an enum. CASE gives both sides the column's base type without naming
		// it, and is simplified away before the planner looks for an index.
		v.Subject, v.Same = "(CASE WHEN TRUE THEN "+c.Quoted+" END)", Around{"(CASE WHEN FALSE THEN " + c.Quoted + " ELSE ", " END)"}
	case c.Cast != "":
		v.Same = Around{After: "::" + c.Cast}
	}
	if c.Type == Array || c.Type == Unspecified {
		v.Respells = Around{c.Quoted + "::text = (CASE WHEN FALSE THEN " + c.Quoted + " ELSE " + v.Same.Before, v.Same.After + " END)::text"}
	}
	v.ClockAsText, v.BytesAreText = true, c.Type != Bytes
	return v
}

// IntervalText writes a duration as hours, minutes and seconds, since before version 15 each number must fit in 32 bits.
func IntervalText(d time.Duration) string {
	sign := ""
	if d = d.Truncate(time.Microsecond); d < 0 {
		sign, d = "-", -d
	}
	seconds := int64(d / time.Second)
	return fmt.Sprintf("%s%d:%02d:%02d.%06d", sign, seconds/3600, seconds/60%60, seconds%60, (d % time.Second).Microseconds())
}

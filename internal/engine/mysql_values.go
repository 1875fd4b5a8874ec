package engine

import "fmt"

// asDecimal casts a parameter to DECIMAL. Without the cast, MySQL compares and adds a decimal and a string as two floats.
func asDecimal(decimals int) Around {
	return Around{"CAST(", fmt.Sprintf(" AS DECIMAL(65, %d))", decimals)}
}

// firstDay is Go's zero time.
const firstDay = "0001-01-01"

func mysqlValues(e *Engine, c Column, v ValueSQL) ValueSQL {
	switch {
	case c.Type == Decimal:
		v.Operand, v.Same = asDecimal(min(30, 65-c.Precision+c.Scale)), asDecimal(c.Scale)
	case c.Type == Text, c.Type == Char:
		const before, after = "CAST(CONVERT(", " USING utf8mb4) AS BINARY)"
		v.Equals = Around{before + c.Quoted + after + " = " + before, after}
	case c.Type == Float32:
		v.Selected, v.Widened = "CAST("+c.Quoted+" AS DOUBLE)", true
	case c.Type.IsTime() && e.refusesZeroDates:
		// The driver would send Go's zero time as 0000-00-00. It also reads 0000-00-00 as the
		// zero time, so a row that has that date must keep it.
		v.ZeroTime, v.KeepZeroTime = firstDay, Around{"IF(" + c.Quoted + " < '" + firstDay + "', " + c.Quoted + ", ", ")"}
	case c.Cast != "":
		v.Same = Around{"CAST(CONCAT(", ") AS " + c.Cast + ")"} // A bare parameter would take the type without being rounded.
	}
	v.NeedsNumber = c.Type == Decimal
	v.DateAsText = true // The driver would first move the time to its own zone.
	return v
}

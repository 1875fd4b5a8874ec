package support

import (
	"bytes"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sqlock/sqlock/internal/relay"
)

// moves reports whether a change alters its column, whatever that holds.
func (ch change) moves() bool { return ch.adds && ch.delta != 0 }

// tookEffect compares the row before and after an UPDATE that a trigger may have skipped or undone.
// A trigger may store other values than were asked for, but the version and the counters must move.
func (p *plan) tookEffect(w write, before, after relay.Row, counted bool) bool {
	// With clientFoundRows, MySQL counts a row that it did not write.
	written := counted && (p.postgres || !slices.EqualFunc(before.Cells, after.Cells, sameCell))
	for _, ch := range w.changes {
		old, now := before.Cells[ch.column.index], after.Cells[ch.column.index]
		isCounted := ch.adds || ch.column.counter != nil
		if written && (!isCounted || !sameCell(old, now)) {
			continue
		}
		if ch.moves() || !ch.adds && !ch.column.mayBeStoredAs(ch.value, now) {
			return false
		}
	}
	return true
}

// sameCell allows for the two protocols of MySQL, of which one gives numbers as text.
func sameCell(a, b driver.Value) bool {
	if reflect.TypeOf(a) == reflect.TypeOf(b) || a == nil || b == nil {
		return sameValue(a, b)
	}
	return cellText(a) == cellText(b)
}

func cellText(cell driver.Value) string {
	switch cell := cell.(type) {
	case []byte:
		return string(cell)
	case bool: // MySQL's booleans are numbers.
		if cell {
			return "1"
		}
		return "0"
	}
	return fmt.Sprint(cell)
}

// mayBeStoredAs is false only if no rounding, cutting or padding turns the value into the cell.
func (c *column) mayBeStoredAs(value, cell driver.Value) bool {
	if value == nil || cell == nil {
		return value == cell || cell == int64(0) && c.counter != nil
	}
	asked, stored := cellText(value), cellText(cell)
	switch value := value.(type) {
	case time.Time:
		// A column may keep only the date, and may have no zone.
		at, isTime := cell.(time.Time)
		return !isTime || value.Sub(at).Abs() < 48*time.Hour
	case float64:
		number, err := strconv.ParseFloat(stored, 64)
		return err != nil || roundsTo(asked, stored) || math.Abs(number-value) <= math.Abs(value)*1e-5
	}
	switch {
	case c.isInteger(), c.Type == Decimal:
		return roundsTo(asked, stored)
	case c.Type == Bool:
		return (asked == "0") == (stored == "0")
	case c.Type == Text, c.Type == Char:
		// An enum keeps its own letter case, and MySQL without a strict sql_mode cuts what is too long.
		asked, stored = strings.ToLower(strings.TrimRight(asked, " ")), strings.ToLower(strings.TrimRight(stored, " "))
		return asked == stored || stored != "" && strings.HasPrefix(asked, stored)
	case c.Type == Bytes:
		return bytes.Equal(bytes.TrimRight([]byte(asked), "\x00"), bytes.TrimRight([]byte(stored), "\x00"))
	case c.Type == JSON:
		var a, b any
		return json.Unmarshal([]byte(asked), &a) != nil || json.Unmarshal([]byte(stored), &b) != nil || reflect.DeepEqual(a, b)
	}
	return true
}

// roundsTo reports whether two numbers differ by no more than about half of the second's last place.
func roundsTo(asked, stored string) bool {
	a, isNumber := new(big.Rat).SetString(asked)
	b, isAlsoNumber := new(big.Rat).SetString(stored)
	if !isNumber || !isAlsoNumber {
		return true
	}
	difference, _ := a.Sub(a, b).Float64()
	return math.Abs(difference) <= 0.6*lastPlace(stored)
}

func lastPlace(number string) float64 {
	_, fraction, _ := strings.Cut(number, ".")
	return math.Pow10(-len(fraction))
}

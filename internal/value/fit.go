package value

import (
	"database/sql/driver"
	"math"
	"strings"
	"time"
	"unicode/utf8"
)

// Servers round, cut and pad a value as they store it, but not as they compare it, and
// drivers each do some of that their own way. So sqlock does it first, for all of them.

// fit returns a value as c will hold it, in a form that every driver sends alike.
func (c *Codec) fit(value driver.Value) driver.Value {
	switch v := value.(type) {
	case string:
		return c.fitText(v)
	case []byte:
		if c.Type == Bytes && len(v) < c.Size {
			return append(v, make([]byte, c.Size-len(v))...)
		}
	case float64:
		return c.fitFloat(v)
	case time.Time:
		return c.fitTime(v)
	case Opaque:
		_, isTime := v.Spelling.(time.Time)
		_, isFloat := v.Spelling.(float64)
		if isTime && c.Type.IsTime() || isFloat && c.Type == Float32 {
			return c.fit(v.Spelling)
		}
	}
	return value
}

func (c *Codec) fitFloat(f float64) float64 {
	if c.Precision > 0 && c.Type != Decimal { // This is how MySQL rounds for FLOAT(M, D).
		whole, steps := math.Floor(f), math.Pow10(c.Scale)
		f = whole + math.RoundToEven((f-whole)*steps)/steps
	}
	if single := float64(float32(f)); c.Type == Float32 && !math.IsInf(single, 0) {
		return single
	}
	return f
}

// fitText trims trailing spaces as the server would. It leaves other text that is too long for the server to refuse.
func (c *Codec) fitText(text string) string {
	if c.Size == 0 || !strings.HasSuffix(text, " ") {
		return text
	}
	trimmed := strings.TrimRight(text, " ")
	if c.Type == Char {
		return trimmed
	}
	room := max(0, c.Size-utf8.RuneCountInString(trimmed))
	return text[:min(len(text), len(trimmed)+room)]
}

// lastYear is the last that MySQL can store.
const lastYear = 9999

func (c *Codec) fitTime(t time.Time) driver.Value {
	if c.Type == TimeOfDay && c.habits.ClockAsText {
		return clockText(t)
	}
	if !c.Type.IsTime() {
		return t
	}
	if t.IsZero() && c.habits.ZeroTime != nil {
		return c.habits.ZeroTime
	}
	if t.IsZero() {
		return time.Time{} // MySQL's driver has a spelling of its own for it.
	}
	year, month, day := t.Date()
	switch {
	case c.Type == Date && c.habits.DateAsText:
		return t.Format(time.DateOnly)
	case c.Type == Date:
		return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	case c.habits.ManySpellings:
		return inOwnZone(t)
	case c.Type == LocalTime:
		t = time.Date(year, month, day, t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), time.UTC)
	}
	unit := time.Duration(math.Pow10(9 - c.Scale))
	if rounded := t.Round(unit).UTC(); rounded.Year() != lastYear+1 || t.UTC().Year() != lastYear {
		return rounded
	}
	return t.Truncate(unit).UTC()
}

// inOwnZone keeps a time's zone, since the user's own SQL compares the stored text with that of times in the same zone.
// One driver stores the zone's name too, and can read back only some.
func inOwnZone(t time.Time) time.Time {
	t = t.Round(0)
	_, offset := t.Zone()
	if offset%60 != 0 { // No text has such an offset.
		return t.UTC()
	}
	if read, err := time.Parse("2006-01-02 15:04:05.999999999 -0700 MST", t.String()); err != nil || !read.Equal(t) {
		return t.In(time.FixedZone("LOC", offset))
	}
	return t
}

// endOfDay is how lib/pq reads 24:00:00.
const endOfDay = "0000-01-02 00:00:00"

func clockText(t time.Time) string {
	t = t.Round(time.Microsecond)
	if t.Format(time.DateTime+".999999") == endOfDay {
		return "24:00:00" + t.Format("-07:00:00")
	}
	return t.Format("15:04:05.999999-07:00:00")
}

// MayRound reports whether Rounds can be true.
func (c *Codec) MayRound() bool {
	return c.Type.IsTime() && c.Scale < 6 || c.Unit != nil || c.Type == Float32 || c.Type == Bytes && c.Size > 0
}

// Rounds reports whether the column would hold something other than a field's own value.
func (c *Codec) Rounds(field any) bool {
	if !c.MayRound() {
		return false
	}
	given, _ := c.convert(field)
	if opaque, ok := given.(Opaque); ok {
		given = opaque.Spelling
	}
	switch given := given.(type) {
	case time.Time:
		hasClock := given.Format(time.TimeOnly) != "00:00:00"
		return c.Type == Date && hasClock || given.Nanosecond()%int(math.Pow10(9-c.Scale)) != 0
	case []byte:
		if c.Type == Bytes {
			return len(given) < c.Size
		}
	case float64:
		if c.Type == Float32 {
			return c.fitFloat(given) != given
		}
	}
	n, isNumber := NumberOf(given)
	return isNumber && c.Rounded(n).Cmp(n) != 0
}

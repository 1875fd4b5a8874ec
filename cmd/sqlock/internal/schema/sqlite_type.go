package schema

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// DecimalText is the type of an exact decimal on SQLite, which stores any type with TEXT in its name as text.
const DecimalText = "decimal_text"

var sqliteTypeParts = regexp.MustCompile(`^(.*?)\s*(?:\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\))?$`)

// sqliteType goes by the names that sqlc and the drivers know, and otherwise by SQLite's rules for a column's affinity.
func sqliteType(declared string) Type {
	parts := sqliteTypeParts.FindStringSubmatch(strings.Join(strings.Fields(strings.ToLower(declared)), " "))
	t := Type{SQL: parts[1]}
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(t.SQL, word) })
	}
	switch {
	case t.SQL == "boolean", t.SQL == "bool":
		t.Class = Bool
	case t.SQL == "date":
		t.Class = Time
	case t.SQL == "datetime", t.SQL == "timestamp":
		t.Class, t.Scale = Time, 9
	case t.SQL == "json":
		t.Class = JSON
	case t.SQL == "jsonb":
		t.Class, t.Cast = JSON, "jsonb"
	case t.SQL == DecimalText:
		t.Class = Decimal
		t.Precision, _ = strconv.Atoi(parts[2])
		t.Scale, _ = strconv.Atoi(parts[3])
	case t.SQL == "decimal", t.SQL == "numeric":
		t.Class, t.IsFloat = Decimal, true
	case has("int") && !has("point", "interval"):
		t.Class, t.Bits = Integer, 64
	case has("char", "clob", "text"):
		t.Class = Text
	case has("blob", "binary"):
		t.Class = Bytes
	case has("real", "floa", "doub"):
		t.Class = Float
	}
	return t
}

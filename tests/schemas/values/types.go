// Package values has every column type that sqlc accepts, with values at its edges, and
// checks that each finds its own row through generated repositories.
package values

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// A Type is a column type. An edge is a Go value or, as a string, a literal that is read into the field's own type.
type Type struct {
	SQL   string
	Edges []any
	// Unkeyed is set if the type cannot be a primary key.
	Unkeyed bool
}

func keyed(sql string, edges ...any) Type   { return Type{SQL: sql, Edges: edges} }
func unkeyed(sql string, edges ...any) Type { return Type{SQL: sql, Edges: edges, Unkeyed: true} }

var (
	east, west = time.FixedZone("east", 14*3600), time.FixedZone("west", -11*3600-1800)

	// moments are on other days in UTC, and round down, up, and up into the next year.
	moments = []any{
		time.Date(2030, 5, 1, 0, 30, 15, 250_000_400, east),
		time.Date(2030, 5, 1, 23, 30, 15, 750_600_600, west),
		time.Date(2030, 12, 31, 23, 59, 59, 999_999_999, time.UTC),
		time.Date(1999, 1, 1, 0, 0, 0, 500_000_000, time.UTC),
	}
	farMoments = append([]any{time.Time{}, time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC), time.Date(1000, 1, 1, 0, 0, 0, 0, time.UTC)}, moments...)
	texts      = []any{"", " ", "ab", "AB ", "é😀", `'\"%_`, "abcde    "}
	singles    = []any{0.0, 0.1, 1234567.0, 16777217.0, -1e-30, float64(math.MaxFloat32)}
	doubles    = []any{0.0, 0.1, 1234567890.1234567, -5e-300, math.MaxFloat64}
	binaries   = []any{[]byte{}, []byte{0}, []byte("a "), []byte{'\\', 'x', 0xff, 0}}
	documents  = []any{[]byte(`{"b": [1.50, null], "a": "é"}`), []byte("null"), []byte(`""`), []byte("9007199254740993")}
	money      = []any{"0", "1.5", "0.005", "-0.004", "-2.675", "9999999.99"}
)

// PostgreSQLPrelude creates the types that PostgreSQL uses.
const PostgreSQLPrelude = `CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION ltree;
CREATE TYPE mood AS ENUM ('', 'glad');
CREATE TYPE pair AS (n int, s text);
CREATE DOMAIN feeling AS mood;
CREATE DOMAIN couple AS pair;
CREATE DOMAIN price AS numeric(9, 2);
CREATE DOMAIN second AS timestamptz(0);
`

// PostgreSQL has that engine's types.
var PostgreSQL = []Type{
	keyed("smallint", int64(math.MinInt16), int64(0), int64(math.MaxInt16)),
	keyed("integer", int64(math.MinInt32), int64(math.MaxInt32)),
	keyed("bigint", int64(math.MinInt64), int64(math.MaxInt64)),
	keyed("numeric(9, 2)", money...),
	keyed("numeric(5, -2)", "0", "149", "-150"),
	keyed("numeric", "0", "0.10", "123456789012345678901234567890.000000000000000000000000000001", "NaN"),
	keyed("money", "0", "1.50", "-2.00"),
	keyed("real", append([]any{math.NaN()}, singles...)...),
	keyed("double precision", append([]any{math.NaN(), math.Inf(-1)}, doubles...)...),
	keyed("boolean", false, true),
	keyed("char(6)", texts...), keyed("varchar(6)", texts...), keyed("text", texts...), keyed("citext", texts...), keyed("name", texts...),
	keyed("bytea", binaries...),
	keyed("uuid", "00000000-0000-0000-0000-000000000000", "FFFFFFFF-0000-4000-8000-00000000000a"),
	unkeyed("json", documents...), unkeyed("jsonb", documents...),
	unkeyed("xml", "<a>é</a>"),
	keyed("date", farMoments...),
	keyed("timestamp", farMoments...), keyed("timestamp(0)", farMoments...),
	keyed("timestamptz", farMoments...), keyed("timestamptz(3)", farMoments...),
	keyed("time", "00:00:00", "23:59:59.999999", "24:00:00"), keyed("time(0)", "10:11:12.6"),
	keyed("timetz", "00:00:00+14", "23:59:59.5-11:30"),
	keyed("interval", "00:00:00", "1 year 2 mons -3 days +04:05:06.789"), keyed("interval second(0)", "00:00:01.6"),
	keyed("inet", "10.0.0.1", "::1"), keyed("cidr", "10.0.0.0/8"), keyed("macaddr", "08:00:2b:01:02:03"), keyed("macaddr8", "08:00:2b:01:02:03:04:05"),
	keyed("bit(3)", "000", "101"), keyed("varbit(9)", "1", "000000001"),
	unkeyed("point", "(0.1,-2)"), unkeyed("line", "{1,2,3}"), unkeyed("lseg", "[(0,0),(1,1)]"), unkeyed("box", "(1,1),(0,0)"),
	unkeyed("path", "[(0,0),(1,1)]"), unkeyed("polygon", "((0,0),(1,1),(1,0))"), unkeyed("circle", "<(0,0),1>"),
	keyed("int4range", "empty", "[1,5]", "(,)"), keyed("numrange", "[1.50,2)"), keyed("daterange", "[2030-01-01,2030-01-31]"),
	keyed("tstzrange", `["2030-01-01 00:00:00+14",)`), keyed("int8multirange", "{}", "{[1,2],[2,5)}"),
	keyed("tsvector", "", "b a"), keyed("ltree", "", "a.b"), unkeyed("hstore", "", `"a"=>"b"`),
	keyed("mood", "", "glad"), keyed("feeling", "", "glad"), keyed("pair", "(1,a)", "(,)"), keyed("couple", "(1,a)"),
	keyed("price", money...), keyed("second", moments...),
	unkeyed("integer[]", "{}", "{-1,2}"), unkeyed("smallint[]", "{1}"), unkeyed("text[]", "{}", `{"","a,\"b\" ",é}`), unkeyed("bytea[]", `{"\\x00ff"}`),
	unkeyed("numeric(9, 2)[]", "{1.5,0.005}"), unkeyed("real[]", "{0.1}"), unkeyed("boolean[]", "{t,f}"), unkeyed("integer[][]", "{{1},{2}}"),
	unkeyed("uuid[]", "{00000000-0000-0000-0000-000000000001}"), unkeyed("timestamptz[]", `{"2030-01-01 00:00:00.5+14"}`), unkeyed("jsonb[]", `{"[1]"}`),
}

// MySQL has that engine's types, which MariaDB has too.
var MySQL = []Type{
	keyed("tinyint", int64(-128), int64(0), int64(127)), keyed("tinyint unsigned", int64(255)),
	keyed("smallint", int64(math.MinInt16)), keyed("smallint unsigned", int64(math.MaxInt16)),
	keyed("mediumint", int64(-1<<23)), keyed("mediumint unsigned", int64(1<<24-1)),
	keyed("int", int64(math.MinInt32)), keyed("int unsigned", int64(math.MaxInt32)),
	keyed("bigint", int64(math.MinInt64), int64(math.MaxInt64)), keyed("bigint unsigned", int64(0), int64(math.MaxInt64)),
	keyed("decimal(9, 2)", money...), keyed("decimal", "0.5", "-9999999999"),
	keyed("decimal(65, 30)", "900000000000000.0001", strings.Repeat("9", 35)+"."+strings.Repeat("9", 30)),
	keyed("float", singles...), keyed("double", doubles...), keyed("float(7, 2)", 0.0, 1.1, 1.126), keyed("double(9, 2)", 1.1, -1.126),
	keyed("boolean", false, true),
	keyed("char(6)", texts...), keyed("varchar(6)", texts...), keyed("varchar(6) COLLATE utf8mb4_bin", texts...),
	keyed("char(6) CHARACTER SET latin1", "", "é "), unkeyed("tinytext", texts...), unkeyed("longtext", texts...),
	keyed("binary(4)", binaries...), keyed("varbinary(4)", binaries...), unkeyed("blob", binaries...),
	unkeyed("json", documents...),
	keyed("date", farMoments...), keyed("datetime", farMoments...), keyed("datetime(3)", farMoments...), keyed("datetime(6)", farMoments...),
	keyed("timestamp", moments...), keyed("timestamp(6)", moments...),
	keyed("time", "00:00:00", "-838:59:59", "10:11:12.6"), keyed("time(3)", "10:11:12.3456"),
	keyed("year", int64(0), int64(1901), int64(2155)),
	unkeyed("bit(1)", []byte{0}, []byte{1}), unkeyed("bit(9)", []byte{1, 0xff}),
	keyed("enum('', 'glad', '1')", "", "glad", "1"), keyed("set('a', 'b')", "", "a,b"),
}

// Table returns the name of the nth type's table, which is its Go name too but for the capital.
func Table(n int) string { return fmt.Sprint("t", n) }

// DDL returns the statement that creates the nth type's table.
func (t Type) DDL(n int) string {
	key := "a"
	if t.Unkeyed {
		key = "id"
	}
	return fmt.Sprintf("CREATE TABLE %s (id int NOT NULL, other int NOT NULL, rev int NOT NULL, a %[2]s NOT NULL, b %[2]s NULL, PRIMARY KEY (%s));\n", Table(n), t.SQL, key)
}

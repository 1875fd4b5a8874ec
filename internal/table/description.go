package table

import (
	"reflect"
	"time"

	"github.com/sqlock/sqlock/internal/value"
)

// A Description is a table as generated code describes it. Columns are named as in the first layout that is set.
type Description struct {
	// Name is the table's name in errors.
	Name    string
	Key     []string
	Version string
	// SoftDelete is a nullable time or a boolean.
	SoftDelete string
	Counters   []Counter
	// Keys are the further keys, in the order of Layout.Keys.
	Keys []KeySpec
	// Parent is nil unless the table has one. ParentBy has the columns that hold its key.
	Parent   Described
	ParentBy []string
	// ModifyLock is set if other writers do not raise the version. NoTriggers is set if the table has no trigger or rule.
	ModifyLock, NoTriggers bool
	// ReusedKeys is set if a new row may get the key that another has had, and so must not get its versions.
	ReusedKeys bool
	// FreshKey, if set, is a part of the key for which the server never chooses a value twice.
	FreshKey string
	// Combine lets queued calls on one row share a transaction. CombineTable also lets calls on different rows share one.
	Combine, CombineTable bool
	// PGX is set if the rows and keys have pgx's own types, and so need a runner from pgxtx.
	PGX bool

	// These are the functions of a [Model], with the types of the table's rows and keys. Only package support knows those.
	Fields, KeyFields, KeyOf any
	// Array is pq.Array, for a table that has an array column.
	Array value.ArrayFunc

	// The MySQL layout is used on MariaDB too.
	PostgreSQL, MySQL, SQLite *Layout
}

// A Described is a pointer to a table's description, with the types of its rows and keys.
type Described interface {
	Untyped() (*Description, Model)
}

// A Model describes the Go types of a table's rows and keys. Its functions take and return pointers to values of those types.
type Model struct {
	Row reflect.Type
	// Fields returns pointers to a row's fields, in the order of Layout.Columns.
	Fields func(row any) []any
	// KeyFields returns pointers to a key's parts, in the order of Description.Key.
	KeyFields func(key any) []any
	KeyOf     func(row any) any
}

// New returns a pointer to a zero row.
func (m Model) New() any { return reflect.New(m.Row).Interface() }

// A Layout is a table as one engine has it.
type Layout struct {
	Schema, Table string
	Columns       []ColumnSpec
	// KeyIndex names the unique index whose columns are all in the table's key. It is set on MySQL.
	KeyIndex string
	// Arbiter lists the columns of the unique key that lies within the table's key. It is
	// set on a PostgreSQL table that also has a deferrable unique key.
	Arbiter []string
	Claims  []Claim
	Keys    []KeyIndex
	// NoArbiter is set in place of Arbiter if the key itself is deferrable, or may be.
	NoArbiter bool
	// IsView is set by the catalog if the server has a view under the table's name. A statement can then name no index.
	IsView bool
	// ResolvesConflicts is set if a SQLite table has ON CONFLICT, under which a plain write could replace another row.
	ResolvesConflicts bool
}

// A ColumnSpec is a column as one engine has it.
type ColumnSpec struct {
	Name string
	Type value.Type
	// These four and Nullable are those of a [value.Form].
	Precision, Scale, Size int
	Unsigned               bool
	// Moment is set for MySQL's TIMESTAMP, which holds a moment and shows it in the session's zone.
	Moment bool
	// Cast is the SQL type of a TimeOfDay, an Interval or an Array that rounds its values. On SQLite it is how JSON is stored, unless as text.
	Cast     string
	Nullable bool
	// Identifies is set for a column whose default names its row, as a generated UUID does. Put does not reset it.
	Identifies bool
	// Constant is the column's default. It is set for both columns when a counter's bound names another column.
	Constant string
	// HasDefault means that an INSERT may leave the column out.
	HasDefault bool
	// Default is the default as it was declared, on SQLite, whose statements cannot ask for it.
	Default string
	// KeyDefault is the default of a key column on MySQL, which cannot return
	// the key that it chose.
	KeyDefault string
	// AutoIncrement is also set for PostgreSQL's serials and identities.
	AutoIncrement bool
	// Generated columns are never written.
	Generated bool
	// OnUpdate is MySQL's ON UPDATE, which acts only if an UPDATE leaves the column out.
	OnUpdate bool
	// OnWrite is SQL that every UPDATE assigns to the column. If OnInsert is set, every INSERT assigns it too.
	OnWrite  string
	OnInsert bool
}

// A KeySpec is a unique key other than the table's own.
type KeySpec struct {
	Name    string
	Columns []string
	// Type is a nil pointer to the key's Go type: the column's, or a struct with a field for each column.
	Type any
}

// A KeyIndex is the unique index behind a [KeySpec].
type KeyIndex struct {
	// Name is set on MySQL. Covering is then set if the index also holds the table's own key.
	Name     string
	Covering bool
	// Where is the condition of a partial index.
	Where string
	// Lowered has the columns that the index has only in lower case.
	Lowered []string
	// Arbiter and NoArbiter are as in Layout.
	Arbiter   []string
	NoArbiter bool
}

// A Counter is an integer or decimal column whose NULL is 0, and its bounds.
type Counter struct {
	Column         string
	HasMin, HasMax bool
	Min, Max       int64
	// MinDecimal and MaxDecimal stand in for Min and Max on a decimal column.
	MinDecimal, MaxDecimal string
	// MinColumn and MaxColumn are bounds that name another column.
	MinColumn, MaxColumn string
}

// A Claim takes rows that nobody else holds.
type Claim struct {
	Where   Fragment
	OrderBy Fragment
	Set     []Assignment
	// Index is the index that fits, on MySQL.
	Index string
	// Entangled is set if one assignment reads a column that another sets.
	Entangled bool
	// OnePer is nil unless the rows of a group go one at a time.
	OnePer *OnePer
}

// OnePer has a claim take only the first unfinished row of each group. The claim's OrderBy then leaves no ties.
type OnePer struct {
	Group      []string
	Unfinished Fragment
	// Taken holds for an unfinished row that a claim has changed, and Free for any other. They are nil if no claim changes rows.
	Taken, Free Fragment
	// Index has each group's rows in order, on MySQL.
	Index string
	// State is that index's first column, if Taken reads no other. TakenStates then holds for each value that an unfinished, taken row can have there.
	State       string
	TakenStates Fragment
}

// An Assignment sets a column to an expression.
type Assignment struct {
	Column string
	To     Fragment
}

// A Fragment is SQL from the settings: strings, and a [Param] for each value to bind.
type Fragment []any

// FromNow is a part of a [Fragment]: the server's time and a parameter's microseconds, as a value for a column.
type FromNow struct {
	Column string
	Micros Param
	// Back is set if they are taken from the time.
	Back bool
}

// Change returns the change that stores it.
func (f FromNow) Change(t *Table, params []any) Change {
	micros := params[f.Micros].(int64)
	if f.Back {
		micros = -micros
	}
	return Change{Column: t.Column(f.Column), Kind: SetNow, Value: micros}
}

// A Moment is a part of a [Fragment] on SQLite: a time, in a form that sorts as times do. It is
// that of a column, or of a parameter that is a time. Otherwise it is the present, moved by a parameter's microseconds.
type Moment struct {
	// Column is the column's name in this layout.
	Column string
	Param  Param
	// Stored is set if it is what a column is set to, and so has the driver's form.
	HasParam, Back, Stored bool
}

// Time returns the time of a Moment that is no column's, in UTC.
func (m Moment) Time(params []any) time.Time {
	var shift time.Duration
	if m.HasParam {
		if given, isTime := params[m.Param].(time.Time); isTime {
			return given.UTC()
		}
		shift = time.Duration(params[m.Param].(int64)) * time.Microsecond
	}
	if m.Back {
		shift = -shift
	}
	return time.Now().Add(shift).UTC()
}

// A Param is the position of one of a claim's parameters.
type Param int

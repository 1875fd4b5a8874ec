package effect

import (
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A Write is one way in which a statement stores a row or, from Deletions, deletes one.
type Write struct {
	Schema, Table string
	// Inserts is set for a new row, and Updates for one that may exist. REPLACE has both.
	Inserts, Updates bool
	// CopiesRows is set for an INSERT of a SELECT that names no columns. Set may then lack some that it gives.
	CopiesRows bool
	Set        []Assignment
	// Guards has the statement's conditions, as sums that are at least 0 for each row that is written.
	Guards []Sum
	// Pinned has the columns that must equal a value which the caller gives. Unlike Where.Pins, it takes named parameters and constants too.
	Pinned []string
	Where  Filter
}

// Excluded qualifies a column of the row that an upsert could not insert.
const Excluded = "excluded"

// An Assignment sets one column. In an INSERT that names no columns, Column is empty
// and Index is the column's position in the table.
type Assignment struct {
	Column string
	Index  int
	To     Sum
	From   Mentions
	// Variety is set in an INSERT.
	Variety syntax.Variety
	// UsesBareParam is set on MySQL if a parameter with no CAST is an operand of arithmetic.
	UsesBareParam bool
}

// In returns the column of a table that the assignment sets, or nil if it is another table's.
func (a Assignment) In(t *schema.Table) *schema.Column {
	if a.Column == "" && a.Index < len(t.Columns) {
		return t.Columns[a.Index]
	}
	return t.Column(a.Column)
}

// Writes returns the writes of the statement that lies between the offsets start and end of a file.
func Writes(engine syntax.Engine, file *source.File, start, end int) (writes []Write, _ error) {
	if engine == syntax.MySQL {
		statements, err := syntax.ParseMySQL(file, start, end)
		for _, statement := range statements {
			numberPlaceholders(statement.Node)
			writes = append(writes, mysqlWrites(statement.Node)...)
		}
		return writes, err
	}
	statements, err := engine.Parse(file, start, end)
	for _, statement := range statements {
		writes = append(writes, postgresWrites(statement.Node)...)
	}
	if engine == syntax.SQLite && len(writes) > 0 && engine.HasWords(file.Text[start:end], "REPLACE", "INTO") {
		writes[0].Updates = true
	}
	return writes, err
}

// compare returns the guards that a comparison of integers gives.
func compare(left Sum, operator string, right Sum) []Sum {
	switch operator {
	case ">=":
		return []Sum{left.Minus(right)}
	case ">":
		return []Sum{left.Minus(right).Minus(Constant(1))}
	case "<=":
		return compare(right, ">=", left)
	case "<":
		return compare(right, ">", left)
	case "=":
		return []Sum{left.Minus(right), right.Minus(left)}
	}
	return nil
}

// AtLeast reports whether value >= bound follows from the guards.
func AtLeast(value, bound Sum, guards []Sum) bool {
	holds := func(value Sum) bool { return AtLeast(value, bound, guards) }
	inBranch := func(b branch) bool { return AtLeast(b.result, bound, slices.Concat(guards, b.guards)) }
	return slices.ContainsFunc(value.greatest, holds) || all(value.least, holds) || all(value.branches, inBranch) || follows(value.Minus(bound), guards)
}

// AtMost reports whether value <= bound follows from the guards.
func AtMost(value, bound Sum, guards []Sum) bool {
	holds := func(value Sum) bool { return AtMost(value, bound, guards) }
	inBranch := func(b branch) bool { return AtMost(b.result, bound, slices.Concat(guards, b.guards)) }
	return slices.ContainsFunc(value.least, holds) || all(value.greatest, holds) || all(value.branches, inBranch) || follows(bound.Minus(value), guards)
}

func all[T any](items []T, holds func(T) bool) bool {
	return len(items) > 0 && !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

// follows reports whether margin is at least 0, given that the guards are.
func follows(margin Sum, guards []Sum) bool {
	if margin.IsAtLeast(0) {
		return true
	}
	for i, guard := range guards {
		rest := margin.Minus(guard)
		// The margin may need two guards, as when the column is within its bound and the step is positive.
		if rest.IsAtLeast(0) || slices.ContainsFunc(guards[:i], func(other Sum) bool { return rest.Minus(other).IsAtLeast(0) }) {
			return true
		}
		// Two guards that cannot both hold leave no row to write.
		if slices.ContainsFunc(guards[:i], func(other Sum) bool { return Constant(0).Minus(guard).Minus(other).IsAtLeast(1) }) {
			return true
		}
	}
	return false
}

// Deletions is Writes for the tables that a statement deletes from. Each has only its name and Pinned.
func Deletions(engine syntax.Engine, file *source.File, start, end int) (deletions []Write, _ error) {
	if engine == syntax.MySQL {
		statements, err := syntax.ParseMySQL(file, start, end)
		for _, statement := range statements {
			deletions = append(deletions, mysqlDeletions(statement.Node)...)
		}
		return deletions, err
	}
	statements, err := engine.Parse(file, start, end)
	for _, statement := range statements {
		deletions = append(deletions, postgresDeletions(statement.Node)...)
	}
	return deletions, err
}

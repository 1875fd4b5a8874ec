package postgresql

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/store"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

// Where it can, a statement for many rows has one array for each column. Its text then does not depend on their number.

// arrays returns a parameter for each of the columns, with its values in n rows. It returns nil if a column cannot be sent as an array.
func arrays(t store.Shaped, columns []*table.Column, n int, valueAt func(row, column int) any) (params []store.Expr) {
	for i, c := range columns {
		element, as := value.ElementFor(t.Shape(c).BaseType), ""
		if enum := t.Shape(c).EnumType; enum != "" {
			element, as = "text", "::"+enum+"[]"
		}
		if element == "" {
			return nil
		}
		array, ok := element.Array(n, func(row int) any { return valueAt(row, i) })
		if !ok {
			return nil
		}
		// The subquery hides the values from the planner, which would otherwise weigh each of them for every batch.
		cast := "::" + string(element) + "[]"
		params = append(params, store.Param(around("(SELECT ", cast+")"+cast+as), array))
	}
	return params
}

func keyArrays(t store.Shaped, keys [][]any) []store.Expr {
	return arrays(t, t.Key, len(keys), func(row, part int) any { return keys[row][part] })
}

func (postgres) MatchKeys(t store.Shaped, query *store.Statement, keys [][]any) (n int) {
	switch parts := keyArrays(t, keys); len(parts) {
	case 0:
		return query.ListKeys(keys)
	case 1:
		query.Write(t.Q(t.Key[0]), " = ANY (").Add(parts[0]).Write(")")
	default:
		query.Write("(").Join(", ", t.Names(t.Key)).Write(") IN (SELECT * FROM unnest(").Join(", ", parts).Write("))")
	}
	return len(keys)
}

func (postgres) TestedUpdate(u store.BulkUpdate) *store.Statement {
	t, n := u.Table, len(u.Rows)
	keys := keyArrays(t, u.Keys())
	news := arrays(t, u.Columns, n, func(row, column int) any { return u.Argument(u.Rows[row].New, u.Columns[column]) })
	olds := arrays(t, u.Columns, n, func(row, column int) any { return u.Argument(u.Rows[row].Old, u.Columns[column]) })
	lacksEquals := slices.ContainsFunc(u.Columns, func(c *table.Column) bool { return t.Shape(c).Kind == value.VerbatimJSON })
	if lacksEquals || keys == nil || len(news) != len(u.Columns) || len(olds) != len(u.Columns) {
		return nil
	}
	var set, matches []store.Expr
	if !t.Catalog.DeclaresNoTriggers {
		ids, _ := value.ElementFor("bigint").Array(len(t.Rules.ClockTriggers), func(i int) any { return t.Rules.ClockTriggers[i] })
		matches = append(matches, store.Param(catalog.PostgresOnlyTriggers(t.Quoted), ids))
	}
	stored := []string{"TRUE"}
	var aliases []string
	nextArray := func() string {
		aliases = append(aliases, "sqlock_"+strconv.Itoa(len(aliases)))
		return aliases[len(aliases)-1]
	}
	for _, c := range t.Key {
		matches = append(matches, store.Text(t.Q(c)+" = "+nextArray()))
	}
	for _, c := range u.Columns {
		alias := nextArray()
		if set = append(set, store.Text(t.Q(c)+" = "+alias)); !t.Shape(c).Clock.ByTrigger {
			stored = append(stored, t.Q(c)+" IS NOT DISTINCT FROM "+alias)
		}
	}
	for _, c := range u.Columns {
		matches = append(matches, store.Text(t.Q(c)+" IS NOT DISTINCT FROM "+nextArray()))
	}
	query := t.Statement("WITH sqlock_written AS (UPDATE ", t.Quoted, " SET ").Join(", ", set)
	query.Write(" FROM (SELECT * FROM unnest(").Join(", ", slices.Concat(keys, news, olds)).Write(")")
	if n == 1 { // The planner expects ten rows, and for those it would read all of a small table.
		query.Write(" LIMIT 1")
	}
	query.Write(") AS sqlock_rows (", strings.Join(aliases, ", "), ") WHERE ").Join(" AND ", matches)
	return query.Write(" RETURNING ", strings.Join(stored, " AND "), " AS as_sent) SELECT count(*) FROM sqlock_written WHERE as_sent")
}

// Arrays will do if every row gives the same columns.
func (postgres) InsertMany(t store.Shaped, rows []table.NewRow) *store.Statement {
	var given, computed []*table.Column
	for _, c := range t.InsertedColumns(rows) {
		if c.OnInsert {
			computed = append(computed, c)
		} else {
			given = append(given, c)
		}
	}
	columns := arrays(t, given, len(rows), func(row, column int) any { return rows[row].Values[given[column].Index] })
	if columns == nil {
		return t.ListRows(rows)
	}
	query := t.Statement("INSERT INTO ", t.Quoted, " (").Join(", ", t.Names(slices.Concat(given, computed))).Write(") SELECT *")
	for _, c := range computed {
		query.Write(", (", c.OnWrite, ")")
	}
	return query.Write(" FROM unnest(").Join(", ", columns).Write(")")
}

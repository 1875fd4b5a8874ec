package arena

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/internal/explore/outcome"
)

// MaxRows is how many rows the database may have, since all of them are read after each schedule.
const MaxRows = 100_000

type table struct {
	// name has no schema, label is for people, and quoted and source are SQL. source leaves out the tables that inherit from this one.
	name, label, quoted, source string
	columns                     []string
	// stored has the quoted columns that are not generated.
	stored []string
	// saved is the temporary table with the rows that the schema left, if it left any. savedRows has the same.
	saved     string
	savedRows []outcome.Row
	// scrubbed is set if a reset has to rebuild the table, and not only delete its rows.
	scrubbed bool
}

// tablesOf takes a row for each column: its table's name, label and quoted name, its own name, and whether it is generated.
func tablesOf(columns [][]string, only string, quote func(string) string) (tables []*table) {
	for _, c := range columns {
		if len(tables) == 0 || tables[len(tables)-1].quoted != c[2] {
			tables = append(tables, &table{name: c[0], label: c[1], quoted: c[2], source: only + c[2]})
		}
		t := tables[len(tables)-1]
		if t.columns = append(t.columns, c[3]); c[4] == "" {
			t.stored = append(t.stored, quote(c[3]))
		}
	}
	return slices.DeleteFunc(tables, func(t *table) bool { return t.name == locksTable })
}

// Survey finds the tables that are new since its last call. A reset empties them.
func (d *Database) Survey(ctx context.Context) error {
	tables, relations, routines, err := d.server.catalog(ctx)
	if err != nil {
		return fmt.Errorf("listing the tables: %w", err)
	}
	for _, t := range tables {
		if i := slices.IndexFunc(d.tables, func(known *table) bool { return known.quoted == t.quoted }); i >= 0 {
			t.saved, t.savedRows = d.tables[i].saved, d.tables[i].savedRows
		}
	}
	isRoutine := map[string]bool{}
	for i, name := range slices.Concat(routines, relations) {
		isRoutine[strings.ToLower(name)] = i < len(routines)
	}
	d.tables = tables
	d.names.Store(&isRoutine)
	return nil
}

// Save takes the tables, as they are now, for what each reset goes back to.
func (d *Database) Save(ctx context.Context) error {
	if err := d.Survey(ctx); err != nil {
		return err
	}
	if !slices.ContainsFunc(d.tables, func(t *table) bool { return !isOwn(t.name) }) {
		return errors.New("the database has no table after Schema, which has to make them on the pool that it is given")
	}
	rows, err := d.read(ctx)
	if err != nil {
		return err
	}
	if d.first, err = d.server.counters(ctx); err != nil {
		return err
	}
	return d.server.seeingAll(ctx, func() error {
		for i, t := range d.tables {
			if len(rows[i]) == 0 {
				continue
			}
			t.saved, t.savedRows = "sqlock_saved_"+strconv.Itoa(i), rows[i]
			if err := d.session.run(ctx, "CREATE TEMPORARY TABLE "+t.saved+" AS SELECT "+strings.Join(t.stored, ", ")+" FROM "+t.source); err != nil {
				return fmt.Errorf("saving the rows of %s, which takes the right to create temporary tables: %w", t.label, err)
			}
		}
		return nil
	})
}

// Rows returns all tables but sqlock's own.
func (d *Database) Rows(ctx context.Context) (tables []outcome.Table, _ error) {
	rows, err := d.read(ctx)
	if err != nil {
		return nil, err
	}
	for i, t := range d.tables {
		if !isOwn(t.name) {
			tables = append(tables, outcome.Table{Name: t.label, Columns: t.columns, Rows: rows[i]})
		}
	}
	return tables, nil
}

// read returns each table's rows, in order. It takes one round trip, since it follows every schedule.
func (d *Database) read(ctx context.Context) ([][]outcome.Row, error) {
	widest := 0
	for _, t := range d.tables {
		widest = max(widest, len(t.columns))
	}
	selects := make([]string, len(d.tables))
	for i, t := range d.tables {
		list := slices.Repeat([]string{"NULL"}, widest)
		for j, name := range t.columns {
			list[j] = d.server.asText(d.syntax.Quote(name))
		}
		selects[i] = fmt.Sprintf("SELECT %d, %s FROM %s", i, strings.Join(list, ", "), t.source)
	}
	var all [][]sql.NullString
	err := d.server.seeingAll(ctx, func() (err error) {
		all, err = d.session.cells(ctx, fmt.Sprintf("%s LIMIT %d", strings.Join(selects, " UNION ALL "), MaxRows+1))
		return err
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the tables: %w", err)
	case len(all) > MaxRows:
		return nil, fmt.Errorf("the tables have over %d rows; a race needs only a few", MaxRows)
	}
	rows := make([][]outcome.Row, len(d.tables))
	for _, row := range all {
		i, _ := strconv.Atoi(row[0].String)
		rows[i] = append(rows[i], outcome.RowOf(row[1:1+len(d.tables[i].columns)]))
	}
	for _, some := range rows {
		outcome.Sort(some)
	}
	return rows, nil
}

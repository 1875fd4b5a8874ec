package outcome

import (
	"maps"
	"slices"
)

type columnID struct{ table, column int }

// Noise has the columns that differ between two runs of one serial order, as new ids, clocks and random values do.
// In each, it keeps the values that every serial run had, such as the ids of the first rows.
type Noise map[columnID]map[Cell]bool

// NoiseIn takes the runs of each serial order.
func NoiseIn(orders [][]Outcome) Noise {
	noise := Noise{}
	noise.eachDifference(orders, func(id columnID) { noise[id] = valuesInAll(slices.Concat(orders...), id) })
	// A column with few values, such as a die's, can have each of them in every run.
	noise.eachDifference(orders, func(id columnID) { noise[id] = map[Cell]bool{Null: true} })
	noise.eachDifference(orders, func(id columnID) { noise[id] = map[Cell]bool{} })
	return noise
}

// eachDifference calls found for the columns that still differ, after n has hidden what it can.
func (n Noise) eachDifference(orders [][]Outcome, found func(columnID)) {
	differing := map[columnID]bool{}
	for _, runs := range orders {
		for _, run := range runs[1:] {
			// If an actor ended otherwise, more than a value has changed.
			if !slices.EqualFunc(runs[0].Errors, run.Errors, func(a, b error) bool { return (a == nil) == (b == nil) }) {
				continue
			}
			for i, t := range run.Tables {
				first := runs[0].Tables[i]
				for j := range t.Columns {
					if id := (columnID{i, j}); len(first.Rows) == len(t.Rows) && !slices.Equal(n.column(first, id), n.column(t, id)) {
						differing[id] = true
					}
				}
			}
		}
	}
	for id := range differing {
		found(id)
	}
}

// column returns a column's cells, in their own order.
func (n Noise) column(t Table, id columnID) []Cell {
	cells := make([]Cell, len(t.Rows))
	for i, row := range t.Rows {
		cells[i] = n.cell(row, id)
	}
	slices.Sort(cells)
	return cells
}

func (n Noise) cell(row Row, id columnID) Cell {
	if kept, isNoisy := n[id]; isNoisy && !kept[row[id.column]] {
		return Hidden
	}
	return row[id.column]
}

func valuesInAll(runs []Outcome, id columnID) map[Cell]bool {
	var common map[Cell]bool
	for _, run := range runs {
		values := map[Cell]bool{Null: true}
		for _, row := range run.Tables[id.table].Rows {
			values[row[id.column]] = true
		}
		if common == nil {
			common = values
		}
		maps.DeleteFunc(common, func(value Cell, _ bool) bool { return !values[value] })
	}
	return common
}

// Hide returns the tables with Hidden in place of each value that is noise.
func (n Noise) Hide(tables []Table) []Table {
	tables = slices.Clone(tables)
	for i, t := range tables {
		rows := make([]Row, len(t.Rows))
		for k, row := range t.Rows {
			for j := range row {
				rows[k] = append(rows[k], n.cell(row, columnID{i, j}))
			}
		}
		Sort(rows)
		tables[i].Rows = rows
	}
	return tables
}

// Columns names the noisy columns of these tables.
func (n Noise) Columns(tables []Table) (names []string) {
	for id := range n {
		names = append(names, tables[id.table].Name+"."+tables[id.table].Columns[id.column])
	}
	slices.Sort(names)
	return names
}

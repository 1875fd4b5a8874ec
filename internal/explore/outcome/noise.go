package outcome

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"time"
)

type columnID struct{ table, column int }

// Noise has the columns that differ between two runs of one serial order, as new ids, clocks and random values do.
type Noise map[columnID]mask

// A mask hides as little of a column as makes its runs alike.
type mask struct {
	// kept has the values that every serial run had, such as the ids of the first rows.
	kept map[Cell]bool
	// blurs is set if it is enough to blur the other values.
	blurs bool
}

// NoiseIn takes the runs of each serial order.
func NoiseIn(orders [][]Outcome) Noise {
	noise := Noise{}
	noise.eachDifference(orders, func(id columnID) { noise[id] = mask{valuesInAll(slices.Concat(orders...), id), true} })
	noise.eachDifference(orders, func(id columnID) { noise[id] = mask{kept: noise[id].kept} })
	// A column with few values, such as a die's, can have each of them in every run.
	noise.eachDifference(orders, func(id columnID) { noise[id] = mask{kept: map[Cell]bool{Null: true}} })
	noise.eachDifference(orders, func(id columnID) { noise[id] = mask{} })
	return noise
}

var (
	uuid   = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	moment = regexp.MustCompile(`(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)?`)
)

// blurred hides the UUIDs in a value, and gives its times in minutes from a run's beginning. The rest of a JSON document still counts.
func blurred(cell Cell, began time.Time) Cell {
	return Cell(moment.ReplaceAllStringFunc(uuid.ReplaceAllString(string(cell), string(Hidden)), func(text string) string {
		parts := moment.FindStringSubmatch(text)
		at, _ := time.Parse(time.DateTime, parts[1]+" "+parts[2])
		// Nobody sets a time to 41 seconds from now, so the minutes change there.
		return fmt.Sprintf("now%+.0fm", math.Floor(float64(at.Unix()-began.Unix()+19)/60))
	}))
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
					if id := (columnID{i, j}); len(first.Rows) == len(t.Rows) && !slices.Equal(n.column(runs[0], id), n.column(run, id)) {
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
func (n Noise) column(run Outcome, id columnID) []Cell {
	cells := make([]Cell, len(run.Tables[id.table].Rows))
	for i, row := range run.Tables[id.table].Rows {
		cells[i] = n.cell(row[id.column], id, run.Began)
	}
	slices.Sort(cells)
	return cells
}

func (n Noise) cell(cell Cell, id columnID, began time.Time) Cell {
	switch m, isNoisy := n[id]; {
	case !isNoisy || m.kept[cell]:
		return cell
	case m.blurs:
		return blurred(cell, began)
	}
	return Hidden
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

// Hide returns a run's tables without the noise.
func (n Noise) Hide(run Outcome) []Table {
	tables := slices.Clone(run.Tables)
	for i, t := range tables {
		rows := make([]Row, len(t.Rows))
		for k, row := range t.Rows {
			for j := range row {
				rows[k] = append(rows[k], n.cell(row[j], columnID{i, j}, run.Began))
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

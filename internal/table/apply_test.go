package table

import (
	"database/sql/driver"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/value"
)

type wallet struct{ ID, Balance, Held, Version int64 }

// wallets has a balance of at least 0, of which a part is held.
func wallets() (*Table, []Shape) {
	layout := new(Layout)
	var shapes []Shape
	for _, name := range []string{"id", "balance", "held", "version"} {
		layout.Columns = append(layout.Columns, ColumnSpec{Name: name, Type: value.Int16})
		shapes = append(shapes, Shape{Storage: value.Storage{Form: value.Form{Type: value.Int16}}})
	}
	d := &Description{Name: "wallets", Key: []string{"id"}, Version: "version", PostgreSQL: layout,
		Counters: []Counter{{Column: "balance", HasMin: true}, {Column: "held", MaxColumn: "balance"}}}
	model := Model{Row: reflect.TypeFor[wallet](), Fields: func(row any) []any {
		w := row.(*wallet)
		return []any{&w.ID, &w.Balance, &w.Held, &w.Version}
	}}
	return New(d, layout, model, nil, func(ColumnSpec) value.Habits { return value.Habits{} }), shapes
}

// firstRefusal does what a server would with the conditions of a complete write.
func firstRefusal(t *Table, w Write, row record.Row) error {
	number := func(c *Column) *big.Rat { return big.NewRat(row.Cells[c.Index].(int64), 1) }
	for _, c := range w.Conditions {
		holds := false
		switch c.Kind {
		case VersionHasRoom:
			holds = row.Cells[c.Column.Index] != int64(math.MaxInt16)
		case Within, Related:
			limit := Limit{Operator: c.Operator, Number: c.Number}
			if c.Other != nil {
				limit.Number = new(big.Rat).Add(c.Number, number(c.Other))
			}
			holds = !limit.excludes(number(c.Column))
		}
		if !holds {
			return t.Refuse(c.Refusal, w.Key, row)
		}
	}
	return nil
}

func TestApplyRefusesJustWhatTheConditionsOfTheWriteWould(t *testing.T) {
	table, shapes := wallets()
	random, accepted := rand.New(rand.NewPCG(1, 1)), 0
	pick := func() int64 { return []int64{-5, 0, 3, 10, math.MaxInt16 - 1, math.MaxInt16, 40_000}[random.IntN(7)] }
	for range 5000 {
		balance := min(max(pick(), 0), math.MaxInt16)
		row := record.Row{Cells: []driver.Value{int64(1), balance, min(balance, pick()), min(pick(), math.MaxInt16)}}
		var w Write
		want := row.Clone().Cells
		for _, c := range table.Columns[1 : 2+random.IntN(2)] {
			change := Change{Column: c, Value: pick()}
			if want[c.Index] = change.Value; random.IntN(2) == 0 {
				change = Change{Column: c, Kind: Add, Delta: value.Amount{Whole: pick()}}
				want[c.Index] = row.Cells[c.Index].(int64) + change.Delta.Whole
			}
			w.Changes = append(w.Changes, change)
		}
		want[3] = row.Cells[3].(int64) + 1
		f := table.Apply(&Rules{Shapes: shapes}, nil, row, w)
		next, certain, refusal := f.Row, f.Unknown == "", f.Refusal
		if server := firstRefusal(table, table.Complete(w), row); !certain || fmt.Sprint(refusal) != fmt.Sprint(server) {
			t.Fatalf("%+v on %v: got %v, but the conditions give %v", w.Changes, row.Cells, refusal, server)
		}
		if refusal == nil {
			if accepted++; !slices.Equal(next.Cells, want) {
				t.Fatalf("%+v on %v: got %v", w.Changes, row.Cells, next.Cells)
			}
		}
	}
	if accepted < 500 {
		t.Errorf("only %d writes were accepted", accepted)
	}
}

func TestApplyLeavesToTheServerWhatSomethingElseLooksAt(t *testing.T) {
	table, shapes := wallets()
	row := record.Row{Cells: []driver.Value{int64(1), int64(5), int64(0), int64(1)}}
	w := Write{Changes: []Change{{Column: table.Column("balance"), Value: int64(6)}}}
	shapes[1].Checked = "a constraint"
	if f := table.Apply(&Rules{Shapes: shapes}, nil, row, w); f.Checked != "a constraint" || row.Cells[1] != int64(5) {
		t.Errorf("got %+v, and the row is now %v", f, row.Cells)
	}
}

package outcome

import (
	"errors"
	"reflect"
	"slices"
	"testing"
)

func orders(rows ...Row) Outcome {
	Sort(rows)
	return Outcome{Errors: []error{nil}, Tables: []Table{{Name: "orders", Columns: []string{"id", "total"}, Rows: rows}}}
}

func TestNoiseHidesNewValuesAndKeepsThoseOfEveryRun(t *testing.T) {
	first := orders(Row{"1", "5"}, Row{"2", "7"}, Row{Null, "9"})
	noise := NoiseIn([][]Outcome{{first, orders(Row{"1", "5"}, Row{"3", "7"}, Row{Null, "9"})}})
	if got := noise.Columns(first.Tables); !slices.Equal(got, []string{"orders.id"}) {
		t.Fatal(got)
	}
	if same := orders(Row{"1", "5"}, Row{"8", "7"}, Row{Null, "9"}); Differences(noise.Hide(same), noise.Hide(first)) != nil {
		t.Error("another new id counts as a difference")
	}
	swapped := orders(Row{"1", "7"}, Row{"2", "5"}, Row{Null, "9"})
	got := Differences(noise.Hide(swapped), noise.Hide(first))
	if want := []Row{{Hidden, "5"}, {"1", "7"}}; len(got) != 1 || !reflect.DeepEqual(got[0].Here, want) {
		t.Error(got)
	}
}

func TestARunThatEndedOtherwiseTeachesNothing(t *testing.T) {
	failed := orders(Row{"1", "0"})
	failed.Errors = []error{errors.New("no")}
	if noise := NoiseIn([][]Outcome{{orders(Row{"1", "5"}), failed, orders()}}); len(noise) != 0 {
		t.Error(noise)
	}
}

func TestDifferencesCountRepeatedRows(t *testing.T) {
	got := Differences(orders(Row{"1", "5"}, Row{"1", "5"}).Tables, orders(Row{"1", "5"}).Tables)
	if len(got) != 1 || len(got[0].Here) != 1 || len(got[0].There) != 0 {
		t.Error(got)
	}
}

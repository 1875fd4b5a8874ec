//go:build pairs

package interleave

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	core "github.com/sqlock/sqlock/internal/explore"
	"github.com/sqlock/sqlock/tests/harness"
)

// casts returns every pair of writes, and then the triples.
func casts(writes map[string]write, triples [][]string) (all [][]string) {
	names := slices.Sorted(maps.Keys(writes))
	for i, name := range names {
		for _, other := range names[i:] {
			all = append(all, []string{name, other})
		}
	}
	return append(all, triples...)
}

func inserts(name string) bool {
	return strings.Contains(name, "Insert") || strings.Contains(name, "Put")
}

func (b bench[DB]) exploreWrites(hasTriggers bool) {
	database := b.migrate(hasTriggers)
	scenarios, schedules := 0, 0
	for _, table := range []struct {
		name    string
		writes  map[string]write
		triples [][]string
	}{
		{"meters", meterWrites(), [][]string{{"Modify", "Add", "Update"}, {"Delete", "Insert", "Modify"}}},
		{"marks", markWrites(), [][]string{{"DeleteByKey", "Put", "Add"}}},
	} {
		for _, cast := range casts(table.writes, table.triples) {
			var writes []write
			for _, name := range cast {
				writes = append(writes, table.writes[name])
			}
			setups := []string{b.firstRow(table.name)}
			if slices.ContainsFunc(cast, inserts) {
				setups = append(setups, "")
			}
			for _, setup := range setups {
				one := b.scenario(setup, writes...)
				one.Preemptions = map[int]int{2: 2, 3: 1}[len(cast)]
				result, err := core.RunIn(b.Context(), database, core.Scenario[DB](one), core.Patience)
				title := fmt.Sprintf("%s, triggers %v, row %v: %q", table.name, hasTriggers, setup != "", cast)
				if err != nil && strings.Contains(err.Error(), "all actors fail") && errors.Is(err, sqlock.ErrExists) {
					continue // Each inserts the row that is there.
				}
				require.NoError(b, err, title)
				if result.Failure != nil {
					b.Errorf("%s\n%s", title, result.Failure.Story)
				} else if !result.Complete {
					b.Errorf("%s: %v", title, result.Gaps)
				}
				scenarios, schedules = scenarios+1, schedules+len(result.Tried)
			}
		}
	}
	b.Logf("%d scenarios, %d schedules", scenarios, schedules)
}

func TestRepositoryWritesOnOneRowEndAsSerialOnesDo(t *testing.T) {
	for _, hasTriggers := range []bool{false, true} {
		t.Run(fmt.Sprint("triggers=", hasTriggers), func(t *testing.T) {
			on(t, harness.Heavy(t, harness.Plain), func(s site) {
				if s.Native {
					s.nativeBench().exploreWrites(hasTriggers)
				} else {
					s.standardBench().exploreWrites(hasTriggers)
				}
			})
		})
	}
}

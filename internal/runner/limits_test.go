package runner

import (
	"math"
	"testing"
	"time"
)

func TestBackoffIsJitteredBelowADoublingLimit(t *testing.T) {
	config, err := limits{}.withDefaults()
	if err != nil {
		t.Fatal(err)
	}
	for failed, limit := range map[int]time.Duration{1: 2 * time.Millisecond, 4: 16 * time.Millisecond, 9: 500 * time.Millisecond, 1000: 500 * time.Millisecond} {
		shortest, longest := time.Duration(math.MaxInt64), time.Duration(0)
		for range 1000 {
			wait := config.backoff(failed)
			shortest, longest = min(shortest, wait), max(longest, wait)
		}
		if shortest <= 0 || shortest > limit/4 || longest < limit*3/4 || longest > limit {
			t.Errorf("after %d failures the waits ran from %v to %v, want all of 0 to %v", failed, shortest, longest, limit)
		}
	}
}

package harness

import (
	"os"
	"testing"

	"github.com/sqlock/sqlock/examples/scratch"
)

// Heavy returns the targets of a test that makes thousands of calls or connections: one for each server. The length of
// the test's name picks the driver, so that each driver has some of these tests.
// With SQLOCK_TEST_THOROUGH=true, as in make test-matrix, it returns them all.
func Heavy(t *testing.T, targets []Target) (picked []Target) {
	if Thorough() {
		return targets
	}
	for _, dialect := range scratch.Dialects {
		if own := Only(targets, dialect); len(own) > 0 {
			picked = append(picked, own[len(t.Name())%len(own)])
		}
	}
	return picked
}

// Thorough reports whether SQLOCK_TEST_THOROUGH is set.
func Thorough() bool { return os.Getenv("SQLOCK_TEST_THOROUGH") == "true" }

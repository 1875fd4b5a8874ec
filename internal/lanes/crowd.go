package lanes

import (
	"sync/atomic"
	"time"
)

const (
	// maxUncrowded is about the number of calls at which one shared transaction at a time
	// becomes faster than single writes side by side.
	maxUncrowded = 24
	// crowdLingers bridges the moment in which a batch has answered its callers, and they have not yet come back.
	crowdLingers = 100 * time.Millisecond
)

// A Crowd tells when a table with `combine: table` has so many calls under way that they would queue for connections.
type Crowd struct {
	// size returns how many calls may be under way before they count as a crowd. It is nil for other tables.
	size  func() int
	calls atomic.Int64
	// seen is when there last was a crowd.
	seen atomic.Pointer[time.Time]
}

// Join counts a call until it leaves.
func (c *Crowd) Join() {
	if c.size == nil {
		return
	}
	calls := c.calls.Add(1)
	if seen := c.seen.Load(); (seen == nil || time.Since(*seen) > crowdLingers/2) && calls > 1 && calls > int64(c.size()) {
		now := time.Now()
		c.seen.Store(&now)
	}
}

// Leave ends what Join began.
func (c *Crowd) Leave() {
	if c.size != nil {
		c.calls.Add(-1)
	}
}

// IsThere reports whether there is a crowd, or has just been one.
func (c *Crowd) IsThere() bool {
	seen := c.seen.Load()
	return seen != nil && time.Since(*seen) < crowdLingers
}

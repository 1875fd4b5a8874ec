// Package faults checks the promise under load, while connections, servers and
// clients die. Each checker is also shown to fail on a naive client.
package faults

import (
	"flag"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/proxy"
)

var seed = flag.Uint64("seed", 1, "the seed that faults and calls are drawn from")

func TestMain(m *testing.M) {
	if os.Getenv(clientVariable) != "" {
		os.Exit(runClient())
	}
	if os.Getenv(relayVariable) != "" {
		os.Exit(runRelay())
	}
	harness.Main(m)
}

type env = harness.Env

// A chaos breaks one COMMIT in five, and now and then another statement.
type chaos struct {
	mu     sync.Mutex
	random *rand.Rand
	// othersOneIn is how seldom another statement is struck.
	othersOneIn int
	// struck counts the faults at COMMIT.
	struck atomic.Int64
	// silenceOneIn, if set, is how seldom a connection goes silent. Calls then need deadlines.
	silenceOneIn int
	silenced     atomic.Int64
}

// unleash strikes more widely where there is no ledger. Writes may then commit by themselves, and look like any other statement.
func unleash(p *proxy.Proxy, ledger bool) *chaos {
	if ledger {
		return (&chaos{othersOneIn: 200}).on(p)
	}
	return (&chaos{othersOneIn: 30}).on(p)
}

func unleashWithSilence(p *proxy.Proxy, oneIn int) *chaos {
	return (&chaos{othersOneIn: 200, silenceOneIn: oneIn}).on(p)
}

func (c *chaos) on(p *proxy.Proxy) *chaos {
	c.random = rand.New(rand.NewPCG(*seed, 0))
	// The hold is the fault itself: it lets settling start before the COMMIT arrives.
	p.Set(&proxy.Rule{Choose: c.choose, Hold: func() { time.Sleep(5 * time.Millisecond) }})
	return c
}

func (c *chaos) choose(sent []byte) proxy.Fault {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.silenceOneIn > 0 && c.random.IntN(c.silenceOneIn) == 0 {
		c.silenced.Add(1)
		return silences[c.random.IntN(len(silences))]
	}
	fault := []proxy.Fault{proxy.CutBefore, proxy.CutAfter, proxy.DeliverLate}[c.random.IntN(3)]
	switch commit := proxy.IsCommit(sent); {
	case commit && c.random.IntN(5) == 0:
		c.struck.Add(1)
		return fault
	case !commit && c.random.IntN(c.othersOneIn) == 0:
		return fault
	}
	return proxy.None
}

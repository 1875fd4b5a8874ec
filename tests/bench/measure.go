package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/sqlock/sqlock/examples/scratch"
)

// A load is one contender's round in one process.
type load struct {
	Contender     string
	Callers, Rows int
	Length        time.Duration
}

// A round is what came of a load.
type round struct {
	Latencies   []time.Duration // Of the calls that succeeded.
	Failures    int
	Allocations uint64
	Elapsed     time.Duration
	// Fewest is how many calls the least lucky caller made, and Callers how many callers there were.
	Fewest, Callers int
}

func (r round) throughput() float64 { return float64(len(r.Latencies)) / r.Elapsed.Seconds() }

// leastShare is 1 if every caller made as many calls as the others, and near 0 if one starved.
func (r round) leastShare() float64 {
	return float64(r.Fewest*r.Callers) / float64(max(1, len(r.Latencies)))
}

func (r round) percentile(p float64) time.Duration {
	if len(r.Latencies) == 0 {
		return 0
	}
	slices.Sort(r.Latencies)
	return r.Latencies[int(p*float64(len(r.Latencies)-1))]
}

func (r *round) add(other round) {
	r.Latencies = append(r.Latencies, other.Latencies...)
	r.Failures += other.Failures
	if r.Callers == 0 || other.Fewest < r.Fewest {
		r.Fewest = other.Fewest
	}
	r.Callers += other.Callers
	r.Allocations += other.Allocations
	r.Elapsed = max(r.Elapsed, other.Elapsed)
}

// run starts calls for the load's length, and lets them all finish. As in a
// service, the context can be cancelled, which costs every contender something.
func (l load) run(ctx context.Context, call operation) (all round) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var mu sync.Mutex
	var callers sync.WaitGroup
	start := time.Now()
	for range l.Callers {
		callers.Go(func() {
			var own round
			for began := time.Now(); began.Sub(start) < l.Length && ctx.Err() == nil; began = time.Now() {
				if err := call(ctx, 1+rand.Int64N(int64(l.Rows))); err != nil {
					own.Failures++
				} else {
					own.Latencies = append(own.Latencies, time.Since(began))
				}
			}
			own.Fewest, own.Callers = len(own.Latencies), 1
			mu.Lock()
			defer mu.Unlock()
			all.add(own)
		})
	}
	callers.Wait()
	all.Elapsed = time.Since(start)
	runtime.ReadMemStats(&after)
	all.Allocations = after.Mallocs - before.Mallocs
	return all
}

const childVariable = "SQLOCK_BENCH_SERVER"

// A child is another process, with a pool of its own, that runs loads on request.
type child struct {
	process  *exec.Cmd
	requests io.WriteCloser
	replies  *json.Decoder
}

func startChild(ctx context.Context, server scratch.Server) (*child, error) {
	config, err := json.Marshal(server)
	c := &child{process: exec.CommandContext(ctx, os.Args[0])}
	c.process.Env, c.process.Stderr = append(os.Environ(), childVariable+"="+string(config)), os.Stderr
	requests, inErr := c.process.StdinPipe()
	replies, outErr := c.process.StdoutPipe()
	c.requests, c.replies = requests, json.NewDecoder(replies)
	return c, errors.Join(err, inErr, outErr, c.process.Start())
}

func (c *child) stop() error { return errors.Join(c.requests.Close(), c.process.Wait()) }

func runInChildren(children []*child, l load) (all round, err error) {
	for _, c := range children {
		err = errors.Join(err, json.NewEncoder(c.requests).Encode(l))
	}
	for _, c := range children {
		var own round
		err = errors.Join(err, c.replies.Decode(&own))
		all.add(own)
	}
	return all, err
}

// serve is a child's main.
func serve(ctx context.Context, config string) error {
	var server scratch.Server
	if err := json.Unmarshal([]byte(config), &server); err != nil {
		return err
	}
	v, err := open(server)
	if err != nil {
		return err
	}
	defer v.close()
	contenders, err := v.contenders(ctx)
	for requests := json.NewDecoder(os.Stdin); err == nil && requests.More(); {
		var l load
		if err = requests.Decode(&l); err == nil {
			err = json.NewEncoder(os.Stdout).Encode(l.run(ctx, contenders[l.Contender]))
		}
	}
	return err
}

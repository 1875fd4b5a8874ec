package snapshot

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sqlock/sqlock/internal/catalog"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/sqltext"
)

// This file knows where a read may hide from a statement's text: in a view, or in a trigger.

const (
	// trustAnswersFor is how soon a new trigger or view is noticed, as it is by the repositories.
	trustAnswersFor = time.Second
	maxAnswers      = 4096
)

// A question is about a view if it has a table's name, and otherwise about the triggers of a schema.
type question struct {
	partition string
	table     sqltext.Table
}

type answer struct {
	mayRead bool
	asked   time.Time
}

// Answers has what attempts have learned. It forgets all when it is full.
type Answers struct {
	mu      sync.Mutex
	catalog map[question]answer
	// doubtful has the writes with which a transaction began that restarted because nobody had watched them.
	doubtful map[string]bool
}

func (as *Answers) recent(q question) (mayRead, found bool) {
	as.mu.Lock()
	defer as.mu.Unlock()
	known, found := as.catalog[q]
	return known.mayRead, found && time.Since(known.asked) < trustAnswersFor
}

func remember[K comparable, V any](as *Answers, in *map[K]V, key K, value V) {
	as.mu.Lock()
	defer as.mu.Unlock()
	if *in == nil || len(*in) == maxAnswers {
		*in = map[K]V{}
	}
	(*in)[key] = value
}

// ask returns a recent answer about a view or a schema, or else calls askServer.
func (v *View) ask(about sqltext.Table, askServer func() (bool, error)) (bool, error) {
	if !v.Host.KnowsPartition() {
		return askServer()
	}
	as, q, now := v.Answers, question{v.Host.Partition(), about}, time.Now()
	if mayRead, found := as.recent(q); found {
		return mayRead, nil
	}
	mayRead, err := askServer()
	if err == nil {
		remember(as, &as.catalog, q, answer{mayRead, now})
	}
	return mayRead, err
}

func (v *View) namesView(ctx context.Context, db engine.Querier, r Request) (bool, error) {
	e := v.Engine
	for _, table := range e.Dialect.Tables(r.Flight[0].Text) {
		if isView, err := v.ask(table, func() (bool, error) { return catalog.MayBeView(ctx, e, db, table) }); isView || err != nil {
			return isView, err
		}
	}
	return false, nil
}

// writes sums up statements that may have fired triggers.
type writes struct {
	first string
	// schemas begins with the empty name, for the session's own.
	schemas      []string
	callsRoutine bool
}

func (w *writes) any() bool { return w.schemas != nil }

func (w *writes) add(e *engine.Engine, r Request) {
	if !w.any() {
		w.first, w.schemas = r.Flight[0].Text, []string{""}
	}
	w.callsRoutine = w.callsRoutine || r.Effects.Any(sqltext.CallsRoutine)
	for _, statement := range r.Flight {
		if !strings.Contains(statement.Text, ".") {
			continue
		}
		for _, table := range e.Dialect.Tables(statement.Text) {
			if !slices.Contains(w.schemas, table.Schema) {
				w.schemas = append(w.schemas, table.Schema)
			}
		}
	}
}

// mayHaveRead reports whether some writes may have read a table without a lock. Asking may begin a snapshot.
func (v *View) mayHaveRead(ctx context.Context, db engine.Querier, w writes) (bool, error) {
	if w.callsRoutine {
		return true, nil
	}
	for _, schema := range w.schemas {
		askServer := func() (bool, error) { return catalog.TriggersMayRead(ctx, v.Engine, db, schema) }
		if mayRead, err := v.ask(sqltext.Table{Schema: schema}, askServer); mayRead || err != nil {
			return mayRead, err
		}
	}
	return false, nil
}

// knowsNoReadIn reports whether recent answers show that a write reads no table without a lock.
func (v *View) knowsNoReadIn(r Request) bool {
	var w writes
	w.add(v.Engine, r)
	return !w.callsRoutine && v.Host.KnowsPartition() && !slices.ContainsFunc(w.schemas, func(schema string) bool {
		mayRead, found := v.Answers.recent(question{v.Host.Partition(), sqltext.Table{Schema: schema}})
		return mayRead || !found
	})
}

// mustWatch reports whether a doubt about this first write would fail the attempt for good, or has cost a restart before.
func (v *View) mustWatch(r Request) bool {
	if !v.canRestart() || v.Restarts > 0 {
		return !v.OneStatement
	}
	as := v.Answers
	as.mu.Lock()
	defer as.mu.Unlock()
	return as.doubtful[r.Flight[0].Text]
}

func (v *View) watchFromNowOn(w writes) {
	const longest = 4096
	if as := v.Answers; len(w.first) <= longest {
		remember(as, &as.doubtful, w.first, true)
	}
}

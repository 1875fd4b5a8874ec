package txn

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

// answers has what attempts have learned. It forgets all when it is full.
type answers struct {
	mu      sync.Mutex
	catalog map[question]answer
	// doubtful has the writes with which a transaction began that restarted because nobody had watched them.
	doubtful map[string]bool
}

func (as *answers) recent(q question) (mayRead, found bool) {
	as.mu.Lock()
	defer as.mu.Unlock()
	known, found := as.catalog[q]
	return known.mayRead, found && time.Since(known.asked) < trustAnswersFor
}

func remember[K comparable, V any](as *answers, in *map[K]V, key K, value V) {
	as.mu.Lock()
	defer as.mu.Unlock()
	if *in == nil || len(*in) == maxAnswers {
		*in = map[K]V{}
	}
	(*in)[key] = value
}

// ask returns a recent answer about a view or a schema, or else calls askServer.
func (a *Attempt) ask(about sqltext.Table, askServer func() (bool, error)) (bool, error) {
	if !a.root.KnowsPartition() {
		return askServer()
	}
	as, q, now := &a.pool.answers, question{a.partition(), about}, time.Now()
	if mayRead, found := as.recent(q); found {
		return mayRead, nil
	}
	mayRead, err := askServer()
	if err == nil {
		remember(as, &as.catalog, q, answer{mayRead, now})
	}
	return mayRead, err
}

func (a *Attempt) namesView(ctx context.Context, db engine.Querier, r request) (bool, error) {
	e := a.pool.Engine()
	for _, table := range e.Dialect.Tables(r.flight[0].Text) {
		if isView, err := a.ask(table, func() (bool, error) { return catalog.MayBeView(ctx, e, db, table) }); isView || err != nil {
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

func (w *writes) add(e *engine.Engine, r request) {
	if !w.any() {
		w.first, w.schemas = r.flight[0].Text, []string{""}
	}
	w.callsRoutine = w.callsRoutine || r.effects.Any(sqltext.CallsRoutine)
	for _, statement := range r.flight {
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
func (a *Attempt) mayHaveRead(ctx context.Context, db engine.Querier, w writes) (bool, error) {
	if w.callsRoutine {
		return true, nil
	}
	for _, schema := range w.schemas {
		askServer := func() (bool, error) { return catalog.TriggersMayRead(ctx, a.pool.Engine(), db, schema) }
		if mayRead, err := a.ask(sqltext.Table{Schema: schema}, askServer); mayRead || err != nil {
			return mayRead, err
		}
	}
	return false, nil
}

// knowsNoReadIn reports whether recent answers show that a write reads no table without a lock.
func (a *Attempt) knowsNoReadIn(r request) bool {
	var w writes
	w.add(a.pool.Engine(), r)
	return !w.callsRoutine && a.root.KnowsPartition() && !slices.ContainsFunc(w.schemas, func(schema string) bool {
		mayRead, found := a.pool.answers.recent(question{a.partition(), sqltext.Table{Schema: schema}})
		return mayRead || !found
	})
}

// mustWatch reports whether a doubt about this first write would fail the attempt for good, or has cost a restart before.
func (a *Attempt) mustWatch(r request) bool {
	if !a.CanRestart() || a.options.Restarts > 0 {
		return !a.options.OneStatement
	}
	as := &a.pool.answers
	as.mu.Lock()
	defer as.mu.Unlock()
	return as.doubtful[r.flight[0].Text]
}

func (a *Attempt) watchFromNowOn(w writes) {
	const longest = 4096
	if as := &a.pool.answers; len(w.first) <= longest {
		remember(as, &as.doubtful, w.first, true)
	}
}

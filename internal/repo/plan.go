package repo

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/runner"
)

// A plan is a table bound to one runner.
type plan struct {
	runner *runner.Runner
	engine *engine.Engine
	name   string
	// unusable is why the table cannot be used on this runner. Nothing below is then set.
	unusable error

	model Model
	// native is set if the model has pgx's own types.
	native      bool
	table       string // Quoted.
	columns     []*column
	key         []*column
	furtherKeys []*furtherKey
	version     *column
	// trustsVersion is set if the table has a version, and every writer raises it.
	trustsVersion bool
	relations     []relation
	// softDelete is the column that Delete sets. alive is the test that a row has not been deleted.
	softDelete *column
	alive      []expr
	onWrite    []expr
	layout     *Layout
	// list is every column, for SELECT and RETURNING.
	list      string
	writeLock string

	combine, combineTable, noTriggers bool
	queues                            *queues
	knownTriggers                     answers[engine.Triggers]
	knownShapes                       answers[shape]
	// insertFailed is when a batch last failed to insert into the table.
	insertFailed atomic.Pointer[time.Time]
}

func newPlan(on *runner.Runner, d *Description, model Model) *plan {
	e := on.Pool().Engine()
	p := &plan{runner: on, engine: e, name: d.Name, layout: engine.Choose(e, d.PostgreSQL, d.MySQL)}
	var types backend.NativeTypes
	if d.PGX {
		types, p.unusable = nativeTypes(on, d.Name)
	}
	if p.unusable == nil && p.layout == nil {
		p.unusable = fmt.Errorf("sqlock: %s was not generated for %s; add a sql entry for that engine and run sqlock generate", d.Name, e.Name)
	}
	if p.unusable != nil {
		return p
	}

	p.model, p.native, p.writeLock = model, d.PGX, e.Syntax.WriteLock
	p.combine, p.combineTable, p.noTriggers, p.queues = d.Combine, d.CombineTable, d.NoTriggers, queuesOn(on.Pool())
	p.table = e.Syntax.Quote(p.layout.Table)
	if p.layout.Schema != "" {
		p.table = e.Syntax.Quote(p.layout.Schema) + "." + p.table
	}
	samples := model.Fields(model.newRow())
	for i, described := range p.layout.Columns {
		c := newColumn(e, described, i)
		c.Label = cmp.Or(d.PostgreSQL, d.MySQL).Columns[i].Name
		c.array, c.types = d.Array, types
		c.adapt = c.adapterFor(samples[i])
		p.columns = append(p.columns, c)
		if c.OnWrite != "" {
			p.onWrite = append(p.onWrite, text(c.quoted+" = ("+c.OnWrite+")"))
		}
	}
	p.list = selectList(p.columns)
	p.assignRoles(d)
	for _, c := range p.columns {
		c.countUnits()
	}
	return p
}

// nativeTypes fails unless the runner can serve what was generated for pgx.
func nativeTypes(on *runner.Runner, name string) (backend.NativeTypes, error) {
	types, ok := on.Pool().Backend().(backend.NativeTypes)
	if !ok {
		return nil, fmt.Errorf("sqlock: %s was generated with `driver: pgx`, but the runner is on database/sql; make the runner with pgxtx.New, or generate without that setting", name)
	}
	return types, nil
}

func (p *plan) assignRoles(d *Description) {
	for _, name := range d.Key {
		p.key = append(p.key, p.fix(name, "it is part of the key"))
	}
	if d.Version != "" {
		p.version = p.fix(d.Version, "it is the version, which every write raises")
		p.trustsVersion = !d.ModifyLock
	}
	if d.SoftDelete != "" {
		p.softDelete = p.fix(d.SoftDelete, "Delete sets it")
		test, _ := p.softDeletion()
		p.alive = []expr{text(p.softDelete.quoted + test)}
	}
	for _, counter := range d.Counters {
		c := p.column(counter.Column)
		c.counter = &counter
		c.setBounds(counter)
		if counter.MinColumn != "" {
			p.relate(p.column(counter.MinColumn), c, c)
		}
		if counter.MaxColumn != "" {
			p.relate(c, p.column(counter.MaxColumn), c)
		}
	}
	for i, key := range d.Keys {
		p.addFurtherKey(key, p.layout.Keys[i])
	}
}

// softDeletion returns the test for a row that is not deleted, and the value that deletes one.
func (p *plan) softDeletion() (test, mark string) {
	if p.softDelete.Type == engine.Bool {
		return " IS NOT TRUE", "TRUE"
	}
	return " IS NULL", "CURRENT_TIMESTAMP(6)"
}

// column returns the column with this label, or nil if there is none.
func (p *plan) column(label string) *column {
	if i := slices.IndexFunc(p.columns, func(c *column) bool { return c.Label == label }); i >= 0 {
		return p.columns[i]
	}
	return nil
}

func (p *plan) columnsCalled(labels []string) []*column {
	columns := make([]*column, len(labels))
	for i, label := range labels {
		columns[i] = p.column(label)
	}
	return columns
}

func (p *plan) fix(label, reason string) *column {
	c := p.column(label)
	c.fixed = reason
	return c
}

// byKeyIndex is the table, as a locking read of several keys must name it.
func (p *plan) byKeyIndex() string { return p.table + p.engine.Syntax.Through(p.layout.KeyIndex) }

func (p *plan) notFound() error { return fmt.Errorf("%w in %s", sqlock.ErrNotFound, p.name) }

func (p *plan) cannotChange(c *column) error {
	return fmt.Errorf("sqlock: %s: %s cannot be changed: %s", p.name, c.Label, c.fixed)
}

package repo

import (
	"fmt"
	"slices"
	"strings"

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
	native  bool
	table   string // Quoted.
	columns []*column
	key     []*column
	version *column
	// softDelete is the column that Delete sets, and alive the test that it has not.
	softDelete *column
	alive      []expr
	onWrite    []expr
	layout     *Layout
	// list is every column, for SELECT and RETURNING.
	list      string
	writeLock string

	combine       bool
	queues        *queues
	knownTriggers answers[engine.Triggers]
	knownShapes   answers[shape]
}

type column struct {
	Column
	quoted string
	index  int
	sql    engine.ValueSQL
	// integers is zero unless the column is an integer.
	integers engine.Range
	array    ArrayFunc
	// types is set if the field has one of pgx's own types.
	types backend.NativeTypes
	// fixed says why callers cannot set the column, if they cannot.
	fixed string
	// counter is set for a counter.
	counter *Counter
}

// setByServer reports whether an UPDATE can change the column without being asked to.
func (c *column) setByServer() bool { return c.Generated || c.OnUpdate || c.OnWrite != "" }

func newPlan(on *runner.Runner, d Description) *plan {
	e := on.Pool().Engine()
	p := &plan{runner: on, engine: e, name: d.Name}
	var types backend.NativeTypes
	if d.Native {
		types, p.unusable = nativeTypes(on, d.Name)
	}
	if p.unusable == nil && d.Layout == nil {
		p.unusable = fmt.Errorf("sqlock: %s was not generated for %s; add a sql entry for that engine and run sqlock generate", d.Name, e.Name)
	}
	if p.unusable != nil {
		return p
	}

	p.model, p.native, p.layout, p.writeLock = d.Model, d.Native, d.Layout, e.Syntax.WriteLock
	p.combine, p.queues = d.Combine, queuesOn(on.Pool())
	p.table = e.Syntax.Quote(d.Layout.Table)
	if d.Layout.Schema != "" {
		p.table = e.Syntax.Quote(d.Layout.Schema) + "." + p.table
	}
	var quoted []string
	for _, described := range d.Layout.Columns {
		c := p.addColumn(described)
		c.array, c.types = d.Array, types
		quoted = append(quoted, c.quoted)
	}
	p.list = strings.Join(quoted, ", ")
	p.assignRoles(d)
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

func (p *plan) addColumn(described Column) *column {
	c := &column{Column: described, quoted: p.engine.Syntax.Quote(described.Name), index: len(p.columns), integers: described.Type.Range()}
	c.sql = p.engine.Syntax.Values(engine.Column{Quoted: c.quoted, Type: c.Type, Digits: c.Digits})
	if c.Generated {
		c.fixed = "the server sets it"
	}
	if c.OnWrite != "" {
		c.fixed = "on_write sets it"
		p.onWrite = append(p.onWrite, text(c.quoted+" = ("+c.OnWrite+")"))
	}
	p.columns = append(p.columns, c)
	return c
}

func (p *plan) assignRoles(d Description) {
	for _, name := range d.Key {
		p.key = append(p.key, p.fix(name, "it is part of the key"))
	}
	if d.Version != "" {
		p.version = p.fix(d.Version, "it is the version, which every write raises")
	}
	if d.SoftDelete != "" {
		p.softDelete = p.fix(d.SoftDelete, "Delete sets it")
		test, _ := p.softDeletion()
		p.alive = []expr{text(p.softDelete.quoted + test)}
	}
	for _, counter := range d.Counters {
		p.column(counter.Column).counter = &counter
	}
}

// softDeletion returns the test for a row that is not deleted, and the value that deletes one.
func (p *plan) softDeletion() (test, mark string) {
	if p.softDelete.Type == engine.Bool {
		return " IS NOT TRUE", "TRUE"
	}
	return " IS NULL", "CURRENT_TIMESTAMP(6)"
}

// column returns nil if there is none.
func (p *plan) column(label string) *column {
	if i := slices.IndexFunc(p.columns, func(c *column) bool { return c.Label == label }); i >= 0 {
		return p.columns[i]
	}
	return nil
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

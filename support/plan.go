package support

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqlock/sqlock"
)

// A plan is a table bound to one dialect, with its rows and keys untyped.
type plan struct {
	dialect
	name    string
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
	list string

	knownTriggers answers[triggers]
	knownShapes   answers[shape]
}

type column struct {
	Column
	// label is the name in errors, which is the same on every engine.
	label  string
	quoted string
	index  int
	array  ArrayFunc
	// fixed says why callers cannot set the column, if they cannot.
	fixed string
	// counter is set for a counter.
	counter *Counter
}

// setByServer reports whether an UPDATE can change the column without being asked to.
func (c *column) setByServer() bool { return c.Generated || c.OnUpdate || c.OnWrite != "" }

func newPlan[R, K any](t *Table[R, K], server sqlock.Dialect) (*plan, error) {
	d := dialectOf(server)
	first, layout := t.PostgreSQL, t.PostgreSQL
	if first == nil {
		first = t.MySQL
	}
	if !d.postgres {
		layout = t.MySQL
	}
	if layout == nil {
		return nil, fmt.Errorf("sqlock: %s was not generated for %s; add a sql entry for that engine and run sqlock generate", t.Name, server)
	}

	p := &plan{dialect: d, name: t.Name, table: d.quote(layout.Table), layout: layout}
	if layout.Schema != "" {
		p.table = d.quote(layout.Schema) + "." + p.table
	}
	var names []string
	for i, c := range layout.Columns {
		p.columns = append(p.columns, &column{Column: c, label: first.Columns[i].Name, quoted: d.quote(c.Name), index: i, array: t.Array})
		names = append(names, p.columns[i].quoted)
		if c.Generated {
			p.columns[i].fixed = "the server sets it"
		}
		if c.OnWrite != "" {
			p.columns[i].fixed = "on_write sets it"
			p.onWrite = append(p.onWrite, text(names[i]+" = ("+c.OnWrite+")"))
		}
	}
	p.list = strings.Join(names, ", ")
	for _, name := range t.Key {
		p.key = append(p.key, p.fix(name, "it is part of the key"))
	}
	if t.Version != "" {
		p.version = p.fix(t.Version, "it is the version, which every write raises")
	}
	if t.SoftDelete != "" {
		p.softDelete = p.fix(t.SoftDelete, "Delete sets it")
		test, _ := p.softDeletion()
		p.alive = []expr{text(p.softDelete.quoted + test)}
	}
	for _, counter := range t.Counters {
		p.column(counter.Column).counter = &counter
	}
	return p, nil
}

// softDeletion returns the test for a row that is not deleted, and the value that deletes one.
func (p *plan) softDeletion() (test, mark string) {
	if p.softDelete.Type == Bool {
		return " IS NOT TRUE", "TRUE"
	}
	return " IS NULL", "CURRENT_TIMESTAMP(6)"
}

// column returns nil if there is none.
func (p *plan) column(label string) *column {
	if i := slices.IndexFunc(p.columns, func(c *column) bool { return c.label == label }); i >= 0 {
		return p.columns[i]
	}
	return nil
}

func (p *plan) fix(label, reason string) *column {
	c := p.column(label)
	c.fixed = reason
	return c
}

func (p *plan) notFound() error { return fmt.Errorf("%w in %s", sqlock.ErrNotFound, p.name) }

func (p *plan) cannotChange(c *column) error {
	return fmt.Errorf("sqlock: %s: %s cannot be changed: %s", p.name, c.label, c.fixed)
}

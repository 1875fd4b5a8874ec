// Package schema replays a project's DDL, to learn what sqlc's catalog leaves
// out: keys, defaults, indexes, generated columns and the letter case of names.
//
// It skips what it has no use for, and what refers to things that it has not
// seen. Judging whether the DDL is valid is left to sqlc.
package schema

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A Catalog is the tables that one sql entry's schema ends up with.
type Catalog struct {
	Engine syntax.Engine

	tables map[objectName]*Table
	// folded lists tables by their lower-case name, with and without the schema.
	folded map[string][]*Table
	// aggregates are the names of the schema's own aggregate functions.
	aggregates map[string]bool
	// routines has the last body of each function and procedure, by its name in lower case. live has those that exist.
	routines  map[string]string
	live      map[objectName]overloads
	sequences sequences
	// triggers has those of dropped tables too.
	triggers []*Trigger
	// path is where the server looks for a name with no schema, after SET search_path or USE.
	path []string
	// sqlite is the database in which SQLite's DDL has run.
	sqlite *sqlite3.Conn
}

type objectName struct{ schema, name string }

func newCatalog(engine syntax.Engine) *Catalog {
	return &Catalog{
		Engine: engine, tables: map[objectName]*Table{}, folded: map[string][]*Table{},
		aggregates: map[string]bool{}, routines: map[string]string{}, live: map[objectName]overloads{}, sequences: sequences{},
	}
}

// Replay applies schema files in order.
func Replay(engine syntax.Engine, files []*source.File) (*Catalog, error) {
	ddl := make([]*source.File, len(files))
	for i, file := range files {
		ddl[i] = engine.WithoutData(file)
	}
	if err := engine.CheckSize(ddl...); err != nil {
		return nil, err
	}
	replay := replayPostgreSQL
	switch engine {
	case syntax.MySQL:
		replay = replayMySQL
	case syntax.SQLite:
		replay = runSQLite
	}
	c, err := replay(ddl)
	if err != nil {
		return nil, err
	}
	c.findParents()
	c.readBodies(files)
	c.path = nil
	for _, t := range c.Tables() {
		c.doubtHeirs(t)
		doubtPartitions(t)
		for _, child := range t.children {
			child.Behind = append(child.Behind, t)
		}
		for _, name := range slices.Compact([]string{t.Name, cmp.Or(t.Schema, "public") + "." + t.Name, cmp.Or(t.Schema, t.Home, "public") + "." + t.Name}) {
			c.folded[strings.ToLower(name)] = append(c.folded[strings.ToLower(name)], t)
		}
	}
	return c, nil
}

// Tables returns the tables and views, sorted by name.
func (c *Catalog) Tables() []*Table {
	return slices.SortedFunc(maps.Values(c.tables), func(a, b *Table) int { return cmp.Compare(a.FullName(), b.FullName()) })
}

// Table returns the table that SQL means by this name, or nil.
func (c *Catalog) Table(schema, name string) *Table {
	if schema == "" {
		for _, candidate := range c.path {
			if t := c.tables[c.nameOf(candidate, name)]; t != nil {
				return t
			}
		}
	}
	if t := c.tables[c.nameOf(schema, name)]; t != nil || schema == "" {
		return t
	}
	if t := c.tables[c.nameOf("", name)]; t != nil && t.Home == c.nameOf(schema, "").schema {
		return t
	}
	return nil
}

// Match returns the tables that a name in the settings can mean. Letter case and
// the schema matter only where they settle a tie.
func (c *Catalog) Match(name string) []*Table {
	matches := c.folded[strings.ToLower(name)]
	for _, same := range []func(a, b string) bool{strings.EqualFold, func(a, b string) bool { return a == b }} {
		closer := slices.DeleteFunc(slices.Clone(matches), func(t *Table) bool { return !same(t.FullName(), name) })
		if len(closer) > 0 {
			matches = closer
		}
	}
	return matches
}

// IsAggregate reports whether the schema creates an aggregate function with this name.
func (c *Catalog) IsAggregate(name string) bool { return c.aggregates[name] }

func (c *Catalog) nameOf(schema, name string) objectName {
	if c.Engine == syntax.SQLite && strings.EqualFold(schema, "main") {
		schema = ""
	}
	if c.Engine != syntax.PostgreSQL {
		return objectName{strings.ToLower(schema), strings.ToLower(name)}
	}
	return objectName{defaultAsEmpty(schema), name}
}

func defaultAsEmpty(schema string) string {
	if schema == "public" {
		return ""
	}
	return schema
}

// create adds a table that DDL has named. Like sqlc, and the queries that use it,
// the catalog knows it by that name whatever the search path.
func (c *Catalog) create(t *Table) {
	if t.Schema == "" && len(c.path) > 0 {
		t.Home = c.nameOf(c.path[0], "").schema
	}
	c.add(t)
}

func (c *Catalog) add(t *Table) { c.tables[c.nameOf(t.Schema, t.Name)] = t }

// inSchema returns the tables that the server has in a schema.
func (c *Catalog) inSchema(schema string) []*Table {
	schema = c.nameOf(schema, "").schema
	return slices.DeleteFunc(c.Tables(), func(t *Table) bool { return cmp.Or(c.nameOf(t.Schema, "").schema, t.Home) != schema })
}

func (c *Catalog) has(t *Table) bool { return c.tables[c.nameOf(t.Schema, t.Name)] == t }

func (c *Catalog) drop(t *Table) {
	if t != nil && c.has(t) {
		delete(c.tables, c.nameOf(t.Schema, t.Name))
	}
}

func (c *Catalog) move(t *Table, schema, name string) {
	if t != nil {
		c.drop(t)
		t.Schema, t.Name = schema, name
		c.add(t)
	}
}

package schema

import (
	"maps"
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
)

// A Routine is code that the server runs: a function, a procedure, or one of SQLite's triggers.
type Routine struct {
	Name, Body string
	Position   problem.Position
	dropped    bool
}

// Routines returns those that the schema ends up with, by name. Of several with one name, it has the last.
func (c *Catalog) Routines() (all []Routine) {
	for _, name := range slices.Sorted(maps.Keys(c.routines)) {
		if !c.routines[name].dropped {
			all = append(all, c.routines[name])
		}
	}
	return all
}

// dropRoutine keeps the body, since another of that name may remain.
func (c *Catalog) dropRoutine(name string) {
	if routine, exists := c.routines[name]; exists {
		routine.dropped = true
		c.routines[name] = routine
	}
}

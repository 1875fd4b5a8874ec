package schema

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A Routine is code that the server runs: a function, a procedure, a rule, or one of SQLite's triggers.
type Routine struct {
	Name, Body string
	Position   problem.Position
}

// overloads has the routines of one name, by the types of their arguments.
type overloads map[string]*Routine

// Routines returns those that the schema ends up with.
func (c *Catalog) Routines() (all []*Routine) {
	for _, sameName := range c.live {
		all = slices.AppendSeq(all, maps.Values(sameName))
	}
	slices.SortFunc(all, func(a, b *Routine) int {
		return cmp.Or(cmp.Compare(a.Position.File, b.Position.File), cmp.Compare(a.Position.Line, b.Position.Line), cmp.Compare(a.Name, b.Name))
	})
	return all
}

func (c *Catalog) addRoutine(name objectName, types string, routine *Routine) {
	if c.live[name] == nil {
		c.live[name] = overloads{}
	}
	c.live[name][types] = routine
}

// readBodies gives each routine whose body is no string its text from the file, since the replay has seen it without its writes.
func (c *Catalog) readBodies(files []*source.File) {
	byPath := map[string]*source.File{}
	for _, file := range files {
		byPath[file.Path] = file
	}
	for _, routine := range c.Routines() {
		if file := byPath[routine.Position.File]; routine.Body == "" {
			routine.Body = c.Engine.RoutineText(file.FromLine(routine.Position.Line), routine.Name)
		}
	}
}

func (p postgres) createRoutine(s *pg.CreateFunctionStmt, at problem.Position) {
	name := p.nameOf(syntax.Qualified(s.GetFuncname()))
	routine := &Routine{Name: name.name, Position: at}
	if body := option(s.GetOptions(), "as"); body != nil {
		routine.Body = strings.Join(syntax.Names(body.GetList().GetItems()), " ")
		p.routines[strings.ToLower(name.name)] = routine.Body
	}
	var types []*pg.TypeName
	for _, node := range s.GetParameters() {
		parameter := node.GetFunctionParameter()
		if mode := parameter.GetMode(); mode != pg.FunctionParameterMode_FUNC_PARAM_OUT && mode != pg.FunctionParameterMode_FUNC_PARAM_TABLE {
			types = append(types, parameter.GetArgType())
		}
	}
	p.addRoutine(name, signature(types), routine)
}

// takeRoutines removes and returns those that DROP or ALTER means.
func (p postgres) takeRoutines(object *pg.ObjectWithArgs) overloads {
	var types []*pg.TypeName
	for _, node := range object.GetObjargs() {
		types = append(types, node.GetTypeName())
	}
	sameName, taken := p.live[p.nameOf(syntax.Qualified(object.GetObjname()))], overloads{}
	for own, routine := range sameName {
		if object.GetArgsUnspecified() || own == signature(types) {
			taken[own] = routine
			delete(sameName, own)
		}
	}
	return taken
}

func (p postgres) renameRoutines(object *pg.ObjectWithArgs, name string) {
	schema, _ := syntax.Qualified(object.GetObjname())
	for types, routine := range p.takeRoutines(object) {
		p.addRoutine(p.nameOf(schema, name), types, routine)
	}
}

// ruleName keeps a rule apart from the functions, and from the rules of other tables.
func ruleName(table, name string) objectName { return objectName{"rule on " + table, name} }

func signature(types []*pg.TypeName) string {
	names := make([]string, len(types))
	for i, t := range types {
		_, name := syntax.Qualified(t.GetNames())
		names[i] = name + strings.Repeat("[]", len(t.GetArrayBounds()))
	}
	return strings.Join(names, ", ")
}

package schema

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// do follows as much of a DO block as is certain, and casts doubt for the rest.
func (p postgres) do(code string, at problem.Position) {
	for _, statement := range ddlIn(code) {
		p.followTriggers(statement, at)
	}
	block, ok := readBlock(code)
	if !ok {
		p.doubtCalled(code, at, "a DO block")
		return
	}
	p.inBlock = true
	p.run(block, at)
}

func (p postgres) run(s step, at problem.Position) {
	switch p.outcomeOf(s) {
	case unknown:
		p.doubtCalled(s.text, at, "a DO block")
	case runs:
		if s.statement != nil {
			p.apply(s.statement, at)
		}
		for _, inner := range s.body {
			inner.caught = inner.caught || s.caught
			p.run(inner, at)
		}
	}
}

type outcome int

const (
	unknown outcome = iota
	runs
	skipped
)

func (p postgres) outcomeOf(s step) outcome {
	changes, known := p.changesIn(s)
	switch {
	case s.statement == nil && s.guard == nil && !s.caught: // Each of its steps is judged alone.
		return runs
	case !known:
		return unknown
	case s.guard != nil:
		outcome := p.outcomeOfGuard(s, changes)
		if outcome == runs && s.caught && len(changes) > 1 && slices.ContainsFunc(changes, change.mayFail) {
			return unknown // The handler may undo the whole body.
		}
		return outcome
	case !s.caught, len(s.body) == 1:
		return runs
	case len(changes) > 0 && changes[0].fails() && (len(s.body) == 0 || s.body[0].statement != nil):
		return skipped
	case len(changes) == 1, !slices.ContainsFunc(changes, change.mayFail):
		return runs
	}
	return unknown
}

// A change is a key, an index or a column that a statement adds or drops.
type change struct {
	table                  *Table
	name                   string
	drops, column, primary bool
	// foreign is set for a constraint that has no index.
	foreign bool
	// present is set if the replay has it, and lenient if the statement has IF EXISTS or IF NOT EXISTS.
	present, lenient bool
}

func (c change) fails() bool   { return c.present != c.drops && !c.lenient && !c.foreign }
func (c change) mayFail() bool { return c.fails() || c.foreign || c.drops && !c.lenient }

// changesIn reports false if a step does anything that the replay must not follow, because sqlc does not.
func (p postgres) changesIn(s step) (changes []change, known bool) {
	if s.statement != nil {
		return p.changesOf(s.statement)
	}
	for _, inner := range s.body {
		more, known := p.changesIn(inner)
		if !known {
			return nil, false
		}
		changes = append(changes, more...)
	}
	return changes, true
}

func (p postgres) changesOf(statement *pg.Node) (changes []change, known bool) {
	switch s := statement.GetNode().(type) {
	case *pg.Node_IndexStmt:
		t, name := p.table(s.IndexStmt.GetRelation()), s.IndexStmt.GetIdxname()
		_, index := p.index(s.IndexStmt.GetRelation().GetSchemaname(), name)
		return []change{{table: t, name: name, present: index != nil, lenient: s.IndexStmt.GetIfNotExists()}}, t != nil
	case *pg.Node_DropStmt:
		for _, object := range s.DropStmt.GetObjects() {
			if t, index := p.index(syntax.Qualified(object.GetList().GetItems())); index != nil {
				changes = append(changes, change{table: t, name: index.Name, drops: true, present: true, lenient: s.DropStmt.GetMissingOk()})
			}
		}
		return changes, s.DropStmt.GetRemoveType() == pg.ObjectType_OBJECT_INDEX && (s.DropStmt.GetMissingOk() || len(changes) == len(s.DropStmt.GetObjects()))
	case *pg.Node_AlterTableStmt:
		t := p.table(s.AlterTableStmt.GetRelation())
		if t == nil {
			return nil, false
		}
		for _, command := range s.AlterTableStmt.GetCmds() {
			c, known := p.changeOf(t, command.GetAlterTableCmd())
			if !known {
				return nil, false
			}
			changes = append(changes, c)
		}
		// What it drops, it can add again.
		return changes, len(changes) == 1 || !slices.ContainsFunc(changes, func(c change) bool { return c.drops })
	}
	return nil, false
}

func (p postgres) changeOf(t *Table, command *pg.AlterTableCmd) (c change, known bool) {
	c = change{table: t, lenient: command.GetMissingOk()}
	switch command.GetSubtype() {
	case pg.AlterTableType_AT_AddColumn:
		c.name, c.column = command.GetDef().GetColumnDef().GetColname(), true
		c.present = exactColumn(t, c.name) != nil
	case pg.AlterTableType_AT_AddConstraint:
		constraint := command.GetDef().GetConstraint()
		_, index := p.index(t.Schema, constraint.GetConname())
		c.name, c.primary, c.foreign = constraint.GetConname(), constraint.GetContype() == pg.ConstrType_CONSTR_PRIMARY, !hasIndex(constraint)
		c.present = index != nil && (index.constraint || constraint.GetIndexname() != c.name) || c.primary && t.hasPrimaryKey() || t.hasCheck(c.name)
	case pg.AlterTableType_AT_DropConstraint:
		index := t.constraint(command.GetName())
		c.name, c.drops, c.present = command.GetName(), true, index != nil
		c.foreign, c.primary = !c.present, c.present && index.Primary
	default:
		return c, false
	}
	return c, true
}

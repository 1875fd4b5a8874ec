package schema

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A Trigger is a trigger or a rule. MySQL's are not known, since sqlc cannot parse them.
type Trigger struct {
	Name     string
	Rule     bool
	Table    *Table
	Position problem.Position

	function                   objectName
	perRow, disabled, onUpdate bool
	// isPlain is set for a BEFORE trigger on each row, with no condition and no list of columns.
	isPlain bool
}

// versionTrigger is the name of sqlock's own trigger on PostgreSQL, which does nothing to sqlock's writes.
const versionTrigger = "sqlock_version"

// TriggerOn returns a trigger or rule that a write to t can meet, other than sqlock's own, or nil.
func (c *Catalog) TriggerOn(t *Table) *Trigger {
	if triggers := c.triggersOn(t); len(triggers) > 0 {
		return triggers[0]
	}
	return nil
}

func (c *Catalog) triggersOn(t *Table) (found []*Trigger) {
	members := family(t, true)
	for _, trigger := range c.triggers {
		if trigger.disabled || !trigger.Rule && trigger.Name == versionTrigger || !c.has(trigger.Table) {
			continue
		}
		// A partition has a copy of each row trigger above it.
		if slices.Contains(members, trigger.Table) || trigger.perRow && t.Partition && slices.Contains(family(trigger.Table, true), t) {
			found = append(found, trigger)
		}
	}
	return found
}

// followTriggers applies what a statement does to triggers and rules.
func (p postgres) followTriggers(statement *pg.Node, at problem.Position) {
	switch s := statement.GetNode().(type) {
	case *pg.Node_CreateTrigStmt:
		const before, update = 2, 16 // As in pg_trigger.tgtype.
		made := s.CreateTrigStmt
		p.addTrigger(&Trigger{
			Name: made.GetTrigname(), Table: p.table(made.GetRelation()), Position: at,
			function: p.nameOf(syntax.Qualified(made.GetFuncname())), perRow: made.GetRow(), onUpdate: made.GetEvents()&update != 0,
			isPlain: made.GetRow() && made.GetTiming() == before && made.GetWhenClause() == nil && len(made.GetColumns()) == 0,
		})
	case *pg.Node_RuleStmt:
		p.addTrigger(&Trigger{Name: s.RuleStmt.GetRulename(), Rule: true, Table: p.table(s.RuleStmt.GetRelation()), Position: at})
	case *pg.Node_DropStmt:
		for _, object := range s.DropStmt.GetObjects() {
			p.triggers = slices.DeleteFunc(p.triggers, p.goesWith(s.DropStmt.GetRemoveType(), object))
		}
	case *pg.Node_RenameStmt:
		p.renameInTriggers(s.RenameStmt)
	case *pg.Node_AlterTableStmt:
		for _, command := range s.AlterTableStmt.GetCmds() {
			p.switchTriggers(p.table(s.AlterTableStmt.GetRelation()), command.GetAlterTableCmd())
		}
	}
}

func (t *Trigger) is(table *Table, name string, rule bool) bool {
	return t.Table == table && t.Name == name && t.Rule == rule
}

func (p postgres) addTrigger(added *Trigger) {
	if added.Table != nil {
		replaced := func(t *Trigger) bool { return t.is(added.Table, added.Name, added.Rule) }
		p.triggers = append(slices.DeleteFunc(p.triggers, replaced), added)
	}
}

// goesWith returns a test for the triggers that are dropped with an object. Without CASCADE, the server would keep a function that one calls.
func (p postgres) goesWith(kind pg.ObjectType, object *pg.Node) func(*Trigger) bool {
	if path := object.GetList().GetItems(); len(path) > 1 && (kind == pg.ObjectType_OBJECT_TRIGGER || kind == pg.ObjectType_OBJECT_RULE) {
		table, name := p.Table(syntax.Qualified(path[:len(path)-1])), path[len(path)-1].GetString_().GetSval()
		return func(t *Trigger) bool { return t.is(table, name, kind == pg.ObjectType_OBJECT_RULE) }
	}
	return func(t *Trigger) bool {
		return p.calls(t, kind, object) || kind == pg.ObjectType_OBJECT_SCHEMA && t.function.schema == object.GetString_().GetSval()
	}
}

// calls reports whether an object is a trigger's function, which takes no arguments.
func (p postgres) calls(t *Trigger, kind pg.ObjectType, object *pg.Node) bool {
	function := object.GetObjectWithArgs()
	return (kind == pg.ObjectType_OBJECT_FUNCTION || kind == pg.ObjectType_OBJECT_ROUTINE) &&
		len(function.GetObjargs()) == 0 && t.function == p.nameOf(syntax.Qualified(function.GetObjname()))
}

func (p postgres) renameInTriggers(s *pg.RenameStmt) {
	kind, table := s.GetRenameType(), p.table(s.GetRelation())
	for _, t := range p.triggers {
		switch {
		case kind == pg.ObjectType_OBJECT_TRIGGER, kind == pg.ObjectType_OBJECT_RULE:
			if t.is(table, s.GetSubname(), kind == pg.ObjectType_OBJECT_RULE) {
				t.Name = s.GetNewname()
			}
		case p.calls(t, kind, s.GetObject()):
			t.function.name = s.GetNewname()
		}
	}
}

// triggerSwitches has the clauses that enable or disable. Those with ALL or USER have no name.
var triggerSwitches = map[pg.AlterTableType]struct{ rule, disables bool }{
	pg.AlterTableType_AT_EnableTrig:        {},
	pg.AlterTableType_AT_EnableAlwaysTrig:  {},
	pg.AlterTableType_AT_EnableReplicaTrig: {},
	pg.AlterTableType_AT_EnableTrigAll:     {},
	pg.AlterTableType_AT_EnableTrigUser:    {},
	pg.AlterTableType_AT_DisableTrig:       {disables: true},
	pg.AlterTableType_AT_DisableTrigAll:    {disables: true},
	pg.AlterTableType_AT_DisableTrigUser:   {disables: true},
	pg.AlterTableType_AT_EnableRule:        {rule: true},
	pg.AlterTableType_AT_EnableAlwaysRule:  {rule: true},
	pg.AlterTableType_AT_EnableReplicaRule: {rule: true},
	pg.AlterTableType_AT_DisableRule:       {rule: true, disables: true},
}

func (p postgres) switchTriggers(table *Table, command *pg.AlterTableCmd) {
	clause, ok := triggerSwitches[command.GetSubtype()]
	if !ok {
		return
	}
	for _, t := range p.triggers {
		if t.Table == table && t.Rule == clause.rule && (command.GetName() == "" || command.GetName() == t.Name) {
			// Each partition's copy has a switch of its own.
			t.disabled = clause.disables && len(table.children) == 0
		}
	}
}

package catalog

import (
	"cmp"
	"slices"

	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

// facts are what a reader has found that looks at a table's writes. This file decides which of them are harmless.
type facts struct {
	// Columns has each column by its name, which on MySQL is in lower case.
	Columns  map[string]columnFacts
	Checks   []checkFacts
	Triggers []triggerFacts
	Parents  []parentFacts
	// Other names anything else that may look at any write, such as a policy.
	Other            string
	IsView, Deferred bool
	// Computes is set if a column is generated, and the catalog does not say from which others.
	Computes bool
}

type columnFacts struct {
	// SQLType is as the server prints it. It is empty for a type of the user's own.
	SQLType, EnumType string
	Labels            []string
	// Default, Generated and OnUpdate are expressions.
	Default, Generated, OnUpdate string
	// Indexed is set for a part of a plain index. InExpression is set if the expression or the condition of an index has the column.
	Nullable, Unicode, Keyed, Indexed, InExpression bool
}

type checkFacts struct {
	Name, SQL string
	WholeRow  bool
}

type triggerFacts struct {
	ID         int64
	Name, Body string
	// IsPlain is set for a BEFORE trigger on each row, with no condition and no list of columns.
	OnUpdate, OnInsert, IsPlain bool
}

type parentFacts struct {
	Schema, Table       string
	Columns, Referenced []string
	Lockable            bool
}

// A judge turns facts into the rules for one table.
type judge struct {
	facts
	table  *table.Table
	reader reader
	rules  *table.Rules
}

func rulesOf(t *table.Table, r reader, f facts) *table.Rules {
	j := judge{f, t, r, &table.Rules{Shapes: make([]table.Shape, len(t.Columns)), Deferred: f.Deferred}}
	if f.Other != "" {
		j.rules.Update, j.rules.Insert = j.of(f.Other), j.of(f.Other)
	}
	if f.IsView {
		j.rules.Singly = t.Name + " is a view"
	}
	j.judgeColumns()
	j.judgeChecks()
	j.judgeTriggers()
	j.judgeClocks()
	j.findParents()
	return j.rules
}

func (j judge) of(thing string) string { return thing + " of " + j.table.Name }

// place returns where a column is in a row, or -1 if the description lacks it.
func (j judge) place(name string) int {
	return slices.IndexFunc(j.table.Columns, func(c *table.Column) bool { return j.reader.fold(c.Name) == j.reader.fold(name) })
}

func (j judge) printedPlace(printed string) int { return j.place(unquoted(printed)) }

func (j judge) judgeColumns() {
	for name, c := range j.Columns {
		if place := j.place(name); place >= 0 {
			j.rules.Shapes[place] = j.shapeOf(name, c)
		} else if !isHarmless(c.Default, harmlessDefaults) { // Every insert leaves out a column that is newer than the description.
			j.rules.Insert = j.of("the default of " + name)
		} else if c.OnUpdate != "" {
			j.rules.Update = j.of("what sets " + name)
		}
	}
	for _, c := range j.Columns {
		for _, place := range table.Mentions(c.Generated, j.printedPlace) {
			j.rules.Shapes[place].Feeds = true
		}
	}
}

func (j judge) shapeOf(name string, c columnFacts) table.Shape {
	s := table.Shape{Nullable: c.Nullable, Keyed: c.Keyed, EnumType: c.EnumType, Generated: c.Generated != ""}
	printed, _ := readType(c.SQLType)
	s.Storage, s.BaseType = j.reader.storageOf(printed, c), printed.name
	if s.Labels, s.Unicode = c.Labels, c.Unicode; c.Labels != nil {
		s.Kind = value.Enum
	}
	if c.InExpression {
		s.Checked = j.of("an index on " + name)
	}
	if !isHarmless(c.Default, harmlessDefaults) {
		s.Default = j.of("the default of " + name)
	}
	if c.OnUpdate != "" {
		s.Clock = table.Clock{SQL: c.OnUpdate, IfChanged: true}
	}
	return s
}

func (j judge) judgeChecks() {
	for _, c := range j.Checks {
		reason := j.of("the constraint " + c.Name)
		switch check := table.ParseCheck(j.of(c.Name), c.SQL, j.rules.Shapes, j.printedPlace); {
		case check != nil:
			j.rules.Checks = append(j.rules.Checks, check)
		case c.WholeRow || !isHarmless(c.SQL, harmlessInChecks): // Each UPDATE tests it, whichever columns it sets.
			j.rules.Update, j.rules.Insert = cmp.Or(j.rules.Update, reason), cmp.Or(j.rules.Insert, reason)
		default:
			for _, place := range table.Mentions(c.SQL, j.printedPlace) {
				j.rules.Shapes[place].Checked = reason
			}
		}
	}
}

func (j judge) judgeTriggers() {
	for _, trigger := range j.Triggers {
		clocks, onlyClocks := clocksSetBy(trigger.Body)
		if !onlyClocks || !trigger.IsPlain {
			if trigger.OnUpdate {
				j.rules.Update = cmp.Or(j.rules.Update, j.of("the trigger "+trigger.Name))
			}
			if trigger.OnInsert {
				j.rules.Insert = cmp.Or(j.rules.Insert, j.of("the trigger "+trigger.Name))
			}
			continue
		}
		j.rules.ClockTriggers = append(j.rules.ClockTriggers, trigger.ID)
		for name, clock := range clocks {
			if place := j.printedPlace(name); place >= 0 && trigger.OnUpdate {
				j.rules.Shapes[place].Clock = table.Clock{SQL: clock, ByTrigger: true}
			} else if trigger.OnUpdate { // Writes that undo each other would leave it as it was.
				j.rules.Update = cmp.Or(j.rules.Update, j.of("the trigger "+trigger.Name))
			}
		}
	}
}

// judgeClocks adds on_write, and gives each clock its column's type.
func (j judge) judgeClocks() {
	for i, c := range j.table.Columns {
		s := &j.rules.Shapes[i]
		if c.OnWrite != "" && !s.Clock.ByTrigger {
			s.Clock = table.Clock{SQL: c.OnWrite}
		}
		if s.Clock.SQL == "" {
			continue
		}
		if !clockAlone.MatchString(s.Clock.SQL) || !s.Form.Type.IsTime() || s.Keyed || s.Feeds {
			s.Clock, j.rules.Unforeseeable = table.Clock{}, j.of("what sets "+c.Label)
			continue
		}
		s.Clock.Runs = runningClock.MatchString(s.Clock.SQL)
		s.Clock.SQL = j.reader.asTime(s.Clock.SQL, s.Form)
		j.rules.Update = cmp.Or(j.rules.Update, s.Checked)
	}
}

func (j judge) findParents() {
	for _, parent := range j.Parents {
		key := table.ForeignKey{Schema: parent.Schema, Table: parent.Table, Referenced: parent.Referenced, Lockable: parent.Lockable}
		for _, name := range parent.Columns {
			key.Columns = append(key.Columns, j.place(name))
		}
		if !slices.Contains(key.Columns, -1) {
			j.rules.Parents = append(j.rules.Parents, key)
		}
	}
}

package schema

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
)

// do takes a plain block for idempotent DDL, and does not work out its conditions: what it adds is there afterwards,
// and what it drops is gone. That is safe because the runtime compares each key with the live table.
func (p postgres) do(code string, at problem.Position) {
	p.inBlock = true
	runs, plain := runsIn(code)
	for _, r := range runs {
		for _, s := range r.statements {
			p.followTriggers(s.node, at)
			p.followSequences(s.node)
		}
	}
	if !plain {
		p.doubtCalled(code, at, "a DO block")
		return
	}
	p.assumeMentioned(code)
	for i := 0; i < len(runs); i++ {
		if p.isDone(runs[i : i+1+runs[i].inner]) {
			i += runs[i].inner
			continue
		}
		for _, s := range runs[i].statements {
			if changes, known := p.changesOf(s.node); !known {
				p.doubtCalled(s.text, at, "a DO block")
			} else if !slices.ContainsFunc(changes, change.fails) {
				p.apply(s.node, at)
			}
		}
	}
}

// isDone reports whether a run, with those inside it, adds what is there already, so that its guard skips it or its handler undoes it.
func (p postgres) isDone(runs []run) bool {
	for i, r := range runs {
		for _, s := range r.statements {
			changes, known := p.changesOf(s.node)
			if !known || slices.Contains(changes, change{drops: true}) { // It may make room for what follows.
				return false
			}
			for _, c := range changes {
				if i == 0 && c.fails() || c.present && c.name != "" && strings.Contains(runs[0].guard, "'"+c.name+"'") {
					return true
				}
			}
		}
	}
	return false
}

// A change is a key, an index or a column that a statement adds or drops.
type change struct {
	name string
	// present is set if what it adds is there already, and lenient if it has IF NOT EXISTS.
	drops, present, lenient bool
}

func (c change) fails() bool { return c.present && !c.lenient }

// changesOf reports false if a statement does anything that the replay must not follow, because sqlc does not.
func (p postgres) changesOf(statement *pg.Node) (changes []change, known bool) {
	if s := statement.GetIndexStmt(); s != nil {
		_, index := p.index(s.GetRelation().GetSchemaname(), s.GetIdxname())
		return []change{{name: s.GetIdxname(), present: index != nil, lenient: s.GetIfNotExists()}}, p.table(s.GetRelation()) != nil
	}
	if statement.GetDropStmt().GetRemoveType() == pg.ObjectType_OBJECT_INDEX {
		return []change{{drops: true}}, true
	}
	t, commands := p.table(statement.GetAlterTableStmt().GetRelation()), statement.GetAlterTableStmt().GetCmds()
	if t == nil {
		return nil, false
	}
	for _, node := range commands {
		switch command := node.GetAlterTableCmd(); {
		case command.GetSubtype() == pg.AlterTableType_AT_AddColumn:
			name := command.GetDef().GetColumnDef().GetColname()
			changes = append(changes, change{name: name, present: exactColumn(t, name) != nil, lenient: command.GetMissingOk()})
		case command.GetSubtype() == pg.AlterTableType_AT_AddConstraint:
			c := command.GetDef().GetConstraint()
			_, index := p.index(t.Schema, c.GetConname())
			taken := index != nil && hasIndex(c) && (index.constraint || c.GetIndexname() != c.GetConname())
			changes = append(changes, change{name: c.GetConname(), present: taken || c.GetContype() == pg.ConstrType_CONSTR_PRIMARY && t.hasPrimaryKey()})
		case command.GetSubtype() == pg.AlterTableType_AT_DropConstraint && len(commands) == 1:
			changes = append(changes, change{drops: true})
		default:
			return nil, false
		}
	}
	return changes, true
}

// assumeMentioned marks the tables that code names, itself or by one of their indexes.
func (c *Catalog) assumeMentioned(code string) {
	words := wordsOf(code)
	for _, t := range c.tables {
		t.Assumed = t.Assumed || mentionedIn(words, t.Name) || slices.ContainsFunc(t.Indexes, func(i *Index) bool { return mentionedIn(words, i.Name) })
	}
}

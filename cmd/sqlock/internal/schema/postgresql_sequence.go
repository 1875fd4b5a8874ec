package schema

import (
	"maps"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A sequence stands for all those of one name, in any schema and letter case.
type sequence struct {
	// cycles stays set after NO CYCLE, since the numbers may have started over by then.
	cycles bool
}

// sequences are known by each name that they have had, in lower case.
type sequences map[string]*sequence

func (all sequences) named(name string) *sequence {
	name = strings.ToLower(name)
	if all[name] == nil {
		all[name] = &sequence{}
	}
	return all[name]
}

// Cycles reports whether a column's default comes from a sequence that starts over at its end.
func (c *Column) Cycles() bool {
	return slices.ContainsFunc(c.sequences, func(s *sequence) bool { return s.cycles })
}

// IsNumbered reports whether the server counts up for a column. MariaDB's sequences are not followed, and so do not count.
func (c *Column) IsNumbered() bool {
	return c.AutoIncrement || c.DefaultVariety == syntax.Numbered && len(c.sequences) > 0
}

// IsNumberedBy reports whether a column's default comes from the sequence of a name.
func (c *Catalog) IsNumberedBy(column *Column, name string) bool {
	return slices.Contains(column.sequences, c.sequences[strings.ToLower(BareName(name))])
}

// HasRelation reports whether a table or a sequence has a name, in any schema.
func (c *Catalog) HasRelation(name string) bool {
	name = strings.ToLower(BareName(name))
	return c.sequences[name] != nil || c.folded[name] != nil
}

// BareName takes the schema and the quotes from a name in a string, as nextval is given it.
func BareName(name string) string { return strings.Trim(name[strings.LastIndex(name, ".")+1:], `" `) }

// followSequences notes CYCLE wherever it may take effect, as in a branch of a DO block.
func (p postgres) followSequences(statement *pg.Node) {
	if s := statement.GetCreateSeqStmt(); s != nil {
		p.sequences.named(s.GetSequence().GetRelname()).take(s.GetOptions())
	}
	if s := statement.GetAlterSeqStmt(); s != nil {
		for _, altered := range p.sequencesThatMayBe(s.GetSequence().GetRelname()) {
			altered.take(s.GetOptions())
		}
	}
	// ALTER TABLE renames a sequence too.
	if s := statement.GetRenameStmt(); s.GetRenameType() == pg.ObjectType_OBJECT_SEQUENCE || s.GetRenameType() == pg.ObjectType_OBJECT_TABLE {
		if renamed := p.sequences[strings.ToLower(s.GetRelation().GetRelname())]; renamed != nil {
			p.sequences[strings.ToLower(s.GetNewname())] = renamed
		}
	}
}

// sequencesThatMayBe returns them all for an unknown name, since the server shortens or numbers a name that it chooses.
func (p postgres) sequencesThatMayBe(name string) []*sequence {
	if known := p.sequences[strings.ToLower(name)]; known != nil {
		return []*sequence{known}
	}
	return slices.Collect(maps.Values(p.sequences))
}

func (s *sequence) take(options []*pg.Node) {
	s.cycles = s.cycles || option(options, "cycle").GetBoolean().GetBoolval()
}

// giveSequence gives a serial or an identity column a sequence of its own.
func (p postgres) giveSequence(t *Table, c *Column, options []*pg.Node) {
	name := t.Name + "_" + c.Name + "_seq"
	if chosen := option(options, "sequence_name"); chosen != nil {
		_, name = syntax.Qualified(chosen.GetList().GetItems())
	}
	c.sequences = []*sequence{p.sequences.named(name)}
	c.sequences[0].take(options)
}

// sequencesIn returns those from which an expression takes numbers.
func (p postgres) sequencesIn(expression *pg.Node) (found []*sequence) {
	syntax.WalkPostgreSQL(expression, func(node proto.Message) bool {
		call, _ := node.(*pg.FuncCall)
		if _, function := syntax.Qualified(call.GetFuncname()); function == "nextval" && len(call.GetArgs()) > 0 {
			if name := BareName(withoutCasts(call.GetArgs()[0]).GetAConst().GetSval().GetSval()); name != "" {
				found = append(found, p.sequences.named(name))
			}
		}
		return true
	})
	return found
}

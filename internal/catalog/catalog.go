// Package catalog knows what a table is on the server, for each partition. It is the one place that knows of triggers.
//
// The generated description will not do for that: it lacks constraints and triggers, and may be older or newer than the table.
package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sqlock/sqlock/internal/backend"
	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/table"
	"github.com/sqlock/sqlock/internal/value"
)

// A reader asks one engine's catalog.
type reader interface {
	triggers(ctx context.Context, db engine.Querier, of Names) (Triggers, error)
	// facts leaves out the triggers if the table is declared to have none.
	facts(ctx context.Context, db engine.Querier, of Names, noTriggers bool) (facts, error)
	// followCode completes the rules of a table whose writes run code that is not known to be harmless.
	followCode(ctx context.Context, db engine.Querier, of Names, found facts, rules *table.Rules) error
	// signature returns a subquery for Rules.Signature.
	signature(of Names) (sql string, args []any)
	definition(ctx context.Context, db engine.Querier, of Names) (Definition, error)
	// columnsOnly is for a table whose definition cannot be had.
	columnsOnly(ctx context.Context, db engine.Querier, of Names) (Definition, error)
	// formOf and withCast read a type as the server prints it.
	formOf(printed printedType) (_ value.Form, known bool)
	withCast(spec table.ColumnSpec, sqlType string) table.ColumnSpec
	storageOf(printed printedType, c columnFacts) value.Storage
	// asTime returns SQL for a time, as a column of this form would store it.
	asTime(sql string, form value.Form) string
	// fold returns a column's name in the form in which it is compared.
	fold(name string) string
	// unknown is the answer if the catalog may not be asked.
	unknown() Triggers
}

// Names names a table and its columns. Only Quoted is quoted.
type Names struct {
	Schema, Name, Quoted string
	Columns, Key         []string
}

// Triggers is what is known of a table's triggers and rules. The zero value means that nothing is known.
type Triggers struct {
	// Absent is set if there are certainly none, and Present if there are some.
	// With neither, the account may not be allowed to see them.
	Absent, Present bool
	// View is set if the table is a view, which counts as having triggers.
	View bool
	// MayUndo is set if a trigger or a rule may keep an UPDATE from changing the row.
	MayUndo bool
	// MayMoveKey is set if a BEFORE INSERT trigger assigns a part of the key. It is checked
	// only on engines whose INSERT cannot return its row.
	MayMoveKey bool
	// MayRewrite is set if a trigger or a rule may change a row after the write has returned it.
	MayRewrite bool
	// canDefer is set on an engine whose triggers can wait until COMMIT.
	canDefer bool
	// inParts is set if the table's partitions or heirs may get triggers of their own.
	inParts bool
}

// Doubted returns what is left of an answer that may be about another table, or out of date.
func (t Triggers) Doubted() Triggers {
	t.Absent, t.MayRewrite = false, t.canDefer && !t.View
	return t
}

// A Table keeps the catalog's answers about one table, for each partition.
type Table struct {
	Names Names
	// DeclaresNoTriggers is set if the settings say that there are none. The catalog is then not asked for them.
	DeclaresNoTriggers bool

	table  *table.Table
	reader reader
	// described stands in until the server has been asked. latest is the revision that was begun last.
	described   *Definition
	latest      atomic.Pointer[Revision]
	definitions answers[*Definition]
	differed    atomic.Pointer[time.Time]
	inParts     atomic.Bool
	triggers    answers[Triggers]
	rules       answers[*table.Rules]
}

// Of returns a Table that has no answers yet.
func Of(e *engine.Engine, t *table.Table, noTriggers bool) *Table {
	names := Names{Schema: t.Layout.Schema, Name: t.Layout.Table, Quoted: e.Syntax.QuoteTable(t.Layout.Schema, t.Layout.Table)}
	for _, c := range t.Columns {
		names.Columns = append(names.Columns, c.Name)
	}
	for _, c := range t.Key {
		names.Key = append(names.Key, c.Name)
	}
	known := &Table{
		Names: names, DeclaresNoTriggers: noTriggers, table: t, reader: engine.Choose[reader](e, postgresReader{}, mysqlReader{e}, sqliteReader{e.Dialect}),
		described: &Definition{Revision: &Revision{Layout: t.Layout}},
	}
	known.definitions.ageless, known.triggers.ageless, known.rules.ageless = e.Explored, e.Explored, e.Explored
	return known
}

// LastDefinition returns the latest answer without asking, and whether it is recent enough to rely on.
func (t *Table) LastDefinition(partition string) (_ *Definition, fresh bool) {
	last, fresh := t.definitions.last(partition)
	return cmp.Or(last, t.described), fresh
}

// Definition asks for the table's definition, unless the last answer is recent enough.
func (t *Table) Definition(partition string, ask Asker) (*Definition, error) {
	return t.definitions.get(partition, func() (*Definition, error) {
		now, err := t.read(ask)
		if err != nil {
			return nil, err
		}
		before, _ := t.definitions.last(partition)
		if now.Revision = t.revise(before, now); before != nil && before.Revision != now.Revision {
			t.rules.expire(partition)
		}
		return now, nil
	})
}

func (t *Table) read(ask Asker) (*Definition, error) {
	now, err := answerOf(ask, t.Names, t.reader.definition, Definition{})
	if err == nil && now.Columns == nil {
		now, err = answerOf(ask, t.Names, t.reader.columnsOnly, now)
	}
	return &now, err
}

// answerOf asks one of a reader's questions. It returns unknown if the server refuses that.
func answerOf[T any](ask Asker, of Names, question func(context.Context, engine.Querier, Names) (T, error), unknown T) (answer T, _ error) {
	answered, err := ask(func(ctx context.Context, db engine.Querier) (err error) {
		answer, err = question(ctx, db, of)
		return err
	})
	if !answered {
		return unknown, err
	}
	return answer, err
}

// differFor is how long calls ask for themselves, once tenants that cannot be told apart may have different tables.
const differFor = time.Minute

// DefinitionOfUnknown is Definition for a call whose partition is not known. It shares another call's
// answer only while all have found the table as it is described, and not if the call has to be sure.
func (t *Table) DefinitionOfUnknown(partition string, sure bool, ask Asker) (*Definition, error) {
	isUsual := func(d *Definition) bool {
		refused := func(by *table.FurtherKey) bool { return d.Refusal(t.table, by) != nil }
		return d.Revision.Number == 0 && !refused(nil) && !slices.ContainsFunc(t.table.FurtherKeys, refused)
	}
	if differed := t.differed.Load(); !sure && (differed == nil || time.Since(*differed) > differFor) {
		if last, usable := t.definitions.use(partition); usable && isUsual(last) {
			return last, nil
		}
	}
	own, err := t.read(ask)
	if err != nil {
		return nil, err
	}
	if own.Revision = t.revise(nil, own); !isUsual(own) {
		t.differed.Store(new(time.Now()))
	}
	t.definitions.put(partition, own)
	return own, nil
}

// Doubt has the next call ask for the table's definition, however recent the last answer is.
func (t *Table) Doubt(partition string) { t.definitions.expire(partition) }

// LastTriggers returns the latest answer without asking, and whether it is recent enough to rely on.
func (t *Table) LastTriggers(partition string) (_ Triggers, fresh bool) {
	if t.DeclaresNoTriggers {
		return Triggers{Absent: true}, true
	}
	return t.triggers.last(partition)
}

// InParts reports whether the table has been seen to have partitions or heirs.
func (t *Table) InParts() bool { return t.inParts.Load() }

// An Asker runs a question where a refusal by the server does no harm. It reports false, and no error, for such a refusal.
type Asker func(question func(context.Context, engine.Querier) error) (answered bool, _ error)

// Triggers asks for the table's triggers, unless the last answer is recent enough.
func (t *Table) Triggers(partition string, ask Asker) (Triggers, error) {
	return t.triggers.get(partition, func() (Triggers, error) {
		known, err := answerOf(ask, t.Names, t.reader.triggers, t.reader.unknown())
		if known.inParts {
			t.inParts.Store(true)
		}
		return known, err
	})
}

// Rules asks for the table's rules, unless the last answer is recent enough.
func (t *Table) Rules(ctx context.Context, db engine.Querier, partition string) (*table.Rules, error) {
	return t.rules.get(partition, func() (*table.Rules, error) {
		// This comes first, so that a trigger which is added meanwhile makes the answer look old, and not new.
		query := Signatures(t)
		signatures, err := db.Read(ctx, query.Text, query.Args, 1)
		if err != nil {
			return nil, err
		}
		found, err := t.reader.facts(ctx, db, t.Names, t.DeclaresNoTriggers)
		if err != nil {
			return nil, err
		}
		rules := rulesOf(t.table, t.reader, found)
		return rules, cmp.Or(signatures[0].Scan(&rules.Signature), t.reader.followCode(ctx, db, t.Names, found, rules))
	})
}

// Singly returns the last answer's Rules.Singly, if that is recent.
func (t *Table) Singly(partition string) (reason string) {
	if rules, fresh := t.rules.last(partition); fresh {
		return rules.Singly
	}
	return ""
}

// DoubtRules has the next call ask for the table's rules and triggers, however recent the last answers are.
func (t *Table) DoubtRules(partition string) {
	t.rules.expire(partition)
	t.triggers.expire(partition)
}

// Signatures returns a query whose one row has each table's Rules.Signature as it is now.
func Signatures(tables ...*Table) backend.Statement {
	query := backend.Statement{Limit: 1}
	parts := make([]string, len(tables))
	for i, t := range tables {
		if parts[i] = "''"; !t.DeclaresNoTriggers {
			var args []any
			parts[i], args = t.reader.signature(t.Names)
			query.Args = append(query.Args, args...)
		}
	}
	query.Text = "SELECT " + strings.Join(parts, ", ")
	return query
}

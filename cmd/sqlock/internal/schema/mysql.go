package schema

import (
	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

type mysql struct {
	*Catalog
	mariaDB bool
}

// replayMySQL replays the files as each of the two servers would.
func replayMySQL(files []*source.File) (*Catalog, error) {
	m, twin := mysql{Catalog: newCatalog(syntax.MySQL)}, mysql{Catalog: newCatalog(syntax.MySQL), mariaDB: true}
	for _, file := range files {
		tokens, err := syntax.MySQL.Tokens(file)
		if err != nil {
			return nil, err
		}
		statements, err := syntax.ParseMySQL(withoutSymbols(file, tokens), 0, len(file.Text))
		if err != nil {
			return nil, explainTrigger(file, err)
		}
		for _, statement := range statements {
			m.apply(statement.Node, statement.Position)
			twin.apply(statement.Node, statement.Position)
		}
	}
	m.reconcile(twin.Catalog)
	return m.Catalog, nil
}

func (m mysql) table(name *ast.TableName) *Table { return m.Table(name.Schema.O, name.Name.O) }

func (m mysql) apply(statement ast.StmtNode, at problem.Position) {
	switch s := statement.(type) {
	case *ast.CreateTableStmt:
		if s.TemporaryKeyword == ast.TemporaryNone && (!s.IfNotExists || m.table(s.Table) == nil) {
			m.createTable(s, at)
		}
	case *ast.CreateViewStmt:
		view := &Table{Schema: s.ViewName.Schema.O, Name: s.ViewName.Name.O, Position: at, View: true}
		m.followView(view, s)
		m.create(view)
	case *ast.DropTableStmt:
		for _, name := range s.Tables {
			if t := m.table(name); t != nil && t.View == s.IsView && s.TemporaryKeyword == ast.TemporaryNone {
				m.drop(t)
			}
		}
	case *ast.RenameTableStmt:
		for _, change := range s.TableToTables {
			m.move(m.table(change.OldTable), change.NewTable.Schema.O, change.NewTable.Name.O)
		}
	case *ast.AlterTableStmt:
		if t := m.table(s.Table); t != nil {
			m.alterTable(t, s.Specs)
		}
	case *ast.CreateIndexStmt:
		if t := m.table(s.Table); t != nil {
			m.addIndexes(t, []*ast.Constraint{asConstraint(s)})
		}
	case *ast.DropIndexStmt:
		if t := m.table(s.Table); t != nil {
			t.dropIndex(namedIndex(t, s.IndexName, s.IfExists))
		}
	case *ast.UseStmt:
		m.path = []string{s.DBName}
	case *ast.DropDatabaseStmt:
		for _, t := range m.inSchema(s.Name.O) {
			m.drop(t)
		}
	case *ast.ProcedureInfo:
		m.routines[s.ProcedureName.Name.L] = s.OriginalText()
		m.addRoutine(m.nameOf(s.ProcedureName.Schema.O, s.ProcedureName.Name.L), "", &Routine{Name: s.ProcedureName.Name.O, Position: at})
	case *ast.DropProcedureStmt:
		delete(m.live, m.nameOf(s.ProcedureName.Schema.O, s.ProcedureName.Name.L))
	case *ast.CallStmt:
		m.doubtCalled(s.OriginalText(), at, "a procedure")
	case *ast.PrepareStmt:
		// Migrations build DDL in a variable to make it conditional.
		m.doubtMentioned(s.SQLText, at, "a prepared statement")
	case *ast.SetStmt, *ast.SelectStmt:
		m.doubtMentioned(s.OriginalText(), at, "SQL built in a variable")
	}
}

func (m mysql) createTable(s *ast.CreateTableStmt, at problem.Position) {
	t := &Table{Schema: s.Table.Schema.O, Name: s.Table.Name.O, Position: at}
	if s.ReferTable != nil {
		if model := m.table(s.ReferTable); model != nil {
			t.Storage, t.Doubt, t.refuted = model.Storage, model.Doubt, model.refuted
			for _, c := range model.Columns {
				t.Columns = append(t.Columns, new(*c))
			}
			for _, index := range model.Indexes {
				t.addIndex(t.copyIndex(index))
			}
		}
	}
	for _, definition := range s.Cols {
		defineMySQLColumn(t, nil, definition, nil)
	}
	m.addIndexes(t, m.keysOf(s))
	setMySQLOptions(t, s.Options)
	m.create(t)
}

// keysOf returns a table's constraints and its columns' keys, in the order that they are written.
func (m mysql) keysOf(s *ast.CreateTableStmt) (keys []*ast.Constraint) {
	before, next := columnsBefore(s), 0
	for i, definition := range s.Cols {
		for ; next < len(before) && before[next] <= i; next++ {
			keys = append(keys, s.Constraints[next])
		}
		keys = append(keys, m.columnKeys(definition)...)
	}
	return append(keys, s.Constraints[next:]...)
}

func setMySQLOptions(t *Table, options []*ast.TableOption) {
	for _, option := range options {
		if option.Tp == ast.TableOptionEngine {
			t.Storage = option.StrValue
		}
	}
}

package schema

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

type postgres struct {
	*Catalog
	// types has what a column takes from an enum or a domain.
	types map[objectName]*Column
	// indexed says which table last had an index of a name. Names are unique in a schema.
	indexed map[objectName]*Table
	// checked has the tables that have had a check of each name.
	checked map[string][]*Table
	// inBlock is set inside a DO block.
	inBlock bool
}

func replayPostgreSQL(files []*source.File) (*Catalog, error) {
	p := postgres{Catalog: newCatalog(syntax.PostgreSQL), types: map[objectName]*Column{}, indexed: map[objectName]*Table{}, checked: map[string][]*Table{}}
	for _, file := range files {
		if _, err := syntax.PostgreSQL.Tokens(file); err != nil {
			return nil, err
		}
		statements, err := syntax.ParsePostgreSQL(file, 0, len(file.Text))
		if err != nil {
			return nil, err
		}
		for _, statement := range statements {
			p.followTriggers(statement.Node, statement.Position)
			p.followSequences(statement.Node)
			p.apply(statement.Node, statement.Position)
		}
	}
	return p.Catalog, nil
}

func (p postgres) table(name *pg.RangeVar) *Table {
	return p.Table(name.GetSchemaname(), name.GetRelname())
}

func newPostgresTable(name *pg.RangeVar, at problem.Position) *Table {
	return &Table{Schema: defaultAsEmpty(name.GetSchemaname()), Name: name.GetRelname(), Position: at}
}

func (p postgres) apply(statement *pg.Node, at problem.Position) {
	switch s := statement.GetNode().(type) {
	case *pg.Node_CreateStmt:
		name := s.CreateStmt.GetRelation()
		if name.GetRelpersistence() != "t" && (!s.CreateStmt.GetIfNotExists() || p.table(name) == nil) {
			p.createTable(s.CreateStmt, at)
		}
	case *pg.Node_CreateTableAsStmt:
		if name := s.CreateTableAsStmt.GetInto().GetRel(); name.GetRelpersistence() != "t" && p.table(name) == nil {
			p.createAs(s.CreateTableAsStmt, at)
		}
	case *pg.Node_ViewStmt:
		view := newPostgresTable(s.ViewStmt.GetView(), at)
		view.View = true
		p.followView(view, s.ViewStmt)
		p.create(view)
	case *pg.Node_AlterTableStmt:
		p.alterTable(s.AlterTableStmt)
	case *pg.Node_IndexStmt:
		p.createIndex(s.IndexStmt)
	case *pg.Node_RenameStmt:
		p.rename(s.RenameStmt)
	case *pg.Node_AlterObjectSchemaStmt:
		p.changeSchema(s.AlterObjectSchemaStmt)
	case *pg.Node_DropStmt:
		for _, object := range s.DropStmt.GetObjects() {
			p.dropObject(s.DropStmt.GetRemoveType(), object)
		}
	case *pg.Node_CreateEnumStmt:
		name := p.nameOf(syntax.Qualified(s.CreateEnumStmt.GetTypeName()))
		p.types[name] = &Column{Type: Type{SQL: name.name, Class: Enum}}
	case *pg.Node_CompositeTypeStmt:
		name := p.nameOf(s.CompositeTypeStmt.GetTypevar().GetSchemaname(), s.CompositeTypeStmt.GetTypevar().GetRelname())
		p.types[name] = &Column{Type: Type{SQL: name.name, NoEquality: true, UserDefined: true}}
	case *pg.Node_CreateDomainStmt:
		domain := p.newColumn("", s.CreateDomainStmt.GetTypeName())
		domain.UserDefined = domain.UserDefined || domain.Class == Enum
		for _, constraint := range s.CreateDomainStmt.GetConstraints() {
			p.constrainColumn(&Table{}, domain, constraint.GetConstraint())
		}
		p.types[p.nameOf(syntax.Qualified(s.CreateDomainStmt.GetDomainname()))] = domain
	case *pg.Node_DefineStmt:
		if s.DefineStmt.GetKind() == pg.ObjectType_OBJECT_AGGREGATE {
			_, name := syntax.Qualified(s.DefineStmt.GetDefnames())
			p.aggregates[name] = true
		}
	case *pg.Node_DoStmt:
		p.do(option(s.DoStmt.GetArgs(), "as").GetString_().GetSval(), at)
	case *pg.Node_CreateFunctionStmt:
		p.createRoutine(s.CreateFunctionStmt, at)
	case *pg.Node_RuleStmt:
		p.addRoutine(ruleName(s.RuleStmt.GetRelation().GetRelname(), s.RuleStmt.GetRulename()), "", &Routine{Name: s.RuleStmt.GetRulename(), Position: at})
	case *pg.Node_SelectStmt, *pg.Node_CallStmt:
		p.doubtCalled(postgresStrings(statement), at, "a function")
	case *pg.Node_VariableSetStmt:
		if s.VariableSetStmt.GetName() == "search_path" {
			p.path = nil
			for _, arg := range s.VariableSetStmt.GetArgs() {
				if name := arg.GetAConst().GetSval().GetSval(); name != "" && name != "$user" {
					p.path = append(p.path, name)
				}
			}
		}
	}
}

// option returns the value of one of a statement's options, or nil.
func option(options []*pg.Node, name string) *pg.Node {
	for _, node := range options {
		if node.GetDefElem().GetDefname() == name {
			return node.GetDefElem().GetArg()
		}
	}
	return nil
}

func withoutCasts(expression *pg.Node) *pg.Node {
	for expression.GetTypeCast() != nil {
		expression = expression.GetTypeCast().GetArg()
	}
	return expression
}

// postgresStrings returns the names and the text values in a statement.
func postgresStrings(statement *pg.Node) string {
	var all []string
	syntax.WalkPostgreSQL(statement, func(node proto.Message) bool {
		if text, ok := node.(*pg.String); ok {
			all = append(all, text.GetSval())
		}
		return true
	})
	return strings.Join(all, " ")
}

func (p postgres) rename(s *pg.RenameStmt) {
	t := p.table(s.GetRelation())
	switch s.GetRenameType() {
	case pg.ObjectType_OBJECT_TABLE, pg.ObjectType_OBJECT_INDEX, pg.ObjectType_OBJECT_VIEW, pg.ObjectType_OBJECT_MATVIEW:
		// ALTER TABLE and ALTER INDEX each rename either.
		if t != nil {
			p.move(t, t.Schema, s.GetNewname())
		} else if owner, index := p.index(s.GetRelation().GetSchemaname(), s.GetRelation().GetRelname()); index != nil {
			p.nameIndex(owner, index, s.GetNewname())
		}
	case pg.ObjectType_OBJECT_FUNCTION, pg.ObjectType_OBJECT_PROCEDURE, pg.ObjectType_OBJECT_ROUTINE:
		p.renameRoutines(s.GetObject().GetObjectWithArgs(), s.GetNewname())
	case pg.ObjectType_OBJECT_TABCONSTRAINT:
		if t != nil && t.constraint(s.GetSubname()) != nil {
			p.nameIndex(t, t.constraint(s.GetSubname()), s.GetNewname())
		} else {
			p.renameCheck(t, s.GetSubname(), s.GetNewname())
		}
	case pg.ObjectType_OBJECT_COLUMN:
		for _, t := range family(t, true) {
			if c := exactColumn(t, s.GetSubname()); c != nil {
				c.Name = s.GetNewname()
			}
		}
	case pg.ObjectType_OBJECT_SCHEMA:
		for _, t := range p.inSchema(s.GetSubname()) {
			p.moveToSchema(t, s.GetNewname())
		}
	case pg.ObjectType_OBJECT_TYPE, pg.ObjectType_OBJECT_DOMAIN:
		old := p.nameOf(syntax.Qualified(s.GetObject().GetList().GetItems()))
		p.moveType(old, objectName{old.schema, s.GetNewname()})
	}
}

func (p postgres) changeSchema(s *pg.AlterObjectSchemaStmt) {
	if t := p.table(s.GetRelation()); t != nil {
		p.moveToSchema(t, s.GetNewschema())
	} else if kind := s.GetObjectType(); kind == pg.ObjectType_OBJECT_TYPE || kind == pg.ObjectType_OBJECT_DOMAIN {
		old := p.nameOf(syntax.Qualified(s.GetObject().GetList().GetItems()))
		p.moveType(old, p.nameOf(s.GetNewschema(), old.name))
	}
}

func (p postgres) moveToSchema(t *Table, schema string) {
	t.Home = ""
	p.move(t, defaultAsEmpty(schema), t.Name)
	for _, index := range t.Indexes {
		p.nameIndex(t, index, index.Name)
	}
}

func (p postgres) dropObject(kind pg.ObjectType, object *pg.Node) {
	schema, name := syntax.Qualified(object.GetList().GetItems())
	switch kind {
	case pg.ObjectType_OBJECT_TABLE, pg.ObjectType_OBJECT_VIEW, pg.ObjectType_OBJECT_MATVIEW:
		for _, t := range family(p.Table(schema, name), true) {
			p.drop(t)
		}
		for _, t := range p.tables {
			t.children = slices.DeleteFunc(t.children, func(child *Table) bool { return !p.has(child) })
		}
	case pg.ObjectType_OBJECT_FUNCTION, pg.ObjectType_OBJECT_PROCEDURE, pg.ObjectType_OBJECT_ROUTINE:
		p.takeRoutines(object.GetObjectWithArgs())
	case pg.ObjectType_OBJECT_RULE: // Its table stands where a schema would.
		delete(p.live, ruleName(schema, name))
	case pg.ObjectType_OBJECT_INDEX:
		if t, index := p.index(schema, name); index != nil {
			dropPostgresIndex(t, index)
		}
	case pg.ObjectType_OBJECT_TYPE, pg.ObjectType_OBJECT_DOMAIN:
		p.dropType(p.nameOf(syntax.Qualified(object.GetTypeName().GetNames())))
	case pg.ObjectType_OBJECT_SCHEMA:
		for _, t := range p.inSchema(object.GetString_().GetSval()) {
			p.drop(t)
		}
	}
}

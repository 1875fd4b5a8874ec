package schema

import (
	"errors"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

func (s sqlite) readCatalog() error {
	objects, err := s.rows(`SELECT type, name, tbl_name, sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY type = 'trigger'`)
	for _, object := range objects {
		kind, name, on, sql := object[0], object[1], object[2], object[3]
		at := s.created[strings.ToLower(name)]
		switch kind {
		case "view":
			s.add(&Table{Name: name, Position: at, View: true})
		case "table":
			t := &Table{Name: name, Position: at, ResolvesConflicts: syntax.SQLite.HasWords(sql, "ON", "CONFLICT")}
			s.add(t)
			err = errors.Join(err, s.readColumns(t), s.readIndexes(t), s.readForeignKeys(t))
			t.Virtual = t.Column(virtualMark) != nil || s.isShadow(name, sql)
			t.remembersIDs = slices.ContainsFunc(syntax.SQLite.Code(sql), func(token syntax.Token) bool { return token.Is("AUTOINCREMENT") })
			t.defersForeignKey = syntax.SQLite.HasWords(sql, "INITIALLY", "DEFERRED")
			t.Constraints = append(t.Constraints, checksIn(t, sql)...)
			t.Miscompared = t.ComparedAsText(syntax.SQLite.Code(sql))
			for _, token := range syntax.SQLite.Code(sql) {
				if token.Text[0] == '"' {
					t.quoted = append(t.quoted, token.Text)
				}
			}
		case "trigger":
			s.addRoutine(objectName{name: name}, "", &Routine{Name: name, Body: sql, Position: at})
			if t := s.Table("", on); t != nil && !strings.HasPrefix(name, versionTrigger+"_") {
				s.triggers = append(s.triggers, &Trigger{Name: name, Table: t, Position: at})
			}
		}
	}
	return err
}

// isShadow reports whether FTS or R*Tree keeps a virtual table's data in this table, which a new column would corrupt.
// A dump lists such a table after its virtual table. FTS writes the name in single quotes, which users seldom do.
func (s sqlite) isShadow(name, sql string) bool {
	cut := strings.LastIndexByte(name, '_')
	if cut < 0 {
		return false
	}
	owner := s.Table("", name[:cut])
	isOfRTree := slices.Contains([]string{"_node", "_parent", "_rowid"}, name[cut:])
	return owner != nil && owner.Virtual && (isOfRTree || strings.HasPrefix(sql, "CREATE TABLE '"))
}

func (s sqlite) readColumns(t *Table) error {
	// A lone INTEGER key with no index of its own is the row's number.
	const query = `SELECT name, type, "notnull", dflt_value, hidden > 1, pk > 0 AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')
		FROM pragma_table_xinfo(?1)`
	rows, err := s.rows(query, t.Name)
	for _, row := range rows {
		c := &Column{Name: row[0], Type: sqliteType(row[1]), NotNull: row[2] == "1", Default: row[3], Generated: row[4] == "1", AutoIncrement: row[5] == "1"}
		c.HasDefault = c.AutoIncrement || c.Default != "" && !strings.EqualFold(c.Default, "NULL")
		c.DefaultIsComputed = strings.Contains(c.Default, "(") && c.Default[0] != '\'' || strings.HasPrefix(strings.ToUpper(c.Default), "CURRENT_")
		if c.DefaultIsComputed {
			c.DefaultVariety = syntax.SQLiteVariety(c.Default)
		}
		c.Constant = c.constant(strings.ToLower(strings.Trim(c.Default, "'")))
		if t.Columns = append(t.Columns, c); c.AutoIncrement {
			t.addIndex(&Index{Columns: []*Column{c}, Primary: true, Unique: true})
		}
	}
	return err
}

func (s sqlite) readIndexes(t *Table) error {
	indexes, err := s.rows(`SELECT i.name, "unique", origin = 'pk', partial, sql FROM pragma_index_list(?) AS i LEFT JOIN sqlite_schema USING (name) ORDER BY seq DESC`, t.Name)
	if err != nil {
		return err
	}
	for _, row := range indexes {
		index := &Index{Name: row[0], Text: row[4], Unique: row[1] == "1", Primary: row[2] == "1", Partial: row[3] == "1"}
		parts, err := s.rows(`SELECT name, coll FROM pragma_index_xinfo(?) WHERE "key"`, index.Name)
		if err != nil {
			return err
		}
		for _, part := range parts {
			c := t.Column(part[0])
			// Under another collation than its column's, an index does not tell apart the rows that = does.
			if c != nil && !s.hasCollation(t, c, part[1]) {
				c, index.uses = nil, append(index.uses, c)
			}
			index.Columns = append(index.Columns, c)
		}
		readIndexText(t, index, row[4])
		t.addIndex(index)
	}
	return nil
}

func (s sqlite) hasCollation(t *Table, c *Column, name string) bool {
	_, own, _, _, _, err := s.db.TableColumnMetadata("main", t.Name, c.Name)
	return err != nil || strings.EqualFold(own, name)
}

// readIndexText adds an index's expressions and its condition, which only its text has.
func readIndexText(t *Table, index *Index, sql string) {
	statements, err := syntax.SQLite.Parse(source.New("", sql), 0, len(sql))
	if err != nil || len(statements) == 0 {
		return // The index then serves as no key.
	}
	created := statements[0].Node.GetIndexStmt()
	for _, part := range created.GetIndexParams() {
		call := part.GetIndexElem().GetExpr().GetFuncCall()
		if _, name := syntax.Qualified(call.GetFuncname()); name == "lower" && len(call.GetArgs()) == 1 {
			if _, column := syntax.Qualified(call.GetArgs()[0].GetColumnRef().GetFields()); t.Column(column) != nil {
				index.Lowered = append(index.Lowered, t.Column(column))
			}
		}
	}
	code := syntax.SQLite.Code(sql)
	where := slices.IndexFunc(code, func(t syntax.Token) bool { return t.Is("WHERE") })
	if where < 0 {
		return
	}
	// SQLite uses a partial index only for the very test that it has, so that is kept as it is spelled.
	var words []string
	for _, token := range code[where+1:] {
		if c := t.Column(token.Name()); c != nil && index.Unmarked.Column == nil {
			index.Unmarked.Column = c
		} else {
			words = append(words, strings.ToUpper(token.Text))
		}
	}
	switch test := strings.Join(words, " "); test {
	case "NOT":
	case "IS NULL", "IS NOT TRUE", "IS FALSE", "= 0", "= FALSE":
		index.Unmarked.test = test
	default:
		index.Unmarked = Unmarked{}
	}
}

func (s sqlite) readForeignKeys(t *Table) error {
	rows, err := s.rows(`SELECT seq, "table", "from", "to", on_delete IN ('NO ACTION', 'RESTRICT'), on_update = 'CASCADE'
		FROM pragma_foreign_key_list(?) ORDER BY id, seq`, t.Name)
	for _, row := range rows {
		if row[0] == "0" {
			t.Constraints = append(t.Constraints, Constraint{parentName: row[1], Restricts: row[4] == "1", cascades: row[5] == "1"})
		}
		key := &t.Constraints[len(t.Constraints)-1]
		if key.Columns = append(key.Columns, t.Column(row[2])); row[3] != "" {
			key.Referenced = append(key.Referenced, row[3])
		}
	}
	return err
}

// checksIn finds the CHECKs in a table's text, since no pragma lists them.
func checksIn(t *Table, sql string) (checks []Constraint) {
	open := 0
	for _, token := range syntax.SQLite.Code(sql) {
		switch c := t.Column(token.Name()); {
		case token.Is("CHECK"):
			checks, open = append(checks, Constraint{}), 1
		case open == 0:
		case token.Is("("):
			open++
		case token.Is(")") && open == 2:
			open = 0
		case token.Is(")"):
			open--
		case c != nil:
			checks[len(checks)-1].Columns = append(checks[len(checks)-1].Columns, c)
		}
	}
	return checks
}

// sqliteWay is Way for SQLite.
func (c *Catalog) sqliteWay(t *Table) (way, reason string) {
	for _, other := range c.Tables() {
		refers := slices.ContainsFunc(other.Constraints, func(key Constraint) bool { return key.Parent == t })
		if other.defersForeignKey && (other == t || refers || c.TriggerOn(t) != nil) {
			return "singly", "for a deferred foreign key of " + other.Name
		}
	}
	return "in_turn", "as always on SQLite"
}

// IsPlainRowID reports whether a column of a SQLite table is numbered with no AUTOINCREMENT, so that a new row can get a deleted one's number.
func (t *Table) IsPlainRowID(c *Column) bool { return c.AutoIncrement && !t.remembersIDs }

// QuotesName reports whether SQLite's DDL has the table's name, or a column's, in double quotes. sqlc puts any other in lower case.
func (t *Table) QuotesName(name string) bool {
	return slices.Contains(t.quoted, syntax.SQLite.Quote(name))
}

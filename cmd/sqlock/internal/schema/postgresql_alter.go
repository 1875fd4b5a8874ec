package schema

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
)

func (p postgres) alterTable(s *pg.AlterTableStmt) {
	t, recurse := p.table(s.GetRelation()), s.GetRelation().GetInh()
	if t == nil {
		for _, node := range s.GetCmds() {
			if command := node.GetAlterTableCmd(); command.GetSubtype() == pg.AlterTableType_AT_AttachPartition {
				p.attachIndex(s.GetRelation(), command.GetDef().GetPartitionCmd().GetName())
			}
		}
		return
	}
	// The server drops first and adds constraints last, whatever order the clauses are in.
	phase := func(node *pg.Node) int {
		switch node.GetAlterTableCmd().GetSubtype() {
		case pg.AlterTableType_AT_DropColumn, pg.AlterTableType_AT_DropConstraint, pg.AlterTableType_AT_DropNotNull:
			return 0
		case pg.AlterTableType_AT_AddColumn:
			return 1
		case pg.AlterTableType_AT_AddConstraint:
			return 3
		}
		return 2
	}
	slices.SortStableFunc(s.GetCmds(), func(a, b *pg.Node) int { return cmp.Compare(phase(a), phase(b)) })
	for _, node := range s.GetCmds() {
		p.alter(t, node.GetAlterTableCmd(), recurse)
	}
}

func (p postgres) alter(t *Table, command *pg.AlterTableCmd, recurse bool) {
	switch definition := command.GetDef(); command.GetSubtype() {
	case pg.AlterTableType_AT_AddColumn:
		if c := exactColumn(t, definition.GetColumnDef().GetColname()); c == nil {
			p.addColumn(t, definition.GetColumnDef())
		} else if !p.inBlock {
			c.Assumed = false
		}
	case pg.AlterTableType_AT_AddConstraint:
		p.addConstraints(t, []*pg.Constraint{definition.GetConstraint()}, recurse)
	case pg.AlterTableType_AT_DropConstraint:
		if index := t.constraint(command.GetName()); index != nil {
			dropPostgresIndex(t, index)
		} else {
			if !t.hasCheck(command.GetName()) && !command.GetMissingOk() { // On an older server, IF EXISTS finds none.
				dropNotNull(t, command.GetName())
			}
			dropCheck(t, command.GetName())
		}
	case pg.AlterTableType_AT_EnableRowSecurity, pg.AlterTableType_AT_DisableRowSecurity:
		t.rowSecurity = command.GetSubtype() == pg.AlterTableType_AT_EnableRowSecurity
	case pg.AlterTableType_AT_AttachPartition:
		if child := p.table(definition.GetPartitionCmd().GetName()); child != nil {
			child.Partition = true
			p.adopt(t, child)
		}
	case pg.AlterTableType_AT_DetachPartition:
		if child := p.table(definition.GetPartitionCmd().GetName()); child != nil {
			detach(t, child)
		}
	case pg.AlterTableType_AT_DropInherit:
		if parent := p.table(definition.GetRangeVar()); parent != nil {
			parent.children = slices.DeleteFunc(parent.children, func(other *Table) bool { return other == t })
		}
	case pg.AlterTableType_AT_AddInherit:
		if parent := p.table(definition.GetRangeVar()); parent != nil {
			p.adopt(parent, t)
		}
	default:
		for _, member := range family(t, recurse) {
			if c := exactColumn(member, command.GetName()); c != nil {
				p.alterColumn(member, c, command)
			}
		}
	}
}

func (p postgres) addColumn(t *Table, definition *pg.ColumnDef) {
	added := p.defineColumn(t, definition)
	findSources(t, definition)
	added.Indirect, added.Assumed = true, p.inBlock
	for _, heir := range family(t, true)[1:] {
		inheritColumn(heir, added)
		heir.rebindSources()
	}
	added.Indirect = p.inBlock
	p.addConstraints(t, columnConstraints(definition), true)
}

func detach(parent, partition *Table) {
	parent.children = slices.DeleteFunc(parent.children, func(other *Table) bool { return other == partition })
	partition.Partition = false
	for _, index := range partition.Indexes {
		index.parent = nil
	}
}

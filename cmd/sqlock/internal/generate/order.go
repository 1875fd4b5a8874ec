package generate

import (
	"path/filepath"
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/sqlc"
)

// misorder returns a problem if sqlc, which goes by name, reads a unit's migrations in another order than their numbers give. Otherwise it returns nil.
func misorder(unit *sqlc.Unit, result string) error {
	for i, due := range source.InMigrationOrder(unit.Schema) {
		if early := unit.Schema[i]; early != due {
			return problem.At(unit.Entry.Position, "sqlc reads %s before %s, since it goes by name, so %s", filepath.Base(early), filepath.Base(due), result).
				Fix("give the migrations' numbers leading zeros, or list the files under schema in their order")
		}
	}
	return nil
}

// checkOrder refuses a model that sqlc's order of the migrations would give other columns than the server has.
func checkOrder(unit *sqlc.Unit, tables []*plan.Table) error {
	if misorder(unit, "") == nil {
		return nil
	}
	asSqlc, err := replay(unit.Entry.Engine, unit.Schema)
	if err != nil {
		return err
	}
	for _, t := range tables {
		first := t.Sides[0]
		theirs := asSqlc.Table(first.Table.Schema, first.Name)
		differs := func(c *schema.Column) bool {
			other := theirs.Column(c.Name)
			// A field that takes NULL also fits a column that has none.
			return other == nil || other.SQL != c.SQL || other.NotNull && !c.NotNull
		}
		if first.Entry == unit.Entry && (theirs == nil || len(theirs.Columns) != len(first.Columns) || slices.ContainsFunc(first.Columns, differs)) {
			return misorder(unit, "its model of "+first.FullName()+" would be wrong")
		}
	}
	return nil
}

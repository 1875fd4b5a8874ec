package plan

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/sqlc"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A Repository is the Go code for one table.
type Repository struct {
	// Name is the table's name in SQL.
	Name string
	File string
	// Member is the repository's field in Store and Tx, and Model the row's type.
	Member, Model string
	Names         Names
	// Alias is sqlc's struct, if the model can be an alias of it.
	Alias *GoType

	Fields                                                         []*Field
	Key                                                            []*Field
	Version, SoftDelete, FreshKey                                  *Field
	Further                                                        []*Access
	Combine, CombineTable, ModifyLock, NoTriggers, AppendOnly, PGX bool
	ReusedKeys                                                     bool
	Claims                                                         []ClaimMethod
	Layouts                                                        []Layout
	Warnings                                                       []error
	// Parent may be nil. Link has the fields that hold its key.
	Parent *Repository
	Link   []*Field

	position problem.Position
	// sqlcModel is what home calls the row.
	home      *home
	sqlcModel string
}

// A Layout is one engine's columns, in the order of the fields.
type Layout struct {
	*Side
	Columns []*schema.Column
}

func (p *Package) newRepository(t *Table, h *home, models *sqlc.Models) (*Repository, error) {
	first := t.Sides[0]
	r := &Repository{Name: first.FullName(), Model: ensureExported(models.Own.Name), Combine: t.Settings.Combine, position: t.Settings.Name.Position}
	r.home, r.sqlcModel, r.PGX, r.CombineTable = h, models.Own.Name, p.PGX, t.Settings.CombineTable
	r.ModifyLock, r.NoTriggers, r.AppendOnly = t.Settings.Modify.Text == settings.ModifyLock, t.Settings.NoTriggers, t.Settings.AppendOnly
	r.Member = h.exported(inSqlc(first, strings.Replace(first.FullName(), ".", "_", 1)))
	if slices.Contains(memberNames, r.Member) || p.PGX && slices.Contains(pgxMemberNames, r.Member) {
		r.Member += "Table"
	}
	switch {
	case models.Own.Repeated && h.types[models.Own.Name]:
		return nil, problem.At(r.position, "sqlc gives the Go name %s to both %s and another table, so its package does not compile", r.Model, r.Name).
			Fix("tell them apart with sqlc's inflection_exclude_table_names, emit_exact_table_names or rename setting")
	case models.Own.Repeated: // omit_unused_structs has left both out.
		r.Model = r.Member + "Row"
	case slices.Contains(packageNames, r.Model):
		r.Model += "Row"
	}

	columns := map[string]string{}
	for _, c := range first.Columns {
		name := h.exported(inSqlc(first, c.Name))
		if other, taken := columns[name]; taken {
			return nil, problem.At(r.position, "the columns %s and %s of %s both have the Go name %s", other, c.Name, r.Name, name).Fix("give one of them another with sqlc's rename setting")
		}
		columns[name] = c.Name
	}
	own := models.Own
	aliased := h.types[own.Name] && hasOnlyExported(own)
	for i, field := range own.Fields {
		column := columns[ensureExported(field.Name)]
		goType := GoType{text: field.Type, scope: own.Scope, home: h}
		if !p.PGX {
			goType = scannableType(t, first.Column(column), models, i, h)
		}
		f, err := r.newField(t, column, field, goType)
		if err != nil {
			return nil, err
		}
		r.Fields, aliased = append(r.Fields, f), aliased && goType.text == field.Type
	}
	if aliased {
		r.Alias = &GoType{text: own.Name, scope: own.Scope, home: h}
	}
	if err := r.findRoles(t); err != nil {
		return nil, err
	}
	if r.ReusedKeys = t.Settings.ReusesKeys(); r.ReusedKeys {
		r.FreshKey = r.findFreshKey(t)
	}
	r.addLayouts(t)
	for _, claim := range t.Settings.Claims {
		if err := r.addClaim(claim, h); err != nil {
			return nil, err
		}
	}
	return r, r.addFurtherKeys(t, h)
}

// inSqlc returns a name as sqlc's catalog has it.
func inSqlc(s *Side, name string) string {
	if s.Engine() == syntax.MySQL || s.Engine() == syntax.SQLite && !s.QuotesName(name) {
		return strings.ToLower(name)
	}
	return name
}

func hasOnlyExported(model *sqlc.Model) bool {
	return ensureExported(model.Name) == model.Name &&
		!slices.ContainsFunc(model.Fields, func(f sqlc.Field) bool { return ensureExported(f.Name) != f.Name })
}

// field returns the field for a column of the first side.
func (r *Repository) field(c *schema.Column) (*Field, error) {
	for _, f := range r.Fields {
		if f.Sides[0] == c {
			return f, nil
		}
	}
	if c == nil {
		return nil, nil
	}
	cause := problem.At(r.position, "sqlc's model of %s has no field for %s", r.Name, c.Name)
	if c.Indirect {
		return nil, cause.Fix("sqlc does not see what a DO block or a parent table adds; list a file in `schema` that has ALTER TABLE %s ADD COLUMN IF NOT EXISTS for it", r.Name)
	}
	return nil, cause.Fix("sqlc misses some clauses of ALTER TABLE, such as those beside RENAME COLUMN; " +
		"put the column in an ALTER TABLE statement of its own, by splitting that migration or by listing one more file in `schema` that only sqlc reads")
}

func (r *Repository) findRoles(t *Table) (err error) {
	first := t.Sides[0]
	r.Key = make([]*Field, len(first.Key))
	for i, c := range first.Key {
		if r.Key[i], err = r.field(c); err != nil {
			return err
		}
	}
	// Whatever the settings name, the generated code needs a field for.
	named := slices.AppendSeq(slices.Collect(maps.Keys(first.roles)), maps.Keys(first.Related))
	for _, claim := range first.Claims {
		if claim.OnePer != nil {
			named = append(named, claim.OnePer.Group...)
		}
		for _, set := range claim.Set {
			named = append(named, set.Column)
		}
	}
	for _, c := range first.Columns {
		isNamed, required := !c.Generated && slices.Contains(named, c), !c.Generated && c.NotNull && !c.HasDefault
		switch _, err := r.field(c); {
		case err == nil:
		case required && c.Assumed && !isNamed: // If it exists, the server refuses every insert.
			r.Warnings = append(r.Warnings, err)
		case isNamed, required, !c.Indirect && c.Name != "": // A column with no name is an expression of CREATE TABLE AS.
			return err
		}
	}
	for _, c := range first.Link {
		link, err := r.field(c)
		if err != nil {
			return err
		}
		r.Link = append(r.Link, link)
	}
	r.Version, _ = r.field(first.Version)
	r.SoftDelete, _ = r.field(first.SoftDelete)
	return nil
}

// addLayouts keeps the order of the engines, since the runtime takes labels from the first layout.
func (r *Repository) addLayouts(t *Table) {
	for i, side := range t.Sides {
		layout := Layout{Side: side}
		for _, f := range r.Fields {
			layout.Columns = append(layout.Columns, f.Sides[i])
		}
		r.Layouts = append(r.Layouts, layout)
	}
	slices.SortFunc(r.Layouts, func(a, b Layout) int {
		return slices.Index(syntax.Engines, a.Engine()) - slices.Index(syntax.Engines, b.Engine())
	})
	for i, f := range r.Fields {
		f.Label = r.Layouts[0].Columns[i].Name
	}
}

// Label returns the runtime's name for one of a layout's columns.
func (r *Repository) Label(layout Layout, c *schema.Column) string {
	return r.Fields[slices.Index(layout.Columns, c)].Label
}

// Counters returns the fields that are counters.
func (r *Repository) Counters() []*Field {
	return slices.DeleteFunc(slices.Clone(r.Fields), func(f *Field) bool { return f.Counter == nil })
}

// HasArray reports whether a column is an array.
func (r *Repository) HasArray() bool {
	return slices.ContainsFunc(r.Fields, func(f *Field) bool { return f.Sides[0].Class == schema.Array })
}

// Variable is the name of the table's description.
func (r *Repository) Variable() string { return mapFirst(r.Model, unicode.ToLower) + "Table" }

// Package plan checks the settings against each engine's schema, and decides
// what the repository package will contain.
package plan

import (
	"errors"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A Source is a sql entry and its schema.
type Source struct {
	Entry   *settings.Entry
	Catalog *schema.Catalog
	// Queried has the words of the entry's queries, in lower case, if its package has only the models that they use.
	Queried map[string]bool
}

// HasModel reports whether the entry's package may have a struct for a table.
func (s Source) HasModel(t *schema.Table) bool {
	return s.Queried == nil || s.Queried[strings.ToLower(t.Name)]
}

// Overlaps reports whether two sources have a table in common. If so they are taken
// to be one database on two engines, and otherwise two databases.
func (s Source) Overlaps(other Source) bool {
	return slices.ContainsFunc(s.Catalog.Tables(), func(t *schema.Table) bool { return len(other.Catalog.Match(t.FullName())) > 0 })
}

// A Table is a table that is opted in.
type Table struct {
	Settings *settings.Table
	// Sides has the table once for each engine. Go names and types come from the first.
	Sides []*Side
	// Parent may be nil.
	Parent *Table
}

// A Side is a table as one engine has it.
type Side struct {
	Source
	*schema.Table
	// Schema is the one that statements name. It is the search path's only if the settings name that too.
	Schema              string
	Key, ReadOnly       []*schema.Column
	Version, SoftDelete *schema.Column
	OnWrite             []Assignment
	Counters            map[*schema.Column]settings.Counter
	// Related has the columns on either side of a bound that names a column.
	Related map[*schema.Column]bool
	Keys    []*FurtherKey
	Claims  []*Claim
	// Link has the columns that hold the parent's key.
	Link []*schema.Column

	// roles says, for a message, what a column is used as.
	roles map[*schema.Column]string
}

// Engine returns the side's engine.
func (s *Side) Engine() syntax.Engine { return s.Entry.Engine }

// Tables finds the tables that the settings name.
func Tables(project *settings.Project, sources []Source) ([]*Table, error) {
	var tables []*Table
	var errs []error
	seen := map[*schema.Table]bool{}
	for _, options := range project.Tables {
		t, err := Resolve(options, sources)
		switch {
		case err != nil:
			errs = append(errs, err)
		case seen[t.Sides[0].Table]:
			errs = append(errs, problem.At(options.Name.Position, "%s is listed twice", t.Sides[0].FullName()).Fix("merge the two entries"))
		default:
			seen[t.Sides[0].Table] = true
			tables = append(tables, t)
		}
	}
	if errs == nil { // Otherwise a parent may only seem to be missing.
		errs = resolveParents(tables)
	}
	return tables, errors.Join(errs...)
}

// TableSettings has the settings for the tables of one catalog that are opted in.
type TableSettings map[*schema.Table]*settings.Table

// SettingsIn finds each table that the settings name in a catalog.
func SettingsIn(catalog *schema.Catalog, tables []*settings.Table) TableSettings {
	found := TableSettings{}
	for _, options := range tables {
		for _, match := range catalog.Match(options.Name.Text) {
			if options.IsOn(catalog.Engine) {
				found[match] = options
			}
		}
	}
	return found
}

// Version returns a table's version column, or nil.
func (s TableSettings) Version(t *schema.Table) *schema.Column {
	if s[t] == nil {
		return nil
	}
	return t.Column(s[t].Version.Text)
}

// Resolve checks one table's settings against each engine's schema.
func Resolve(options *settings.Table, sources []Source) (*Table, error) {
	t, name := &Table{Settings: options}, options.Name
	sources = slices.DeleteFunc(slices.Clone(sources), func(s Source) bool { return !options.IsOn(s.Entry.Engine) })
	has := func(engine syntax.Engine) bool {
		return slices.ContainsFunc(t.Sides, func(s *Side) bool { return s.Engine() == engine })
	}
	for _, source := range sources {
		switch matches := source.Catalog.Match(name.Text); {
		case len(matches) == 0:
		case has(source.Entry.Engine) && (len(t.Sides) > 1 || len(matches) > 1 || t.Sides[0].HasModel(matches[0]) || !source.HasModel(matches[0])):
		case len(matches) > 1:
			return nil, problem.At(name.Position, "%q can mean %s", name.Text, problem.OneOf(fullNames(matches))).Fix("write the one that you mean, with its schema and letter case")
		default:
			side := &Side{Source: source, Table: matches[0], Schema: matches[0].Schema}
			if side.Home != "" && strings.EqualFold(name.Text, side.Home+"."+side.Name) {
				side.Schema = side.Home
			}
			// It may take the place of an earlier package for the same engine, which lacks the model.
			t.Sides = append(slices.DeleteFunc(t.Sides, func(s *Side) bool { return s.Engine() == side.Engine() }), side)
		}
	}
	if i := slices.IndexFunc(options.Engines, func(e syntax.Engine) bool { return !has(e) }); i >= 0 {
		return nil, problem.At(name.Position, "engines lists %s, but the project has no table %q there", options.Engines[i], name.Text).
			Fix("add the table to a %s schema, or take that engine out of the list", options.Engines[i])
	}
	if len(t.Sides) == 0 {
		return nil, unknownTable(name, sources)
	}
	for _, source := range sources {
		if !has(source.Entry.Engine) && t.Sides[0].Overlaps(source) {
			return nil, t.disagree(name.Position, "%s has it and %s does not", t.Sides[0].Engine(), source.Entry.Engine).
				Fix("add the table to the %s schema, or set `engines: [%s]` on the table", source.Entry.Engine, t.Sides[0].Engine())
		}
	}
	if err := t.checkColumnsAgree(); err != nil {
		return nil, err
	}
	t.narrowSQLiteIntegers()
	for _, side := range t.Sides {
		if err := side.resolve(options); err != nil {
			return nil, err
		}
	}
	return t, t.checkKeysAgree()
}

func unknownTable(name settings.Word, sources []Source) error {
	cause := problem.At(name.Position, "the schema has no table %q", name.Text)
	if len(sources) == 0 || len(sources[0].Catalog.Tables()) == 0 {
		return cause.Fix("point schema at the files that create it")
	}
	return cause.Fix("its tables are %s", problem.OneOf(fullNames(sources[0].Catalog.Tables())))
}

func fullNames(tables []*schema.Table) (names []string) {
	for _, t := range tables {
		names = append(names, t.FullName())
	}
	return names
}

func (s *Side) resolve(options *settings.Table) error {
	at := options.Name.Position
	if s.View {
		return problem.At(at, "%s is a view", s.FullName()).Fix("opt in the table behind it")
	}
	if s.Storage != "" && !strings.EqualFold(s.Storage, "InnoDB") {
		return problem.At(at, "%s uses the %s engine, and sqlock needs InnoDB's transactions and row locks", s.FullName(), s.Storage).
			Fix("add the migration ALTER TABLE %s ENGINE = InnoDB", s.Quoted(s.Engine()))
	}
	if i := slices.IndexFunc(s.Columns, func(c *schema.Column) bool { return c.LostNotNull && !c.NotNull }); i >= 0 {
		return problem.At(at, "%s.%s can be NULL since its constraint was dropped by name, but sqlc would still give it a type that cannot", s.FullName(), s.Columns[i].Name).
			Fix("add the migration ALTER TABLE %s ALTER %s DROP NOT NULL, which changes nothing on the server", s.Quoted(s.Engine()), s.Engine().Quote(s.Columns[i].Name))
	}
	if err := s.checkNoTriggers(options); err != nil {
		return err
	}
	if options.AppendOnly {
		return s.resolveRoles(options)
	}
	if options.Modify.Text == settings.ModifyVersion && options.Version.Text == "" {
		return problem.At(options.Modify.Position, "modify is version, but %s has none", s.FullName()).Fix("set `version: COLUMN`, or remove the setting")
	}
	if err := s.resolveKey(options); err != nil {
		return err
	}
	if err := s.resolveVersion(options.Version); err != nil {
		return err
	}
	if err := s.resolveRoles(options); err != nil {
		return err
	}
	for _, item := range options.Keys {
		key, err := s.resolveFurtherKey(item)
		if err != nil {
			return err
		}
		s.Keys = append(s.Keys, key)
	}
	if err := s.checkReusedKeys(options); err != nil {
		return err
	}
	for _, item := range options.Claims {
		claim, err := s.resolveClaim(item)
		if err != nil {
			return err
		}
		s.Claims = append(s.Claims, claim)
	}
	for _, claim := range s.Claims {
		if err := s.completeClaim(claim); err != nil {
			return err
		}
	}
	return nil
}

func (s *Side) column(name settings.Word) (*schema.Column, error) {
	if c := s.Column(name.Text); c != nil {
		return c, nil
	}
	return nil, problem.At(name.Position, "%s has no column %q", s.FullName(), name.Text).Fix("its columns are %s", problem.OneOf(schema.Names(s.Columns)))
}

func (s *Side) resolveVersion(name settings.Word) (err error) {
	if name.Text == "" {
		return nil
	}
	if s.Version, err = s.column(name); err != nil {
		return err
	}
	var reason string
	switch c := s.Version; {
	case slices.Contains(s.Key, c):
		reason = "it is part of the key, and raising it would make another row"
	case c.Class == schema.Time:
		reason = "it is a " + c.SQL + ", and two writes in one tick of the clock would look like none"
	case c.Class != schema.Integer:
		reason = "it is " + c.SQL + ", and a version is an integer that every write raises"
	case c.Generated || c.AutoIncrement:
		reason = "the server sets it"
	default:
		return nil
	}
	return problem.At(name.Position, "%s.%s cannot be the version: %s", s.FullName(), s.Version.Name, reason).
		Fix("add a column for it, such as `lock_version bigint NOT NULL DEFAULT 1`")
}

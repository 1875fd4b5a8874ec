package sqlc

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// Go names and types depend on many of sqlc's settings and on its version, so
// they are read from sqlc's own output. A probe entry generates the models with
// a marker column in each table, which ties the structs to their tables.
const (
	probeFile    = "sqlock_probe.sql"
	markerPrefix = "sqlockprobe"
)

// Models are the forms of a table's struct.
type Models struct {
	// Own is the struct as the user's package has it, or would without omit_unused_structs.
	Own *Model
	// Plain is the struct for database/sql. It differs from Own only if that is for pgx, and the repositories are not.
	Plain *Model
}

func (b *build) addProbes(unit *Unit) error {
	if len(unit.Models) == 0 {
		return nil
	}
	keep := func(r *Result, t *schema.Table, m *Model) { r.Models[t] = &Models{Own: m, Plain: m} }
	if err := b.addProbe(unit, goOptions(unit.Entry), keep); err != nil || !unit.Entry.UsesPgx() || b.project.ForPgx() {
		return err
	}
	return b.addProbe(unit, plainOptions(unit.Entry), func(r *Result, t *schema.Table, m *Model) { r.Models[t].Plain = m })
}

// plainOptions returns an entry's gen.go for database/sql.
func plainOptions(entry *settings.Entry) map[string]any {
	options := goOptions(entry)
	delete(options, "sql_package")
	delete(options, "sql_driver")
	return options
}

func (b *build) addProbe(unit *Unit, options map[string]any, keep func(*Result, *schema.Table, *Model)) error {
	folder := b.folder()
	markers, query, out := filepath.Join(folder, probeFile), filepath.Join(folder, "query.sql"), filepath.Join(folder, "out")
	var alter strings.Builder
	for i, t := range unit.Models {
		fmt.Fprintf(&alter, "ALTER TABLE %s ADD COLUMN %s%d int;\n", nameInSqlc(unit.Entry.Engine, t), markerPrefix, i)
	}
	if err := writeFile(markers, alter.String()); err != nil {
		return err
	}
	if err := writeFile(query, "-- name: SqlockProbe :exec\nSELECT 1;\n"); err != nil {
		return err
	}

	options["omit_unused_structs"] = false
	b.collect = append(b.collect, func(r *Result) error {
		models, err := readModels(out, len(unit.Models))
		for i, model := range models {
			keep(r, unit.Models[i], model)
		}
		return err
	})
	entry := map[string]any{"engine": string(unit.Entry.Engine)}
	return b.addEntry(entry, append(slices.Clone(unit.Schema), markers), []string{query}, options, out)
}

// readModels returns the structs of a probe, by the number in their marker column.
func readModels(folder string, count int) ([]*Model, error) {
	p, err := readPackage(folder)
	if err != nil {
		return nil, err
	}
	models := make([]*Model, count)
	for _, model := range p.models {
		model.Fields = slices.DeleteFunc(model.Fields, func(field Field) bool {
			number, marker := strings.CutPrefix(strings.ToLower(field.Name), markerPrefix)
			i, err := strconv.Atoi(number)
			if marker = marker && err == nil && i < count; marker {
				models[i] = model
			}
			return marker
		})
	}
	if slices.Contains(models, nil) {
		return nil, errors.New("sqlc generated no struct for a table that is opted in")
	}
	return models, nil
}

func nameInSqlc(engine syntax.Engine, t *schema.Table) string {
	if engine == syntax.SQLite && !t.QuotesName(t.Name) {
		return engine.Quote(strings.ToLower(t.Name))
	}
	return t.Quoted(engine)
}

package suite

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"maps"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/optlock"
	"github.com/sqlock/sqlock/tests/harness"
	"github.com/sqlock/sqlock/tests/lab/gen/lab"
)

// A model is the documents table in memory, by id. It has a tenant key, a second
// unique key, a nullable counter, on_write and soft_delete.
type model map[int64]lab.Document

func (m model) get(key lab.DocumentKey) (lab.Document, error) {
	if row, ok := m[key.ID]; ok && row.Tenant == key.Tenant && !row.Gone {
		return row, nil
	}
	return lab.Document{}, sqlock.ErrNotFound
}

func (m model) store(row lab.Document) (lab.Document, error) {
	for id, other := range m {
		if id != row.ID && row.Title.Valid && other.Title == row.Title {
			return lab.Document{}, sqlock.ErrExists
		}
	}
	m[row.ID] = row
	return row, nil
}

func (m model) insert(p lab.InsertDocumentParams) (lab.Document, error) {
	if _, taken := m[p.ID]; taken {
		return lab.Document{}, sqlock.ErrExists
	}
	return m.store(lab.Document{ID: p.ID, Tenant: p.Tenant, Title: p.Title, Views: p.Views, Version: 1})
}

// A step is a condition or a change, as the model applies it.
type step func(*lab.Document) error

func (m model) write(key lab.DocumentKey, steps ...step) (lab.Document, error) {
	row, err := m.get(key)
	for _, apply := range steps {
		if err == nil {
			err = apply(&row)
		}
	}
	if err != nil {
		return lab.Document{}, err
	}
	row.Version++
	row.Edits++
	return m.store(row)
}

func refuseUnless(err error, holds func(*lab.Document) bool) step {
	return func(d *lab.Document) error {
		if holds(d) {
			return nil
		}
		return err
	}
}

func versionIs(v int64) step {
	return refuseUnless(sqlock.ErrStale, func(d *lab.Document) bool { return d.Version == v })
}

func addViews(delta int64) step {
	return func(d *lab.Document) error {
		sum := int64(d.Views.Int32) + delta
		if sum < math.MinInt32 || sum > math.MaxInt32 {
			return sqlock.ErrOverflow
		}
		d.Views = sql.NullInt32{Int32: int32(sum), Valid: true}
		return nil
	}
}

func overwrite(p lab.InsertDocumentParams) step {
	return func(d *lab.Document) error { d.Title, d.Views = p.Title, p.Views; return nil }
}

func markGone(d *lab.Document) error { d.Gone = true; return nil }

var (
	titles = rapid.SampledFrom([]sql.NullString{{}, text("a"), text("A"), text("b")})
	views  = rapid.SampledFrom([]sql.NullInt32{{}, {Valid: true}, {Int32: 2, Valid: true}, {Int32: math.MaxInt32, Valid: true}})
	deltas = rapid.SampledFrom([]int64{0, 1, -3, math.MaxInt32, math.MinInt32})
	inputs = rapid.Custom(func(t *rapid.T) lab.InsertDocumentParams {
		id := rapid.Int64Range(1, 4).Draw(t, "id")
		return lab.InsertDocumentParams{ID: id, Tenant: rapid.SampledFrom([]int32{1, 1, 1, 2}).Draw(t, "tenant"), Title: titles.Draw(t, "title"), Views: views.Draw(t, "views")}
	})
)

// drawConditions returns conditions in both forms, with the version first.
func drawConditions(t *rapid.T) (conditions []optlock.Condition[lab.Document], steps []step) {
	D := lab.DocumentColumns
	version, title, least := rapid.Int64Range(1, 3).Draw(t, "version"), titles.Draw(t, "title"), views.Draw(t, "least")
	for _, pair := range []struct {
		condition optlock.Condition[lab.Document]
		step      step
	}{
		{D.Version.Is(version), versionIs(version)},
		{D.Title.Is(title), refuseUnless(sqlock.ErrCondition, func(d *lab.Document) bool { return d.Title == title })},
		{D.Title.IsNot(title), refuseUnless(sqlock.ErrCondition, func(d *lab.Document) bool { return d.Title != title })},
		{D.Title.In(title, text("b")), refuseUnless(sqlock.ErrCondition, func(d *lab.Document) bool { return d.Title == title || d.Title == text("b") })},
		{optlock.Any(D.Version.Is(version), D.Title.Is(title)), refuseUnless(sqlock.ErrCondition, func(d *lab.Document) bool { return d.Version == version || d.Title == title })},
		{D.Views.AtLeast(least), refuseUnless(sqlock.ErrCondition, func(d *lab.Document) bool { return d.Views.Int32 >= least.Int32 })},
	} {
		if rapid.IntRange(0, 5).Draw(t, "use") == 5 {
			conditions, steps = append(conditions, pair.condition), append(steps, pair.step)
		}
	}
	return conditions, steps
}

func drawClauses(t *rapid.T) (clauses []optlock.Clause[lab.Document], steps []step, changes bool) {
	conditions, steps := drawConditions(t)
	for _, condition := range conditions {
		clauses = append(clauses, condition)
	}
	if delta := deltas.Draw(t, "delta"); rapid.Bool().Draw(t, "add") {
		clauses, steps = append(clauses, lab.DocumentColumns.Views.Add(delta)), append(steps, addViews(delta))
	}
	if title := titles.Draw(t, "to"); rapid.Bool().Draw(t, "set") {
		clauses, steps = append(clauses, lab.DocumentColumns.Title.To(title)), append(steps, func(d *lab.Document) error { d.Title = title; return nil })
	}
	return clauses, steps, len(clauses) > len(conditions)
}

// agree takes the model's result, and then the server's.
func agree[T any](want T, wantErr error) func(*rapid.T) func(T, error) {
	return func(t *rapid.T) func(T, error) {
		return func(got T, err error) {
			require.ErrorIs(t, err, wantErr)
			require.Equal(t, want, got)
		}
	}
}

// playOne makes one random call on both the model and the server.
func playOne(ctx context.Context, t *rapid.T, m model, documents lab.DocumentRepository) {
	p := inputs.Draw(t, "row")
	key := lab.DocumentKey{Tenant: p.Tenant, ID: p.ID}
	sent := lab.Document{ID: p.ID, Tenant: p.Tenant, Title: p.Title, Views: p.Views, Version: m[p.ID].Version - rapid.Int64Range(0, 1).Draw(t, "age")}
	switch rapid.SampledFrom([]string{"Insert", "Put", "Patch", "Add", "Modify", "Update", "Get", "InsertMany", "Delete", "DeleteByKey"}).Draw(t, "method") {
	case "Get":
		agree(m.get(key))(t)(documents.Get(ctx, key))
	case "Insert":
		agree(m.insert(p))(t)(documents.Insert(ctx, p))
	case "InsertMany":
		second, trial := inputs.Draw(t, "second"), maps.Clone(m)
		a, errA := trial.insert(p)
		b, errB := trial.insert(second)
		if rows, err := documents.InsertMany(ctx, []lab.InsertDocumentParams{p, second}); errors.Join(errA, errB) != nil {
			require.ErrorIs(t, err, sqlock.ErrExists)
		} else {
			agree([]lab.Document{a, b}, nil)(t)(rows, err)
			maps.Copy(m, trial)
		}
	case "Update":
		agree(m.write(key, versionIs(sent.Version), overwrite(p)))(t)(documents.Update(ctx, sent))
	case "Modify":
		agree(m.write(key, overwrite(p)))(t)(documents.Modify(ctx, key, overwrite(p)))
	case "Add":
		delta := deltas.Draw(t, "delta")
		row, err := m.write(key, addViews(delta))
		agree(row.Views.Int32, err)(t)(documents.AddViews(ctx, key, delta))
	case "Patch":
		clauses, steps, _ := drawClauses(t)
		agree(m.write(key, steps...))(t)(documents.Patch(ctx, key, clauses...))
	case "Put":
		clauses, steps, changes := drawClauses(t)
		if !changes {
			steps = append(steps, overwrite(p))
		}
		row, err := m.write(key, steps...)
		if errors.Is(err, sqlock.ErrNotFound) {
			row, err = m.insert(p)
		}
		agree(row, err)(t)(documents.Put(ctx, p, clauses...))
	case "Delete":
		require.ErrorIs(t, documents.Delete(ctx, sent), errorOf(m.write(key, versionIs(sent.Version), markGone)))
	case "DeleteByKey":
		conditions, steps := drawConditions(t)
		require.ErrorIs(t, documents.DeleteByKey(ctx, key, conditions...), errorOf(m.write(key, append(steps, markGone)...)))
	}
}

// seedRapid makes runs repeatable, unless flags say otherwise.
func seedRapid(t *testing.T) {
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "30", "rapid.nofailfile": "true"} {
		if !given[name] {
			require.NoError(t, flag.Set(name, value))
		}
	}
}

func TestRandomCallsGiveTheModelsRowsAndErrors(t *testing.T) {
	seedRapid(t)
	harness.On(t, harness.Heavy(t, harness.All), func(e *env) {
		rapid.Check(e.T, func(t *rapid.T) {
			e.Exec(e.Other, "DELETE FROM documents")
			m := model{}
			t.Repeat(map[string]func(*rapid.T){
				"call":          func(t *rapid.T) { playOne(e.Ctx, t, m, e.Lab.Documents) },
				"compound call": func(t *rapid.T) { playCompound(e.Ctx, t, m, e.Lab) },
			})
			for _, row := range m {
				key := lab.DocumentKey{Tenant: row.Tenant, ID: row.ID}
				agree(m.get(key))(t)(e.Lab.Documents.Get(e.Ctx, key))
			}
			require.EqualValues(t, len(m), e.Int("SELECT count(*) FROM documents"))
		})
	})
}

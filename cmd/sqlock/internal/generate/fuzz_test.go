package generate

import (
	"errors"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/query"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/variant"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/vet"
)

const (
	sampleSchema = `CREATE TABLE t (id int PRIMARY KEY, a int, b text, gone timestamp NULL, v int NOT NULL DEFAULT 1);
CREATE TABLE n (id int NOT NULL, a int, CONSTRAINT k UNIQUE (id));
CREATE TABLE o (id int PRIMARY KEY, t_id int NOT NULL REFERENCES t (id), state int NOT NULL, due timestamp NULL);
CREATE INDEX g ON o (state, t_id);
CREATE INDEX i ON t (a, id);
CREATE VIEW w AS SELECT * FROM t;`

	sampleSettings = `version: "2" # A comment.
sql:
  - {engine: postgresql, schema: s, queries: [q], gen: {go: {out: a}}}
  - {engine: mysql, schema: s, queries: q}
options:
  sqlock:
    out: store
    tables:
      n: &shared {key: [id]}
      t:
        <<: *shared
        version: v
        soft_delete: gone
        counters: {a: {min: 0, max: id}}
        keys: {k: [id]}
        modify: lock
        on_write: {b: {postgresql: "b || 'x'", mysql: "concat(b, 'x')"}}
        claims:
          c: {where: a = sqlc.arg(p), order_by: [id DESC], set: {a: a + 1}, params: {p: int}}
      o:
        parent: {table: t, by: [t_id]}
        claims:
          next:
            where: state IN (1, 2) AND (due IS NULL OR due < NOW()) AND id BETWEEN 1 AND 9
            one_per: {group: [t_id], unfinished: state <> 4}
            set: {state: 3, due: NOW() + sqlc.arg(d)}
            params: {d: time.Duration}
          again: {where: state = 3 AND due < NOW(), one_per: {group: t_id, unfinished: state <> 4}, set: {due: NOW() + sqlc.arg(d)}, params: {d: interval}}
          late: {where: NOW() - sqlc.arg(d) > o.due, params: {d: duration}}
`
)

var (
	engines = []syntax.Engine{syntax.PostgreSQL, syntax.MySQL}
	pieces  = regexp.MustCompile(`(?s)\w+ ?| +|.`)
	hazards = []string{"'", `"`, "`", "(", ")", ";", "\n", "\r", "\t", "--", "/*", "*/", "#", "$$", "\\", "\xff", "é", "{", "[", "&", "*", ":", "~", "?", "$1"}
)

// seed adds the samples and, the same on every run, edits of them for a plain go test to try.
func seed(f *testing.F, samples ...string) {
	random := rand.New(rand.NewPCG(1, 2))
	all := pieces.FindAllString(strings.Join(samples, " "), -1)
	for n := range 1500 {
		text := pieces.FindAllString(samples[n%len(samples)], -1)
		for range min(n/len(samples), 1+n%3) {
			at := random.IntN(len(text))
			inserted := []string{"", all[random.IntN(len(all))], hazards[random.IntN(len(hazards))]}[random.IntN(3)]
			text = slices.Replace(text, at, min(at+random.IntN(3), len(text)), inserted)
		}
		f.Add(strings.Join(text, ""))
	}
}

// accepted reports whether err is nil. Any other must say where, and what to do.
func accepted(t *testing.T, err error) bool {
	t.Helper()
	if refusal, ok := errors.AsType[*problem.Problem](err); err != nil && (!ok || refusal.File == "" || refusal.Remedy == "") {
		t.Fatalf("an error with no place or remedy: %v", err)
	}
	return err == nil
}

func sampleSources(f *testing.F) (sources []plan.Source) {
	for _, engine := range engines {
		catalog, err := schema.Replay(engine, []*source.File{source.New("s.sql", sampleSchema)})
		if err != nil {
			f.Fatal(err)
		}
		sources = append(sources, plan.Source{Entry: &settings.Entry{Engine: engine}, Catalog: catalog})
	}
	return sources
}

func FuzzSettings(f *testing.F) {
	sources := sampleSources(f)
	seed(f, sampleSettings, `{"version": "1", "packages": [{"path": "db", "schema": "s", "queries": "q"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		project, err := settings.Parse(source.New("sqlc.yaml", text))
		if !accepted(t, err) {
			return
		}
		if tables, err := plan.Tables(project, sources); accepted(t, err) {
			accepted(t, errors.Join(plan.Warnings(tables)...))
		} else if text == sampleSettings {
			t.Fatal(err)
		}

		addition := settings.Addition{Tables: []settings.NewTable{{Name: "added: *table", Version: "v"}}}
		if project.Out.Text == "" {
			addition.Out = "store"
		}
		edited, _, err := settings.Add("sqlc.yaml", []byte(text), addition)
		if !accepted(t, err) {
			return
		}
		if after, err := settings.Parse(source.New("sqlc.yaml", string(edited))); err != nil || len(after.Tables) != len(project.Tables)+1 {
			t.Fatalf("init would break the file: %v\n%s", err, edited)
		}
	})
}

func FuzzQueries(f *testing.F) {
	sources := sampleSources(f)
	project, err := settings.Parse(source.New("sqlc.yaml", sampleSettings))
	if err != nil {
		f.Fatal(err)
	}
	seed(f,
		"-- name: A :one\n-- sqlock: for_update, for_share portable\nSELECT t.a, ';' FROM t JOIN n ON n.id = t.id WHERE t.id IN (SELECT 1) ORDER BY 1 LIMIT 1; -- end",
		"-- name: B :exec\n/* sqlock: versioned */\nUPDATE t SET a = a - 1, b = 'WHERE' -- note\nWHERE id = sqlc.arg(id) OR a >= 2;",
		"-- name: C :exec\n-- sqlock: versioned\nWITH x AS (SELECT 1) DELETE FROM t WHERE id = 1 RETURNING *;",
		"-- name: D :exec\n-- sqlock: ignore_bounds\nINSERT INTO t (id, a) VALUES (1, 2) ON CONFLICT (id) DO UPDATE SET v = t.v + 1;",
		"-- name: E :exec\nINSERT INTO t (id, a) VALUES (1, ?) ON DUPLICATE KEY UPDATE a = a + 1;",
	)
	f.Fuzz(func(t *testing.T, text string) {
		file := source.New("q.sql", text)
		for _, s := range sources {
			tables := plan.SettingsIn(s.Catalog, project.Tables)
			findings, unread := vet.Checker{Catalog: s.Catalog, Settings: tables}.Findings(file)
			accepted(t, errors.Join(append(findings, unread...)...))
			derived, _, err := variant.Deriver{Catalog: s.Catalog, Version: tables.Version}.Derive(file)
			if !accepted(t, err) || derived == nil {
				continue
			}
			// Nothing in the source may end a variant early, or swallow the next.
			queries, errs := query.Read(s.Entry.Engine, source.New("q.sqlock.sql", derived.Text))
			if len(errs) > 0 || len(queries) != len(derived.Variants) {
				t.Fatalf("%s: %d variants read back as %d: %v\n%s", s.Entry.Engine, len(derived.Variants), len(queries), errs, derived.Text)
			}
		}
	})
}

func FuzzMigrations(f *testing.F) {
	seed(f,
		sampleSchema+"ALTER TABLE t DROP COLUMN a, ADD UNIQUE (v); ALTER TABLE n RENAME TO m; DROP TABLE t;",
		sampleSchema+"CREATE TABLE l (LIKE t INCLUDING ALL); CREATE TABLE c () INHERITS (n); ALTER TABLE n ADD PRIMARY KEY (a); DO $$ ALTER TABLE t $$;",
		sampleSchema+"CREATE TABLE l LIKE t; ALTER TABLE t CHANGE a c int FIRST, DROP PRIMARY KEY, RENAME INDEX i TO j; RENAME TABLE t TO u;",
	)
	f.Fuzz(func(t *testing.T, text string) {
		for _, engine := range engines {
			catalog, err := schema.Replay(engine, []*source.File{source.New("s.sql", text)})
			if !accepted(t, err) {
				continue
			}
			for _, table := range catalog.Tables() {
				if slices.ContainsFunc(table.Key(), func(c *schema.Column) bool { return !slices.Contains(table.Columns, c) }) {
					t.Fatalf("%s: the key of %s has a column that the table has not", engine, table.Name)
				}
			}
		}
	})
}

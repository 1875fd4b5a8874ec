package sqlc

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/variant"
)

// A Unit is one sql entry with its files listed.
type Unit struct {
	Entry           *settings.Entry
	Schema, Queries []string
	Variants        []*variant.File
	// Portable has the queries that the repository package is to have.
	Portable []variant.Variant
	// Models are the tables whose Go types are wanted from this entry.
	Models []*schema.Table
}

// A Result is what sqlc made of a project.
type Result struct {
	// Files is sqlc's Go output, by the path where it belongs.
	Files  map[string][]byte
	Models map[*schema.Table]*Models
	// Queries has the portable queries of each entry.
	Queries map[*settings.Entry][]*Query
	// ownTypes has what Types is to say of the folders that the project generates by itself.
	ownTypes map[string]map[string]bool
}

// A build is one run in a scratch folder.
type build struct {
	project *settings.Project
	dir     string
	entries []any
	// variants has the files of variants, by their path in dir.
	variants map[string]*variant.File
	// excerpts has the copies of the user's files, by their path in dir.
	excerpts map[string]*excerpt
	// schemaSize is the bytes of schema that sqlc is given.
	schemaSize int
	// collect has a step for each entry, to run once sqlc has.
	collect []func(*Result) error
}

// largeSchema is the size in bytes from which memory matters more than time.
const largeSchema = 256 << 10

// Build compiles the units with their variants, and learns their models' types.
func (c Command) Build(ctx context.Context, project *settings.Project, units []*Unit) (*Result, error) {
	dir, err := os.MkdirTemp("", "sqlock-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	b := &build{project: project, dir: dir, variants: map[string]*variant.File{}, excerpts: map[string]*excerpt{}}
	for _, unit := range units {
		unit, err := b.withExcerpts(unit)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(b.addUnit(unit), b.addProbes(unit), b.addPortable(unit)); err != nil {
			return nil, err
		}
	}
	config, err := b.writeConfig()
	if err != nil {
		return nil, err
	}
	if b.schemaSize > largeSchema {
		c = c.frugal()
		debug.FreeOSMemory() // The syntax trees are garbage by now.
	}
	if err := c.Run(ctx, "generate", config); err != nil {
		return nil, b.explain(ctx, c, err)
	}
	result := &Result{Files: map[string][]byte{}, Models: map[*schema.Table]*Models{}, Queries: map[*settings.Entry][]*Query{}}
	for _, collect := range b.collect {
		if err := collect(result); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// folder returns a scratch folder for the next entry.
func (b *build) folder() string { return filepath.Join(b.dir, strconv.Itoa(len(b.entries))) }

func (b *build) addUnit(unit *Unit) error {
	folder := b.folder()
	queries := append([]string{}, unit.Queries...)
	for i, file := range unit.Variants {
		path := filepath.Join(folder, strconv.Itoa(i), filepath.Base(file.Path))
		if err := writeFile(path, file.Text); err != nil {
			return err
		}
		b.variants[path], queries = file, append(queries, path)
	}

	out := filepath.Join(folder, "out")
	options := goOptions(unit.Entry)
	if unit.Entry.Go != nil {
		b.collect = append(b.collect, func(r *Result) error { return readFolder(out, unit.Entry.Go.Out, r.Files) })
	}
	return b.addEntry(maps.Clone(unit.Entry.Raw), unit.Schema, queries, options, out)
}

// goOptions returns a copy of an entry's gen.go. One that has none gets sqlc's
// defaults, so that its queries are checked all the same.
func goOptions(entry *settings.Entry) map[string]any {
	options := map[string]any{"package": "models"}
	if entry.Go != nil {
		options["package"] = PackageName(entry)
		gen, _ := entry.Raw["gen"].(map[string]any)
		own, _ := gen["go"].(map[string]any)
		maps.Copy(options, own)
	}
	return options
}

// PackageName returns the name of an entry's Go package.
func PackageName(entry *settings.Entry) string {
	if entry.Go.Package != "" {
		return entry.Go.Package
	}
	return filepath.Base(entry.Go.Out)
}

func (b *build) addEntry(entry map[string]any, schemaFiles, queryFiles []string, options map[string]any, out string) (err error) {
	if entry["schema"], err = b.relative(schemaFiles); err != nil {
		return err
	}
	if entry["queries"], err = b.relative(queryFiles); err != nil {
		return err
	}
	if options["out"], err = filepath.Rel(b.dir, out); err != nil {
		return err
	}
	entry["gen"] = map[string]any{"go": options}
	delete(entry, "codegen")
	b.entries = append(b.entries, entry)
	return nil
}

// literal keeps sqlc from taking a file's name as a glob.
var literal = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

// relative returns paths as the scratch configuration needs them, since sqlc takes no absolute ones.
func (b *build) relative(paths []string) ([]string, error) {
	list := make([]string, len(paths))
	for i, path := range paths {
		relative, err := filepath.Rel(b.dir, path)
		if err != nil {
			return nil, err
		}
		list[i] = literal.Replace(relative)
	}
	return list, nil
}

func (b *build) configPath() string { return filepath.Join(b.dir, "sqlc.yaml") }

func (b *build) writeConfig() (string, error) {
	config := maps.Clone(b.project.Raw)
	config["sql"] = b.entries
	text, err := yaml.Marshal(config)
	if err != nil {
		return "", err
	}
	return b.configPath(), writeFile(b.configPath(), string(text))
}

func writeFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o600)
}

// readFolder adds the files in from to files, as if they were in to.
func readFolder(from, to string, files map[string][]byte) error {
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		if files[filepath.Join(to, entry.Name())], err = os.ReadFile(filepath.Join(from, entry.Name())); err != nil {
			break
		}
	}
	return err
}

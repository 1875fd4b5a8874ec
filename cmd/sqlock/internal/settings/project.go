// Package settings reads sqlc's configuration file and sqlock's part of it.
package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A Project is a configuration file. Its paths are absolute.
type Project struct {
	File    string
	Entries []*Entry
	// Raw is the whole file, to be handed on to sqlc.
	Raw map[string]any
	// Rename is the rename setting that all entries share.
	Rename map[string]string

	// Out is the folder of the repository package, and Package its name.
	Out, Package Word
	Tables       []*Table
	// Driver is empty unless the repository package is for native pgx.
	Driver Word
	// LeavesSqlcFiles is set by `run_sqlc: false`.
	LeavesSqlcFiles bool
	// HasOptions is set if the file has an options.sqlock section.
	HasOptions bool
}

// ForPgx reports whether the repository package is for native pgx, and not for database/sql.
func (p *Project) ForPgx() bool { return p.Driver.Text != "" }

// An Entry is one item of sqlc's sql list.
type Entry struct {
	problem.Position
	Engine          syntax.Engine
	Schema, Queries []Word
	// Go is nil for an entry that generates no Go.
	Go  *GoOptions
	Raw map[string]any
}

// GoOptions are those of sqlc's gen.go settings that sqlock needs to know.
type GoOptions struct {
	OmitUnusedStructs bool              `yaml:"omit_unused_structs"`
	Out               string            `yaml:"out"`
	Package           string            `yaml:"package"`
	SQLPackage        string            `yaml:"sql_package"`
	BuildTags         string            `yaml:"build_tags"`
	Rename            map[string]string `yaml:"rename"`
	Initialisms       *[]string         `yaml:"initialisms"`
	ParameterLimit    *int              `yaml:"query_parameter_limit"`
}

// ParameterLimit is how many parameters a method takes before they go in a struct.
func (e *Entry) ParameterLimit() int {
	if e.Go == nil || e.Go.ParameterLimit == nil {
		return 1
	}
	return *e.Go.ParameterLimit
}

// UsesPgx reports whether the entry's Go is for pgx, not database/sql.
func (e *Entry) UsesPgx() bool { return e.Go != nil && strings.HasPrefix(e.Go.SQLPackage, "pgx") }

// UsesPgx5 reports whether the entry's Go can run on a pgxtx.Runner.
func (e *Entry) UsesPgx5() bool {
	return e.Engine == syntax.PostgreSQL && e.Go != nil && e.Go.SQLPackage == "pgx/v5"
}

// Find returns the configuration file in the working directory.
func Find() (string, error) {
	var found []string
	for _, name := range []string{"sqlc.yaml", "sqlc.yml", "sqlc.json"} {
		if _, err := os.Stat(name); err == nil {
			found = append(found, name)
		}
	}
	switch {
	case len(found) == 0:
		return "", problem.At(problem.Position{File: "sqlc.yaml"}, "there is no sqlc.yaml, sqlc.yml or sqlc.json here").Fix("run sqlock in the project's folder, or name the file with -f")
	case len(found) > 1 && found[len(found)-1] == "sqlc.json":
		return "", problem.At(problem.Position{File: "sqlc.json"}, "%s is here too", found[0]).Fix("name the one to use with -f")
	}
	return found[0], nil
}

// Load reads a configuration file.
func Load(path string) (*Project, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	file, err := source.Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(file)
}

// Parse reads a configuration from YAML or JSON.
func Parse(file *source.File) (*Project, error) {
	var document struct {
		Version   yaml.Node
		SQL       []yaml.Node
		Options   yaml.Node
		Overrides struct{ Go GoOptions }
	}
	p := &Project{File: file.Path}
	tree, _, err := parseTree(file)
	if err != nil {
		return nil, err
	}
	for _, target := range []any{&p.Raw, &document} {
		if err := tree.Decode(target); err != nil {
			return nil, yamlProblem(file.Path, err)
		}
	}
	p.Rename = document.Overrides.Go.Rename

	r := &reader{file: file.Path}
	if document.Version.Value != "2" || len(document.SQL) == 0 {
		at := problem.Position{File: file.Path, Line: max(1, document.Version.Line)}
		return nil, problem.At(at, "this is not a sqlc configuration with a version and a sql list").Fix("start from the one that `sqlc init` writes")
	}
	for i := range document.SQL {
		p.Entries = append(p.Entries, p.readEntry(r, &document.SQL[i]))
	}
	for _, option := range r.pairs(&document.Options, "options") {
		if strings.EqualFold(option.key.Text, "sqlock") {
			p.readOptions(r, option)
		}
	}
	return p, r.err()
}

// parseTree returns a configuration's document in version 2, and whether it was in version 1.
func parseTree(file *source.File) (_ *yaml.Node, upgraded bool, _ error) {
	var tree yaml.Node
	// Decoding the whole file into a map also refuses anchors that contain themselves, or that expand excessively.
	for _, target := range []any{new(map[string]any), &tree} {
		if err := yaml.Unmarshal([]byte(file.Text), target); err != nil {
			return nil, false, syntaxProblem(file, err)
		}
	}
	return &tree, len(tree.Content) > 0 && upgrade(tree.Content[0]), nil
}

func (p *Project) readEntry(r *reader, node *yaml.Node) *Entry {
	var fields struct {
		Engine          syntax.Engine
		Schema, Queries yaml.Node
		Gen             struct{ Go *GoOptions }
	}
	entry := &Entry{Position: r.at(node)}
	for _, target := range []any{&entry.Raw, &fields} {
		if err := node.Decode(target); err != nil {
			r.report(yamlProblem(r.file, err))
			return entry
		}
	}
	if entry.Engine, entry.Go = fields.Engine, fields.Gen.Go; !entry.Engine.Supported() {
		r.report(problem.At(entry.Position, "the sql entry's engine is %q", entry.Engine).Fix("set engine to postgresql, mysql or sqlite; mysql serves MariaDB too"))
	}
	if entry.Go != nil {
		if entry.Go.Out == "" {
			r.report(problem.At(entry.Position, "gen.go has no out").Fix("set it to the folder for sqlc's package"))
		}
		entry.Go.Out = p.resolve(entry.Go.Out)
	}
	entry.Schema, entry.Queries = p.readPaths(r, &fields.Schema), p.readPaths(r, &fields.Queries)
	return entry
}

func (p *Project) readPaths(r *reader, node *yaml.Node) []Word {
	var paths []Word
	for _, item := range items(node) {
		paths = append(paths, Word{Text: p.resolve(resolve(item).Value), Position: r.at(item)})
	}
	return paths
}

// resolve joins even an absolute path to the file's folder, as sqlc does.
func (p *Project) resolve(path string) string { return filepath.Join(filepath.Dir(p.File), path) }

func yamlProblem(file string, err error) error {
	at, detail := locate(file, err)
	return problem.At(at, "the configuration does not parse: %s", detail).Fix("correct the YAML or JSON")
}

// syntaxProblem names the faults that cannot be seen in an editor. The parser often gives up some lines after them.
func syntaxProblem(file *source.File, err error) error {
	at, detail := locate(file.Path, err)
	for i, line := range strings.Split(file.Text, "\n") {
		code, _, _ := strings.Cut(line, "#")
		at.Line = i + 1
		switch {
		case strings.Contains(code, source.NoBreakSpace):
			return problem.At(at, "the configuration does not parse, and the line has a no-break space (U+00A0): %s", detail).
				Fix("replace it with a plain space")
		case strings.HasPrefix(strings.TrimLeft(code, " "), "\t") && filepath.Ext(file.Path) != ".json":
			return problem.At(at, "the configuration does not parse: %s", detail).Fix("indent YAML with spaces, not tabs")
		}
	}
	return yamlProblem(file.Path, err)
}

// locate takes the line out of the YAML parser's error.
func locate(file string, err error) (at problem.Position, detail string) {
	at = problem.Position{File: file, Line: 1}
	detail = strings.TrimSpace(strings.TrimPrefix(strings.TrimPrefix(err.Error(), "yaml: "), "unmarshal errors:"))
	detail, _, _ = strings.Cut(detail, "\n")
	if _, err := fmt.Sscanf(detail, "line %d:", &at.Line); err == nil {
		_, detail, _ = strings.Cut(detail, ": ")
	}
	return at, detail
}

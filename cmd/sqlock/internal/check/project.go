package check

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
)

// A project describes the queries and repositories that the Go code can call. It is read from the generated files as they
// are on disk, so it holds for any version of sqlc and for files that a script has changed.
type project struct {
	databases []database
	versions  map[column]bool
	// queries has the queries of each package that sqlc writes, by package path and method name. queryPackages lists the paths
	// in order.
	queries       map[string]map[string]*query
	queryPackages []string
	// repositories has the repositories of the generated package at storePath, by the names of their types.
	storePath    string
	repositories map[string]*repository
	// statements caches the parsed form of hand-written SQL, by its text.
	statements sync.Map
}

func newProject(config *settings.Project, sources []plan.Source) *project {
	p := &project{versions: map[column]bool{}, queries: map[string]map[string]*query{}}
	for _, source := range sources {
		d := database{source.Catalog, p}
		p.databases = append(p.databases, d)
		for t, options := range plan.SettingsIn(source.Catalog, config.Tables) {
			p.versions[columnOf(t, options.Version.Text)] = true
		}
		if options := source.Entry.Go; options != nil {
			path := plan.ImportPath(options.Out)
			p.queries[path], p.queryPackages = d.readQueries(declarationsIn(options.Out)), append(p.queryPackages, path)
		}
	}
	if config.Out.Text != "" {
		p.storePath, p.repositories = plan.ImportPath(config.Out.Text), p.readRepositories(declarationsIn(config.Out.Text))
	}
	return p
}

// declarationsIn returns the declarations of a folder's Go files. It skips a file that cannot be read, since the compiler
// reports that if the code uses the file.
func declarationsIn(folder string) (all []ast.Decl) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".go") {
			continue
		}
		if file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(folder, entry.Name()), nil, parser.SkipObjectResolution); err == nil {
			all = append(all, file.Decls...)
		}
	}
	return all
}

// values returns the constants and variables that are declared with one value each.
func values(declarations []ast.Decl) map[string]ast.Expr {
	found := map[string]ast.Expr{}
	for _, declaration := range declarations {
		if group, ok := declaration.(*ast.GenDecl); ok {
			for _, spec := range group.Specs {
				if value, ok := spec.(*ast.ValueSpec); ok && len(value.Values) == 1 {
					found[value.Names[0].Name] = value.Values[0]
				}
			}
		}
	}
	return found
}

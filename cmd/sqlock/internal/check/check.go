// Package check finds races in a project's Go code, by reading it together with its queries.
//
// A false alarm costs more than a miss. So wherever it cannot tell what a value is, or whether a lock is held, it reports nothing.
package check

import (
	"context"
	"fmt"
	"go/ast"
	"go/types"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	driver "golang.org/x/tools/go/analysis/checker"
	"golang.org/x/tools/go/ssa"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
)

// Run returns the findings in the packages that patterns name, sorted by file and line.
func Run(ctx context.Context, config *settings.Project, sources []plan.Source, patterns []string) ([]Finding, error) {
	p := newProject(config, sources)
	go p.parseQueries() // This runs while the go command loads the packages.
	loaded, err := load(ctx, patterns)
	if err != nil {
		return nil, p.explain(err)
	}
	p.checked, p.levels = map[string]bool{}, levelsIn(loaded)
	for _, pkg := range loaded {
		p.checked[pkg.PkgPath] = true
	}
	analyzer := &analysis.Analyzer{Name: "sqlock", Doc: "finds races between queries", Run: p.analyze, ResultType: reflect.TypeFor[[]Finding]()}
	graph, err := driver.Analyze([]*analysis.Analyzer{analyzer}, loaded, nil)
	if err != nil {
		return nil, err
	}
	findings := []Finding{}
	for _, action := range graph.Roots {
		if action.Err != nil {
			return nil, action.Err
		}
		findings = append(findings, action.Result.([]Finding)...)
	}
	slices.SortStableFunc(findings, compareFindings)
	return slices.CompactFunc(findings, func(a, b Finding) bool { return compareFindings(a, b) == 0 }), nil
}

// explain adds the likely cause to an error from loading the packages.
func (p *project) explain(err error) error {
	for _, path := range p.queryPackages {
		if len(p.queries[path]) == 0 && strings.Contains(err.Error(), path) {
			return fmt.Errorf("%w\n%s has no code from sqlc yet; run sqlc, or `sqlock generate`, first", err, path)
		}
	}
	return err
}

func (p *project) analyze(pass *analysis.Pass) (any, error) {
	checker := &packageChecker{project: p, pass: pass, relevant: map[*ssa.Function]bool{}, entered: map[*ssa.Function]bool{}}
	functions := handWrittenFunctions(pass)
	checker.code, checker.withTxFields = flow.NewPackage(functions), fieldsGivenToWithTx(pass.Pkg, functions)
	checker.checkAll()
	return checker.unsilenced(), nil
}

// handWrittenFunctions builds a package's SSA, and returns the functions that are not in generated files, with their
// function literals.
func handWrittenFunctions(pass *analysis.Pass) (functions []*ssa.Function) {
	program := ssa.NewProgram(pass.Fset, 0)
	for _, imported := range pass.Pkg.Imports() {
		program.CreatePackage(imported, nil, nil, true)
	}
	pkg := program.CreatePackage(pass.Pkg, pass.Files, pass.TypesInfo, false)
	pkg.Build()
	functions = []*ssa.Function{pkg.Func("init")}
	for _, file := range pass.Files {
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && function.Body != nil && !ast.IsGenerated(file) {
				functions = append(functions, program.FuncValue(pass.TypesInfo.Defs[function.Name].(*types.Func)))
			}
		}
	}
	for i := 0; i < len(functions); i++ {
		functions = append(functions, functions[i].AnonFuncs...)
	}
	return functions
}

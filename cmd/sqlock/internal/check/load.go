package check

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/tools/go/packages"
)

// load returns the packages that patterns name and that have hand-written code, with their syntax and types.
//
// packages.Load could do that in one call, but it would also compile them, which takes several times as long as go vet. Here, as in
// go vet, only what they import is compiled.
func load(ctx context.Context, patterns []string) (_ []*packages.Package, err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, newerGo(ctx))
		}
	}()
	config := &packages.Config{Context: ctx, Fset: token.NewFileSet(), Mode: packages.NeedName | packages.NeedFiles | packages.NeedModule}
	roots, err := loadSyntax(config, patterns)
	if err == nil && slices.Contains(importsOf(roots), "C") { // Asking for cgo's output is slow even if there is none.
		config.Mode |= packages.NeedCompiledGoFiles
		roots, err = loadSyntax(config, patterns)
	}
	if err != nil {
		return nil, err
	}
	imported, err := loadImports(config, importsOf(roots))
	if err != nil {
		return nil, err
	}
	return roots, inParallel(roots, func(pkg *packages.Package) error { return checkTypes(pkg, imported) })
}

func loadSyntax(config *packages.Config, patterns []string) ([]*packages.Package, error) {
	roots, err := list(config, patterns)
	if err != nil {
		return nil, err
	}
	if len(roots) == 0 {
		return nil, fmt.Errorf("%s matches no Go package; check reads Go code, so run it in a module that has some, or name the packages", strings.Join(patterns, " "))
	}
	err = inParallel(roots, func(pkg *packages.Package) error { return parse(config.Fset, pkg) })
	return slices.DeleteFunc(roots, func(pkg *packages.Package) bool { return pkg.Syntax == nil }), err
}

// list asks the go command for packages. Its error has the first fault of each package, including the compiler's.
func list(config *packages.Config, patterns []string) ([]*packages.Package, error) {
	loaded, err := packages.Load(config, patterns...)
	if err != nil {
		return nil, fmt.Errorf("loading the Go packages: %w", err)
	}
	var errs []error
	for pkg := range packages.Postorder(loaded) {
		if len(pkg.Errors) > 0 { // Later errors only repeat the first.
			errs = append(errs, errors.New(strings.TrimPrefix(pkg.Errors[0].Error(), "-: ")))
		}
	}
	return loaded, errors.Join(errs...)
}

func inParallel(all []*packages.Package, work func(*packages.Package) error) error {
	errs := make([]error, len(all))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, pkg := range all {
		group.Go(func() error { errs[i] = work(pkg); return nil })
	}
	return errors.Join(group.Wait(), errors.Join(errs...))
}

// parse fills in a package's syntax, unless all of its files are generated.
func parse(files *token.FileSet, pkg *packages.Package) error {
	isHandWritten := func(path string) bool {
		head, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.PackageClauseOnly|parser.ParseComments)
		return err != nil || !ast.IsGenerated(head)
	}
	if !slices.ContainsFunc(pkg.GoFiles, isHandWritten) {
		return nil
	}
	if len(pkg.CompiledGoFiles) == 0 {
		pkg.CompiledGoFiles = pkg.GoFiles
	}
	pkg.Fset = files
	for _, path := range pkg.CompiledGoFiles {
		file, err := parser.ParseFile(files, path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		pkg.Syntax = append(pkg.Syntax, file)
	}
	return nil
}

func importsOf(all []*packages.Package) (paths []string) {
	for _, pkg := range all {
		for _, file := range pkg.Syntax {
			for _, imported := range file.Imports {
				path, _ := strconv.Unquote(imported.Path.Value) // The parser has checked it.
				paths = append(paths, path)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// loadImports compiles packages, and returns their types by their paths.
func loadImports(config *packages.Config, paths []string) (map[string]*types.Package, error) {
	imported := map[string]*types.Package{}
	if len(paths) == 0 {
		return imported, nil
	}
	config.Mode = packages.NeedName | packages.NeedTypes | packages.NeedImports
	loaded, err := list(config, paths)
	for _, pkg := range loaded {
		imported[pkg.PkgPath] = pkg.Types
	}
	return imported, err
}

type importer func(path string) (*types.Package, error)

func (i importer) Import(path string) (*types.Package, error) { return i(path) }

func checkTypes(pkg *packages.Package, imported map[string]*types.Package) error {
	var errs []error
	pkg.TypesSizes = types.SizesFor("gc", runtime.GOARCH)
	config := types.Config{Sizes: pkg.TypesSizes, Error: func(err error) { errs = append(errs, err) }}
	config.Importer = importer(func(path string) (*types.Package, error) {
		if dependency := imported[path]; dependency != nil {
			return dependency, nil
		}
		return nil, errors.New("the go command did not find it")
	})
	if pkg.Module != nil && pkg.Module.GoVersion != "" {
		config.GoVersion = "go" + pkg.Module.GoVersion
	}
	// go/types refuses a module that asks for a later Go than its own, even if the code uses nothing new.
	if isLaterThanOurs(config.GoVersion) {
		config.GoVersion = ""
	}
	pkg.TypesInfo = &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
		Implicits: map[ast.Node]types.Object{}, Instances: map[*ast.Ident]types.Instance{}, Scopes: map[ast.Node]*types.Scope{},
		Selections: map[*ast.SelectorExpr]*types.Selection{}, FileVersions: map[*ast.File]string{},
	}
	pkg.Types, _ = config.Check(pkg.PkgPath, pkg.Fset, pkg.Syntax, pkg.TypesInfo) // Its error is already in errs.
	return errors.Join(errs...)
}

package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/ssa"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
)

// code is a project's packages that compile.
type code struct {
	*flow.Program
	positions *token.FileSet
	files     map[*token.File]*ast.File
	// own has the project's packages, and named those that the patterns name.
	own, named map[*types.Package]bool
}

// load type-checks the program from source, which is quicker than having its dependencies compiled.
// passedOver has a fault for each of the project's packages that does not compile.
func load(ctx context.Context, patterns []string) (_ *code, passedOver, err error) {
	config := &packages.Config{
		Context: ctx, Fset: token.NewFileSet(), ParseFile: parserFor(ctx),
		Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedModule | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo,
	}
	roots, err := packages.Load(config, patterns...)
	if err != nil {
		return nil, nil, fmt.Errorf("loading the Go packages: %w", err)
	}
	if len(roots) == 0 {
		return nil, nil, fmt.Errorf("%s matches no Go package; check reads Go code, so run it in a module that has some, or name the packages", strings.Join(patterns, " "))
	}
	c := &code{positions: config.Fset, files: map[*token.File]*ast.File{}, own: map[*types.Package]bool{}, named: map[*types.Package]bool{}}
	for _, pkg := range roots {
		c.named[pkg.Types] = true
	}
	program := ssa.NewProgram(config.Fset, 0)
	var own []*packages.Package
	var faults []error
	broken, standard := map[*packages.Package]error{}, map[*types.Package]bool{}
	for pkg := range packages.Postorder(roots) {
		isFiles := pkg.PkgPath == "command-line-arguments"
		isOwn := isFiles || pkg.Module != nil && pkg.Module.Main && pkg.Module.Path != sqlockPath
		c.own[pkg.Types], standard[pkg.Types] = isOwn, pkg.Module == nil && !isOwn
		if broken[pkg] = faultOf(pkg, isOwn, broken); broken[pkg] != nil && (isOwn || c.named[pkg.Types]) {
			faults = append(faults, fmt.Errorf("%s was not checked: %w", pkg.PkgPath, broken[pkg]))
		}
		if isOwn && broken[pkg] == nil && slices.ContainsFunc(pkg.Syntax, isHandWritten) {
			program.CreatePackage(pkg.Types, pkg.Syntax, pkg.TypesInfo, true)
			own = append(own, pkg)
		} else if pkg.Types != nil {
			program.CreatePackage(pkg.Types, nil, nil, true)
		}
	}
	own = slices.DeleteFunc(own, func(pkg *packages.Package) bool {
		fault := survive(pkg.PkgPath, program.Package(pkg.Types).Build)
		if fault != nil {
			faults = append(faults, fault)
		}
		return fault != nil
	})
	functions, declared := c.declarationsOf(program, own)
	c.Program = flow.NewProgram(functions, declared, func(pkg *types.Package) bool { return standard[pkg] })
	if faults != nil {
		faults = append(faults, newerGo(ctx))
	}
	return c, errors.Join(faults...), nil
}

// survive turns a panic into an error, so that code which sqlock cannot read costs only its own findings.
func survive(subject string, work func()) (fault error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			fault = fmt.Errorf("%s was not checked, because sqlock failed on it: %v", subject, panicked)
		}
	}()
	work()
	return nil
}

// cgo writes a copy of each file that imports "C".
func isHandWritten(file *ast.File) bool {
	return !ast.IsGenerated(file) || strings.Contains(file.Comments[0].Text(), "cmd/cgo")
}

// parserFor returns a parser that drops the bodies of the dependencies' functions, since only their declarations matter.
func parserFor(ctx context.Context) func(*token.FileSet, string, []byte) (*ast.File, error) {
	// If this fails, so does the load, with a better message.
	listed, _ := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}").Output()
	modules := strings.Split(strings.TrimSpace(string(listed)), "\n")
	return func(positions *token.FileSet, path string, text []byte) (*ast.File, error) {
		isOwn := slices.ContainsFunc(modules, func(folder string) bool {
			within, err := filepath.Rel(folder, path)
			return err == nil && filepath.IsLocal(within) && !strings.HasPrefix(filepath.ToSlash(within), "vendor/") && !strings.Contains(within, "@v")
		})
		if isOwn || filepath.Ext(path) != ".go" { // What cgo has written lies in the build cache.
			return parser.ParseFile(positions, path, text, parser.ParseComments|parser.SkipObjectResolution)
		}
		file, err := parser.ParseFile(positions, path, text, parser.SkipObjectResolution)
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok {
				function.Body = nil
			}
		}
		return file, err
	}
}

// faultOf returns why a package does not compile, or nil. A dependency has lost its functions' bodies, so only the go command's errors count there.
func faultOf(pkg *packages.Package, isOwn bool, broken map[*packages.Package]error) error {
	for _, path := range slices.Sorted(maps.Keys(pkg.Imports)) {
		if fault := broken[pkg.Imports[path]]; fault != nil {
			return fmt.Errorf("it imports %s: %w", path, cmp.Or(errors.Unwrap(fault), fault))
		}
	}
	for _, fault := range pkg.Errors {
		// go/types complains of a later Go than its own, even if the code uses nothing new.
		isOfLaterGo := strings.Contains(fault.Msg, "requires newer Go version") || strings.Contains(fault.Msg, "source-processing packages")
		if (isOwn || fault.Kind == packages.ListError) && !isOfLaterGo {
			return errors.New(strings.TrimPrefix(fault.Error(), "-: "))
		}
	}
	return nil
}

// declarationsOf returns the functions, with their literals, and the types of the files that are not generated.
func (c *code) declarationsOf(program *ssa.Program, own []*packages.Package) (functions []*ssa.Function, declared []*types.Named) {
	for _, pkg := range own {
		functions = append(functions, program.Package(pkg.Types).Func("init"))
		for _, file := range pkg.Syntax {
			c.files[c.positions.File(file.FileStart)] = file
			for _, declaration := range file.Decls {
				if function, ok := declaration.(*ast.FuncDecl); ok && function.Body != nil && isHandWritten(file) {
					functions = append(functions, program.FuncValue(pkg.TypesInfo.Defs[function.Name].(*types.Func)))
				}
			}
		}
		for _, name := range pkg.Types.Scope().Names() {
			if typeName, ok := pkg.Types.Scope().Lookup(name).(*types.TypeName); ok {
				if named, ok := typeName.Type().(*types.Named); ok && !types.IsInterface(named) {
					declared = append(declared, named)
				}
			}
		}
	}
	functions = slices.DeleteFunc(functions, func(function *ssa.Function) bool { return function == nil })
	for i := 0; i < len(functions); i++ {
		functions = append(functions, functions[i].AnonFuncs...)
	}
	return functions, declared
}

// isOwn reports whether a package is one of the project's.
func (c *code) isOwn(pkg *types.Package) bool { return c.own[pkg] }

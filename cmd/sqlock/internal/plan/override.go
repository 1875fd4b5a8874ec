package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/types"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/sqlc"
)

// An override is a field whose type comes from the user's code, or from a library that sqlc does not use by itself.
type override struct {
	table      *Repository
	field      *Field
	path, name string
	// isElement is set if the type is that of an array's elements.
	isElement bool
}

// usualPackages have only types that sqlc, or scannableType, has chosen for database/sql.
var usualPackages = []string{"database/sql", "time", "encoding/json", "github.com/google/uuid", "github.com/sqlc-dev/pqtype"}

var namedType = regexp.MustCompile(`^\*?(\[\])?\*?_\.(\w+)$`)

func (p *Package) overrides() (all []override) {
	for _, r := range p.Repositories {
		for _, f := range r.Fields {
			var path string
			parts := namedType.FindStringSubmatch(f.Type.Spell(func(from sqlc.Import) string { path = from.Path; return "_" }))
			if parts == nil || f.Sides[0].Class == schema.JSON || slices.Contains(usualPackages, path) || strings.HasSuffix(path, "/pgtype") {
				continue
			}
			if path != r.home.Path || !r.home.types[parts[2]] {
				all = append(all, override{table: r, field: f, path: path, name: parts[2], isElement: parts[1] != ""})
			}
		}
	}
	return all
}

// CheckOverrides looks for types that database/sql cannot scan or send. It asks the go command in dir. A type that
// cannot be loaded gives only a warning, since its package may need what is about to be generated.
func (p *Package) CheckOverrides(ctx context.Context, dir string) (warnings []error, _ error) {
	overrides := p.overrides()
	if p.PGX || len(overrides) == 0 {
		return nil, nil
	}
	var paths []string
	for _, o := range overrides {
		paths = append(paths, o.path)
	}
	config := &packages.Config{Context: ctx, Dir: dir, Mode: packages.NeedName | packages.NeedTypes, Env: append(os.Environ(), "GOPROXY=off")}
	loaded, loadErr := packages.Load(config, slices.Compact(slices.Sorted(slices.Values(paths)))...)
	var errs []error
	for _, o := range overrides {
		declared, err := o.findIn(loaded)
		if err = cmp.Or(loadErr, err); err != nil {
			warnings = append(warnings, o.unchecked(err))
			continue
		}
		fatal, fault := o.judge(declared)
		if fatal {
			errs = append(errs, fault)
		} else if fault != nil {
			warnings = append(warnings, fault)
		}
	}
	return warnings, errors.Join(errs...)
}

// findIn returns the override's type, if enough of its package has loaded to know its methods.
func (o override) findIn(loaded []*packages.Package) (types.Type, error) {
	i := slices.IndexFunc(loaded, func(pkg *packages.Package) bool { return pkg.PkgPath == o.path && pkg.Types != nil })
	if i < 0 {
		return nil, fmt.Errorf("the go command did not find %s", o.path)
	}
	// An invalid type comes from an import that is missing, and may have the methods.
	declared := loaded[i].Types.Scope().Lookup(o.name)
	if declared != nil && !strings.Contains(declared.Type().Underlying().String(), "invalid type") {
		return declared.Type(), nil
	}
	for pkg := range packages.Postorder(loaded[i : i+1]) {
		if len(pkg.Errors) > 0 {
			return nil, errors.New(strings.TrimPrefix(pkg.Errors[0].Error(), "-: "))
		}
	}
	return nil, fmt.Errorf("%s does not declare it", o.path)
}

func (o override) unchecked(cause error) error {
	return problem.At(o.table.position, "the Go type %s of %s.%s was not checked for Scan and Value methods: %s",
		o.name, o.table.Name, o.field.Label, strings.Join(strings.Fields(cause.Error()), " ")).
		Fix("make `go build %s` pass, and generate again; if it passes already, install sqlock again with that Go", o.path)
}

// judge returns what is wrong with the type, if anything. That is fatal if no setting would let any driver read the table.
func (o override) judge(t types.Type) (fatal bool, _ error) {
	has := func(method string) bool { return types.NewMethodSet(types.NewPointer(t)).Lookup(nil, method) != nil }
	plain := isPlain(t) || o.field.Sides[0].Class == schema.Array && !o.isElement && isSlice(t)
	scans := has("Scan") || (plain || isTimeUnderneath(t)) && !o.isElement || o.table.AppendOnly
	var lacks string
	switch {
	case !scans:
		lacks = "Scan"
	case !plain && !has("Value"):
		lacks = "Value"
	default:
		return false, nil
	}
	cause := problem.At(o.table.position, "%s.%s has the Go type %s, which has no %s method, so lib/pq, pgx's stdlib and go-sql-driver/mysql cannot serve it",
		o.table.Name, o.field.Label, o.name, lacks)
	if len(o.table.Layouts) == 1 && o.table.Layouts[0].Entry.UsesPgx5() {
		return false, cause.Fix("set `driver: pgx` under options.sqlock, so that native pgx serves it, or give it Scan and Value methods")
	}
	return !scans, cause.Fix("give it Scan and Value methods, or remove the override")
}

// isPlain reports whether database/sql converts a type by itself.
func isPlain(t types.Type) bool {
	switch under := t.Underlying().(type) {
	case *types.Basic, *types.Interface:
		return true
	case *types.Slice:
		return types.Identical(under.Elem().Underlying(), types.Typ[types.Byte])
	}
	return types.Unalias(t).String() == "time.Time"
}

// isTimeUnderneath reports whether a type was declared as time.Time, which database/sql then converts to it.
func isTimeUnderneath(t types.Type) bool {
	fields, isStruct := t.Underlying().(*types.Struct)
	return isStruct && fields.NumFields() > 0 && !fields.Field(0).Exported() && fields.Field(0).Pkg().Path() == "time"
}

func isSlice(t types.Type) bool {
	_, ok := t.Underlying().(*types.Slice)
	return ok
}

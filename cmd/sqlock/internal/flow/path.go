package flow

import (
	"go/types"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// A Path leads into a value, by fields, elements and results, as in "#0/[]/Quantity/". Each step ends with a slash.
// Following a pointer takes no step.
type Path string

// AnyElement is the step to an element of a slice, an array or a map.
const AnyElement Path = "[]/"

// maxPath ends the search along a linked list.
const maxPath = 10

// Field returns the step to a field.
func Field(name string) Path { return Path(name + "/") }

// Element returns the step to the element at index i.
func Element(i int) Path { return Path("[" + strconv.Itoa(i) + "]/") }

// Result returns the step to one of a call's several results.
func Result(i int) Path { return Path("#" + strconv.Itoa(i) + "/") }

// ElementAt returns the step to the element at an index or a key. If that is not a constant, it returns AnyElement.
func ElementAt(index ssa.Value) Path {
	if constant, ok := index.(*ssa.Const); ok && constant.Value != nil {
		return Path("[" + url.PathEscape(constant.Value.ExactString()) + "]/")
	}
	return AnyElement
}

// First returns the name in the first step, and the steps after it.
func (p Path) First() (name string, rest Path) {
	name, after, _ := strings.Cut(string(p), "/")
	return name, Path(after)
}

// Last returns the name in the last step.
func (p Path) Last() string {
	trimmed := strings.TrimSuffix(string(p), "/")
	return trimmed[strings.LastIndex(trimmed, "/")+1:]
}

// After returns what is left of p after a prefix, and whether p begins with the prefix. AnyElement matches every element.
func (p Path) After(prefix Path) (rest Path, ok bool) {
	for prefix != "" {
		var own, other string
		own, p = p.First()
		other, prefix = prefix.First()
		elements := strings.HasPrefix(own, "[") && strings.HasPrefix(other, "[") && (own == "[]" || other == "[]")
		if own != other && !elements {
			return "", false
		}
	}
	return p, true
}

// isExact reports whether a path leads to only one place.
func (p Path) isExact() bool { return !strings.Contains(string(p), string(AnyElement)) }

// A Part is a value, or something inside it.
type Part struct {
	Value
	Path Path
}

// Whole returns all of v, as it is in the point's frame.
func (p Point) Whole(v ssa.Value) Part { return Part{Value: p.Value(v)} }

// In returns the part that path leads to inside p.
func (p Part) In(path Path) Part { return Part{p.Value, p.Path + path} }

// Variable returns the struct field at the end of a part's path or, if there is no path, the package variable that the part
// is. It returns nil for anything else.
func (p Part) Variable() (variable types.Object) {
	if global, ok := p.Value.Value.(*ssa.Global); ok {
		variable = global.Object()
	}
	for t, rest := p.Type(), p.Path; rest != ""; {
		var name string
		name, rest = rest.First()
		for pointer, ok := t.(*types.Pointer); ok; pointer, ok = t.(*types.Pointer) {
			t = pointer.Elem()
		}
		field, _, _ := types.LookupFieldOrMethod(t, true, packageOf(t), name)
		if _, isField := field.(*types.Var); !isField {
			return nil
		}
		t, variable = field.Type(), field.(*types.Var).Origin()
	}
	return variable
}

func packageOf(t types.Type) *types.Package {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		return packageOf(pointer.Elem())
	}
	if named, ok := types.Unalias(t).(*types.Named); ok {
		return named.Obj().Pkg()
	}
	return nil
}

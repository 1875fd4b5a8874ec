package flow

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// A Package indexes the functions of one Go package: their calls, and their stores to fields and variables.
type Package struct {
	Functions []*ssa.Function

	follows map[*ssa.Function]bool
	// stores has the stores to package variables and to fields.
	stores map[types.Object][]*ssa.Store
	calls  map[*ssa.Function][]ssa.CallInstruction
	// escapes has the functions that are used other than by calling them.
	escapes map[*ssa.Function]bool
	// branches caches the results of branchesTo.
	branches map[*ssa.BasicBlock][]*ssa.If
}

// NewPackage indexes the functions whose bodies are to be followed.
func NewPackage(functions []*ssa.Function) *Package {
	p := &Package{
		Functions: functions, follows: map[*ssa.Function]bool{}, stores: map[types.Object][]*ssa.Store{},
		calls: map[*ssa.Function][]ssa.CallInstruction{}, escapes: map[*ssa.Function]bool{}, branches: map[*ssa.BasicBlock][]*ssa.If{},
	}
	for _, function := range functions {
		p.follows[function] = true
		for _, block := range function.Blocks {
			for _, instruction := range block.Instrs {
				p.index(instruction)
			}
		}
	}
	return p
}

func (p *Package) index(instruction ssa.Instruction) {
	operands := instruction.Operands(nil)
	switch instruction := instruction.(type) {
	case *ssa.Store:
		if variable := VariableAt(instruction.Addr); variable != nil {
			p.stores[variable] = append(p.stores[variable], instruction)
		}
	case ssa.CallInstruction:
		if callee := FunctionOf(instruction.Common().Value); callee != nil {
			p.calls[callee] = append(p.calls[callee], instruction)
			operands = operands[1:]
		}
	}
	for _, operand := range operands {
		if function, ok := (*operand).(*ssa.Function); ok {
			p.escapes[FunctionOf(function)] = true
		}
	}
}

// VariableAt returns the field or the package variable at an address, or nil.
func VariableAt(address ssa.Value) types.Object {
	switch address := address.(type) {
	case *ssa.FieldAddr:
		if field := fieldOf(address.X.Type(), address.Field); field != nil {
			return field
		}
	case *ssa.Global:
		return address.Object()
	}
	return nil
}

// fieldOf returns a struct's field by its index. It returns nil if the owner is a type parameter.
func fieldOf(owner types.Type, index int) *types.Var {
	if pointer, ok := owner.Underlying().(*types.Pointer); ok {
		owner = pointer.Elem()
	}
	if structure, ok := owner.Underlying().(*types.Struct); ok {
		return structure.Field(index).Origin()
	}
	return nil
}

func fieldName(owner types.Type, index int) string {
	if field := fieldOf(owner, index); field != nil {
		return field.Name()
	}
	return "?"
}

// Follows reports whether a function's body is looked at. A method value runs through a wrapper, which belongs to no package.
func (p *Package) Follows(function *ssa.Function) bool {
	if function != nil && function.Synthetic != "" && len(function.FreeVars) == 1 {
		method, _ := function.Object().(*types.Func)
		return method != nil && p.follows[function.Prog.FuncValue(method.Origin())]
	}
	return p.follows[function]
}

// IsOnlyCalled reports whether the package calls a function, and uses it in no other way.
func (p *Package) IsOnlyCalled(function *ssa.Function) bool {
	return !p.escapes[function] && slices.ContainsFunc(p.calls[function], func(call ssa.CallInstruction) bool { return call.Parent() != function })
}

// An Origin is a value, with the point at which it is stored, passed or tested.
type Origin struct {
	Part
	At Point
}

// Origins continues the search for a source that comes from outside its root function. For a field or a variable, it returns
// every value that the package stores there. For a parameter, it returns every argument that the package passes.
func (t *Tracer) Origins(source Part) (origins []Origin) {
	add := func(instruction ssa.Instruction, v ssa.Value, path Path) {
		at := Point{instruction, t.Root(instruction.Parent())}
		origins = append(origins, Origin{Part{at.Value(v), path}, at})
	}
	if global, ok := source.Value.Value.(*ssa.Global); ok && len(t.stores[global.Object()]) > 0 {
		for _, store := range t.stores[global.Object()] {
			add(store, store.Val, source.Path)
		}
		return origins
	}
	for _, store := range t.stores[source.Variable()] {
		add(store, store.Val, "")
	}
	if parameter, ok := source.Value.Value.(*ssa.Parameter); ok && source.Path == "" && !t.escapes[parameter.Parent()] {
		for _, call := range t.calls[parameter.Parent()] {
			add(call, call.Common().Args[slices.Index(parameter.Parent().Params, parameter)], "")
		}
	}
	return origins
}

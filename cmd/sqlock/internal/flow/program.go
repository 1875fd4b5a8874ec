package flow

import (
	"go/types"
	"iter"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// A Program indexes a project's hand-written functions: who calls each, and what is stored in each field and variable.
type Program struct {
	Functions []*ssa.Function

	isStandard func(*types.Package) bool
	follows    map[*ssa.Function]bool
	// stores has the stores to package variables and to fields.
	stores map[types.Object][]*ssa.Store
	graph
	// branches caches the results of branchesTo, and leading those of leadingTo.
	branches map[*ssa.BasicBlock][]*ssa.If
	leading  map[*ssa.BasicBlock]map[*ssa.BasicBlock]bool
}

// NewProgram indexes the functions whose bodies are to be followed. declared has the project's named types.
func NewProgram(functions []*ssa.Function, declared []*types.Named, isStandard func(*types.Package) bool) *Program {
	p := &Program{
		Functions: functions, isStandard: isStandard, follows: map[*ssa.Function]bool{}, stores: map[types.Object][]*ssa.Store{},
		graph: newGraph(declared), branches: map[*ssa.BasicBlock][]*ssa.If{}, leading: map[*ssa.BasicBlock]map[*ssa.BasicBlock]bool{},
	}
	for _, function := range functions {
		p.follows[function] = true
		for instruction := range Instructions(function) {
			p.noteBoxed(instruction)
		}
	}
	for _, function := range functions {
		for instruction := range Instructions(function) {
			p.link(instruction)
			if store, ok := instruction.(*ssa.Store); ok && VariableAt(store.Addr) != nil {
				p.stores[VariableAt(store.Addr)] = append(p.stores[VariableAt(store.Addr)], store)
			}
		}
	}
	return p
}

// Instructions yields a function's own instructions.
func Instructions(function *ssa.Function) iter.Seq[ssa.Instruction] {
	return func(yield func(ssa.Instruction) bool) {
		for _, block := range function.Blocks {
			for _, instruction := range block.Instrs {
				if !yield(instruction) {
					return
				}
			}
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

// Follows reports whether a function's body is looked at.
func (p *Program) Follows(function *ssa.Function) bool { return p.follows[unwrapped(function)] }

// An Origin is a value, with the point at which it is stored, passed or tested.
type Origin struct {
	Part
	At Point
}

// Origins continues the search for a source that comes from outside its root function. For a field or a variable, it returns
// every value that the program stores there. For a parameter, it returns every argument that the program passes.
func (t *Tracer) Origins(source Part) (origins []Origin) {
	add := func(instruction ssa.Instruction, v ssa.Value, path Path) {
		at := Point{instruction, t.Root(instruction.Parent())}
		origins = append(origins, Origin{Part{at.Value(v), path}, at})
	}
	if parameter, ok := source.Value.Value.(*ssa.Parameter); ok && !t.escapes[parameter.Parent()] {
		function := parameter.Parent()
		for _, call := range t.calls[function] {
			add(call, actuals(call.Common())[slices.Index(function.Params, parameter)], source.Path)
		}
		if isReceiver := function.Signature.Recv() != nil && function.Params[0] == parameter; len(origins) > 0 && !isReceiver {
			return origins
		}
		origins = nil
	}
	// The outermost field says most: one constructor may fill an inner one with the pool for one caller, and with a transaction for another.
	for outer, rest := (Part{Value: source.Value}), source.Path; ; {
		for _, store := range t.stores[outer.Variable()] {
			add(store, store.Val, rest)
		}
		if len(origins) > 0 || rest == "" {
			return origins
		}
		var name string
		name, rest = rest.First()
		outer = outer.In(Field(name))
	}
}

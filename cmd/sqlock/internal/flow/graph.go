package flow

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// maxImplementations is the most that a call of an interface's method is taken to reach. One with more, such as a
// command's Handle, stands for unrelated things.
const maxImplementations = 6

// graph is the call graph. A call of an interface's method leads to each of the project's types that has that interface.
type graph struct {
	calls map[*ssa.Function][]ssa.CallInstruction
	// escapes has the functions that are used other than by calling them.
	escapes map[*ssa.Function]bool
	// having has the pointers to the project's types, by the names of their methods.
	having  map[string][]types.Type
	reached map[dispatch][]*ssa.Function
	// boxed has the types that the program puts in an interface with methods, as it does not with a fake for tests.
	boxed map[*types.TypeName]bool
}

type dispatch struct {
	through types.Type
	method  *types.Func
}

func newGraph(declared []*types.Named) graph {
	g := graph{
		calls: map[*ssa.Function][]ssa.CallInstruction{}, escapes: map[*ssa.Function]bool{},
		having: map[string][]types.Type{}, reached: map[dispatch][]*ssa.Function{}, boxed: map[*types.TypeName]bool{},
	}
	for _, named := range declared {
		pointer := types.NewPointer(named)
		for method := range types.NewMethodSet(pointer).Methods() {
			g.having[method.Obj().Name()] = append(g.having[method.Obj().Name()], pointer)
		}
	}
	return g
}

func (g graph) noteBoxed(instruction ssa.Instruction) {
	if box, ok := instruction.(*ssa.MakeInterface); ok && types.NewMethodSet(box.Type()).Len() > 0 {
		g.boxed[declarationOf(box.X.Type())] = true
	}
}

func declarationOf(t types.Type) *types.TypeName {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if named, ok := types.Unalias(t).(*types.Named); ok {
		return named.Origin().Obj()
	}
	return nil
}

func (p *Program) link(instruction ssa.Instruction) {
	operands := instruction.Operands(nil)
	if call, ok := instruction.(ssa.CallInstruction); ok {
		for _, callee := range p.Targets(call) {
			p.calls[callee] = append(p.calls[callee], call)
		}
		operands = operands[1:]
	}
	for _, operand := range operands {
		if function, ok := (*operand).(*ssa.Function); ok {
			p.escapes[unwrapped(FunctionOf(function))] = true
		}
	}
}

// unwrapped returns the method behind a method value's wrapper, which belongs to no package. Any other function is its own.
func unwrapped(function *ssa.Function) *ssa.Function {
	if function != nil && function.Synthetic != "" && len(function.FreeVars) == 1 {
		if method, ok := function.Object().(*types.Func); ok {
			return function.Prog.FuncValue(method.Origin())
		}
	}
	return function
}

// Targets returns the followed functions that a call names, or that implement the method which it names.
func (p *Program) Targets(call ssa.CallInstruction) []*ssa.Function {
	common := call.Common()
	if !common.IsInvoke() {
		if callee := FunctionOf(common.Value); p.Follows(callee) {
			return []*ssa.Function{callee}
		}
		return nil
	}
	key := dispatch{common.Value.Type(), common.Method}
	reached, known := p.reached[key]
	if !known {
		reached = p.implementations(call.Parent().Prog, key)
		p.reached[key] = reached
	}
	return reached
}

func (p *Program) implementations(program *ssa.Program, d dispatch) (all []*ssa.Function) {
	wanted, isInterface := d.through.Underlying().(*types.Interface)
	if !isInterface || d.method.Pkg() == nil || p.isStandard(d.method.Pkg()) {
		return nil
	}
	var used []*ssa.Function
	for _, candidate := range p.having[d.method.Name()] {
		found, _, _ := types.LookupFieldOrMethod(candidate, false, d.method.Pkg(), d.method.Name())
		method, isMethod := found.(*types.Func)
		if !isMethod {
			continue
		}
		// A generic type has the interface only once it is instantiated, so the method's shape has to do.
		fits := types.Implements(candidate, wanted) || method.Signature().RecvTypeParams().Len() > 0 &&
			method.Signature().Params().Len() == d.method.Signature().Params().Len() && method.Signature().Results().Len() == d.method.Signature().Results().Len()
		if function := program.FuncValue(method.Origin()); fits && p.follows[function] {
			if !slices.Contains(all, function) {
				all = append(all, function)
			}
			if p.boxed[declarationOf(candidate)] && !slices.Contains(used, function) {
				used = append(used, function)
			}
		}
	}
	if used != nil {
		all = used
	}
	if len(all) > maxImplementations {
		return nil
	}
	return all
}

// actuals returns what a call gives its callee's parameters, of which the receiver is the first.
func actuals(call *ssa.CallCommon) []ssa.Value {
	if call.IsInvoke() {
		return append([]ssa.Value{call.Value}, call.Args...)
	}
	return call.Args
}

// IsCalled reports whether another of the program's functions calls a function.
func (p *Program) IsCalled(function *ssa.Function) bool {
	return slices.ContainsFunc(p.calls[function], func(call ssa.CallInstruction) bool { return call.Parent() != function })
}

// Escapes reports whether the program uses a function as a value.
func (p *Program) Escapes(function *ssa.Function) bool { return p.escapes[function] }

// Spread returns the functions that pass a test, and all that can call one of them or that contain one as a literal.
func (p *Program) Spread(passes func(*ssa.Function) bool) map[*ssa.Function]bool {
	found := map[*ssa.Function]bool{}
	pending := slices.DeleteFunc(slices.Clone(p.Functions), func(function *ssa.Function) bool { return !passes(function) })
	for ; len(pending) > 0; pending = pending[1:] {
		function := pending[0]
		if found[function] {
			continue
		}
		found[function] = true
		for _, call := range p.calls[function] {
			pending = append(pending, call.Parent())
		}
		if function.Parent() != nil {
			pending = append(pending, function.Parent())
		}
	}
	return found
}

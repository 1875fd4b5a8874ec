package flow

import (
	"go/types"

	"golang.org/x/tools/go/ssa"
)

// Callee returns the function or the interface's method that a call names, or nil.
func Callee(call *ssa.CallCommon) *types.Func {
	if call.IsInvoke() {
		return call.Method
	}
	if function := FunctionOf(call.Value); function != nil {
		callee, _ := function.Object().(*types.Func)
		return callee
	}
	return nil
}

// Arguments returns a call's receiver, which may be nil, and its other arguments.
func Arguments(call *ssa.CallCommon) (receiver ssa.Value, args []ssa.Value) {
	if call.IsInvoke() {
		return call.Value, call.Args
	}
	if call.Signature().Recv() != nil {
		return call.Args[0], call.Args[1:]
	}
	if method, ok := call.Value.(*ssa.MakeClosure); ok && Callee(call) != nil {
		return method.Bindings[0], call.Args
	}
	return nil, call.Args
}

// Variadic returns the arguments that a call lists for its variadic parameter. It returns none for a call of the form
// f(list...).
func Variadic(call *ssa.CallCommon) (args []ssa.Value) {
	if !call.Signature().Variadic() {
		return nil
	}
	list, ok := call.Args[len(call.Args)-1].(*ssa.Slice)
	if !ok {
		return nil
	}
	array, ok := list.X.(*ssa.Alloc)
	if !ok || array.Comment != "varargs" {
		return nil
	}
	for _, use := range *array.Referrers() {
		if element, ok := use.(*ssa.IndexAddr); ok {
			args = append(args, (*element.Referrers())[0].(*ssa.Store).Val)
		}
	}
	return args
}

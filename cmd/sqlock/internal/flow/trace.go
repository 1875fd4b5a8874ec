package flow

import (
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// A Mode says how far a search goes.
type Mode int

const (
	// Same follows copies of a value.
	Same Mode = iota
	// Computed also goes through arithmetic, conversions, and other packages' functions that take no context.
	Computed
	// Decided also follows the conditions that chose between values.
	Decided
)

// Sources returns where the value of a part at a point comes from. A source is a value that the search cannot follow
// further, such as a constant, a parameter of the root, or the result of a call into another package.
func (t *Tracer) Sources(part Part, at Point, mode Mode) []Part {
	return t.newSearch(mode).run(part, at)
}

// SourcesOfType is like Sources in the mode Same, but it also stops at a value whose type is wanted.
func (t *Tracer) SourcesOfType(part Part, at Point, wanted func(types.Type) bool) []Part {
	s := t.newSearch(Same)
	s.wanted = wanted
	return s.run(part, at)
}

// SourcesSince is like Sources in the mode Computed, but it goes back no further than the beginning of the frame start. What
// memory held then is a source.
func (t *Tracer) SourcesSince(part Part, at Point, start *Frame) []Part {
	s := t.newSearch(Computed)
	s.start = start
	return s.run(part, at)
}

// SourcesWithin is like Sources, but it takes the parameters of the frame outer for sources.
func (t *Tracer) SourcesWithin(part Part, at Point, mode Mode, outer *Frame) []Part {
	s := t.newSearch(mode)
	s.outer = outer
	return s.run(part, at)
}

type search struct {
	*Tracer
	mode         Mode
	wanted       func(types.Type) bool
	start, outer *Frame
	// world, if set, rules some branches out.
	world *World

	traced  map[Origin]bool
	scanned map[Origin]bool
	found   []Part
}

func (t *Tracer) newSearch(mode Mode) *search {
	return &search{Tracer: t, mode: mode, traced: map[Origin]bool{}, scanned: map[Origin]bool{}}
}

func (s *search) run(part Part, at Point) []Part {
	s.trace(part, at)
	return s.found
}

func (s *search) keep(part Part) {
	if !slices.Contains(s.found, part) {
		s.found = append(s.found, part)
	}
}

// trace follows a part back to its sources. The point matters if the part is behind a pointer, since memory changes.
func (s *search) trace(part Part, at Point) {
	if s.traced[Origin{part, at}] || strings.Count(string(part.Path), "/") > maxPath || len(s.traced) > maxSteps {
		return
	}
	s.traced[Origin{part, at}] = true
	if s.wanted != nil && s.wanted(part.Type()) {
		s.keep(part)
		return
	}
	own := Point{Frame: part.Frame}
	own.Instruction, _ = part.Value.Value.(ssa.Instruction)
	from := func(v ssa.Value, step Path) { s.trace(Part{own.Value(v), step + part.Path}, at) }

	switch v := part.Value.Value.(type) {
	case *ssa.Parameter, *ssa.FreeVar:
		s.traceBound(part, at)
	case *ssa.Phi:
		for i, edge := range v.Edges {
			if s.world.takes(part.Frame, v.Block().Preds[i], v.Block()) {
				from(edge, "")
				s.traceChoice(own, v.Block().Preds[i], v.Block().Idom(), isInteger(v.Type()))
			}
		}
	case *ssa.ChangeType, *ssa.ChangeInterface, *ssa.MakeInterface, *ssa.Convert, *ssa.MultiConvert:
		from(*own.Operands(nil)[0], "")
	case *ssa.TypeAssert:
		s.traceFirstResult(part, v.CommaOk, own.Whole(v.X), at)
	case *ssa.Lookup:
		s.traceFirstResult(part, v.CommaOk, own.Whole(v.X).In(ElementAt(v.Index)), own)
	case *ssa.Slice:
		if !isZero(v.High) {
			from(v.X, "")
		}
	case *ssa.Extract:
		from(v.Tuple, Result(v.Index))
	case *ssa.Field:
		from(v.X, Field(fieldName(v.X.Type(), v.Field)))
	case *ssa.Index:
		from(v.X, ElementAt(v.Index))
	case *ssa.Next:
		if rest, isValue := part.Path.After(Result(2)); isValue {
			s.trace(own.Whole(v.Iter.(*ssa.Range).X).In(AnyElement+rest), own)
		}
	case *ssa.Alloc, *ssa.Global, *ssa.FieldAddr, *ssa.IndexAddr, *ssa.MakeMap, *ssa.MakeSlice:
		if s.mode == Same && part.Path == "" {
			s.keep(part)
		} else {
			s.load(s.Place(part.Value).In(part.Path), at)
		}
	case *ssa.UnOp:
		if v.Op == token.MUL {
			s.traceLoad(s.Place(own.Value(v.X)), part, own, at)
		} else {
			s.traceOperands(part, own, v.X)
		}
	case *ssa.BinOp:
		s.traceOperands(part, own, v.X, v.Y)
	case *ssa.Call:
		s.traceCall(part, own, at)
	default:
		s.keep(part)
	}
}

func isInteger(t types.Type) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&types.IsInteger != 0
}

func isZero(v ssa.Value) bool {
	constant, ok := v.(*ssa.Const)
	return ok && constant.Value != nil && constant.Int64() == 0
}

// traceBound follows a parameter to the caller's argument, and a captured variable to the function that declares it.
func (s *search) traceBound(part Part, at Point) {
	f := part.Frame
	closure, isClosure := f.closure.Value.(*ssa.MakeClosure)
	switch v := part.Value.Value.(type) {
	case *ssa.Parameter:
		if i := slices.Index(f.Func.Params, v); i < len(f.args) && f != s.outer {
			s.trace(Part{f.Site.Value(f.args[i]), part.Path}, at)
			return
		}
	case *ssa.FreeVar:
		if isClosure {
			s.trace(Part{Value{closure.Bindings[slices.Index(f.Func.FreeVars, v)], f.closure.Frame}, part.Path}, at)
			return
		}
	}
	s.keep(part)
}

// traceFirstResult follows a type assertion or a map lookup to its operand. The ok of the two-value form has no source.
func (s *search) traceFirstResult(part Part, commaOK bool, operand Part, at Point) {
	rest, isFirst := part.Path, true
	if commaOK {
		rest, isFirst = part.Path.After(Result(0))
	}
	if isFirst {
		s.trace(operand.In(rest), at)
	}
}

// traceLoad follows a load from memory. A pointer is traced from where it is loaded, but what it points to is traced from
// where that is used, since it may change in between.
func (s *search) traceLoad(place, loaded Part, load, use Point) {
	if isReference(loaded.Type()) && loaded.Path != "" {
		if target := s.Place(loaded.Value); target.Value != loaded.Value {
			s.load(target.In(loaded.Path), use)
			return
		}
	}
	s.load(place.In(loaded.Path), load)
}

func isReference(t types.Type) bool {
	switch t.Underlying().(type) {
	case *types.Pointer, *types.Map, *types.Slice:
		return true
	}
	return false
}

func (s *search) traceOperands(result Part, at Point, operands ...ssa.Value) {
	if s.mode == Same {
		s.keep(result)
		return
	}
	for _, operand := range operands {
		s.trace(at.Whole(operand), at)
	}
}

func (s *search) traceCall(result Part, site, at Point) {
	call := site.Instruction.(*ssa.Call).Common()
	if builtin, ok := call.Value.(*ssa.Builtin); ok && builtin.Name() == "append" && result.Path != "" {
		_, rest := result.Path.First()
		for _, arg := range call.Args {
			s.trace(site.Whole(arg).In(AnyElement+rest), site)
		}
		return
	}
	if result.IsFilled() {
		if s.keep(result); s.mode != Same && !call.IsInvoke() {
			s.traceOperands(result, site, slices.DeleteFunc(slices.Clone(call.Args), func(arg ssa.Value) bool { return isPointer(arg) })...)
		}
		return
	}
	frames := s.Callees(site)
	switch {
	case len(frames) > 0 && (!frames[0].IsCallback || returnsAlike(frames[0].Func.Signature, call.Signature())):
		for _, f := range frames {
			s.traceResult(f, result.Path, at)
		}
	case HasContext(call) || call.IsInvoke():
		s.keep(result)
	case len(call.Args) == 0 || s.isLibraryError(call, result.Path):
		s.keep(result)
	default:
		s.traceOperands(result, site, call.Args...)
	}
}

// isLibraryError reports whether a result is an error from the standard library. Such an error says little about the call's
// arguments, so it is not traced to them.
func (p *Program) isLibraryError(call *ssa.CallCommon, path Path) bool {
	callee, results := Callee(call), call.Signature().Results()
	if callee == nil || callee.Pkg() == nil || !p.isStandard(callee.Pkg()) || callee.Pkg().Path() == "errors" || callee.Name() == "Errorf" {
		return false
	}
	_, isLast := path.After(Result(results.Len() - 1))
	return results.Len() > 0 && (isLast || results.Len() == 1) && results.At(results.Len()-1).Type().String() == "error"
}

// returnsAlike reports whether a function seems to return its callback's value and error, as retry.Value does.
func returnsAlike(callback, function *types.Signature) bool {
	return callback.Results().Len() == 2 && function.Results().Len() >= 2 && types.Identical(callback.Results().At(0).Type(), function.Results().At(0).Type())
}

func (s *search) traceResult(f *Frame, path Path, at Point) {
	for _, point := range f.returns() {
		results := point.Instruction.(*ssa.Return).Results
		for i, result := range results {
			rest, wanted := path, true
			if len(results) > 1 {
				rest, wanted = path.After(Result(i))
			}
			switch {
			case !wanted || !s.world.enters(f, point.Block()):
			case s.world != nil && rest == "" && isKnownNotNil(result, point.Block()):
				s.keep(point.Whole(result).In(notNil))
			default:
				s.trace(point.Whole(result).In(rest), at)
				s.traceChoice(point, point.Block(), f.Func.Blocks[0], false)
			}
		}
	}
}

// traceChoice follows the conditions that decide whether block is reached. It takes only the branches that since dominates.
// The length of a list that is only gone through chooses nothing, unless the value counts the rounds.
func (s *search) traceChoice(at Point, block, since *ssa.BasicBlock, counts bool) {
	if s.mode != Decided {
		return
	}
	for _, branch := range s.branchesTo(block) {
		if since.Dominates(branch.Block()) && (counts || branch.Block().Comment != "rangeindex.loop") {
			s.trace(at.Whole(branch.Cond), Point{branch, at.Frame})
		}
	}
}

// IsContext reports whether a type is context.Context.
func IsContext(t types.Type) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && named.Obj().Name() == "Context" && named.Obj().Pkg().Path() == "context"
}

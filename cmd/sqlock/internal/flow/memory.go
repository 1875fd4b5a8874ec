package flow

import (
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// Place returns the memory that an address, a slice or a map refers to. Two values that refer to the same memory give the
// same place, where the tracer can tell that they do.
func (t *Tracer) Place(address Value) Part {
	place, known := t.places[address]
	if known {
		return place
	}
	place = Part{Value: address}
	t.places[address] = place // The search can lead back here.
	at := Point{Frame: address.Frame}
	switch v := address.Value.(type) {
	case *ssa.Alloc, *ssa.Global, *ssa.MakeMap, *ssa.MakeSlice:
	case *ssa.FieldAddr:
		place = t.Place(at.Value(v.X)).In(Field(fieldName(v.X.Type(), v.Field)))
	case *ssa.IndexAddr:
		place = t.Place(at.Value(v.X)).In(ElementAt(v.Index))
	default:
		sources := slices.DeleteFunc(t.Sources(place, at, Same), func(source Part) bool {
			_, isNil := source.Value.Value.(*ssa.Const)
			return isNil
		})
		if len(sources) == 1 {
			place = t.Place(sources[0].Value).In(sources[0].Path)
		}
	}
	t.places[address] = place
	return place
}

// load traces what a place holds just before a point. It goes backwards until it meets a store to the place, or the place's
// allocation.
func (s *search) load(place Part, at Point) {
	if at.Instruction == nil {
		s.keep(place)
		return
	}
	s.scan(place, at.Frame, at.Block(), slices.Index(at.Block().Instrs, at.Instruction))
}

// scan looks at the first n instructions of a block, and then at what can come before them.
func (s *search) scan(place Part, f *Frame, block *ssa.BasicBlock, n int) {
	for _, instruction := range slices.Backward(block.Instrs[:n]) {
		at := Point{instruction, f}
		if s.scanned[Origin{place, at}] || len(s.scanned) > maxSteps {
			return
		}
		s.scanned[Origin{place, at}] = true
		if s.sets(place, at) {
			return
		}
	}
	for _, before := range block.Preds {
		if s.world.takes(f, before, block) {
			s.scan(place, f, before, len(before.Instrs))
		}
	}
	switch {
	case len(block.Preds) > 0:
	case f == s.start:
		s.keep(place)
	case isAllocation(place.Value.Value) && (f == place.Frame || f.Site.Frame == nil): // On this way, as after an error, it was never made.
	case f == place.Frame:
		s.traceBound(place, f.Site)
	case f.Site.Frame == nil:
		s.keep(place)
	default:
		s.load(place, f.Site)
	}
}

func isAllocation(v ssa.Value) bool {
	switch v.(type) {
	case *ssa.Alloc, *ssa.MakeMap, *ssa.MakeSlice:
		return true
	}
	return false
}

// sets traces what an instruction puts in a place. It reports whether the instruction overwrites all that the place held
// before.
func (s *search) sets(place Part, at Point) bool {
	if v, ok := at.Instruction.(ssa.Value); ok && at.Value(v) == place.Value {
		if !isAllocation(v) {
			s.trace(place, at)
		} else if s.world != nil {
			s.keep(Part{place.Value, zero})
		}
		return true
	}
	switch instruction := at.Instruction.(type) {
	case *ssa.Store:
		return s.stores(place, s.Place(at.Value(instruction.Addr)), func(rest Path) { s.trace(at.Whole(instruction.Val).In(rest), at) })
	case *ssa.MapUpdate:
		return s.stores(place, s.Place(at.Value(instruction.Map)).In(ElementAt(instruction.Key)), func(rest Path) { s.trace(at.Whole(instruction.Value).In(rest), at) })
	case *ssa.Call:
		if builtin, ok := instruction.Call.Value.(*ssa.Builtin); ok {
			return builtin.Name() == "clear" && s.stores(place, s.Place(at.Value(instruction.Call.Args[0])), func(Path) {})
		}
		if local, ok := place.Value.Value.(*ssa.Alloc); ok && !local.Heap {
			return false
		}
		return s.scansInto(place, at) || s.decodesInto(place, at) || s.loadAfterCallees(place, at)
	}
	return false
}

// stores handles a store to target. If that changes the place, it calls trace with the path of the relevant part of the
// stored value. It reports whether the store overwrites the whole place.
func (s *search) stores(place, target Part, trace func(Path)) bool {
	if target.Value != place.Value {
		return false
	}
	if rest, covers := place.Path.After(target.Path); covers {
		trace(rest)
		return target.Path.isExact() && (place.Path.isExact() || target.Path == "")
	}
	if _, inside := target.Path.After(place.Path); inside && s.mode != Same {
		trace("")
	}
	return false
}

// scansInto handles a call of a method named Scan, and reports whether the place is one of its targets. If so, it keeps the
// call as a source, with the target's index as the path.
func (s *search) scansInto(place Part, at Point) bool {
	call := at.Instruction.(*ssa.Call)
	if callee := Callee(call.Common()); callee == nil || callee.Name() != "Scan" || !call.Common().Signature().Variadic() {
		return false
	}
	for i, target := range Variadic(call.Common()) {
		if s.stores(place, s.Place(at.Value(target)), func(Path) { s.keep(Part{at.Value(call), Element(i)}) }) {
			return true
		}
	}
	return false
}

// filled is the step from a call to what it has put behind a pointer.
const filled Path = "#filled/"

// IsFilled reports whether a part is what a call such as json.Unmarshal has put behind a pointer.
func (p Part) IsFilled() bool { return strings.HasPrefix(string(p.Path), string(filled)) }

// decodes matches the names of libraries' functions that fill what a pointer points to.
var decodes = regexp.MustCompile(`^(Unmarshal|Decode|Scan$|Set|BodyParser)|Bind`)

// decodesInto reports whether a call fills a place, as json.Unmarshal does. If so, it traces the call.
func (s *search) decodesInto(place Part, at Point) bool {
	call := at.Instruction.(*ssa.Call)
	if callee := Callee(call.Common()); callee == nil || !decodes.MatchString(callee.Name()) || len(s.Followed(at)) > 0 {
		return false
	}
	return slices.ContainsFunc(call.Call.Args, func(arg ssa.Value) bool {
		isTarget := isPointer(arg) || types.IsInterface(arg.Type()) && !IsContext(arg.Type())
		return isTarget && s.stores(place, s.Place(at.Value(arg)), func(rest Path) { s.trace(Part{at.Value(call), filled + rest}, at) })
	})
}

func isPointer(v ssa.Value) bool {
	if boxed, ok := v.(*ssa.MakeInterface); ok {
		v = boxed.X
	}
	_, ok := v.Type().Underlying().(*types.Pointer)
	return ok
}

// loadAfterCallees traces a place backwards through the functions that a call runs, and then through the code before the
// call. It reports whether there was any such function.
func (s *search) loadAfterCallees(place Part, at Point) (found bool) {
	for _, f := range s.Callees(at) {
		for _, point := range f.returns() {
			if found = true; s.world.enters(f, point.Block()) {
				s.load(place, point)
			}
		}
	}
	return found
}

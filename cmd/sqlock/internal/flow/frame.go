// Package flow follows values backwards through a program's SSA. It knows nothing of SQL.
//
// A function is looked at once for each chain of calls that leads to it, as if it were inlined. So a
// helper can be safe for one caller and not for another.
package flow

import (
	"go/types"
	"regexp"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// These limits bound the work on one root function, whose chains of calls can be exponentially many.
const (
	// maxFrames limits the frames of each function, and maxSteps the steps of each search.
	maxFrames = 100
	maxSteps  = 100_000
)

// A Frame is one run of a function, reached by one chain of calls.
type Frame struct {
	Func *ssa.Function
	// Site is the call that began the frame. It is zero for a root.
	Site Point
	// IsCallback is set if the function is an argument of the call at Site, which is assumed to run it.
	IsCallback bool

	args    []ssa.Value
	closure Value
}

// Within reports whether f is outer, or runs inside it.
func (f *Frame) Within(outer *Frame) bool {
	for ; f != nil; f = f.Site.Frame {
		if f == outer {
			return true
		}
	}
	return false
}

// Common returns the innermost frame that both f and other run in, or nil.
func (f *Frame) Common(other *Frame) *Frame {
	for f != nil && !other.Within(f) {
		f = f.Site.Frame
	}
	return f
}

// Declared returns f or, if it runs a function literal, the frame of the declared function that made the literal.
func (f *Frame) Declared() *Frame {
	for f.Func.Parent() != nil {
		maker := f.closure.Frame
		for outer := f; maker == nil && outer != nil; outer = outer.Site.Frame { // The literal captures nothing.
			if outer.Func == f.Func.Parent() {
				maker = outer
			}
		}
		if maker == nil {
			break
		}
		f = maker
	}
	return f
}

// Chain returns the calls that lead from a frame to a point in it, and then the point.
func (p Point) Chain(from *Frame) (chain []Point) {
	for ; p.Frame != nil; p = p.Frame.Site {
		if chain = append(chain, p); p.Frame == from {
			break
		}
	}
	slices.Reverse(chain)
	return chain
}

// A Point is an instruction in a frame.
type Point struct {
	ssa.Instruction
	Frame *Frame
}

// Value returns v as it is in the point's frame.
func (p Point) Value(v ssa.Value) Value {
	switch v.(type) {
	case *ssa.Const, *ssa.Global, *ssa.Function:
		return Value{Value: v}
	}
	return Value{v, p.Frame}
}

// A Value is an SSA value in one frame. Frame is nil for a value that is the same in all frames, such as a constant.
type Value struct {
	ssa.Value
	Frame *Frame
}

// Call returns the call that gave the value, if one did.
func (v Value) Call() (_ *ssa.CallCommon, at Point) {
	if call, ok := v.Value.(*ssa.Call); ok {
		return call.Common(), Point{call, v.Frame}
	}
	return nil, Point{}
}

// A Tracer follows values in one root function, and in the functions that it calls.
type Tracer struct {
	*Program
	frames  map[frameKey]*Frame
	callees map[Point][]*Frame
	places  map[Value]Part
	counts  map[*ssa.Function]int
	isFull  bool
}

type frameKey struct {
	site     Point
	function Value
}

// NewTracer returns a tracer with no frames yet.
func (p *Program) NewTracer() *Tracer {
	return &Tracer{Program: p, frames: map[frameKey]*Frame{}, callees: map[Point][]*Frame{}, places: map[Value]Part{}, counts: map[*ssa.Function]int{}}
}

// Root returns a frame for a function whose caller is unknown.
func (t *Tracer) Root(function *ssa.Function) *Frame { return t.Enter(Point{}, Value{Value: function}) }

// Enter returns the frame of a function or a closure that runs at site, or nil if that is not followed.
func (t *Tracer) Enter(site Point, function Value) *Frame {
	key := frameKey{site, function}
	if known, ok := t.frames[key]; ok {
		return known
	}
	f := &Frame{Func: FunctionOf(function.Value), Site: site, closure: function}
	if !t.Follows(f.Func) {
		return nil
	}
	if site.Frame != nil && t.counts[f.Func] >= maxFrames {
		t.isFull = true
		return nil
	}
	for caller := site.Frame; caller != nil; caller = caller.Site.Frame {
		if caller.Func == f.Func && caller.closure == function {
			return nil
		}
	}
	t.frames[key] = f
	t.counts[f.Func]++
	return f
}

// IsFull reports whether a call has not been followed because its function had too many frames.
func (t *Tracer) IsFull() bool { return t.isFull }

// EnterAnew is Enter for a function that runs apart from the frames so far, which do not count against its limits.
func (t *Tracer) EnterAnew(site Point, function Value) *Frame {
	clear(t.counts)
	t.isFull = false
	return t.Enter(site, function)
}

// FunctionOf returns the code of a function or a closure, and nil for any other value.
func FunctionOf(v ssa.Value) *ssa.Function {
	if closure, ok := v.(*ssa.MakeClosure); ok {
		v = closure.Fn
	}
	function, _ := v.(*ssa.Function)
	if function != nil && function.Origin() != nil {
		return function.Origin()
	}
	return function
}

// Callees returns the frames that a call begins. If the called function is followed, that is its frame. Otherwise they are
// the frames of the callbacks that are passed to it.
func (t *Tracer) Callees(site Point) []*Frame {
	frames, known := t.callees[site]
	if known {
		return frames
	}
	t.callees[site] = nil // Finding a function can lead back to this call.
	call := site.Instruction.(ssa.CallInstruction).Common()
	if call.IsInvoke() {
		for _, method := range t.Targets(site.Instruction.(ssa.CallInstruction)) {
			if f := t.Enter(site, Value{Value: method}); f != nil {
				frames = append(frames, f)
			}
		}
	} else {
		frames = t.enterAll(site, call.Value)
	}
	for _, f := range frames {
		f.args = actuals(call)
	}
	if len(frames) == 0 {
		for _, arg := range call.Args {
			if HasContext(call) || !IsHandler(arg.Type()) {
				frames = append(frames, t.enterAll(site, arg)...)
			}
		}
		for _, f := range frames {
			f.IsCallback = true
		}
	}
	t.callees[site] = frames
	return frames
}

// HasContext reports whether a call passes a context.
func HasContext(call *ssa.CallCommon) bool {
	return slices.ContainsFunc(call.Args, func(arg ssa.Value) bool { return IsContext(arg.Type()) })
}

var requestType = regexp.MustCompile(`\.(Context|Ctx|Request)$`)

// IsHandler reports whether a type is that of a function which gets a request or a context. A call that is given one, and
// no context, only registers it.
func IsHandler(t types.Type) bool {
	signature, ok := t.Underlying().(*types.Signature)
	return ok && slices.ContainsFunc(slices.Collect(signature.Params().Variables()), func(param *types.Var) bool { return IsRequest(param.Type()) })
}

// IsRequest reports whether a type is a context, or a web framework's request.
func IsRequest(t types.Type) bool { return requestType.MatchString(t.String()) }

func (t *Tracer) enterAll(site Point, function ssa.Value) (frames []*Frame) {
	if _, isFunc := function.Type().Underlying().(*types.Signature); !isFunc {
		return nil
	}
	for _, source := range t.Sources(site.Whole(function), site, Same) {
		if f := t.Enter(site, source.Value); f != nil {
			frames = append(frames, f)
		}
	}
	return frames
}

// Followed returns the frames of the called function. It returns nil if that function is not followed, even if its callbacks
// are.
func (t *Tracer) Followed(site Point) []*Frame {
	if frames := t.Callees(site); len(frames) > 0 && !frames[0].IsCallback {
		return frames
	}
	return nil
}

func (f *Frame) returns() (points []Point) {
	for _, block := range f.Func.Blocks {
		if last, ok := block.Instrs[len(block.Instrs)-1].(*ssa.Return); ok && block != f.Func.Recover {
			points = append(points, Point{last, f})
		}
	}
	return points
}

// Package flow follows values backwards through one package's SSA. It knows nothing of SQL.
//
// A function is looked at once for each chain of calls that leads to it, as if it were inlined. So a
// helper can be safe for one caller and not for another.
package flow

import (
	"go/types"

	"golang.org/x/tools/go/ssa"
)

// These limits bound the work on one root function. Code beyond them is not followed, so a race there is missed.
const (
	maxDepth = 12
	// maxFrames limits the frames of each function, and maxSteps the steps of each search.
	maxFrames = 16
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
	depth   int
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
	*Package
	frames  map[frameKey]*Frame
	callees map[Point][]*Frame
	places  map[Value]Part
	counts  map[*ssa.Function]int
}

type frameKey struct {
	site     Point
	function Value
}

// NewTracer returns a tracer with no frames yet.
func (p *Package) NewTracer() *Tracer {
	return &Tracer{Package: p, frames: map[frameKey]*Frame{}, callees: map[Point][]*Frame{}, places: map[Value]Part{}, counts: map[*ssa.Function]int{}}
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
	if !t.Follows(f.Func) || site.Frame != nil && t.counts[f.Func] >= maxFrames {
		return nil
	}
	for caller := site.Frame; caller != nil; caller = caller.Site.Frame {
		if f.depth++; f.depth > maxDepth || caller.Func == f.Func && caller.closure == function {
			return nil
		}
	}
	t.frames[key] = f
	t.counts[f.Func]++
	return f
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
	if !call.IsInvoke() {
		frames = t.enterAll(site, call.Value)
	}
	for _, f := range frames {
		f.args = call.Args
	}
	if len(frames) == 0 {
		for _, arg := range call.Args {
			frames = append(frames, t.enterAll(site, arg)...)
		}
		for _, f := range frames {
			f.IsCallback = true
		}
	}
	t.callees[site] = frames
	return frames
}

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

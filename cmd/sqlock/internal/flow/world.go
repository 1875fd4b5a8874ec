package flow

import (
	"go/constant"
	"go/token"
	"go/types"
	"regexp"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// A Fact is what is known of a value. The zero Fact is nothing.
type Fact struct {
	// Value is set for a constant.
	Value constant.Value
	// Nil and NotNil are about a pointer or an error. Huge is a number that is greater than any other, and Tiny its negative.
	Nil, NotNil, Huge, Tiny bool
}

// Truth returns the fact of a boolean.
func Truth(holds bool) Fact { return Fact{Value: constant.MakeBool(holds)} }

// A World has the branches that can be taken if some sources have given values. Its methods also work on nil, which rules nothing out.
type World struct {
	tracer *Tracer
	assume func(source Part) Fact
	// live has the blocks that have been looked at. One that is still being looked at counts as live.
	live  map[blockIn]bool
	facts map[Origin]Fact
}

type blockIn struct {
	*ssa.BasicBlock
	frame *Frame
}

// Suppose returns the world in which assume is right about each source. The length of a Huge slice is Huge.
func (t *Tracer) Suppose(assume func(source Part) Fact) *World {
	return &World{tracer: t, assume: assume, live: map[blockIn]bool{}, facts: map[Origin]Fact{}}
}

// Reaches reports whether a point may run.
func (w *World) Reaches(at Point) bool {
	for ; at.Frame != nil; at = at.Frame.Site {
		if !w.enters(at.Frame, at.Block()) {
			return false
		}
	}
	return true
}

func (w *World) enters(f *Frame, block *ssa.BasicBlock) bool {
	if w == nil || len(block.Preds) == 0 {
		return true
	}
	key := blockIn{block, f}
	if live, known := w.live[key]; known {
		return live
	}
	w.live[key] = true
	for _, before := range block.Preds {
		if !block.Dominates(before) && w.takes(f, before, block) {
			return true
		}
	}
	w.live[key] = false
	return false
}

func (w *World) takes(f *Frame, from, to *ssa.BasicBlock) bool {
	if !w.enters(f, from) {
		return false
	}
	branch, ok := from.Instrs[len(from.Instrs)-1].(*ssa.If)
	if w == nil || !ok || strings.HasSuffix(from.Comment, ".loop") { // Even a huge list ends.
		return true
	}
	at := Point{branch, f}
	holds := w.factOf(at.Whole(branch.Cond), at).Value
	return holds == nil || holds.Kind() != constant.Bool || constant.BoolVal(holds) == (to == from.Succs[0])
}

func (w *World) factOf(part Part, at Point) (fact Fact) {
	key := Origin{part, at}
	if known, ok := w.facts[key]; ok {
		return known
	}
	w.facts[key] = Fact{} // A loop can lead back here.
	s := w.tracer.newSearch(Same)
	s.world = w
	for i, source := range s.run(part, at) {
		one := w.factOfSource(source)
		if i > 0 && !one.equals(fact) {
			return Fact{}
		}
		fact = one
	}
	w.facts[key] = fact
	return fact
}

func (f Fact) equals(other Fact) bool {
	if f.Value != nil && other.Value != nil {
		return f.Value.ExactString() == other.Value.ExactString()
	}
	return f == other
}

const (
	// notNil is the step to a value, where it has just been found not to be nil.
	notNil Path = "#not nil/"
	// zero is the step to what new memory holds.
	zero Path = "#zero/"
)

// isKnownNotNil reports whether a block runs only after v != nil.
func isKnownNotNil(v ssa.Value, block *ssa.BasicBlock) bool {
	for ; block.Idom() != nil; block = block.Idom() {
		before := block.Idom()
		if branch, ok := before.Instrs[len(before.Instrs)-1].(*ssa.If); ok && len(block.Preds) == 1 {
			test, ok := branch.Cond.(*ssa.BinOp)
			if ok && test.X == v && isNil(test.Y) && (test.Op == token.NEQ) == (block == before.Succs[0]) {
				return true
			}
		}
	}
	return false
}

func isNil(v ssa.Value) bool {
	literal, ok := v.(*ssa.Const)
	return ok && literal.Value == nil
}

var makesError = regexp.MustCompile(`^(New|Wrap)|Errorf?$`)

func (w *World) factOfSource(source Part) Fact {
	if assumed := w.assume(source); assumed != (Fact{}) {
		return assumed
	}
	if source.Path != "" {
		return Fact{NotNil: source.Path == notNil, Nil: source.Path == zero}
	}
	at := Point{Frame: source.Frame}
	at.Instruction, _ = source.Value.Value.(ssa.Instruction)
	operand := func(v ssa.Value) Fact { return w.factOf(at.Whole(v), at) }
	switch v := source.Value.Value.(type) {
	case *ssa.Const:
		return Fact{Value: v.Value, Nil: v.Value == nil}
	case *ssa.Alloc:
		return Fact{NotNil: true}
	case *ssa.Global:
		return Fact{NotNil: isError(v.Type().(*types.Pointer).Elem())}
	case *ssa.UnOp:
		if holds := operand(v.X).Value; v.Op == token.NOT && holds != nil && holds.Kind() == constant.Bool {
			return Truth(!constant.BoolVal(holds))
		}
	case *ssa.BinOp:
		return combine(operand(v.X), v.Op, operand(v.Y))
	case *ssa.Call:
		callee := Callee(v.Common())
		switch builtin, _ := v.Call.Value.(*ssa.Builtin); {
		case builtin != nil && builtin.Name() == "len":
			return Fact{Huge: operand(v.Call.Args[0]).Huge}
		case callee == nil || len(v.Call.Args) == 0:
		case (callee.Name() == "Is" || callee.Name() == "As") && operand(v.Call.Args[0]).Nil:
			return Truth(false)
		case isError(v.Type()) && !HasContext(v.Common()) && makesError.MatchString(callee.Name()):
			return Fact{NotNil: true}
		}
	}
	return Fact{}
}

func isError(t types.Type) bool { return types.Identical(t, types.Universe.Lookup("error").Type()) }

// side is 1 if only a is known to be huge, or only b to be tiny, and -1 the other way round.
func side(a, b Fact) int64 {
	size := func(f Fact) int64 {
		return map[Fact]int64{{Huge: true}: 1, {Tiny: true}: -1}[Fact{Huge: f.Huge, Tiny: f.Tiny}]
	}
	return max(-1, min(1, size(a)-size(b)))
}

func combine(a Fact, op token.Token, b Fact) Fact {
	switch op {
	case token.ADD, token.SUB:
		if op == token.ADD {
			b.Huge, b.Tiny = b.Tiny, b.Huge
		}
		return Fact{Huge: side(a, b) > 0, Tiny: side(a, b) < 0}
	case token.EQL, token.NEQ, token.LSS, token.LEQ, token.GTR, token.GEQ:
	default:
		return Fact{}
	}
	switch {
	case a.Nil && (b.Nil || b.NotNil), b.Nil && a.NotNil:
		return Truth((a.Nil == b.Nil) == (op == token.EQL))
	case side(a, b) != 0:
		return Truth(constant.Compare(constant.MakeInt64(side(a, b)), op, constant.MakeInt64(0)))
	case a.Value != nil && b.Value != nil && a.Value.Kind() == b.Value.Kind() && (a.Value.Kind() != constant.Bool || op == token.EQL || op == token.NEQ):
		return Truth(constant.Compare(a.Value, op, b.Value))
	}
	return Fact{}
}

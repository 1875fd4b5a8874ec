package check

import (
	"go/types"
	"iter"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
)

// A packageChecker has what all of one package's functions share.
type packageChecker struct {
	*project
	pass         *analysis.Pass
	code         *flow.Package
	withTxFields map[types.Object]bool
	// relevant caches which functions can reach the database.
	relevant map[*ssa.Function]bool
	// entered has the functions that a walk has been in.
	entered  map[*ssa.Function]bool
	findings []Finding
}

// A checker walks one function, and all that it calls in the package.
type checker struct {
	*packageChecker
	*flow.Tracer
	accesses    map[flow.Point]*access
	writes      []*access
	protections []protection
	// decided caches the readings that each condition depends on.
	decided map[flow.Origin][]reading
	// sends are the channel sends in callbacks that may run again. received has the channels that such callbacks receive from.
	sends    []send
	received map[flow.Part]bool
	// closures are the function literals that the walk has passed, each with the point where it was made.
	closures []flow.Origin
}

// checkAll checks each function of the package. A helper is checked only as part of its callers, since a caller may hold the
// lock that makes it safe.
func (p *packageChecker) checkAll() {
	for _, function := range p.code.Functions {
		if function.Parent() == nil && !p.isHelper(function) {
			p.checkFrom(function)
		}
	}
	for _, function := range p.code.Functions {
		if !p.entered[function] && !p.code.IsOnlyCalled(function) {
			p.checkFrom(function)
		}
	}
}

// isHelper reports whether a function is checked only as part of its callers. The package must call it and use it in no
// other way. If it is exported, it must also have a parameter that can carry the caller's transaction.
func (p *packageChecker) isHelper(function *ssa.Function) bool {
	if !p.code.IsOnlyCalled(function) {
		return false
	}
	if declared := function.Object(); declared == nil || !declared.Exported() {
		return true
	}
	for param := range function.Signature.Params().Variables() {
		if p.carriesTransaction(param.Type()) {
			return true
		}
	}
	return false
}

func (p *packageChecker) checkFrom(function *ssa.Function) {
	if !p.isRelevant(function) {
		return
	}
	c := &checker{packageChecker: p, Tracer: p.code.NewTracer(), accesses: map[flow.Point]*access{}}
	c.decided, c.received = map[flow.Origin][]reading{}, map[flow.Part]bool{}
	c.walk(c.Root(function))
	// Closures that were only stored or returned, such as handlers, are walked last. They still see the variables of the
	// function that made them.
	for i := 0; i < len(c.closures); i++ {
		if closure := c.closures[i]; !p.entered[flow.FunctionOf(closure.Value.Value)] {
			c.walk(c.Enter(closure.At, closure.Value))
		}
	}
	for _, w := range c.writes {
		c.checkWrite(w)
	}
	c.checkSends()
}

// isRelevant reports whether a function may reach the database, which spares the walk most of a package.
func (p *packageChecker) isRelevant(function *ssa.Function) bool {
	relevant, known := p.relevant[function]
	if known {
		return relevant
	}
	p.relevant[function] = true // For a function that calls itself.
	relevant = slices.ContainsFunc(function.AnonFuncs, p.isRelevant)
	for call := range callsIn(function) {
		callee, static := flow.Callee(call), flow.FunctionOf(call.Value)
		_, isBuiltin := call.Value.(*ssa.Builtin)
		switch {
		case relevant || isBuiltin:
		case p.code.Follows(static):
			relevant = p.isRelevant(static)
		default:
			relevant = callee == nil || sendsSQL.MatchString(callee.Name()) || slices.ContainsFunc(call.Args, func(arg ssa.Value) bool { return flow.IsContext(arg.Type()) })
		}
	}
	p.relevant[function] = relevant
	return relevant
}

func callsIn(function *ssa.Function) iter.Seq[*ssa.CallCommon] {
	return func(yield func(*ssa.CallCommon) bool) {
		for _, block := range function.Blocks {
			for _, instruction := range block.Instrs {
				if call, ok := instruction.(ssa.CallInstruction); ok && !yield(call.Common()) {
					return
				}
			}
		}
	}
}

func (c *checker) walk(f *flow.Frame) {
	if f == nil {
		return
	}
	repeated, _ := c.repeatedAround(f)
	if repeated == nil && !c.isRelevant(f.Func) {
		return
	}
	c.entered[f.Func] = true
	if f.Func.Synthetic != "" { // A method value's wrapper.
		defer delete(c.entered, f.Func)
	}
	for _, block := range f.Func.Blocks {
		for _, instruction := range block.Instrs {
			at := flow.Point{Instruction: instruction, Frame: f}
			if c.visit(at); repeated != nil {
				c.checkEffect(at)
				c.visitModification(at)
			}
		}
	}
}

func (c *checker) visit(at flow.Point) {
	switch instruction := at.Instruction.(type) {
	case *ssa.MakeClosure:
		c.closures = append(c.closures, flow.Origin{Part: at.Whole(instruction), At: at})
	case ssa.CallInstruction:
		if len(c.Followed(at)) == 0 {
			a := c.accessAt(at)
			if c.noteProtection(at, a); a != nil {
				c.checkRoute(a)
				c.writes = append(c.writes, a)
			}
		}
		for _, callee := range c.Callees(at) {
			c.walk(callee)
		}
	}
}

// visitModification records an assignment to the row in a Modify's callback as a write.
func (c *checker) visitModification(at flow.Point) {
	store, ok := at.Instruction.(*ssa.Store)
	if !ok {
		return
	}
	if modify, target := c.modifiedAt(c.Place(at.Value(store.Addr))); modify != nil {
		w := &access{statement: &statement{pins: modify.pins}, at: at, name: modify.name, args: slices.Clone(modify.args)}
		w.assign(target, at.Whole(store.Val), false)
		c.writes = append(c.writes, w)
	}
}

package check

import (
	"context"
	"errors"
	"go/types"
	"iter"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
)

// A programChecker has what all the walks share.
type programChecker struct {
	*project
	*code
	// cancelled is the Err of the run's context.
	cancelled    func() error
	withTxFields map[types.Object]bool
	// carriesInContext is set if the program puts a transaction in a context.
	carriesInContext bool
	// relevant has the functions that may reach the database, which spares the walks most of a program.
	relevant map[*ssa.Function]bool
	// entered has the functions that a walk has been in, and ranAsValue those that it has reached other than by name.
	entered, ranAsValue map[*ssa.Function]bool
	// routes caches the route of each field and parameter that a walk cannot see the origin of.
	routes   map[outsider]route
	rivals   rivals
	suspects []suspect
	// checked has the functions that have been roots.
	checked map[*ssa.Function]bool
	faults  error
}

// A checker walks one function, and all that it calls.
type checker struct {
	*programChecker
	*flow.Tracer
	accesses map[flow.Point]*access
	// These three cache searches.
	decided   map[flow.Origin][]flow.Part
	deciding  map[*access][]reading
	arguments map[argument][]flow.Part
	// closures are the function literals that the walk has passed, each with the point where it was made.
	closures []flow.Origin
	request
}

// A request is what happens in one run of a root function, or of a handler that it makes.
type request struct {
	all          []*access
	protections  []protection
	transactions []*transaction
	// open caches transactionAt, once the walk has ended.
	open map[flow.Point]*transaction
	// outward has the calls that act outside the database, such as a payment.
	outward []flow.Point
	// sorts has the calls that sort something.
	sorts []flow.Point
	// sends are the channel sends in callbacks that may run again. received has the channels that such callbacks receive from.
	sends    []send
	received map[flow.Part]bool
}

func newProgramChecker(ctx context.Context, p *project, loaded *code) *programChecker {
	checker := &programChecker{project: p, code: loaded, entered: map[*ssa.Function]bool{}, ranAsValue: map[*ssa.Function]bool{}, routes: map[outsider]route{}, rivals: newRivals()}
	checker.cancelled, checker.checked = ctx.Err, map[*ssa.Function]bool{}
	checker.withTxFields = fieldsGivenToWithTx(loaded.Functions)
	checker.carriesInContext = slices.ContainsFunc(loaded.Functions, p.putsTransactionInContext)
	checker.relevant = loaded.Spread(checker.mayReachDatabase)
	return checker
}

// mayReachDatabase looks only at a function's own calls.
func (p *programChecker) mayReachDatabase(function *ssa.Function) bool {
	for call := range callsIn(function) {
		callee := flow.Callee(call.Common())
		if _, isBuiltin := call.Common().Value.(*ssa.Builtin); isBuiltin || len(p.Targets(call)) > 0 {
			continue
		}
		if callee == nil || sendsSQL.MatchString(callee.Name()) || endsOrBegins.MatchString(callee.Name()) || isSort(callee) || flow.HasContext(call.Common()) {
			return true
		}
	}
	return false
}

// checkAll checks a function that others call only as a part of them, since a caller may hold the lock that makes it safe.
func (p *programChecker) checkAll() []Finding {
	for _, isRoot := range []func(*ssa.Function) bool{
		func(f *ssa.Function) bool { return f.Parent() == nil && !p.IsCalled(f) && !p.Escapes(f) },
		// Whoever has such a function, as a router has its handlers, may call it with no lock.
		func(f *ssa.Function) bool { return f.Parent() == nil && p.Escapes(f) && !p.ranAsValue[f] },
		// These call each other in a circle.
		func(f *ssa.Function) bool { return f.Parent() == nil && !p.entered[f] },
		func(f *ssa.Function) bool { return !p.IsCalled(f) && !p.entered[f] },
	} {
		for _, function := range p.Functions {
			if p.relevant[function] && isRoot(function) {
				p.checkFrom(function)
			}
		}
	}
	return p.findings()
}

func (p *programChecker) checkFrom(function *ssa.Function) {
	if !p.checked[function] && p.cancelled() == nil {
		p.checked[function] = true
		p.faults = errors.Join(p.faults, survive(function.String(), func() { p.checkRequests(function) }))
	}
}

func (p *programChecker) checkRequests(function *ssa.Function) {
	c := &checker{
		programChecker: p, Tracer: p.NewTracer(), accesses: map[flow.Point]*access{},
		decided: map[flow.Origin][]flow.Part{}, deciding: map[*access][]reading{}, arguments: map[argument][]flow.Part{},
	}
	c.checkRequest(c.Root(function))
	// Literals that were only stored or returned, such as handlers, come last. They still see the variables of the function that made them.
	for i := 0; i < len(c.closures); i++ {
		closure := c.closures[i]
		if literal := flow.FunctionOf(closure.Value.Value); literal.Parent() != nil && !p.entered[literal] {
			c.checkRequest(c.EnterAnew(closure.At, closure.Value))
		}
	}
}

func (c *checker) checkRequest(f *flow.Frame) {
	if f == nil {
		return
	}
	c.request = request{received: map[flow.Part]bool{}, open: map[flow.Point]*transaction{}}
	suspects, closures := len(c.suspects), len(c.closures)
	if c.walk(f); !c.IsFull() {
		c.checkAccesses()
	}
	if !c.IsFull() {
		return
	}
	// A part of it was not followed, and may have had a lock. It is likely to be a dispatcher, so each of its callees is a request.
	c.suspects, c.closures = c.suspects[:suspects], c.closures[:closures]
	for _, literal := range f.Func.AnonFuncs {
		c.checkFrom(literal)
	}
	for call := range callsIn(f.Func) {
		for _, callee := range c.Targets(call) {
			if c.relevant[callee] {
				c.checkFrom(callee)
			}
		}
	}
}

func (c *checker) checkAccesses() {
	c.noteProtections()
	for _, a := range c.all {
		c.checkRoute(a)
		if !a.writes() {
			continue
		}
		c.noteRival(a)
		c.checkVersionSkipped(a)
		// One write gets one of these at most.
		_ = c.checkUpdate(a) || c.checkInsert(a) || c.checkDelete(a) || c.checkUnseen(a)
	}
	c.checkLockOrders()
	c.checkSends()
}

func callsIn(function *ssa.Function) iter.Seq[ssa.CallInstruction] {
	return func(yield func(ssa.CallInstruction) bool) {
		for instruction := range flow.Instructions(function) {
			if call, ok := instruction.(ssa.CallInstruction); ok && !yield(call) {
				return
			}
		}
	}
}

func (c *checker) walk(f *flow.Frame) {
	if f == nil || c.IsFull() {
		return
	}
	repeated, _ := c.repeatedAround(f)
	if isWrapper := f.Func.Synthetic != "" && f.Func.Name() != "init"; repeated == nil && !isWrapper && !c.relevant[f.Func] {
		return
	}
	c.entered[f.Func] = true
	if site, ok := f.Site.Instruction.(ssa.CallInstruction); ok && !slices.Contains(c.Targets(site), f.Func) || f.Site.Frame != nil && f.Site.Frame.Func.Synthetic != "" {
		c.ranAsValue[f.Func] = true
	}
	for instruction := range flow.Instructions(f.Func) {
		at := flow.Point{Instruction: instruction, Frame: f}
		if c.visit(at); repeated != nil {
			c.checkEffect(at)
			c.visitModification(at)
		}
	}
}

func (c *checker) visit(at flow.Point) {
	switch instruction := at.Instruction.(type) {
	case *ssa.MakeClosure:
		c.closures = append(c.closures, flow.Origin{Part: at.Whole(instruction), At: at})
	case ssa.CallInstruction:
		if c.skipsTransaction(instruction) {
			return
		}
		before := len(c.all)
		if a := c.accessAt(at); a != nil {
			c.all = append(c.all, a)
		} else if len(c.Followed(at)) == 0 {
			c.noteTransaction(at)
		}
		for _, callee := range c.Callees(at) {
			c.walk(callee)
		}
		if c.accessAt(at) == nil {
			c.noteCall(at, len(c.all) > before)
		}
	}
}

// noteCall records what a call that is no access may mean. reachesDatabase is set if there is one inside it.
func (c *checker) noteCall(at flow.Point, reachesDatabase bool) {
	call := at.Instruction.(ssa.CallInstruction).Common()
	callee := flow.Callee(call)
	switch {
	case callee == nil:
		return
	case isSort(callee):
		c.sorts = append(c.sorts, at)
	case !reachesDatabase && c.actsOutward(call, callee):
		c.outward = append(c.outward, at)
	}
	c.noteLockOrLevel(at, reachesDatabase)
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
		c.all = append(c.all, w)
	}
}

package check

import (
	"go/token"
	"go/types"
	"iter"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
)

// callbacksAround yields each callback that f runs in, the innermost first, with the function of another package that was
// given it. It stops at code that runs later: an AfterCommit hook, or a closure that was only stored.
func callbacksAround(f *flow.Frame) iter.Seq2[*flow.Frame, *types.Func] {
	return func(yield func(*flow.Frame, *types.Func) bool) {
		for ; f != nil; f = f.Site.Frame {
			site, isCall := f.Site.Instruction.(ssa.CallInstruction)
			if !isCall {
				return
			}
			callee := flow.Callee(site.Common())
			if f.IsCallback && callee != nil && (callee.Name() == "AfterCommit" || !yield(f, callee)) {
				return
			}
		}
	}
}

// getsTransaction reports whether a callback is given one of sqlock's transactions.
func (c *checker) getsTransaction(callback *flow.Frame) bool {
	params := callback.Func.Signature.Params()
	if params.Len() != 2 || c.routeOfType(params.At(1).Type()) != inTransaction {
		return false
	}
	path := named(params.At(1).Type()).Pkg().Path()
	return path == c.storePath || strings.HasPrefix(path, sqlockPath+"/")
}

// outermostTransaction returns the outermost callback of a runner that f runs in, or nil.
func (c *checker) outermostTransaction(f *flow.Frame) (outermost *flow.Frame) {
	for callback := range callbacksAround(f) {
		if c.getsTransaction(callback) {
			outermost = callback
		}
	}
	return outermost
}

// repeatedAround returns the innermost callback around f that may run again, or nil.
func (c *checker) repeatedAround(f *flow.Frame) (*flow.Frame, *types.Func) {
	for callback, callee := range callbacksAround(f) {
		inMemory := callee.Pkg() != nil && callee.Pkg().Path() == c.storePath && (callee.Name() == "Modify" || callee.Name() == "CombinedTx")
		if inMemory || c.getsTransaction(callback) && !c.runsOnce(callback.Site) {
			return callback, callee
		}
	}
	return nil, nil
}

func (c *checker) runsOnce(site flow.Point) bool {
	call := site.Instruction.(ssa.CallInstruction).Common()
	return call.Signature().Variadic() && slices.ContainsFunc(c.Sources(site.Whole(call.Args[len(call.Args)-1]).In(flow.AnyElement), site, flow.Same), func(option flow.Part) bool {
		made, _ := option.Call()
		if made == nil || !isIn(flow.Callee(made), "retry") || flow.Callee(made).Name() != "MaxAttempts" {
			return false
		}
		attempts, isConstant := made.Args[0].(*ssa.Const)
		return isConstant && attempts.Int64() == 1
	})
}

// checkEffect reports an instruction that a rollback does not undo, if it is in a callback that may run again.
func (c *checker) checkEffect(at flow.Point) {
	callback, callee := c.repeatedAround(at.Frame)
	if callback == nil {
		return
	}
	report := func(effect, remedy string) { c.reportEffect(at, callee, effect, remedy) }
	outside := func(place flow.Part) bool { return !place.Frame.Within(callback) }
	sends := func(channel ssa.Value) {
		if place := c.Place(at.Value(channel)); outside(place) {
			c.sends = append(c.sends, send{at, callee, place})
		}
	}
	accumulates := func(place flow.Part, value ssa.Value) {
		if outside(place) && isAccumulation(value) && slices.ContainsFunc(c.SourcesSince(at.Whole(value), at, callback), func(source flow.Part) bool {
			_, same := source.Path.After(place.Path)
			return same && source.Value == place.Value
		}) {
			report("adds to a variable from outside it", "reset the variable at the start of the callback, or return the result with retry.Value")
		}
	}
	switch instruction := at.Instruction.(type) {
	case *ssa.Send:
		sends(instruction.Chan)
	case *ssa.UnOp:
		if instruction.Op == token.ARROW {
			c.received[c.Place(at.Value(instruction.X))] = true
		}
	case *ssa.Select:
		for _, state := range instruction.States {
			if state.Dir == types.SendOnly {
				sends(state.Chan)
			}
		}
	case *ssa.Store:
		accumulates(c.Place(at.Value(instruction.Addr)), instruction.Val)
	case *ssa.MapUpdate:
		accumulates(c.Place(at.Value(instruction.Map)).In(flow.ElementAt(instruction.Key)), instruction.Value)
	case ssa.CallInstruction:
		if isHTTPRequest(flow.Callee(instruction.Common())) {
			report("makes an HTTP request", doItLater)
		}
	}
}

const doItLater = "do it in tx.AfterCommit, or after the call has returned"

func (c *checker) reportEffect(at flow.Point, callee *types.Func, effect, remedy string) {
	c.report(at, at.Frame, repeatedEffect, remedy, "the callback of %s %s, and will do so again if it is retried", callee.Name(), effect)
}

type send struct {
	at      flow.Point
	callee  *types.Func
	channel flow.Part
}

// checkSends reports the sends in callbacks that may run again. It skips a channel that such a callback also receives from,
// since that channel is a semaphore.
func (c *checker) checkSends() {
	for _, s := range c.sends {
		if !c.received[s.channel] {
			c.reportEffect(s.at, s.callee, "sends on a channel", doItLater)
		}
	}
}

// isAccumulation reports whether doing a value's operation twice gives more than doing it once.
func isAccumulation(value ssa.Value) bool {
	switch v := value.(type) {
	case *ssa.BinOp:
		return slices.Contains([]token.Token{token.ADD, token.SUB, token.MUL, token.QUO}, v.Op)
	case *ssa.Call:
		if builtin, ok := v.Call.Value.(*ssa.Builtin); ok {
			return builtin.Name() == "append"
		}
		callee := flow.Callee(v.Common())
		return callee != nil && (callee.Name() == "Add" || callee.Name() == "Sub")
	}
	return false
}

func isHTTPRequest(callee *types.Func) bool {
	if callee == nil || callee.Pkg() == nil || callee.Pkg().Path() != "net/http" {
		return false
	}
	receiver := callee.Signature().Recv()
	return (receiver == nil || typeName(receiver.Type()) == "Client") && slices.Contains([]string{"Do", "Get", "Head", "Post", "PostForm"}, callee.Name())
}

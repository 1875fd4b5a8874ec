package flow

import (
	"slices"

	"golang.org/x/tools/go/ssa"
)

// Precedes reports whether b can run after a. If a is a call, the code inside that call counts as after it.
func (p *Program) Precedes(a, b Point) bool {
	for inCall := false; a.Frame != nil; a, inCall = a.Frame.Site, true {
		for b := b; b.Frame != nil; b = b.Frame.Site {
			switch {
			case a.Frame != b.Frame:
			case a == b:
				return !inCall
			case a.Block() == b.Block():
				return slices.Index(a.Block().Instrs, a.Instruction) < slices.Index(b.Block().Instrs, b.Instruction)
			default:
				return p.allLeadingTo(b.Block())[a.Block()] && !b.Block().Dominates(a.Block())
			}
		}
	}
	return false
}

// Conditions returns the branch conditions that decide whether a point is reached, in its own function and in its callers.
func (p *Program) Conditions(at Point) (conditions []Origin) {
	for ; at.Frame != nil; at = at.Frame.Site {
		for _, branch := range p.branchesTo(at.Block()) {
			conditions = append(conditions, Origin{at.Whole(branch.Cond), Point{branch, at.Frame}})
		}
	}
	return conditions
}

// branchesTo returns the branches that decide whether a block is reached: only one of their sides leads to it. A way that
// loops back through the branch does not count.
func (p *Program) branchesTo(target *ssa.BasicBlock) []*ssa.If {
	branches, known := p.branches[target]
	if known {
		return branches
	}
	all := p.allLeadingTo(target)
	for _, block := range target.Parent().Blocks {
		branch, ok := block.Instrs[len(block.Instrs)-1].(*ssa.If)
		if !ok || !all[block] || block == target {
			continue
		}
		leads := all
		if all[block.Succs[0]] && all[block.Succs[1]] {
			leads = leadingTo(target, block)
		}
		if leads[block.Succs[0]] != leads[block.Succs[1]] {
			branches = append(branches, branch)
		}
	}
	p.branches[target] = branches
	return branches
}

// InLoop reports whether a point can run again within its own frame.
func (p *Program) InLoop(at Point) bool {
	return slices.ContainsFunc(at.Block().Succs, func(next *ssa.BasicBlock) bool { return p.allLeadingTo(at.Block())[next] })
}

func (p *Program) allLeadingTo(target *ssa.BasicBlock) map[*ssa.BasicBlock]bool {
	if p.leading[target] == nil {
		p.leading[target] = leadingTo(target, nil)
	}
	return p.leading[target]
}

// leadingTo returns target and all the blocks from which it can be reached without passing through avoided.
func leadingTo(target, avoided *ssa.BasicBlock) map[*ssa.BasicBlock]bool {
	found := map[*ssa.BasicBlock]bool{target: true}
	for pending := []*ssa.BasicBlock{target}; len(pending) > 0; pending = pending[1:] {
		for _, before := range pending[0].Preds {
			if before != avoided && !found[before] {
				found[before], pending = true, append(pending, before)
			}
		}
	}
	return found
}

// Package effect works out what a statement does to the columns that it writes,
// as far as addition and comparison can tell.
package effect

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Sum is an expression as whole multiples of terms, plus a constant. A term is
// a column, a parameter, or anything else that the expression is made of.
type Sum struct {
	terms    map[string]int64
	constant int64
	// greatest or least has the arguments, if the whole sum is a call of that function.
	greatest, least []Sum
	// branches has the results, if the whole sum is a CASE or an IF.
	branches []branch
	// NullSafe is set if COALESCE stands in for a column that is NULL.
	NullSafe bool
}

// A branch is one result of a CASE or an IF. Each of its guards is at least 0 whenever the branch is chosen.
type branch struct {
	result Sum
	guards []Sum
}

// A when is one WHEN clause: a result, and the sums that are at least 0 if its
// condition holds. isSimple is set if the condition is one comparison.
type when struct {
	branch
	isSimple bool
}

// choose returns the result of a CASE. whole is the whole CASE as an unknown term.
func choose(whens []when, otherwise, whole Sum) Sum {
	// Each item has what is 0 or more in one of the ways in which all the conditions so far can have failed.
	failures := [][]Sum{nil}
	for _, w := range append(whens, when{branch: branch{result: otherwise}}) {
		var next [][]Sum
		for _, failed := range failures {
			whole.branches = append(whole.branches, branch{w.result, slices.Concat(failed, w.guards)})
			for _, guard := range w.guards {
				next = append(next, append(slices.Clip(failed), Constant(-1).Minus(guard)))
			}
		}
		if w.isSimple && len(next) > 0 && len(next) <= maxFailures {
			failures = next
		}
	}
	return whole
}

const maxFailures = 8

// Constant returns n as a sum.
func Constant(n int64) Sum { return Sum{constant: n} }

// Column returns the old value of one of the written table's columns.
func Column(name string) Sum { return term(strings.ToLower(name)) }

func term(name string) Sum { return Sum{terms: map[string]int64{name: 1}} }

func param(name string) Sum { return term("$" + name) }

// unknown returns a term for a node of a syntax tree, which equals no other.
func unknown(node any) Sum { return term(fmt.Sprintf("%p", node)) }

// column returns the term for a column. reference is the name or alias by which the statement refers to the written table.
func column(qualifier, name, reference string) Sum {
	if !isOwn(qualifier, reference) {
		name = qualifier + "." + name
	}
	return Column(name)
}

func isOwn(qualifier, reference string) bool {
	return qualifier == "" || strings.EqualFold(qualifier, reference)
}

// call returns a function's result. whole is the whole call as an unknown term.
func call(function string, args []Sum, whole Sum) Sum {
	switch function {
	case "greatest":
		whole.greatest = args
	case "least":
		whole.least = args
	case "coalesce", "ifnull":
		if len(args) == 2 && args[1].IsAtLeast(0) {
			args[0].NullSafe = true
			return args[0]
		}
	}
	return whole
}

// Minus returns s - other.
func (s Sum) Minus(other Sum) Sum { return s.plus(other, -1) }

func (s Sum) plus(other Sum, times int64) Sum {
	sum := Sum{terms: map[string]int64{}, constant: s.constant + times*other.constant, NullSafe: s.NullSafe || other.NullSafe}
	maps.Copy(sum.terms, s.terms)
	for name, n := range other.terms {
		if sum.terms[name] += times * n; sum.terms[name] == 0 {
			delete(sum.terms, name)
		}
	}
	if other.greatest == nil && other.least == nil && other.branches == nil {
		sum.takeChoices(s, func(part Sum) Sum { return part.plus(other, times) })
		return sum
	}
	sum.takeChoices(other, func(part Sum) Sum { return Sum{terms: s.terms, constant: s.constant}.plus(part, times) })
	if times < 0 { // x - LEAST(a, b) is GREATEST(x - a, x - b).
		sum.greatest, sum.least = sum.least, sum.greatest
	}
	return sum
}

// takeChoices moves an addition inside a GREATEST, a LEAST or a CASE.
func (s *Sum) takeChoices(from Sum, add func(Sum) Sum) {
	for _, part := range from.greatest {
		s.greatest = append(s.greatest, add(part))
	}
	for _, part := range from.least {
		s.least = append(s.least, add(part))
	}
	for _, b := range from.branches {
		s.branches = append(s.branches, branch{add(b.result), b.guards})
	}
}

// IsAtLeast reports whether s is a constant, and n or more.
func (s Sum) IsAtLeast(n int64) bool { return len(s.terms) == 0 && s.constant >= n }

// IsZero reports whether the sum is 0, or NULL, for every row.
func (s Sum) IsZero() bool { return len(s.terms) == 0 && s.constant == 0 }

// Reads reports whether a column of the written table is one of the terms.
func (s Sum) Reads(column string) bool { return s.terms[strings.ToLower(column)] != 0 }

// IsTerm reports whether s is a single term, with nothing added to it.
func (s Sum) IsTerm() bool { return len(s.terms) == 1 && s.constant == 0 }

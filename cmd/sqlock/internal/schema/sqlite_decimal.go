package schema

import (
	"slices"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// ComparedAsText returns a DecimalText column that some code orders as the text that it is, in which 9 comes after 10. Otherwise it returns nil.
func (t *Table) ComparedAsText(code []syntax.Token) *Column {
	for i := range code {
		c, before, after := t.decimalAt(code, i)
		if c != nil && !computes(before) && !computes(after) && !after.Is("AS") && (orders(before) || orders(after) || before.Is("BY")) {
			return c
		}
	}
	return nil
}

// ComputedAsFloat returns a DecimalText column that some code computes with, and does not round. Otherwise it returns nil.
func (t *Table) ComputedAsFloat(code []syntax.Token) *Column {
	rounds := slices.ContainsFunc(code, func(t syntax.Token) bool { return t.Is("printf") || t.Is("format") || t.Is("round") })
	for i := range code {
		if c, before, after := t.decimalAt(code, i); c != nil && !rounds && (computes(before) || computes(after)) {
			return c
		}
	}
	return nil
}

// decimalAt returns the DecimalText column in a place, and the tokens around it. Of <= and >=, before is the first mark.
func (t *Table) decimalAt(code []syntax.Token, i int) (_ *Column, before, after syntax.Token) {
	c := t.Column(code[i].Name())
	if c == nil || c.SQL != DecimalText {
		return nil, before, after
	}
	if i+1 < len(code) {
		after = code[i+1]
	}
	if i > 1 && code[i-1].Is(".") {
		i -= 2
	}
	if i > 1 && code[i-1].Is("=") && orders(code[i-2]) {
		i--
	}
	if i > 0 {
		before = code[i-1]
	}
	return c, before, after
}

func orders(t syntax.Token) bool   { return t.Is("<") || t.Is(">") || t.Is("BETWEEN") }
func computes(t syntax.Token) bool { return t.Is("+") || t.Is("-") || t.Is("*") || t.Is("/") }

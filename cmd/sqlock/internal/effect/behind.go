package effect

import (
	"cmp"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
)

// WithTablesBehind adds what each write of a view or a partition does to the tables behind it.
func WithTablesBehind(catalog *schema.Catalog, writes []Write) (all []Write) {
	for _, w := range writes {
		all = append(all, w.andBehind(catalog.Table(w.Schema, w.Table))...)
	}
	return all
}

func (w Write) andBehind(t *schema.Table) []Write {
	all := []Write{w}
	if t == nil {
		return all
	}
	rename := func(term string) string { return cmp.Or(strings.ToLower(t.NameBehind(term, 0)), term) }
	for _, behind := range t.Behind {
		through := Write{Schema: behind.Schema, Table: behind.Name, Inserts: w.Inserts, Updates: w.Updates, CopiesRows: w.CopiesRows}
		through.Guards = renameAll(w.Guards, rename)
		for _, a := range w.Set {
			if a.Column, a.To = t.NameBehind(a.Column, a.Index), a.To.renamed(rename); a.Column != "" {
				through.Set = append(through.Set, a)
			}
		}
		for _, name := range w.Pinned {
			through.Pinned = append(through.Pinned, t.NameBehind(name, 0))
		}
		all = append(all, through.andBehind(behind)...)
	}
	return all
}

func (s Sum) renamed(rename func(term string) string) Sum {
	sum := Sum{terms: map[string]int64{}, constant: s.constant, NullSafe: s.NullSafe}
	for term, times := range s.terms {
		sum.terms[rename(term)] += times
	}
	sum.greatest, sum.least = renameAll(s.greatest, rename), renameAll(s.least, rename)
	for _, b := range s.branches {
		sum.branches = append(sum.branches, branch{b.result.renamed(rename), renameAll(b.guards, rename)})
	}
	return sum
}

func renameAll(sums []Sum, rename func(term string) string) (renamed []Sum) {
	for _, s := range sums {
		renamed = append(renamed, s.renamed(rename))
	}
	return renamed
}

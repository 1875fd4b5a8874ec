package vet

import (
	"github.com/sqlock/sqlock/cmd/sqlock/internal/effect"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
)

// withTablesBehind adds what each write of a view or a partition does to the tables behind it.
func (c Checker) withTablesBehind(writes []effect.Write) (all []effect.Write) {
	for _, w := range writes {
		all = append(all, writesBehind(w, c.Catalog.Table(w.Schema, w.Table))...)
	}
	return all
}

func writesBehind(w effect.Write, t *schema.Table) []effect.Write {
	all := []effect.Write{w}
	if t == nil {
		return all
	}
	for _, behind := range t.Behind {
		through := w
		through.Schema, through.Table, through.Set, through.Pinned = behind.Schema, behind.Name, nil, nil
		for _, a := range w.Set {
			if a.Column = t.NameBehind(a.Column, a.Index); a.Column != "" {
				through.Set = append(through.Set, a)
			}
		}
		for _, name := range w.Pinned {
			through.Pinned = append(through.Pinned, t.NameBehind(name, 0))
		}
		all = append(all, writesBehind(through, behind)...)
	}
	return all
}

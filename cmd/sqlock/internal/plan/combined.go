package plan

import "slices"

// CombinedNames are the names of what a package has for combined transactions.
type CombinedNames struct{ Method, Tx, Keys string }

// nameCombined comes last, since these names give way to all others.
func (p *Package) nameCombined(taken map[string]bool) {
	if !slices.ContainsFunc(p.Repositories, func(r *Repository) bool { return r.Combine }) {
		return
	}
	free := func(scope, name, prefix string) string {
		for taken[scope+name] {
			name = prefix + name
		}
		taken[scope+name] = true
		return name
	}
	p.Combined = &CombinedNames{Method: free("Store.", "CombinedTx", "Run"), Tx: free("", "CombinedTx", "Store"), Keys: free("", "CombinedKeys", "Store")}
	for _, r := range p.Repositories {
		r.Names.CombinedRepository = r.derive(taken, "", "CombinedRepository")
	}
}

package plan

import (
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
)

// Names that the package, or its Store and Tx, have whatever the tables.
var (
	packageNames = []string{"Store", "Tx", "New", "Queries", "TxQueries"}
	memberNames  = []string{"Tx", "Queries", "SQL", "AfterCommit", "SetReceipt", "ExecContext", "PrepareContext", "QueryContext", "QueryRowContext"}
)

// Names are the package's names that derive from a model's.
type Names struct {
	Repository, TxRepository, Columns, InsertParams string
	// Key is empty unless the key has several columns.
	Key string
	// CombinedRepository is empty unless the package has a CombinedTx.
	CombinedRepository string
}

// claimNames gives each repository its names and its file, and returns all that are taken.
// Models keep sqlc's names, so only two models that share one are an error.
func (p *Package) claimNames() (taken map[string]bool, _ error) {
	owners := map[string]*Repository{}
	taken = map[string]bool{}
	for _, name := range packageNames {
		taken[name] = true
	}
	for _, r := range p.Repositories {
		for _, name := range []string{r.Model, "Store." + r.Member} {
			if other := owners[name]; other != nil {
				return nil, problem.At(r.position, "%s and %s both need the Go name %s", other.Name, r.Name, name).
					Fix("give one of them another with sqlc's rename setting")
			}
			owners[name], taken[name] = r, true
		}
	}
	files := map[string]bool{}
	for _, r := range p.Repositories {
		r.deriveNames(taken)
		// The suffix keeps a table's name from acting as a build constraint.
		base := strings.Trim(strings.ToLower(r.Member), "_")
		r.File = base + "_table.go"
		for n := 2; files[r.File]; n++ {
			r.File = base + strconv.Itoa(n) + "_table.go"
		}
		files[r.File] = true
	}
	return taken, nil
}

// derive puts Table after the model in a name that is taken, as ProjectRepository
// is by a row of project_repositories.
func (r *Repository) derive(taken map[string]bool, prefix, suffix string) string {
	for taken[prefix+r.Model+suffix] {
		suffix = "Table" + suffix
	}
	taken[prefix+r.Model+suffix] = true
	return prefix + r.Model + suffix
}

func (r *Repository) deriveNames(taken map[string]bool) {
	derive := func(prefix, suffix string) string { return r.derive(taken, prefix, suffix) }
	r.Names = Names{Repository: derive("", "Repository"), TxRepository: derive("", "TxRepository"), Columns: derive("", "Columns"), InsertParams: derive("Insert", "Params")}
	if len(r.Key) > 1 {
		r.Names.Key = derive("", "Key")
	}
	for i, claim := range r.Claims {
		if len(claim.Params) > 0 {
			r.Claims[i].ParamsType = derive(claim.Name, "Params")
		}
	}
}

// pgxMemberNames are the methods that a Tx also has under `driver: pgx`.
var pgxMemberNames = []string{"Exec", "Query", "QueryRow", "SendBatch", "CopyFrom", "PGX"}

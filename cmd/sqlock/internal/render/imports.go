package render

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/sqlc"
)

const runtimeModule = "github.com/sqlock/sqlock"

// fixedImports are the packages that templates name directly.
var fixedImports = map[string]string{
	"context":     "context",
	"sql":         "database/sql",
	"pq":          "github.com/lib/pq",
	"pgconn":      "github.com/jackc/pgx/v5/pgconn",
	"pgxtx":       runtimeModule + "/pgxtx",
	"optlock":     runtimeModule + "/optlock",
	"pessimistic": runtimeModule + "/pessimistic",
	"retry":       runtimeModule + "/retry",
	"support":     runtimeModule + "/support",
}

// imports has the names that one file gives to packages, by path.
type imports map[string]string

// use imports some of the fixed packages.
func (i imports) use(names ...string) string {
	for _, name := range names {
		i[fixedImports[name]] = name
	}
	return ""
}

// qualify imports a package, under another name if its own is taken.
func (i imports) qualify(pkg sqlc.Import) string {
	if name := i[pkg.Path]; name != "" {
		return name
	}
	taken := func(name string) bool {
		fixed := fixedImports[name]
		return fixed != "" && fixed != pkg.Path || strings.HasSuffix(name, "Table") || slices.Contains(slices.Collect(maps.Values(i)), name)
	}
	name := pkg.Name
	for n := 2; taken(name); n++ {
		name = pkg.Name + strconv.Itoa(n)
	}
	i[pkg.Path] = name
	return name
}

func (i imports) String() string {
	var standard, others string
	for _, imported := range slices.Sorted(maps.Keys(i)) {
		line := strconv.Quote(imported) + "\n"
		if i[imported] != path.Base(imported) {
			line = i[imported] + " " + line
		}
		if first, _, _ := strings.Cut(imported, "/"); strings.Contains(first, ".") {
			others += line
		} else {
			standard += line
		}
	}
	return fmt.Sprintf("import (\n%s\n%s)\n", standard, others)
}

package release

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// safeVersions has, for each driver and each module that one needs, a version with no known vulnerability.
var safeVersions = map[string][]int{
	"github.com/go-sql-driver/mysql": {1, 11, 0},
	"github.com/jackc/pgx/v5":        {5, 13, 0},
	"github.com/jmoiron/sqlx":        {1, 4, 0},
	"github.com/lib/pq":              {1, 12, 3},
	"filippo.io/edwards25519":        {1, 2, 0},
	"golang.org/x/text":              {0, 44, 0},
}

// The go command keeps the version that sqlock asks for when the program later imports the driver.
func TestAModuleThatAddsSqlockBeforeItsDriverGetsNoKnownVulnerability(t *testing.T) {
	const library = "github.com/sqlock/sqlock"
	project := t.TempDir()
	sums, err := os.ReadFile(filepath.Join(root(t), "go.sum"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(project, "go.sum"), sums, 0o600))
	run(t, project, nil, "go", "mod", "init", "example.com/app")
	run(t, project, nil, "go", "mod", "edit", "-require", library+"@v0.0.0", "-replace", library+"="+root(t))

	for module, safe := range safeVersions {
		list := command(t, project, []string{"GOWORK=off"}, "go", "list", "-mod=mod", "-m", "-f", "{{.Version}}", module)
		printed, err := list.Output()
		require.NoError(t, err, module)
		got := make([]int, 3)
		_, err = fmt.Sscanf(string(printed), "v%d.%d.%d", &got[0], &got[1], &got[2])
		require.NoError(t, err, module)
		require.GreaterOrEqual(t, slices.Compare(got, safe), 0, "%s is at %s", module, printed)
	}
}

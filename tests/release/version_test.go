package release

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	versionName     = regexp.MustCompile(`support\.RunSqlockGenerateToMatchVersion\d+`)
	versionMentions = regexp.MustCompile(`var _ ` + versionName.String() + `|, ` + versionName.String() + `\{\}`)
)

func TestCodeFromAnotherVersionOfTheGeneratorFailsFirstWithTheRemedy(t *testing.T) {
	for name, rewrite := range map[string]func(code string) string{
		"a version with another number and other types": func(code string) string {
			code = versionName.ReplaceAllString(code, "${0}0")
			return strings.ReplaceAll(code, "Type: support.", "Kind: support.")
		},
		"a version that has no number": func(code string) string { return versionMentions.ReplaceAllString(code, "") },
	} {
		t.Run(name, func(t *testing.T) {
			project := regenerated(t, "tests/frozen/second")
			files, err := filepath.Glob(filepath.Join(project, "gen/club/*.go"))
			require.NoError(t, err)
			for _, file := range files {
				code, err := os.ReadFile(file)
				require.NoError(t, err)
				require.NoError(t, os.WriteFile(file, []byte(rewrite(string(code))), 0o600))
			}
			printed, err := command(t, project, inWorkspace(t, project), "go", "build", "./gen/club").CombinedOutput()
			require.Error(t, err)
			faults := regexp.MustCompile(`(?m)^\S+\.go:\d+`).Split(string(printed), 3)
			require.Greater(t, len(faults), 1, "%s", printed)
			require.Contains(t, faults[1], "RunSqlockGenerate", "%s", printed)
		})
	}
}

package release

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func readAll(t *testing.T, patterns ...string) map[string]string {
	files := map[string]string{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(root(t), pattern))
		require.NoError(t, err)
		require.NotEmpty(t, paths, pattern)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			files[path] = string(text)
		}
	}
	return files
}

func manual(t *testing.T) map[string]string {
	return readAll(t, "*.md", "docs/*.md", "docs/recipes/*.md")
}

var goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")

func squeeze(code string) string { return strings.Join(strings.Fields(code), " ") }

// Paragraphs are matched one by one, so that a test can check errors between them.
func TestTheManualsCodeIsInATestThatRuns(t *testing.T) {
	tested := ""
	for _, code := range readAll(t, "examples/*/*_test.go", "examples/recipes/*.go", "tests/cluster/manual_test.go", "tests/release/readme_test.go", "otelsqlock/*_test.go") {
		tested += squeeze(code)
	}
	for page, text := range manual(t) {
		if strings.HasSuffix(page, tutorialPage) {
			continue // A test runs the page itself.
		}
		for _, block := range goBlock.FindAllStringSubmatch(text, -1) {
			for paragraph := range strings.SplitSeq(block[1], "\n\n") {
				if !strings.Contains(tested, squeeze(paragraph)) {
					t.Errorf("%s has code that no test has:\n%s", page, paragraph)
				}
			}
		}
	}
}

func TestTheRecipesSettingsAreThoseThatTheirTestsUse(t *testing.T) {
	for _, settings := range readAll(t, "examples/recipes/sqlc.yaml") {
		for page, text := range readAll(t, "docs/recipes/*.md") {
			for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(text, -1) {
				require.Contains(t, squeeze(settings), squeeze(block[1]), page)
			}
		}
	}
}

func TestTheManualNamesOnlyPagesAndTestsThatExist(t *testing.T) {
	tests, pages := "", manual(t)
	for _, code := range readAll(t, "tests/*/*_test.go") {
		tests += code
	}
	for page, text := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(goBlock.ReplaceAllString(text, ""), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			_, err := os.Stat(target)
			require.NoError(t, err, page)
			if heading := "(?im)^#+ " + strings.ReplaceAll(link[2], "-", ".") + "$"; link[2] != "" && !regexp.MustCompile(heading).MatchString(pages[target]) {
				t.Errorf("%s links to a heading that is missing: %s", page, link[0])
			}
		}
		for _, name := range regexp.MustCompile("`(Test\\w+)").FindAllStringSubmatch(text, -1) {
			require.True(t, strings.Contains(tests, "func "+name[1]), "%s names %s", page, name[1])
		}
	}
}

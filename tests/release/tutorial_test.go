package release

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/tests/harness"
)

const tutorialPage = "docs/tutorial.md"

var (
	// step matches a block of the page, with the text before it.
	step = regexp.MustCompile("(?s)(.*?)```(\\w+)\n(.*?)```")
	// fileName matches the last file that a text names.
	fileName = regexp.MustCompile("(?s).*`(\\w+\\.(?:go|sql|yaml))`")
	duration = regexp.MustCompile(`took \d+ ms|\d+\.\d+s\b`)
	number   = regexp.MustCompile(`\d+`)
	blank    = regexp.MustCompile(`(?m) +$`)
	download = regexp.MustCompile(`(?m)^go: downloading .*\n`)
)

// A reader follows the tutorial in a folder of its own.
type reader struct {
	*testing.T
	dir, generator string
	env            []string
}

func TestTheTutorialGivesTheOutputThatItShows(t *testing.T) {
	database, err := harness.Server(t, sqlock.PostgreSQL).Create(t.Context())
	require.NoError(t, err)
	defer func() { require.NoError(t, database.Drop()) }()
	r := reader{T: t, dir: t.TempDir(), generator: harness.Generator(t), env: []string{"DATABASE_URL=" + database.DSN, "GOFLAGS=-buildvcs=false"}}
	// A workspace stands in for `go mod tidy`, so that the service uses this checkout.
	r.write("go.work", fmt.Sprintf("go %s\nuse (\n.\n%q\n%q\n)\n", strings.TrimPrefix(runtime.Version(), "go"), root(t), root(t)+"/examples"))

	file, runs := "", 0
	for _, parts := range step.FindAllStringSubmatch(manual(t)[filepath.Join(root(t), tutorialPage)], -1) {
		if named := fileName.FindStringSubmatch(parts[1]); named != nil {
			file = named[1]
		}
		switch language, block := parts[2], parts[3]; language {
		case "console":
			r.runAll(block, runs == 0)
			runs++
		case "diff":
			r.patch(file, block)
		default:
			r.write(file, block)
		}
	}
	require.Equal(t, 7, runs)
}

func (r reader) write(name, text string) {
	require.NoError(r, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600))
}

func (r reader) patch(name, diff string) {
	var before, after string
	for line := range strings.Lines(diff) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	text, err := os.ReadFile(filepath.Join(r.dir, name))
	require.NoError(r, err)
	require.Equal(r, 1, strings.Count(string(text), "\n"+before), "%s should have this once:\n%s", name, before)
	r.write(name, strings.Replace(string(text), "\n"+before, "\n"+after, 1))
}

// runAll compares what each command prints with the lines under it. The figures of a race are left out.
func (r reader) runAll(session string, races bool) {
	varying := duration
	if races {
		varying = number
	}
	for _, part := range strings.Split("\n"+session, "\n$ ")[1:] {
		line, want, _ := strings.Cut(part, "\n")
		if line == "go mod tidy" {
			continue
		}
		words := strings.Fields(line)
		if words[0] == "sqlock" {
			words[0] = r.generator
		}
		printed, err := command(r.T, r.dir, r.env, words[0], words[1:]...).CombinedOutput()
		require.Equal(r, strings.Contains(want, "possible races") || strings.Contains(want, "--- FAIL"), err != nil, "%s: %v\n%s", line, err, printed)
		if printed = blank.ReplaceAll(download.ReplaceAll(printed, nil), nil); !strings.HasPrefix(line, "go mod") {
			r.Logf("$ %s\n%s", line, printed)
			require.Equal(r, varying.ReplaceAllString(strings.TrimSpace(want), "?"), varying.ReplaceAllString(strings.TrimSpace(string(printed)), "?"), line)
		}
	}
}

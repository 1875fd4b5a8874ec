package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	sqlccli "github.com/sqlc-dev/sqlc/pkg/cli"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

var update = flag.Bool("update", false, "rewrite the expected files in the scripts")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"sqlock": main,
		"sqlc":   func() { os.Exit(sqlccli.Run(os.Args[1:])) },
	})
}

func TestScripts(t *testing.T) {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	goSettings := []string{"GOCACHE", "GOMODCACHE", "GOPROXY", "GOSUMDB", "GOTOOLCHAIN"}
	values, err := exec.Command("go", append([]string{"env"}, goSettings...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	laterGo := os.Getenv("SQLOCK_TEST_LATER_GO")
	testscript.Run(t, testscript.Params{
		Dir:           "testdata/script",
		UpdateScripts: *update,
		Condition: func(name string) (bool, error) {
			if name != "later-go" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return laterGo != "", nil
		},
		Setup: func(env *testscript.Env) error {
			for i, value := range strings.Split(string(values), "\n")[:len(goSettings)] {
				env.Setenv(goSettings[i], value)
			}
			env.Setenv("LATER_GO", laterGo)
			env.Setenv("LATER_VERSION", strings.TrimPrefix(laterGo, "go"))
			env.Setenv("GOFLAGS", "-buildvcs=false")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			// The workspace gives the project sqlock's runtime and the packages that sqlc imports.
			work := fmt.Sprintf("go 1.26.0\nuse (\n.\n%q\n%q\n%q\n%q\n)\n", root, root+"/gen", root+"/examples", root+"/tests")
			if err := os.WriteFile(filepath.Join(env.WorkDir, "go.work"), []byte(work), 0o600); err != nil {
				return err
			}
			return os.WriteFile(filepath.Join(env.WorkDir, "go.mod"), []byte("module example.com/app\ngo 1.26.0\n"), 0o600)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"digest": digest, "edit": edit, "findings": findings, "save": save},
	})
}

// digest prints a hash of each file in the folders, to compare two states of a project.
func digest(ts *testscript.TestScript, _ bool, folders []string) {
	for _, folder := range folders {
		ts.Check(filepath.WalkDir(ts.MkAbs(folder), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				_, err = fmt.Fprintf(ts.Stdout(), "%x %s\n", sha256.Sum256([]byte(ts.ReadFile(path))), path)
			}
			return err
		}))
	}
}

// edit FROM TO OLD NEW copies a file with some text replaced.
func edit(ts *testscript.TestScript, _ bool, args []string) {
	unescape := strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\BOM`, "\uFEFF", `\NBSP`, "\u00a0", `\NUL`, "\x00").Replace
	text, old := ts.ReadFile(args[0]), unescape(args[2])
	if !strings.Contains(text, old) {
		ts.Fatalf("%s does not contain %q", args[0], old)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(strings.ReplaceAll(text, old, unescape(args[3]))), 0o600))
}

// save ENCODING FILE... rewrites files as programs on Windows do, with a byte order mark and CRLF.
func save(ts *testscript.TestScript, _ bool, args []string) {
	encodings := map[string]encoding.Encoding{
		"utf-8":    unicode.UTF8BOM,
		"utf-16le": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"utf-16be": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	}
	for _, path := range args[1:] {
		text, err := encodings[args[0]].NewEncoder().String(strings.ReplaceAll(ts.ReadFile(path), "\n", "\r\n"))
		ts.Check(err)
		ts.Check(os.WriteFile(ts.MkAbs(path), []byte(text), 0o600))
	}
}

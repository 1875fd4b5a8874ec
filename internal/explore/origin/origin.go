// Package origin finds the lines of users' code that a goroutine is in.
package origin

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
)

// A Goroutine is the runtime's number for one.
type Goroutine string

// Lines are places such as "pay.go:21", from the innermost call outwards.
type Lines []string

// Current returns the calling goroutine. It is slow on a deep stack.
func Current() Goroutine {
	heading := make([]byte, 64)
	return Goroutine(strings.Fields(string(heading[:runtime.Stack(heading, false)]))[1])
}

// linesAt has the Lines for each program counter that Here has met.
var linesAt sync.Map

// Here returns the calling goroutine's lines.
func Here() (lines Lines) {
	var counters [128]uintptr
	for _, counter := range counters[:runtime.Callers(2, counters[:])] {
		known, found := linesAt.Load(counter)
		if !found {
			frame, _ := runtime.CallersFrames([]uintptr{counter}).Next()
			known = Lines(nil).with(frame.File, strconv.Itoa(frame.Line))
			linesAt.Store(counter, known)
		}
		lines = append(lines, known.(Lines)...)
	}
	return lines
}

func (l Lines) with(file, number string) Lines {
	if name := usersName(file); name != "" {
		return append(l, name+":"+number)
	}
	return l
}

// Lines stops the program for a moment, to look at another goroutine.
func (g Goroutine) Lines() Lines {
	for stack := range strings.SplitSeq(allStacks(), "\n\n") {
		if strings.HasPrefix(stack, "goroutine "+string(g)+" ") {
			return parse(stack)
		}
	}
	return nil
}

func (l Lines) String() string {
	if len(l) == 0 {
		return "an unknown line"
	}
	return strings.Join(l, " < ")
}

func allStacks() string {
	for size := 256 << 10; ; size *= 4 {
		buffer := make([]byte, size)
		if n := runtime.Stack(buffer, true); n < size {
			return string(buffer[:n])
		}
	}
}

// parse reads the indented lines of a stack, which have the place of each call.
func parse(stack string) (lines Lines) {
	stack, _, _ = strings.Cut(stack, "\ncreated by ")
	for line := range strings.Lines(stack) {
		place, isPlace := strings.CutPrefix(strings.TrimRight(line, "\n"), "\t")
		if offset := strings.LastIndex(place, " +0x"); offset >= 0 {
			place = place[:offset]
		}
		if colon := strings.LastIndex(place, ":"); isPlace && colon > 0 {
			lines = lines.with(place[:colon], place[colon+1:])
		}
	}
	return lines
}

var names sync.Map

// usersName returns a file's path from the working directory. It is empty for a library or for generated code.
func usersName(file string) string {
	if name, known := names.Load(file); known {
		return name.(string)
	}
	name := ""
	if !isLibrary(file) && !isGenerated(file) {
		name = file
		if dir, err := os.Getwd(); err == nil {
			if relative, err := filepath.Rel(dir, file); err == nil {
				name = relative
			}
		}
	}
	names.Store(file, name)
	return name
}

// rootOf returns the folder that is so many levels above a function's file.
func rootOf(function func(), levels int) string {
	entry := reflect.ValueOf(function).Pointer()
	file, _ := runtime.FuncForPC(entry).FileLine(entry)
	for range levels {
		file = path.Dir(file)
	}
	return file + "/"
}

var standardRoot, sqlockRoot = rootOf(runtime.GC, 2), rootOf(func() {}, 4)

func isLibrary(file string) bool {
	if within, isSqlock := strings.CutPrefix(file, sqlockRoot); isSqlock {
		return !strings.HasSuffix(within, "_test.go") && !strings.HasPrefix(within, "examples/") && !strings.HasPrefix(within, "tests/")
	}
	// With -trimpath, a file begins with its package's path. Only that of the standard library, or of the main module, has no dot.
	if first, _, _ := strings.Cut(file, "/"); standardRoot == "./" && !strings.Contains(first, ".") {
		built, ok := debug.ReadBuildInfo()
		return !ok || !strings.HasPrefix(file, built.Main.Path+"/")
	}
	return strings.HasPrefix(file, standardRoot) || strings.Contains(file, "@v") || strings.Contains(file, "/vendor/") || file == "_testmain.go"
}

func isGenerated(file string) bool {
	heading, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.PackageClauseOnly|parser.ParseComments)
	return strings.HasSuffix(file, ".sql.go") || err == nil && ast.IsGenerated(heading)
}

package check

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/astutil"
	"golang.org/x/tools/go/ssa"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/flow"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
)

type kind string

const (
	lostUpdate             kind = "lost-update"
	checkThenWrite         kind = "check-then-write"
	lockWithoutTransaction kind = "lock-without-transaction"
	escapesTransaction     kind = "escapes-transaction"
	repeatedEffect         kind = "repeated-effect"
)

// A Location is a place in a Go file. The file's path is relative to the working directory.
type Location struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

func (l Location) String() string { return fmt.Sprintf("%s:%d:%d", l.File, l.Line, l.Column) }

// A Finding is one race. Users' programs read its JSON.
type Finding struct {
	Location
	Kind    kind   `json:"kind"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
	// Read is the read that the write depends on. Only lost-update and check-then-write have one.
	Read *Location `json:"read,omitempty"`

	pos token.Pos
}

func (f Finding) String() string {
	return fmt.Sprintf("%s: %s: %s\n\t%s", f.Location, f.Kind, f.Message, f.Remedy)
}

func compareFindings(a, b Finding) int {
	return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Kind, b.Kind))
}

func (p *packageChecker) report(at flow.Point, kind kind, remedy, format string, args ...any) {
	p.findings = append(p.findings, p.newFinding(at, kind, remedy, fmt.Sprintf(format, args...)))
}

func (p *packageChecker) newFinding(at flow.Point, kind kind, remedy, message string) Finding {
	return Finding{Location: p.locate(at), Kind: kind, Message: message, Remedy: remedy, pos: p.posOf(at)}
}

func (p *packageChecker) locate(at flow.Point) Location {
	position := p.pass.Fset.Position(p.posOf(at))
	return Location{problem.Path(position.Filename), position.Line, position.Column}
}

// posOf returns the position to report for an instruction. SSA places a call at its opening parenthesis, so posOf looks up
// where the call begins. An instruction that has no place in the text gets the position of the call that led to it.
func (p *packageChecker) posOf(at flow.Point) token.Pos {
	for !at.Pos().IsValid() && at.Frame.Site.Frame != nil {
		at = at.Frame.Site
	}
	pos := at.Pos()
	if _, isCall := at.Instruction.(*ssa.Call); !isCall || p.fileAt(pos) == nil {
		return pos
	}
	path, _ := astutil.PathEnclosingInterval(p.fileAt(pos), pos, pos+1)
	if call, ok := path[0].(*ast.CallExpr); ok {
		return call.Pos()
	}
	return pos
}

func (p *packageChecker) fileAt(pos token.Pos) *ast.File {
	for _, file := range p.pass.Files {
		if file.FileStart <= pos && pos < file.FileEnd {
			return file
		}
	}
	return nil
}

const ignoreDirective = "sqlock:ignore"

// unsilenced returns the findings that no ignore comment silences. A comment that gives no reason silences nothing.
func (p *packageChecker) unsilenced() (left []Finding) {
	for _, f := range p.findings {
		reason, commented := p.reasonToIgnore(f)
		if commented && reason == "" {
			f.Remedy += "; or give //" + ignoreDirective + " a reason"
		}
		if reason == "" {
			left = append(left, f)
		}
	}
	return left
}

func (p *packageChecker) reasonToIgnore(f Finding) (reason string, commented bool) {
	file := p.fileAt(f.pos)
	if file == nil {
		return "", false
	}
	for _, group := range file.Comments {
		for _, comment := range group.List {
			words := strings.Fields(strings.TrimPrefix(comment.Text, "//"))
			if len(words) == 0 || !strings.EqualFold(words[0], ignoreDirective) {
				continue
			}
			// A comment that silences its own line does not also silence the next.
			line := p.pass.Fset.Position(comment.Pos()).Line
			if line == f.Line || line == f.Line-1 && !slices.ContainsFunc(p.findings, func(other Finding) bool { return other.File == f.File && other.Line == line }) {
				reason, commented = reason+strings.Join(words[1:], " "), true
			}
		}
	}
	return reason, commented
}

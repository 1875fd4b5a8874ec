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
	checkThenInsert        kind = "check-then-insert"
	checkThenDelete        kind = "check-then-delete"
	uncheckedWrite         kind = "unchecked-write"
	lockOrder              kind = "lock-order"
	skipsVersion           kind = "skips-version"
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
	// Read is the read that the write depends on, if there is one.
	Read *Location `json:"read,omitempty"`
	// Calls leads from the function that holds the race to the statement.
	Calls []Call `json:"calls"`
}

// A Call is one step on the way to a statement.
type Call struct {
	Location
	// Function is the one that makes the call.
	Function string `json:"function"`

	pos token.Pos
}

func (f Finding) String() string {
	text := fmt.Sprintf("%s: %s: %s\n", f.Location, f.Kind, f.Message)
	if len(f.Calls) > 1 {
		steps := make([]string, len(f.Calls))
		for i, call := range f.Calls {
			steps[i] = fmt.Sprintf("%s (%s:%d)", call.Function, call.File, call.Line)
		}
		text += "\tin " + strings.Join(steps, " > ") + "\n"
	}
	return text + "\t" + f.Remedy
}

func compareFindings(a, b Finding) int {
	return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Calls[0].File, b.Calls[0].File), cmp.Compare(a.Calls[0].Line, b.Calls[0].Line))
}

// A suspect is a finding that may yet be dropped.
type suspect struct {
	// Finding has no Calls if it lies outside the packages that are checked.
	Finding
	// holds, unless it is nil, says whether it is a race, once all requests are known.
	holds func() bool
}

// report records a finding about the statement at a point. holder is the frame of the function that has to be mended.
func (p *programChecker) report(at flow.Point, holder *flow.Frame, kind kind, remedy, format string, args ...any) {
	p.suspects = append(p.suspects, p.suspect(at, holder, kind, remedy, fmt.Sprintf(format, args...)))
}

// reportRace is report for a write that rests on a read. format takes the names of both.
func (p *programChecker) reportRace(w *access, read reading, kind kind, remedy, format string) {
	p.suspects = append(p.suspects, p.suspectRace(w, read, kind, remedy, format))
}

func (p *programChecker) suspectRace(w *access, read reading, kind kind, remedy, format string) suspect {
	if p.onlyOnSQLite(read.table()) { // Any transaction has the write lock.
		remedy = strings.NewReplacer("with FOR UPDATE, in", "in", "with FOR UPDATE in", "in").Replace(remedy)
	}
	at := p.locate(read.at)
	s := p.suspect(w.at, read.at.Frame.Common(w.at.Frame), kind, remedy, fmt.Sprintf(format+" (the read is %s, at %s)", w.name, read.subject(), read.name, at))
	s.Read = &at
	return s
}

// suspect places a finding at the last call before the way to its statement leaves the holder's package.
func (p *programChecker) suspect(at flow.Point, holder *flow.Frame, kind kind, remedy, message string) suspect {
	s := suspect{Finding: Finding{Kind: kind, Message: message, Remedy: remedy}}
	var home *ssa.Package
	for _, call := range at.Chain(holder) {
		function := call.Frame.Func
		if function.Pkg == nil { // A method value's wrapper.
			continue
		}
		s.Calls = append(s.Calls, Call{p.locate(call), nameOf(function), p.posOf(call)})
		if home = cmp.Or(home, function.Pkg); function.Pkg == home {
			s.Location = p.locate(call)
		}
	}
	if home == nil || !p.named[home.Pkg] {
		s.Calls = nil
	}
	return s
}

// nameOf returns a name such as Service.Pay. A function literal has that of the function around it.
func nameOf(function *ssa.Function) string {
	for function.Parent() != nil {
		function = function.Parent()
	}
	if receiver := function.Signature.Recv(); receiver != nil {
		return typeName(receiver.Type()) + "." + function.Name()
	}
	return function.Name()
}

func (p *programChecker) locate(at flow.Point) Location {
	position := p.positions.Position(p.posOf(at))
	return Location{problem.Path(position.Filename), position.Line, position.Column}
}

// posOf returns the position to report for an instruction. SSA places a call at its opening parenthesis, so posOf looks up
// where the call begins. An instruction that has no place in the text gets the position of the call that led to it.
func (p *programChecker) posOf(at flow.Point) token.Pos {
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

func (p *programChecker) fileAt(pos token.Pos) *ast.File {
	return p.files[p.positions.File(pos)]
}

const ignoreDirective = "sqlock:ignore"

// findings returns the suspects that hold, and that no ignore comment silences. A comment that gives no reason silences nothing.
func (p *programChecker) findings() []Finding {
	held := slices.DeleteFunc(p.suspects, func(s suspect) bool { return s.Calls == nil || s.holds != nil && !s.holds() })
	hasFinding := map[Location]bool{}
	for _, s := range held {
		for _, call := range s.Calls {
			hasFinding[Location{File: call.File, Line: call.Line}] = true
		}
	}
	left := []Finding{}
	for _, s := range held {
		var reason string
		var commented bool
		for _, call := range s.Calls {
			// A comment that silences its own line does not also silence the next.
			more, found := p.reasonToIgnore(call, !hasFinding[Location{File: call.File, Line: call.Line - 1}])
			reason, commented = reason+more, commented || found
		}
		if commented && reason == "" {
			s.Remedy += "; or give //" + ignoreDirective + " a reason"
		}
		if reason == "" {
			left = append(left, s.Finding)
		}
	}
	return left
}

func (p *programChecker) reasonToIgnore(call Call, orLineBefore bool) (reason string, commented bool) {
	file := p.fileAt(call.pos)
	if file == nil {
		return "", false
	}
	for _, group := range file.Comments {
		for _, comment := range group.List {
			words := strings.Fields(strings.TrimPrefix(comment.Text, "//"))
			if len(words) == 0 || !strings.EqualFold(words[0], ignoreDirective) {
				continue
			}
			if line := p.positions.Position(comment.Pos()).Line; line == call.Line || orLineBefore && line == call.Line-1 {
				reason, commented = reason+strings.Join(words[1:], " "), true
			}
		}
	}
	return reason, commented
}

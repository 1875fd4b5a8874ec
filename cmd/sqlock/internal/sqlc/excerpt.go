package sqlc

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// An excerpt is a scratch copy of one of the user's files, since sqlc reads only plain UTF-8. That of a schema
// file lacks the data, and even their line ends, since sqlc keeps a string for each line.
type excerpt struct {
	original string
	gaps     []gap
}

// A gap is the lines that are missing after one of an excerpt's.
type gap struct{ after, lines int }

// position returns where a line of the excerpt is in the original.
func (e *excerpt) position(line int) problem.Position {
	at := problem.Position{File: e.original, Line: line}
	for _, gap := range e.gaps {
		if gap.after < line {
			at.Line += gap.lines
		}
	}
	return at
}

// withExcerpts returns a unit that has an excerpt in place of each file.
func (b *build) withExcerpts(unit *Unit) (*Unit, error) {
	lean := *unit
	lean.Schema, lean.Queries = nil, nil
	for _, path := range unit.Schema {
		e, text, err := withoutData(unit.Entry.Engine, path)
		if err == nil {
			path, err = b.addExcerpt(e, text)
		}
		if err != nil {
			return nil, err
		}
		lean.Schema, b.schemaSize = append(lean.Schema, path), b.schemaSize+len(text)
	}
	for _, path := range unit.Queries {
		e, text, err := whole(path)
		if err == nil {
			path, err = b.addExcerpt(e, text)
		}
		if err != nil {
			return nil, err
		}
		lean.Queries = append(lean.Queries, path)
	}
	return &lean, nil
}

// addExcerpt keeps the file's name, after which sqlc names its output.
func (b *build) addExcerpt(e *excerpt, text string) (path string, _ error) {
	path = filepath.Join(b.dir, "sql", strconv.Itoa(len(b.excerpts)), filepath.Base(e.original))
	b.excerpts[path] = e
	return path, writeFile(path, text)
}

func whole(path string) (_ *excerpt, text string, _ error) {
	data, err := source.ReadText(path)
	return &excerpt{original: path}, string(data), err
}

func withoutData(engine syntax.Engine, path string) (_ *excerpt, text string, _ error) {
	file, err := source.ReadMigration(path)
	if err != nil {
		return nil, "", err
	}
	data := engine.Data(file)
	if len(data) == 0 {
		return whole(path)
	}
	e, text := cut(file, data)
	return e, text, nil
}

func cut(file *source.File, data []syntax.Span) (_ *excerpt, text string) {
	e := &excerpt{original: file.Path}
	var kept strings.Builder
	at, line := 0, 1
	for _, span := range data {
		kept.WriteString(file.Text[at:span.Start])
		line += strings.Count(file.Text[at:span.Start], "\n")
		if lines := strings.Count(file.Text[span.Start:span.End], "\n"); lines > 0 {
			kept.WriteByte('\n')
			e.gaps, line = append(e.gaps, gap{line, lines - 1}), line+1
		}
		at = span.End
	}
	kept.WriteString(file.Text[at:])
	return e, kept.String()
}

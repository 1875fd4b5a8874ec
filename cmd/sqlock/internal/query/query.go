// Package query reads the named queries of a query file, and their annotations.
package query

import (
	"slices"
	"strings"
	"unicode"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// The annotations.
const (
	ForUpdate = "for_update"
	ForShare  = "for_share"
	Versioned = "versioned"
	Portable  = "portable"
	// These silence a finding of `sqlock vet`, which would stop `sqlock generate`.
	IgnoreVersion    = "ignore_version"
	IgnoreBounds     = "ignore_bounds"
	IgnoreReusedKeys = "ignore_reused_keys"
)

var annotations = []string{ForUpdate, ForShare, Versioned, Portable, IgnoreVersion, IgnoreBounds, IgnoreReusedKeys}

// A Query is one named statement of a query file.
type Query struct {
	File *source.File
	// At is where the first annotation stands.
	At            problem.Position
	Name, Command string
	Annotations   []string
	// Comments are the lines between the name and the SQL, less the annotations.
	Comments []string
	// Code has the SQL's tokens, without comments.
	Code []syntax.Token
	// inner has the annotations and names that stand within the SQL.
	inner []syntax.Token
}

// Start is the offset of the SQL's first token.
func (q *Query) Start() int { return q.Code[0].Start }

// End is the offset just past the SQL's last token.
func (q *Query) End() int { return q.Code[len(q.Code)-1].End }

// Has reports whether the query has an annotation.
func (q *Query) Has(annotation string) bool { return slices.Contains(q.Annotations, annotation) }

// Refuse begins the error for an annotation that does not fit the query. The caller adds the remedy with Fix.
func (q *Query) Refuse(annotation, cause string, args ...any) problem.Cause {
	return problem.At(q.At, "%s cannot be %s: "+cause, append([]any{q.Name, annotation}, args...)...)
}

// Read splits a file at its semicolons, as sqlc does.
func Read(engine syntax.Engine, file *source.File) (queries []*Query, errs []error) {
	tokens, err := engine.Tokens(file)
	if err != nil {
		return nil, []error{err}
	}
	for previousLine := 0; len(tokens) > 0; {
		length := slices.IndexFunc(tokens, func(t syntax.Token) bool { return t.Is(";") })
		if length < 0 {
			length = len(tokens)
		}
		switch q, err := readQuery(file, tokens[:length], previousLine); {
		case err != nil:
			errs = append(errs, err)
		case q.Name != "" && len(q.Code) > 0:
			queries = append(queries, q)
		}
		if length == len(tokens) {
			break
		}
		previousLine, tokens = file.At(tokens[length].Start).Line, tokens[length+1:]
	}
	return queries, errs
}

func readQuery(file *source.File, tokens []syntax.Token, previousLine int) (*Query, error) {
	q := &Query{File: file}
	for _, t := range tokens {
		if !t.Comment {
			q.Code = append(q.Code, t)
			continue
		}
		label, words := readComment(t.Text)
		switch at := file.At(t.Start); {
		case label == "sqlock" && at.Line == previousLine:
			return nil, problem.At(at, "an annotation follows a semicolon, so it is not clear which query it is for").Fix("put it on a line of its own, under the query's name")
		case label == "sqlock":
			if err := q.annotate(words, at); err != nil {
				return nil, err
			}
		case label == "name" && q.Name == "" && len(words) == 2:
			q.Name, q.Command = words[0], words[1]
		default:
			if q.Name != "" && len(q.Code) == 0 {
				q.Comments = append(q.Comments, t.Text)
			}
			continue
		}
		if len(q.Code) > 0 {
			q.inner = append(q.inner, t)
		}
	}
	if len(q.Annotations) > 0 && (q.Name == "" || len(q.Code) == 0) {
		return nil, problem.At(q.At, "the annotation belongs to no named query").Fix("put it between a `-- name: Name :command` line and that query's SQL")
	}
	return q, nil
}

// readComment splits a comment of the form `-- label: word, word`.
func readComment(comment string) (label string, words []string) {
	text := strings.TrimLeft(strings.TrimSuffix(comment, "*/"), "-#/*")
	label, rest, found := strings.Cut(text, ":")
	if !found {
		return "", nil
	}
	return strings.ToLower(strings.TrimSpace(label)), strings.FieldsFunc(rest, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

func (q *Query) annotate(words []string, at problem.Position) error {
	if len(q.Annotations) == 0 {
		q.At = at
	}
	if len(words) == 0 {
		words = []string{""}
	}
	for _, word := range words {
		name := strings.ToLower(word)
		if !slices.Contains(annotations, name) {
			return problem.At(at, "unknown annotation %q", word).Fix("the annotations are %s", problem.OneOf(annotations))
		}
		q.Annotations = append(q.Annotations, name)
	}
	return nil
}

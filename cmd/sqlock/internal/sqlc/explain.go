package sqlc

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/variant"
)

var (
	fileComplaint   = regexp.MustCompile(`^(.+\.sql):(\d+):\d+: (.*)$`)
	configComplaint = regexp.MustCompile(`(?m)^\s+line (\d+): (.*?)(?: in type \S+)?$`)
)

type complaint struct {
	at   problem.Position
	text string
}

// explain turns sqlc's complaints about scratch files into problems in the user's own.
func (b *build) explain(ctx context.Context, c Command, err error) error {
	failed, ok := errors.AsType[*failure](err)
	if !ok {
		return err
	}
	if strings.HasPrefix(failed.output, "error parsing "+filepath.Base(b.configPath())) {
		// The real file has the same fault, on other lines.
		if again, ok := errors.AsType[*failure](c.Run(ctx, "compile", b.project.File)); ok {
			failed = again
		}
		return b.explainConfig(failed)
	}

	var own, derived, probes []error
	seen := map[complaint]bool{} // Each entry with a schema repeats its faults.
	for line := range strings.Lines(failed.output) {
		parts := fileComplaint.FindStringSubmatch(strings.TrimSpace(line))
		if parts == nil {
			continue
		}
		at := problem.Position{File: filepath.Join(b.dir, parts[1])}
		at.Line, _ = strconv.Atoi(parts[2])
		if e := b.excerpts[at.File]; e != nil {
			at = e.position(at.Line)
		}
		if seen[complaint{at, parts[3]}] {
			continue
		}
		seen[complaint{at, parts[3]}] = true
		switch {
		case b.variants[at.File] != nil:
			derived = append(derived, b.explainVariant(at, parts[3]))
		case filepath.Base(at.File) == probeFile:
			probes = append(probes, problem.At(b.project.Out.Position, "sqlc does not know a table that is opted in: %s", parts[3]).
				Fix("create it with plain CREATE TABLE and RENAME statements, or take it out of options.sqlock.tables"))
		case strings.Contains(parts[3], "edited query syntax is invalid") && strings.Contains(parts[3], " expecting "): // Only SQLite's parser says that.
			own = append(own, problem.At(at, "sqlc has garbled this query").Fix(sqliteRemedy))
		default:
			own = append(own, problem.At(at, "sqlc: %s", parts[3]).Fix("correct the SQL; sqlc must accept it"))
		}
	}
	// A fault in a query is also in its variants.
	for _, errs := range [][]error{own, derived, probes} {
		if len(errs) > 0 {
			return errors.Join(errs...)
		}
	}
	return b.explainConfig(failed)
}

func (b *build) explainVariant(at problem.Position, complaint string) error {
	variants := b.variants[at.File].Variants
	after := slices.IndexFunc(variants, func(v variant.Variant) bool { return v.Line > at.Line })
	if after < 0 {
		after = len(variants)
	}
	v := variants[max(after-1, 0)]
	remedy := "simplify the query, or write the variant by hand"
	if strings.HasPrefix(complaint, "duplicate query name") {
		remedy = "rename the query that has this name, or remove the annotation"
	}
	return problem.At(v.Origin, "sqlc refuses the variant %s: %s", v.Name, complaint).Fix("%s", remedy)
}

func (b *build) explainConfig(failed *failure) error {
	const remedy = "correct it; `sqlc generate` must accept the project"
	var errs []error
	for _, parts := range configComplaint.FindAllStringSubmatch(failed.output, -1) {
		line, _ := strconv.Atoi(parts[1])
		cause := problem.At(problem.Position{File: b.project.File, Line: line}, "sqlc: %s", parts[2])
		if strings.Contains(parts[2], "field output_models_") {
			errs = append(errs, cause.Fix("that setting is from sqlc 1.32, and sqlock needs the models in the queries' own package; remove it"))
		} else {
			errs = append(errs, cause.Fix(remedy))
		}
	}
	// When sqlc's own Go does not parse, it prints all of it before the error.
	output := failed.output[max(0, strings.LastIndex(failed.output, "# package")):]
	for path, e := range b.excerpts {
		output = strings.ReplaceAll(output, path, problem.Path(e.original))
	}
	var lines []string
	for line := range strings.SplitSeq(output, "\n") {
		if !strings.HasPrefix(line, "# package") && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return cmp.Or(errors.Join(errs...), problem.At(b.project.Entries[0].Position, "sqlc: %s", strings.Join(lines, "\n\t")).Fix(remedy))
}

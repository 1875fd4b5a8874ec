package story

import (
	"database/sql/driver"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sqlock/sqlock/internal/explore/outcome"
	"github.com/sqlock/sqlock/internal/explore/schedule"
)

const (
	maxStatement = 110
	maxValue     = 40
	maxArguments = 6
	maxLines     = 3
)

func mapped[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// shortened leaves out the middle, since a statement's WHERE and its lock are at the end.
func shortened(text string, most int) string {
	if letters := []rune(text); len(letters) > most {
		return string(letters[:most/2]) + "…" + string(letters[len(letters)-most/2:])
	}
	return text
}

// placesIn returns a function for a step's lines. It leaves out the outer calls that all of the actor's reads and writes share.
func placesIn(steps []*schedule.Step) func(*schedule.Step) string {
	return func(step *schedule.Step) string {
		lines := step.Lines
		for shared := 1; len(lines) > 1; shared++ {
			differs := func(other *schedule.Step) bool {
				n := len(other.Lines)
				ends := other.Has(func(p schedule.Part) bool { return p.Ends })
				return other.Actor == step.Actor && !ends && n > 0 && (n < shared || other.Lines[n-shared] != lines[len(lines)-1])
			}
			if slices.ContainsFunc(steps, differs) {
				break
			}
			lines = lines[:len(lines)-1]
		}
		return lines[:min(len(lines), maxLines)].String()
	}
}

// sqlc begins each statement with a comment.
var leadingComments = regexp.MustCompile(`^(\s*--.*\n)+`)

func statementOf(part schedule.Part) string {
	text := shortened(oneLine(leadingComments.ReplaceAllString(part.Text, "")), maxStatement)
	args := mapped(part.Args[:min(len(part.Args), maxArguments)], argumentOf)
	if len(part.Args) > maxArguments {
		args = append(args, "…")
	}
	if len(args) > 0 {
		text += "  [" + strings.Join(args, ", ") + "]"
	}
	return text
}

func argumentOf(arg any) string {
	if value, err := driver.DefaultParameterConverter.ConvertValue(arg); err == nil {
		arg = value
	}
	switch arg := arg.(type) {
	case nil:
		return "NULL"
	case string, []byte:
		return shortened(fmt.Sprintf("%q", arg), maxValue)
	case time.Time:
		return arg.Format(time.RFC3339Nano)
	}
	return shortened(oneLine(fmt.Sprint(arg)), maxValue)
}

// resultOf returns what follows one of a step's statements.
func resultOf(step *schedule.Step, index int) string {
	var notes []string
	part, isLast := step.Parts[index], index == len(step.Parts)-1
	if isLast && step.Waited {
		notes = append(notes, fmt.Sprintf("waits until step %d", step.EndedAfter+1))
	}
	switch {
	case step.Err != nil && isLast:
		notes = append(notes, oneLine(step.Err.Error()))
	case step.Err != nil || !part.Writes && part.Verb != "select" && part.Verb != "with":
	case part.Rows == 0 && part.Writes: // MySQL does not count a row that was already as asked.
		notes = append(notes, "changed no row")
	case part.Rows == 0:
		notes = append(notes, "no row")
	case part.Rows == 1:
		notes = append(notes, "1 row")
	default:
		notes = append(notes, fmt.Sprintf("%d rows", part.Rows))
	}
	if notes == nil {
		return ""
	}
	return "  -> " + strings.Join(notes, "; ")
}

func errorOf(err error) string {
	if err == nil {
		return "nil"
	}
	return strconv.Quote(err.Error())
}

var plainValue = regexp.MustCompile(`^"-?[0-9.]+"$`)

func cellOf(cell outcome.Cell) string {
	if plainValue.MatchString(string(cell)) {
		return strings.Trim(string(cell), `"`)
	}
	return shortened(string(cell), maxValue)
}

package plan

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// sqliteTimes has what the runtime compares in place of a time, and on the next line of a day. $ stands for the column.
//
//go:embed sqlite_times.sql
var sqliteTimes string

// indexPart returns what an index needs to have for a column.
func (s *Side) indexPart(c *schema.Column) string {
	quoted := s.Engine().Quote(c.Name)
	if s.Engine() != syntax.SQLite || c.Class != schema.Time || c == s.SoftDelete { // That is only tested for NULL.
		return quoted
	}
	expression, day, _ := strings.Cut(strings.TrimSpace(sqliteTimes), "\n")
	if c.SQL == "date" {
		expression = day
	}
	return strings.ReplaceAll(expression, "$", quoted)
}

// lacksTimeIndex reports whether a column is a time that no index has in the form in which it is compared.
func (s *Side) lacksTimeIndex(c *schema.Column) bool {
	bare := strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "", `"`, "", "`", "")
	return c != nil && c.Class == schema.Time && !slices.ContainsFunc(s.Indexes, func(index *schema.Index) bool {
		return strings.Contains(bare.Replace(strings.ToLower(index.Text)), bare.Replace(strings.ToLower(s.indexPart(c))))
	})
}

// warnOfTimes proposes the indexes without which SQLite would read every row while it holds the write lock.
func (s *Side) warnOfTimes() (warnings []error) {
	const why = "on SQLite compares %s by moment, which no index of %s serves, so each call would read many rows"
	keys := [][]*schema.Column{s.Key}
	for _, further := range s.Keys {
		keys = append(keys, further.Columns)
	}
	for _, key := range keys {
		if i := slices.IndexFunc(key, s.lacksTimeIndex); i >= 0 {
			cause := problem.At(s.Position, "a key "+why, key[i].Name, s.Name)
			warnings = append(warnings, s.proposeIndex(cause, indexNeed{pinned: key}, "by_"+key[i].Name))
		}
	}
	for _, c := range s.Claims {
		if need := s.wantedIndex(c); len(need.ordered) > 0 && s.lacksTimeIndex(need.ordered[0]) && !c.Settings.IgnoreIndex {
			cause := problem.At(c.Settings.Name.Position, "the claim %s "+why, c.Settings.Name.Text, need.ordered[0].Name, s.Name)
			warnings = append(warnings, s.proposeIndex(cause, need, c.Settings.Name.Text))
		}
	}
	return warnings
}

package arena

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/sqltext"
)

// Admit refuses a statement that leaves for another of MySQL's databases, or that names the DSN's own. It may be called from any goroutine.
func (d *Database) Admit(text string) error {
	if d.Place.Postgres {
		return nil
	}
	if d.Dialect.Read(text).Any(sqltext.UsesDatabase) {
		return errors.New("USE would leave the new database, where all the work has to be done; take it out")
	}
	isHome := func(name string) bool { return d.homeName != "" && strings.EqualFold(name, d.homeName) }
	if !d.Dialect.Mentions(text, isHome) {
		return nil
	}
	// A table may have its database's name, and then stands before a column in the same way.
	name := "[`\"]?" + regexp.QuoteMeta(d.homeName) + "[`\"]?"
	inDDL := regexp.MustCompile(`(?i)\b(?:(?:database|schema)\s+(?:if\s+(?:not\s+)?exists\s+)?` + name + `(?:\W|$)|` +
		`(?:table|view|exists|truncate|trigger|procedure|function|call|into|to)\s+` + name + `\s*\.)`)
	if inDDL.MatchString(text) || slices.ContainsFunc(d.Dialect.Tables(text), func(t sqltext.Table) bool { return isHome(t.Schema) }) {
		return fmt.Errorf("a statement names the database %s, whose data must not be touched; leave that name out, so that it works in the new database", d.homeName)
	}
	return nil
}

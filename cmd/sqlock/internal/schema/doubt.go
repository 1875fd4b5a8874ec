package schema

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
)

// doubtMentioned casts doubt on the keys of each table that code may change.
// Whether the code runs, and what it runs, only a server can tell, so this goes
// by its words and errs towards doubt.
func (c *Catalog) doubtMentioned(code string, at problem.Position, what string) {
	c.doubtReplaced(code, at, what)
	words := wordsOf(code)
	mentions := func(name string) bool { return mentionedIn(words, name) }
	if !words["alter"] && !words["index"] {
		return
	}
	// SQL that is put together from pieces may drop a key without naming it, or its table.
	dropsAny := words["drop"] && (words["constraint"] || words["index"] || words["key"]) && (words["execute"] || words["concat"])
	named, dropped := false, namesIn(code, dropsColumn)
	for _, t := range c.tables {
		byName := mentions(t.Name)
		named = named || byName
		t.mayDefer = t.mayDefer || byName && (words["deferrable"] || words["initially"]) && (words["unique"] || words["primary"] || words["exclude"])
		dropsKey := slices.ContainsFunc(t.Indexes, func(i *Index) bool {
			byColumn := byName && words["column"] && slices.ContainsFunc(Names(i.Columns), mentions)
			byColumn = byColumn || byName && slices.ContainsFunc(Names(i.Columns), func(name string) bool { return dropped[strings.ToLower(name)] })
			return i.Unique && (words["drop"] || words["rename"]) && (i.Name != "PRIMARY" && mentions(i.Name) || byColumn)
		})
		if dropsKey || byName && (words["primary"] || dropsAny || words["unique"] && !t.hasPrimaryKey()) {
			t.Doubt = &Doubt{Position: at, Reason: what + " may change its keys"}
		}
	}
	if dropsAny && !named {
		for _, t := range c.tables {
			t.Doubt = &Doubt{Position: at, Reason: what + " may drop the keys of any table"}
		}
	}
}

// anyName matches a name that may have a schema and quotes.
const anyName = `[^\s,;()']+`

var (
	// replacesTable has the phrases that drop a table, put another in its place, or give it an heir.
	replacesTable = regexp.MustCompile(strings.ReplaceAll(`(?i)\bdrop\s+table\s+(?:if\s+exists\s+)?(NAME(?:\s*,\s*NAME)*)`+
		`|\btable\s+(?:if\s+exists\s+)?(?:only\s+)?(NAME)\s+(?:rename\s+(?:to|as)|set\s+schema)\s+(NAME)`+
		`|\brename\s+table\s+([^;']+)`+
		`|\binherits\s*\(([^)]+)\)|\binherit\s+(NAME)`, "NAME", anyName))
	// dropsColumn is for DROP without the word COLUMN.
	dropsColumn = regexp.MustCompile(`(?i)\bdrop\s+(?:if\s+exists\s+)?(` + anyName + `)\s*(?:[,;']|cascade|restrict|$)`)
)

// doubtReplaced casts doubt on each table that code may replace with another, or give an heir.
func (c *Catalog) doubtReplaced(code string, at problem.Position, what string) {
	names := namesIn(code, replacesTable)
	if len(names) == 0 {
		return
	}
	for _, t := range c.tables {
		if names[strings.ToLower(t.Name)] {
			t.Doubt = &Doubt{Position: at, Reason: what + " may replace the table, or make another inherit from it"}
		}
	}
}

// namesIn returns the words that a pattern's groups capture.
func namesIn(code string, pattern *regexp.Regexp) map[string]bool {
	var names []string
	for _, match := range pattern.FindAllStringSubmatch(code, -1) {
		names = append(names, match[1:]...)
	}
	return wordsOf(strings.Join(names, " "))
}

// doubtCalled is doubtMentioned for code that runs, with the routines that it names.
func (c *Catalog) doubtCalled(code string, at problem.Position, what string) {
	seen := map[string]bool{}
	for pending := []string{code}; len(pending) > 0; pending = pending[1:] {
		for word := range wordsOf(pending[0]) {
			if body, ok := c.routines[word]; ok && !seen[word] {
				seen[word], pending, code = true, append(pending, body), code+" "+body
			}
		}
	}
	c.doubtMentioned(code, at, what)
}

// doubtHeirs casts doubt on a table whose SELECT also returns the rows of others.
func (c *Catalog) doubtHeirs(t *Table) {
	for _, child := range t.children {
		if !child.Partition && c.has(child) {
			t.Doubt = &Doubt{Position: child.Position, Reason: "its keys do not cover the rows of " + child.FullName() + ", which inherits from it"}
		}
	}
}

// doubtPartitions casts doubt on a key that was added with ONLY, and that a partition has never been given.
func doubtPartitions(t *Table) {
	key := t.Key()
	if key == nil {
		return
	}
	for _, member := range family(t, true) {
		if member.Partition && member.UniqueWithin(member.namesakes(key)) == nil {
			t.Doubt = &Doubt{Position: member.Position, Reason: "its partition " + member.FullName() + " lacks its key"}
		}
	}
}

func mentionedIn(words map[string]bool, name string) bool {
	return !slices.ContainsFunc(strings.FieldsFunc(strings.ToLower(name), isNotWordRune), func(word string) bool { return !words[word] })
}

func wordsOf(code string) map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsFuncSeq(strings.ToLower(code), isNotWordRune) {
		words[word] = true
	}
	return words
}

func isNotWordRune(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }

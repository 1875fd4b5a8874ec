package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// This file reads from the schema what the library asks the live catalog: how a batch can store its UPDATEs of a table.

const (
	clockCall = `(?:now|current_timestamp|localtimestamp|transaction_timestamp|statement_timestamp|clock_timestamp)(?:\s*\(\s*\d?\s*\))?`
	anyClock  = `(?:timezone\s*\(\s*'utc'(?:::text)?\s*,\s*` + clockCall + `\s*\)|` + clockCall + `(?:\s+at\s+time\s+zone\s+'utc')?)`
)

var (
	onlySetsClocks = regexp.MustCompile(`(?i)^\s*begin\s+(?:new\s*\.\s*(?:"[^"]+"|\w+)\s*:?=\s*` + anyClock + `\s*;\s*)+return\s+new\s*;\s*end\s*;?\s*$`)
	tellsSharing   = regexp.MustCompile(`(?i)\b(?:txid_\w+|pg_current_xact_id\w*|pg_current_snapshot|xmin|xmax|cmin|(?:pg_)?notify|set_config|execute|temp|temporary)\b` +
		`|(?:^|;|\b(?:begin|then|else|loop))\s*set\s`)
	harmlessInChecks = strings.Fields(`abs btrim cardinality char_length character_length jsonb_typeof length lower ltrim num_nonnulls num_nulls octet_length regexp_like round rtrim trim upper`)
	lineComment      = regexp.MustCompile(`--\s.*`)
	wordInCode       = regexp.MustCompile(`[\pL_][\pL\d_$]*`)
)

type callingCheck struct{ name, function string }

// noteCalls keeps a CHECK that calls a function which is not known to be harmless. One with no name gets the first that the server would try.
func (p postgres) noteCalls(t *Table, c *pg.Constraint) {
	if c.GetContype() != pg.ConstrType_CONSTR_CHECK {
		return
	}
	name := c.GetConname()
	if columns := slices.Compact(columnsIn(t, c.GetRawExpr())); name == "" && len(columns) == 1 && columns[0] != nil {
		name = t.Name + "_" + columns[0].Name + "_check"
	} else if name == "" {
		name = t.Name + "_check"
	}
	syntax.WalkPostgreSQL(c.GetRawExpr(), func(node proto.Message) bool {
		if call, ok := node.(*pg.FuncCall); ok {
			_, function := syntax.Qualified(call.GetFuncname())
			if !slices.Contains(harmlessInChecks, function) {
				t.calling = append(t.calling, callingCheck{name, function})
			}
		}
		return true
	})
}

// Way returns the fastest way in which a batch can store its UPDATEs of a table, as observe.Way spells it, and what limits it.
func (c *Catalog) Way(t *Table, noTriggers bool) (way, reason string) {
	if c.Engine == syntax.SQLite {
		return c.sqliteWay(t)
	}
	if c.Engine == syntax.MySQL {
		if noTriggers {
			return "merged", ""
		}
		return "merged", "unless it has a trigger that does more than set a time, or the account may not see its triggers"
	}
	var causes []cause
	for _, trigger := range c.triggersOn(t) {
		body := lineComment.ReplaceAllString(c.routines[strings.ToLower(trigger.function.name)], "")
		if trigger.Rule {
			causes = append(causes, cause{"the rule " + trigger.Name, "", true})
		} else if !trigger.isPlain || trigger.function.name != "moddatetime" && !onlySetsClocks.MatchString(body) {
			causes = append(causes, cause{"the trigger " + trigger.Name, trigger.function.name, trigger.onUpdate})
		}
	}
	for _, check := range t.calling {
		causes = append(causes, cause{"the constraint " + check.name, check.function, true})
	}
	if t.rowSecurity {
		causes = append(causes, cause{"its row security", "", true})
	}
	if t.Partition || len(t.children) > 0 {
		causes = append(causes, cause{"its partitions or heirs", "", true})
	}
	for _, one := range causes {
		if function, word := c.tellsSharing(one.function, map[string]bool{}); word != "" {
			return "singly", fmt.Sprintf("for %s, since %s uses %s", one.name, function, word)
		}
	}
	if i := slices.IndexFunc(causes, func(one cause) bool { return one.onUpdate }); i >= 0 {
		return "in_turn", "for " + causes[i].name
	}
	if i := slices.IndexFunc(t.Columns, func(c *Column) bool { return len(c.sources) > 0 }); i >= 0 {
		return "merged", "except for a change to what " + t.Columns[i].Name + " is generated from"
	}
	return "merged", ""
}

// A cause is something that looks at a table's writes, and is not known to be harmless.
type cause struct {
	name, function string
	onUpdate       bool
}

// tellsSharing follows a name to the code behind it. It returns a function that could tell a shared transaction, and the word by which.
func (c *Catalog) tellsSharing(name string, seen map[string]bool) (function, word string) {
	if name = strings.ToLower(name); seen[name] {
		return "", ""
	}
	seen[name] = true
	body := lineComment.ReplaceAllString(c.routines[name], "")
	if words := strings.Fields(strings.TrimPrefix(tellsSharing.FindString(body), ";")); len(words) > 0 {
		return name, strings.ToLower(words[len(words)-1])
	}
	next := wordInCode.FindAllString(body, -1)
	for _, t := range c.folded[name] {
		for _, trigger := range c.triggersOn(t) {
			next = append(next, trigger.function.name)
		}
	}
	for _, other := range next {
		if function, word = c.tellsSharing(other, seen); word != "" {
			return function, word
		}
	}
	return "", ""
}

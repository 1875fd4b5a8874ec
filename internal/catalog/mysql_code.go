package catalog

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/table"
)

var (
	mysqlInsertInto = regexp.MustCompile(`(?i)\binsert\s+into\s+(` + mysqlQuoted + `|\w+)\s*(?:\([^()]*\)\s*)?values?\s*\(`)
	// mysqlReaches matches any other way to a table, and the comments and escapes behind which one could hide.
	mysqlReaches           = regexp.MustCompile(`(?i)\b(?:select|insert|replace|update|delete|call|table|next|previous|nextval|currval)\b|/\*|--|#|\\`)
	spaceBeforeParenthesis = regexp.MustCompile(`\s+\(`)
	harmlessInTriggers     = slices.Concat(harmlessDefaults, strings.Fields(`and concat current_user if ifnull in not or user`))
)

// followCode finds the Reach of triggers that do no more than insert values into tables with no triggers, as those of an audit
// log do. InnoDB gives a trigger no way to tell one transaction from another.
func (c mysqlReader) followCode(ctx context.Context, db engine.Querier, of Names, found facts, rules *table.Rules) error {
	if rules.Update+rules.Insert == "" || found.Other != "" {
		return nil
	}
	reach := map[string]bool{}
	for _, trigger := range found.Triggers {
		if !trigger.OnUpdate && !trigger.OnInsert {
			continue
		}
		rest := spaceBeforeParenthesis.ReplaceAllString(mysqlInsertInto.ReplaceAllString(trigger.Body, ";("), "(")
		if rest == "" || mysqlReaches.MatchString(quotedText.ReplaceAllStringFunc(rest, onlyEscapes)) || !isHarmless(rest, harmlessInTriggers) {
			return nil
		}
		for _, insert := range mysqlInsertInto.FindAllStringSubmatch(trigger.Body, -1) {
			name := unquoted(insert[1])
			log, err := c.facts(ctx, db, Names{Schema: of.Schema, Name: name, Quoted: c.server.Syntax.QuoteTable(of.Schema, name)}, false)
			if err != nil && !engine.FromServer(err) {
				return err
			} else if err != nil || log.Other != "" || log.IsView || len(log.Triggers) > 0 {
				return nil //nolint:nilerr // A table that cannot be asked about leaves the reach unknown.
			}
			for _, parent := range log.Parents {
				if read := strings.ToLower(parent.Table); !reach[read] {
					reach[read] = false
				}
			}
			reach[strings.ToLower(name)] = true
		}
	}
	rules.Reach = reach
	return nil
}

// onlyEscapes drops a quoted text, unless a backslash leaves it unclear where that ends.
func onlyEscapes(quoted string) string {
	if strings.Contains(quoted, `\`) {
		return quoted
	}
	return "''"
}

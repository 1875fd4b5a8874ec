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

// followCode finds the Reach of UPDATE triggers that do no more than insert values into tables with no triggers, as those of an audit
// log do. InnoDB gives a trigger no way to tell one transaction from another.
func (c mysqlReader) followCode(ctx context.Context, db engine.Querier, of Names, found facts, rules *table.Rules) error {
	if rules.Update == "" || found.Other != "" {
		return nil
	}
	reach := map[string]bool{strings.ToLower(of.Name): true}
	for _, trigger := range found.Triggers {
		if !trigger.OnUpdate {
			continue
		}
		rest := spaceBeforeParenthesis.ReplaceAllString(mysqlInsertInto.ReplaceAllString(trigger.Body, ";("), "(")
		if rest == "" || mysqlReaches.MatchString(quotedText.ReplaceAllStringFunc(rest, onlyEscapes)) || !isHarmless(rest, harmlessInTriggers) {
			return nil
		}
		for _, insert := range mysqlInsertInto.FindAllStringSubmatch(trigger.Body, -1) {
			log := Names{Schema: of.Schema, Name: unquoted(insert[1])}
			if its, visible, err := c.listTriggers(ctx, db, log); err != nil || !visible || its.IsView || len(its.Triggers) > 0 {
				return err
			}
			reach[strings.ToLower(log.Name)] = true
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

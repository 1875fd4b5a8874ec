package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/engine"
	"github.com/sqlock/sqlock/internal/record"
	"github.com/sqlock/sqlock/internal/table"
)

// A trigger could tell that its transaction is shared, and so could a function that it calls, or a trigger of a table that it writes.
// This file follows each name in their text. A name that means something else there only makes the answer more careful.

// postgresCode has a row for each piece of code behind some names. A function that cannot be read, and may do anything, has "sqlock_unreadable".
// The last column is set if the text is the name of a parent, which a write only reads. $3 has the names that code has used.
const postgresCode = `WITH names (name) AS (SELECT json_array_elements_text($2::text::json)::name),
spaces (id) AS (SELECT relnamespace FROM pg_class WHERE oid = to_regclass($1::text)
	UNION SELECT oid FROM pg_namespace WHERE nspname NOT IN ('pg_catalog', 'information_schema')
		AND (nspname = ANY (current_schemas(false)) OR nspname IN (TABLE names)))
SELECT proname::text, concat(array_to_string(proconfig, ' '), ' ', CASE
	WHEN lanname IN ('sql', 'plpgsql') THEN CASE WHEN prosrc = '' THEN pg_get_functiondef(pg_proc.oid) ELSE '; ' || prosrc END
	WHEN provolatile = 'v' AND proname !~ '^(uuid_generate_|gen_random_|moddatetime$)' THEN 'sqlock_unreadable' END), false
FROM pg_proc JOIN pg_language ON pg_language.oid = prolang WHERE proname = ANY (ARRAY (TABLE names)) AND pronamespace IN (TABLE spaces)
UNION ALL SELECT relname::text, code, is_parent FROM pg_class AS own, LATERAL (
	SELECT replace(replace(regexp_replace(pg_get_triggerdef(oid), '^.*? ON \S+ ', ''), ' EXECUTE ', ' '), 'INITIALLY DEFERRED', 'sqlock_deferred_trigger'), false
		FROM pg_trigger WHERE tgrelid = own.oid AND ` + postgresFires + `
	UNION ALL SELECT COALESCE(pg_get_expr(conbin, conrelid), 'sqlock_deferred'), false FROM pg_constraint WHERE conrelid = own.oid AND (contype = 'c' OR condeferred)
	UNION ALL SELECT pg_get_expr(adbin, adrelid), false FROM pg_attrdef WHERE adrelid = own.oid
	UNION ALL SELECT concat(typdefault, ' ', pg_get_expr(conbin, 0)), false FROM pg_type LEFT JOIN pg_constraint ON contypid = pg_type.oid
		WHERE typtype = 'd' AND pg_type.oid = ANY (` + postgresOwnTypes + `)
	UNION ALL SELECT concat(pg_get_expr(polqual, polrelid), ' ', pg_get_expr(polwithcheck, polrelid)), false FROM pg_policy WHERE polrelid = own.oid
	UNION ALL SELECT pg_get_ruledef(oid), false FROM pg_rewrite WHERE ev_class = own.oid
	UNION ALL SELECT concat(inhrelid::regclass, ' ', inhparent::regclass), false FROM pg_inherits WHERE own.oid IN (inhparent, inhrelid)
	UNION ALL SELECT CASE WHEN conrelid = own.oid THEN confrelid ELSE conrelid END::regclass::text, conrelid = own.oid AND confrelid <> own.oid FROM pg_constraint
		WHERE contype = 'f' AND own.relname::text IN (SELECT json_array_elements_text($3::text::json))
			AND (conrelid = own.oid OR confrelid = own.oid AND confdeltype::text || confupdtype::text ~ '[cnd]')) AS pieces (code, is_parent)
WHERE relname = ANY (ARRAY (TABLE names)) AND relnamespace IN (TABLE spaces)`

// postgresOwnTypes is an array of the types of own's columns, and of those that they are made from.
const postgresOwnTypes = `ARRAY (WITH RECURSIVE types (id) AS (SELECT atttypid FROM pg_attribute WHERE attrelid = own.oid AND attnum > 0
	UNION SELECT unnest(ARRAY[typbasetype, typelem] || ARRAY (SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid))
		FROM types JOIN pg_type ON pg_type.oid = id) SELECT id FROM types WHERE id <> 0)`

// maxCodeDepth is how many names deep the code is followed.
const maxCodeDepth = 12

var (
	codeWord      = regexp.MustCompile(`"(?:[^"\n]|"")+"|[\pL_][\pL\d_$]*`)
	textOrComment = regexp.MustCompile(`(?s)'(?:[^']|'')*'|"(?:[^"]|"")*"|--[^\n]*|/\*.*?\*/`)
	catching      = regexp.MustCompile(`(?i)\bexception\s+(?:when\b|--|/\*)`)
	// unclearQuotes matches what could make a part of a text look like a comment.
	unclearQuotes = regexp.MustCompile(`\\'|\$\w*\$`)
	// tellsSharing matches what could tell a shared transaction from a call's own, or cannot be followed.
	tellsSharing = regexp.MustCompile(`(?i)\b(?:txid_\w+|pg_current_xact_id\w*|pg_current_snapshot|xmin|xmax|cmin|(?:pg_)?notify|set_config|execute|sqlock_unreadable|temp|temporary)\b` +
		`|(?:^|;|\b(?:begin|then|else|loop))\s*set\s`)
)

func (postgresReader) followCode(ctx context.Context, db engine.Querier, of Names, _ facts, rules *table.Rules) error {
	reason := cmp.Or(rules.Update, rules.Insert)
	for _, shape := range rules.Shapes {
		reason = cmp.Or(reason, shape.Default)
	}
	if reason == "" || rules.Singly != "" {
		return nil
	}
	// used has each name in the code so far, as it is spelled and in lower case.
	used, reach := map[string]bool{}, map[string]bool{}
	for range maxCodeDepth {
		known := slices.AppendSeq([]string{}, maps.Keys(used))
		usedList, _ := json.Marshal(known)
		list, _ := json.Marshal(append(known, of.Name))
		rows, err := db.Read(ctx, postgresCode, []any{of.Quoted, string(list), string(usedList)}, record.All)
		for _, row := range rows {
			var owner, code string
			var isParent bool
			if err := row.Scan(&owner, &code, &isParent); err != nil {
				return err
			}
			if telling := whatTellsSharing(code); telling != "" && !isParent {
				rules.Singly = fmt.Sprintf("%s, since %s %s", reason, owner, telling)
				return nil
			}
			rules.Catches = rules.Catches || catching.MatchString(code)
			for _, word := range codeWord.FindAllString(code, -1) {
				name := unquoted(word)
				lower := strings.ToLower(name)
				if reach[lower] = reach[lower] || !isParent; !isParent {
					used[name], used[lower] = true, true
				}
			}
		}
		if err != nil || len(used) == len(known) {
			rules.DeferredTrigger = used["sqlock_deferred_trigger"]
			rules.Deferred = rules.Deferred || rules.DeferredTrigger || used["sqlock_deferred"]
			if !used["lastval"] && !used["currval"] { // These tell of an insert into any table.
				rules.Reach = reach
			}
			return err
		}
	}
	rules.Singly = reason + ", whose functions are nested too deeply to read"
	return nil
}

// whatTellsSharing returns the end of a sentence about some code, or "" if that cannot tell a shared transaction.
func whatTellsSharing(code string) string {
	bare := textOrComment.ReplaceAllStringFunc(code, func(found string) string {
		if found[0] == '-' || found[0] == '/' {
			return " "
		}
		return found
	})
	if unclearQuotes.MatchString(code) {
		bare += "; " + code
	}
	switch words := strings.Fields(strings.ToLower(strings.TrimPrefix(tellsSharing.FindString(bare), ";"))); {
	case len(words) == 0:
		return ""
	case words[0] == "sqlock_unreadable":
		return "cannot be read"
	default:
		return "uses " + words[len(words)-1]
	}
}

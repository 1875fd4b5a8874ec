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

// postgresCode has a row for each piece of code behind some names. A function that cannot be read, and may do anything, has "execute".
const postgresCode = `WITH names (name) AS (SELECT json_array_elements_text($2::text::json)::name),
spaces (id) AS (SELECT relnamespace FROM pg_class WHERE oid = to_regclass($1::text)
	UNION SELECT oid FROM pg_namespace WHERE nspname NOT IN ('pg_catalog', 'information_schema')
		AND (nspname = ANY (current_schemas(false)) OR nspname IN (TABLE names)))
SELECT proname::text, CASE WHEN lanname IN ('sql', 'plpgsql') THEN CASE WHEN prosrc = '' THEN pg_get_functiondef(pg_proc.oid) ELSE prosrc END
	WHEN provolatile <> 'v' OR proname ~ '^(uuid_generate_|gen_random_|moddatetime$)' THEN '' ELSE 'execute' END
FROM pg_proc JOIN pg_language ON pg_language.oid = prolang WHERE proname = ANY (ARRAY (TABLE names)) AND pronamespace IN (TABLE spaces)
UNION ALL SELECT relname::text, code FROM pg_class AS own, LATERAL (
	SELECT replace(replace(pg_get_triggerdef(oid), ' EXECUTE ', ' '), 'INITIALLY DEFERRED', 'sqlock_deferred_trigger')
		FROM pg_trigger WHERE tgrelid = own.oid AND ` + postgresFires + `
	UNION ALL SELECT COALESCE(pg_get_expr(conbin, conrelid), 'sqlock_deferred') FROM pg_constraint WHERE conrelid = own.oid AND (contype = 'c' OR condeferred)
	UNION ALL SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = own.oid
	UNION ALL SELECT concat(pg_get_expr(polqual, polrelid), ' ', pg_get_expr(polwithcheck, polrelid)) FROM pg_policy WHERE polrelid = own.oid
	UNION ALL SELECT pg_get_ruledef(oid) FROM pg_rewrite WHERE ev_class = own.oid
	UNION ALL SELECT inhrelid::regclass::text FROM pg_inherits WHERE inhparent = own.oid) AS pieces (code)
WHERE relname = ANY (ARRAY (TABLE names)) AND relnamespace IN (TABLE spaces)`

// maxCodeDepth is how many names deep the code is followed.
const maxCodeDepth = 12

var (
	codeWord = regexp.MustCompile(`"(?:[^"\n]|"")+"|[\pL_][\pL\d_$]*`)
	// tellsSharing matches what could tell a shared transaction from a call's own, or cannot be followed.
	tellsSharing = regexp.MustCompile(`(?i)\b(?:txid_\w+|pg_current_xact_id\w*|pg_current_snapshot|xmin|xmax|cmin|(?:pg_)?notify|set_config|execute|temp|temporary)\b` +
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
	names := map[string]bool{of.Name: true}
	for range maxCodeDepth {
		known := len(names)
		list, _ := json.Marshal(slices.Collect(maps.Keys(names)))
		rows, err := db.Read(ctx, postgresCode, []any{of.Quoted, string(list)}, record.All)
		for _, row := range rows {
			var owner, code string
			if err := row.Scan(&owner, &code); err != nil {
				return err
			}
			if telling := tellsSharing.FindString(code); telling != "" {
				words := strings.Fields(strings.ToLower(strings.TrimPrefix(telling, ";")))
				rules.Singly = fmt.Sprintf("%s, since %s uses %s or cannot be read", reason, owner, words[len(words)-1])
				return nil
			}
			for _, word := range codeWord.FindAllString(code, -1) {
				names[unquoted(word)], names[strings.ToLower(word)] = true, true
			}
		}
		if err != nil || len(names) == known {
			rules.DeferredTrigger = names["sqlock_deferred_trigger"]
			rules.Deferred = rules.Deferred || rules.DeferredTrigger || names["sqlock_deferred"]
			if !names["lastval"] && !names["currval"] { // These tell of an insert into any table.
				rules.Reach = names
			}
			return err
		}
	}
	rules.Singly = reason + ", whose functions are nested too deeply to read"
	return nil
}

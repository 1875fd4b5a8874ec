package catalog

import (
	"regexp"
	"slices"
	"strings"
)

// This file is the short list of what is known to be harmless in SQL that the server runs for a write.

const (
	clockName = `(?:now|current_timestamp|localtimestamp|transaction_timestamp|statement_timestamp|clock_timestamp|utc_timestamp|sysdate)`
	clockCall = clockName + `(?:\s*\(\s*\d?\s*\))?`
	anyClock  = `(?:timezone\s*\(\s*'utc'(?:::text)?\s*,\s*` + clockCall + `\s*\)|` + clockCall + `(?:\s+at\s+time\s+zone\s+'utc')?)`
	setsClock = `new\s*\.\s*(` + "`[^`]+`" + `|"[^"]+"|\w+)\s*:?=\s*(` + anyClock + `)`
)

var (
	clockAlone   = regexp.MustCompile(`(?i)^\s*` + anyClock + `\s*$`)
	runningClock = regexp.MustCompile(`(?i)statement_timestamp|clock_timestamp|sysdate`)
	clockSetting = regexp.MustCompile(`(?i)` + setsClock)
	// onlySetsClocks matches the body of a trigger in either engine's language.
	onlySetsClocks = regexp.MustCompile(`(?i)^\s*(?:begin\s+)?(?:(?:set\s+)?` + setsClock + `\s*[;,]?\s*)+(?:return\s+new\s*;\s*)?(?:end\s*;?\s*)?$`)
	lineComment    = regexp.MustCompile(`--\s.*`)
	textOrCast     = regexp.MustCompile(`'(?:[^']|'')*'|::[a-z ]+\([\d,]+\)`)
	functionName   = regexp.MustCompile(`([\w$"` + "`" + `.]+)\(|@`)
)

// clocksSetBy returns what a trigger assigns to each column, by the name as it has that, if it only sets columns to the clock.
func clocksSetBy(body string) (clocks map[string]string, onlyClocks bool) {
	body, clocks = lineComment.ReplaceAllString(body, ""), map[string]string{}
	for _, setting := range clockSetting.FindAllStringSubmatch(body, -1) {
		name := setting[1]
		if unquoted(name) == name {
			name = strings.ToLower(name)
		}
		clocks[name] = setting[2]
	}
	return clocks, onlySetsClocks.MatchString(body)
}

var (
	harmlessInChecks = strings.Fields(`abs btrim cardinality char_length character_length coalesce json_valid jsonb_typeof
		length lower ltrim num_nonnulls num_nulls octet_length regexp_like round rtrim trim upper`)
	harmlessDefaults = slices.Concat(harmlessInChecks, strings.Fields(`nextval now current_timestamp localtimestamp transaction_timestamp
		statement_timestamp clock_timestamp utc_timestamp curdate timezone gen_random_uuid uuid_generate_v4 uuidv4 uuidv7 uuid uuid_to_bin
		json_array json_object`))
)

// isHarmless reports whether an expression, as a server prints it, has no variable, and calls only these functions.
func isHarmless(expression string, functions []string) bool {
	calls := functionName.FindAllStringSubmatch(textOrCast.ReplaceAllString(expression, ""), -1)
	return !slices.ContainsFunc(calls, func(call []string) bool { return !slices.Contains(functions, strings.ToLower(call[1])) })
}

package sqltext

import "strings"

// harmless has the keywords, types and built-in functions that may stand before a parenthesis, and touch no table.
var harmless = setOf(`
	all and any array as between by case cube distinct else elseif except exists filter from group having ilike in index
	intersect interval is join lateral like limit not offset on or over partition rollup row select sets some then
	union using value values when where against match

	binary bit char character datetime decimal float numeric time timestamp timestamptz varchar

	abs acos adddate addtime array_agg array_length array_position array_to_string ascii asin atan avg bin_to_uuid bit_and bit_or
	bool_and bool_or btrim cardinality cast ceil ceiling char_length character_length coalesce concat concat_ws convert
	convert_tz cos count crc32 cume_dist date date_add date_bin date_format date_part date_sub date_trunc datediff day decode
	dense_rank encode every exp extract field find_in_set first_value floor format from_unixtime generate_series greatest
	group_concat hex hour if ifnull initcap instr isnull json_agg json_array json_array_append json_arrayagg json_build_array
	json_build_object json_contains json_extract json_insert json_length json_merge_patch json_object json_object_agg
	json_objectagg json_remove json_replace json_set json_unquote json_value jsonb_agg jsonb_array_elements
	jsonb_array_elements_text jsonb_array_length jsonb_build_array jsonb_build_object jsonb_each jsonb_object_agg jsonb_typeof
	lag last_value lead least left length ln locate log lower lpad ltrim make_interval max md5 min minute mod month
	nth_value ntile nullif octet_length percent_rank percentile_cont percentile_disc plainto_tsquery position pow power rank
	regexp_replace repeat replace reverse right round row_number row_to_json rpad rtrim sha1 sha2 sign sin split_part sqrt
	starts_with stddev str_to_date string_agg string_to_array strpos subdate substr substring substring_index sum timestampadd
	timestampdiff timezone to_char to_date to_json to_jsonb to_timestamp to_tsquery to_tsvector trim trunc truncate ts_rank
	unhex unnest upper uuid_to_bin variance version websearch_to_tsquery week year

	atan2 bin bit_count bit_length bit_xor conv dayname dayofmonth dayofweek dayofyear degrees elt from_base64 from_days inet6_aton
	inet6_ntoa inet_aton inet_ntoa json_contains_path json_keys json_overlaps json_quote json_search json_type json_valid last_day
	lcase log10 log2 makedate maketime microsecond mid monthname pi quarter radians regexp_instr regexp_like regexp_substr sec_to_time
	second sha space strcmp tan time_format time_to_sec timediff to_base64 to_days ucase weekday weekofyear yearweek`)

// varying has the built-in functions that touch no table either, but may give another value each time.
var varying = setOf(`
	age clock_timestamp connection_id curdate current_date current_setting current_time current_timestamp curtime database
	found_rows last_insert_id localtimestamp now rand random row_count sysdate unix_timestamp utc_timestamp uuid uuid_short`)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for _, word := range strings.Fields(words) {
		set[word] = true
	}
	return set
}

// isIn reports whether a set has a word, whatever its letter case.
func isIn(set map[string]bool, t token) bool {
	var room [32]byte
	if len(t.text) > len(room) {
		return false
	}
	lower := room[:copy(room[:], t.text)]
	for i, b := range lower {
		if b >= 'A' && b <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return set[string(lower)]
}

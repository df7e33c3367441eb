package clickhouse

import (
	"slices"

	"github.com/ClickHouse/ch-go"
)

// NewSettings builds settings from alternating names and values. A server ignores a setting that it does not know.
func NewSettings(pairs ...string) []ch.Setting {
	var settings []ch.Setting
	for pair := range slices.Chunk(pairs, 2) {
		settings = append(settings, ch.Setting{Key: pair[0], Value: pair[1]})
	}
	return settings
}

// buildConnectionSettings returns the settings of every query. Most override a setting with which a
// user profile could truncate a result or an insert without an error.
func buildConnectionSettings() []ch.Setting {
	return NewSettings(
		"limit", "0", "offset", "0", "use_query_cache", "0", "skip_unavailable_shards", "0", "select_sequential_consistency", "0",
		"read_overflow_mode", "throw", "result_overflow_mode", "throw", "timeout_overflow_mode", "throw",
		"group_by_overflow_mode", "throw", "sort_overflow_mode", "throw",
		"cast_keep_nullable", "0", "prefer_column_name_to_alias", "0",
		// A DEFAULT expression must not be evaluated, and throw, for a row that has a value.
		"short_circuit_function_evaluation", "force_enable",
		// Text in a JSON column stays text; inference would turn February 30 into March 2.
		"input_format_try_infer_dates", "0", "input_format_try_infer_datetimes", "0",
		// The decoder writes times in typed JSON paths as RFC 3339.
		"date_time_input_format", "best_effort", "cast_string_to_date_time_mode", "best_effort",
		// The query size grows with the number of columns and the length of their type names.
		"max_query_size", "1073741824", "max_ast_elements", "100000000", "max_expanded_ast_elements", "100000000",
		// Profile events are unused, and both ends would process them for every query.
		"send_profile_events", "0",
		// Stack traces are unused, and a search for rejected rows causes many errors.
		"calculate_text_stack_trace", "0",
		// The table already has these types; queries name them only in casts.
		"allow_suspicious_low_cardinality_types", "1", "allow_suspicious_fixed_string_types", "1",
		"allow_experimental_nullable_tuple_type", "1",
	)
}

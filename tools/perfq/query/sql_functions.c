#include "tools/perfq/query/sql_functions.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

struct percentile {
	double *values, percent;
	size_t count, capacity;
	bool has_percent, is_sorted;
};

static bool is_number(sqlite3_value *value)
{
	int type = sqlite3_value_numeric_type(value);

	return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

static void percentile_add(sqlite3_context *call, int count, sqlite3_value **arguments)
{
	struct percentile *state = sqlite3_aggregate_context(call, sizeof(*state));
	double percent = is_number(arguments[1]) ? sqlite3_value_double(arguments[1]) : -1;

	(void)count;
	if (!state || !prec_grow(state->values, state->capacity, state->count + 1)) {
		sqlite3_result_error_nomem(call);
	} else if (percent < 0 || percent > 100 ||
		   (state->has_percent && percent != state->percent)) {
		sqlite3_result_error(call, "percentile(X, P) takes one P from 0 to 100", -1);
	} else if (is_number(arguments[0])) {
		state->values[state->count++] = sqlite3_value_double(arguments[0]);
		state->percent = percent;
		state->has_percent = true;
		state->is_sorted = false;
	} else if (sqlite3_value_type(arguments[0]) != SQLITE_NULL) {
		sqlite3_result_error(call, "percentile(X, P) takes an X that is a number", -1);
	}
}

/* As a window moves on. */
static void percentile_remove(sqlite3_context *call, int count, sqlite3_value **arguments)
{
	struct percentile *state = sqlite3_aggregate_context(call, 0);

	(void)count;
	for (size_t i = 0; state && is_number(arguments[0]) && i < state->count; i++) {
		if (state->values[i] == sqlite3_value_double(arguments[0])) {
			state->values[i] = state->values[--state->count];
			state->is_sorted = false;
			return;
		}
	}
}

static int compare_doubles(const void *left, const void *right)
{
	const double *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

/* It interpolates, as the function of that name in newer versions of SQLite does. */
static void percentile_value(sqlite3_context *call)
{
	struct percentile *state = sqlite3_aggregate_context(call, 0);

	if (!state || !state->count)
		return;
	if (!state->is_sorted)
		qsort(state->values, state->count, sizeof(*state->values), compare_doubles);
	state->is_sorted = true;
	double rank = state->percent * (double)(state->count - 1) / 100;
	const double *below = &state->values[(size_t)rank];
	double part = rank - (double)(size_t)rank;

	sqlite3_result_double(call, part > 0 ? below[0] + part * (below[1] - below[0]) : below[0]);
}

static void percentile_end(sqlite3_context *call)
{
	struct percentile *state = sqlite3_aggregate_context(call, 0);

	percentile_value(call);
	free(state ? state->values : NULL);
}

static void fail_pattern(sqlite3_context *call, const unsigned char *pattern, int code)
{
	unsigned char why[128];

	pcre2_get_error_message(code, why, sizeof(why));
	char *message = sqlite3_mprintf("REGEXP %Q: %s", pattern, why);

	sqlite3_result_error(call, message ? message : "out of memory", -1);
	sqlite3_free(message);
}

static void free_pattern(void *compiled)
{
	pcre2_code_free(compiled);
}

/* X REGEXP Y calls regexp(Y, X). */
static void regexp(sqlite3_context *call, int count, sqlite3_value **arguments)
{
	const unsigned char *pattern = sqlite3_value_text(arguments[0]);
	const unsigned char *text = sqlite3_value_text(arguments[1]);
	pcre2_code *kept = sqlite3_get_auxdata(call, 0), *compiled = kept;
	size_t offset;
	int code;

	(void)count;
	if (!pattern || !text)
		return;
	if (!kept && !(compiled = pcre2_compile(pattern, PCRE2_ZERO_TERMINATED,
						PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, &code, &offset,
						NULL))) {
		fail_pattern(call, pattern, code);
		return;
	}
	pcre2_match_data *match = pcre2_match_data_create(1, NULL);

	code = match ? pcre2_match(compiled, text, (size_t)sqlite3_value_bytes(arguments[1]), 0, 0,
				   match, NULL)
		     : PCRE2_ERROR_NOMEMORY;
	pcre2_match_data_free(match);
	if (code < 0 && code != PCRE2_ERROR_NOMATCH)
		fail_pattern(call, pattern, code);
	else
		sqlite3_result_int(call, code >= 0);
	if (!kept)
		sqlite3_set_auxdata(call, 0, compiled, free_pattern);
}

int sql_functions_register(const struct scope *scope, struct prec_error *err)
{
	const int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS;

	sqlite3_db_config(scope->db, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
	sqlite3_db_config(scope->db, SQLITE_DBCONFIG_DQS_DDL, 0, NULL);
	if (sqlite3_create_window_function(scope->db, "percentile", 2, flags, NULL, percentile_add,
					   percentile_end, percentile_value, percentile_remove,
					   NULL) ||
	    sqlite3_create_function(scope->db, "regexp", 2, flags, NULL, regexp, NULL, NULL))
		return scope_fail(scope, err);
	return 0;
}

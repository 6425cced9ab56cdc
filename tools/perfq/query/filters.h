/* The filters of a scope as SQL conditions. Running out of memory is noted in the sqlite3_str. */
#pragma once

#include <sqlite3.h>

#include "tools/perfq/query/scope.h"

/* Whether the totals that perf2sql stored for whole events do not hold under @filters. */
bool filters_pick_samples(const struct sample_filters *filters);

static inline bool filters_pick_spans(const struct sample_filters *filters)
{
	return filters->spans.count || filters->slower_ns;
}

static inline bool filters_fold(const struct sample_filters *filters)
{
	return filters->only.count || filters->hide.count;
}

/* The condition that a template calls {@name}; false if there is none. scope.h lists them. */
bool filter_named(sqlite3_str *out, const struct scope *scope, const char *name);

/* A condition on `functions AS f`: those that a user means by @name. */
void filter_function(sqlite3_str *out, const struct scope *scope, const char *name);

/* The same on `modules AS m`. */
void filter_module(sqlite3_str *out, const char *name);

/* A literal for @length bytes of @text (negative: all), free of control characters; or NULL. */
void sql_append_text(sqlite3_str *out, const char *text, int length);

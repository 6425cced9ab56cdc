/* The filters of a scope as SQL conditions. Running out of memory is noted in the sqlite3_str. */
#pragma once

#include <sqlite3.h>

#include "tools/perfq/query/scope.h"

/* Whether any filter keeps only some of an event's samples. */
bool filters_pick_samples(const struct sample_filters *filters);

void filter_recordings(sqlite3_str *out, const struct scope *scope);  /* recordings AS r */
void filter_events(sqlite3_str *out, const struct scope *scope);      /* events AS e */
void filter_samples(sqlite3_str *out, const struct scope *scope);     /* samples AS s */
void filter_any_samples(sqlite3_str *out, const struct scope *scope); /* samples AS s */
void filter_off_cpu(sqlite3_str *out, const struct scope *scope);     /* off_cpu AS o */
void filter_syscalls(sqlite3_str *out, const struct scope *scope);    /* syscalls AS y */
void filter_counts(sqlite3_str *out, const struct scope *scope);      /* counts AS c */

/* A condition on `functions AS f`: those that a user means by @name. */
void filter_function(sqlite3_str *out, const struct scope *scope, const char *name);

/* A literal for @length bytes of @text (negative: all), free of control characters; or NULL. */
void sql_append_text(sqlite3_str *out, const char *text, int length);

/*
 * A run is one recording, or the files that a rotating recorder wrote one after another. Times
 * count from the start of its first chosen file, so separate runs are laid over each other.
 */
#pragma once

#include "tools/perfq/query/scope.h"

/* Find the runs of several files among the chosen recordings, and keep them in @scope. */
int runs_find(struct scope *scope, struct prec_error *err);

/* Whether the chosen recordings are one run. */
bool runs_are_one(const struct scope *scope);

/* Append the id of the recording that begins the run of the one whose id is in @row.@column. */
void runs_append_first(sqlite3_str *out, const struct scope *scope, const char *row,
		       const char *column);

/* How many runs a side of a comparison has. */
int runs_count(const struct scope *scope, int64_t *ret, struct prec_error *err);

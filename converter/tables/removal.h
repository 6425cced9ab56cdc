/* Deletes what belongs to a recording. Shared rows, and tables that the user added, are left. */
#pragma once

#include "converter/tables/sql.h"

/* Make room for a longer copy of it. Its row in `recordings` and its labels stay. */
int removal_clear(struct database *db, int64_t id, struct prec_error *err);

int removal_drop(struct database *db, int64_t id, struct prec_error *err);

/* Drop the one recording whose id or path is @name. */
int removal_drop_named(struct database *db, const char *name, struct prec_error *err);

/* Drop what is left of those whose rows the user has deleted from `recordings`, and count them. */
int removal_finish_deletions(struct database *db, uint64_t *count, struct prec_error *err);

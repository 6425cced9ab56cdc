/* What a conversion needs to know of the database that it adds to, and its few other statements. */
#pragma once

#include "converter/tables/sql.h"

/* The highest `id` that @table has ever had; 0 if none. */
int stored_last_id(struct database *db, const char *table, int64_t *ret, struct prec_error *err);

/* Remember those ids, so that none is given again if its row is deleted. */
int stored_remember_ids(struct database *db, struct prec_error *err);

/* Write *@row over our columns of the row that has its id. The user's own columns stay. */
int stored_update_recording(struct database *db, const struct db_recordings *row,
			    struct prec_error *err);

/* Give a module the status and the source of *@row, if that status is the better one. */
int stored_improve_module(struct database *db, const struct db_modules *row,
			  struct prec_error *err);

/* Give a recording the label "KEY=VALUE", unless it has that key already. */
int stored_add_label(struct database *db, int64_t id, const char *label, struct prec_error *err);

/*
 * In a new database, make what the last sample has in common with most others the defaults of
 * `sample_rows`, so that later rows leave it out. It copies the table, so call it early, and once.
 */
int stored_adopt_defaults(struct database *db, struct prec_error *err);

/* Tell the query planner how large the big tables are, without the scan that ANALYZE needs. */
int stored_update_statistics(struct database *db, struct prec_error *err);

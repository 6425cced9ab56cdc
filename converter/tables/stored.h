/* What a conversion needs to know of the database that it adds to, and its few other statements. */
#pragma once

#include "converter/tables/sql.h"

/* The highest `id` in @table; 0 if it is empty. */
int stored_last_id(struct database *db, const char *table, int64_t *ret, struct prec_error *err);

/* Pass @take the given @columns of each row of @table, in order of `id`. */
int stored_rows(struct database *db, const char *table, const char *columns, sql_row_fn *take,
		void *context, struct prec_error *err);

struct stored_recording {
	int64_t id; /* 0 if there is none with that fingerprint. */
	uint64_t size;
	bool is_complete;
};

int stored_find_recording(struct database *db, const char *fingerprint,
			  struct stored_recording *ret, struct prec_error *err);

/* Delete all that belongs to a recording but its labels. Tables that the user added are left. */
int stored_remove_recording(struct database *db, int64_t id, struct prec_error *err);

/* Give a recording the label "KEY=VALUE", unless it has that key already. */
int stored_add_label(struct database *db, int64_t id, const char *label, struct prec_error *err);

/* Tell the query planner how large the big tables are, without the scan that ANALYZE needs. */
int stored_update_statistics(struct database *db, struct prec_error *err);

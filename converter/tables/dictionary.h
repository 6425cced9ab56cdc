/*
 * A table whose rows are shared between recordings, and so are found by content: the same key
 * always gives the same id, also across an append. It holds the keys that it has met in memory, and
 * looks for a new one among the rows that were there before.
 */
#pragma once

#include "converter/tables/table.h"
#include "libformat/base/map.h"

struct dictionary {
	struct database *db;
	enum schema_table_id table;
	size_t key_count;
	struct prec_intern keys;
	uint32_t *ids; /* By the key's number. */
	size_t id_capacity;
	uint32_t stored_id, last_id; /* The highest before this run, and now. */
	struct prec_buf query;
	struct sqlite3_stmt *statement;
	struct prec_buf key, scratch;
};

/*
 * The first column of @table is `id`. @key is SQL for the @key_count
 * values of a row's key; if it is NULL, the key is all the other columns.
 */
int dictionary_open(struct dictionary *dictionary, struct database *db, enum schema_table_id table,
		    const char *key, size_t key_count, struct prec_error *err);

/* The id of @row, the table's struct. If it is new, it is given one and added. */
__attribute__((nonnull)) int dictionary_id(struct dictionary *dictionary, void *row, uint32_t *ret,
					   struct prec_error *err);

/* The same for a table that has a key of its own. A NULL @key is always new. */
int dictionary_id_by_key(struct dictionary *dictionary, const struct value *key, void *row,
			 uint32_t *ret, struct prec_error *err);

void dictionary_close(struct dictionary *dictionary);

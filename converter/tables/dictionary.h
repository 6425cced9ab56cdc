/*
 * A table whose rows are shared between recordings, and so are found by content: the same key
 * always gives the same id, also across an append. It holds every key in memory.
 */
#pragma once

#include "converter/tables/table.h"
#include "libformat/base/map.h"

struct dictionary {
	struct table *table;
	size_t key_count;
	struct prec_intern keys;
	uint32_t *ids; /* By the key's number. */
	size_t id_capacity;
	uint32_t last_id;
	struct prec_buf key, scratch;
};

/* Load the keys of the rows in @table. @columns are `id`, then the @key_count of a key. */
int dictionary_open(struct dictionary *dictionary, struct database *db, const char *table,
		    const char *columns, size_t key_count, struct prec_error *err);

/*
 * The id for @key. If it is new, @row is added, after its first value has been set to that id.
 * A NULL @key is always new.
 */
int dictionary_id(struct dictionary *dictionary, const struct value *key, struct value *row,
		  size_t count, uint32_t *ret, struct prec_error *err);

void dictionary_close(struct dictionary *dictionary);

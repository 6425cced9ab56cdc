#include "converter/tables/dictionary.h"

#include "converter/tables/encode.h"
#include "converter/tables/sql.h"

#include <stdlib.h>

/* Where the id for @key is kept, which is 0 if the key is new. NULL if memory ran out. */
static uint32_t *find_slot(struct dictionary *dictionary, const struct value *key)
{
	size_t known = dictionary->keys.count;

	dictionary->key.size = 0;
	if (!row_encode(&dictionary->key, &dictionary->scratch, key, dictionary->key_count,
			false) ||
	    !prec_grow(dictionary->ids, dictionary->id_capacity, known + 1))
		return NULL;
	dictionary->ids[known] = 0;
	int64_t number =
		prec_intern_add(&dictionary->keys, dictionary->key.data, dictionary->key.size);

	return number < 0 ? NULL : &dictionary->ids[number];
}

static int take_row(void *context, const struct value *row, struct prec_error *err)
{
	struct dictionary *dictionary = context;
	uint32_t *slot = find_slot(dictionary, row + 1);

	if (!slot)
		return prec_fail_memory(err);
	if (row[0].integer != (int64_t)dictionary->last_id + 1)
		return prec_fail(err, PREC_ERROR_MALFORMED,
				 "rows that recordings share have been deleted");
	*slot = ++dictionary->last_id;
	return 0;
}

int dictionary_open(struct dictionary *dictionary, struct database *db, enum schema_table_id table,
		    const char *key, size_t key_count, struct prec_error *err)
{
	const struct schema_table *schema = &schema_tables[table];

	*dictionary = (struct dictionary){
		.db = db,
		.table = table,
		.key_count = key ? key_count : schema->column_count - 1,
	};
	return sql_each(db, take_row, dictionary, err, "SELECT %s%s FROM %s ORDER BY id",
			key ? "id, " : "", key ? key : schema->columns, schema->name);
}

int dictionary_id(struct dictionary *dictionary, void *row, uint32_t *ret, struct prec_error *err)
{
	const struct value *values = row;

	return dictionary_id_by_key(dictionary, &values[1], row, ret, err);
}

int dictionary_id_by_key(struct dictionary *dictionary, const struct value *key, void *row,
			 uint32_t *ret, struct prec_error *err)
{
	uint32_t unshared = 0;
	uint32_t *slot = key ? find_slot(dictionary, key) : &unshared;

	if (!slot)
		return prec_fail_memory(err);
	if (*slot) {
		*ret = *slot;
		return 0;
	}
	if (dictionary->last_id == INT32_MAX)
		return prec_fail(err, PREC_ERROR_LIMIT, "more than %d frames or names", INT32_MAX);
	*ret = *slot = ++dictionary->last_id;
	*(struct value *)row = value_int(*ret);
	return row_add(dictionary->db, dictionary->table, row, err);
}

void dictionary_close(struct dictionary *dictionary)
{
	prec_intern_free(&dictionary->keys);
	prec_buf_free(&dictionary->key);
	prec_buf_free(&dictionary->scratch);
	free(dictionary->ids);
}

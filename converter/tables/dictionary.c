#include "converter/tables/dictionary.h"

#include "converter/tables/encode.h"
#include "converter/tables/stored.h"

#include <stdlib.h>

/* Where the id for @key is kept, which is 0 if the key is new. NULL if memory ran out. */
static uint32_t *find_slot(struct dictionary *dictionary, const struct value *key)
{
	size_t known = dictionary->keys.count;

	dictionary->key.size = 0;
	if (!row_encode(&dictionary->key, &dictionary->scratch, key, dictionary->key_count) ||
	    !prec_grow(dictionary->ids, dictionary->id_capacity, known + 1))
		return NULL;
	dictionary->ids[known] = 0;
	int64_t number =
		prec_intern_add(&dictionary->keys, dictionary->key.data, dictionary->key.size);

	return number < 0 ? NULL : &dictionary->ids[number];
}

static int fail_too_many(struct prec_error *err)
{
	return prec_fail(err, PREC_ERROR_LIMIT, "more than %d frames or names", INT32_MAX);
}

int dictionary_open(struct dictionary *dictionary, struct database *db, enum schema_table_id table,
		    const char *key, size_t key_count, struct prec_error *err)
{
	const struct schema_table *schema = &schema_tables[table];
	struct prec_buf *query = &dictionary->query;
	int64_t last_id;

	*dictionary = (struct dictionary){
		.db = db,
		.table = table,
		.key_count = key ? key_count : schema->column_count - 1,
	};
	if (stored_last_id(db, schema->name, &last_id, err))
		return -1;
	if (last_id > INT32_MAX)
		return fail_too_many(err);
	dictionary->stored_id = dictionary->last_id = (uint32_t)last_id;
	prec_buf_printf(query, "SELECT id FROM %s INDEXED BY %s_by_key WHERE (%s) IS (?",
			schema->name, schema->name, key ? key : strchr(schema->columns, ',') + 1);
	for (size_t i = 1; i < dictionary->key_count; i++)
		prec_buf_text(query, ",?");
	prec_buf_text(query, ") AND +id > 0");
	return prec_buf_cstr(query) ? 0 : prec_fail_memory(err);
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
	if (!*slot && key && dictionary->stored_id) {
		int64_t id;

		if (sql_find(dictionary->db, &dictionary->statement, (char *)dictionary->query.data,
			     key, dictionary->key_count, &id, err))
			return -1;
		*slot = (uint32_t)id;
	}
	if (*slot) {
		*ret = *slot;
		return 0;
	}
	if (dictionary->last_id == INT32_MAX)
		return fail_too_many(err);
	*ret = *slot = ++dictionary->last_id;
	*(struct value *)row = value_int(*ret);
	return row_add(dictionary->db, dictionary->table, row, err);
}

void dictionary_close(struct dictionary *dictionary)
{
	prec_intern_free(&dictionary->keys);
	prec_buf_free(&dictionary->key);
	prec_buf_free(&dictionary->scratch);
	prec_buf_free(&dictionary->query);
	free(dictionary->ids);
}

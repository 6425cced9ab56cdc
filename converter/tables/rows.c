/*
 * From the rows of a batch to cells. A table goes as pages of a new database for as long as that
 * gives exactly what INSERT would: it is plain, each value has its column's type, and each row
 * sorts last in it and in its index. Otherwise SQLite does the work.
 *
 * A stored row may end early, and SQLite reads the columns after its end as their defaults. The
 * rowid's alias is stored as NULL.
 */
#include "converter/tables/encode.h"
#include "converter/tables/internal.h"

struct value *rows_next(const struct prec_buf *rows, size_t *position, size_t *count,
			struct value room[MAX_INTEGERS])
{
	struct row_head *head = (void *)(rows->data + *position);
	struct value *row = (void *)(head + 1);

	*count = head->count;
	*position += sizeof(*head) + *count * (head->is_packed ? sizeof(int64_t) : sizeof(*row));
	for (size_t i = 0; head->is_packed && i < *count; i++)
		room[i] = value_int_if(!(head->nulls >> i & 1), ((const int64_t *)row)[i]);
	if (head->text) {
		room[head->text - 1] = value_string(room[head->text - 1].data);
		room[head->text - 1].type = VALUE_TEXT;
	}
	for (size_t i = 0; head->has_bytes && i < *count; i++) {
		if (value_has_bytes(&row[i])) {
			row[i].data = rows->data + *position;
			*position += row[i].size;
		}
	}
	*position += -*position % 8;
	return head->is_packed ? room : row;
}

/* Make a row the table's last, if it sorts after the others. A NULL @key is SQL's. */
static bool place_last(struct table_sink *table, int64_t rowid, const int64_t *key)
{
	struct last_row *last = &table->target.last;

	if (rowid <= last->rowid || (last->has_key && (!key || *key < last->key)))
		return false;
	last->rowid = rowid;
	last->has_key = key && table->is_indexed;
	last->key = key ? *key : 0;
	return true;
}

static bool is_default(const struct value *value, const struct value *fallback)
{
	if (value->type != fallback->type)
		return false;
	if (value->type == VALUE_TEXT)
		return value->size == fallback->size &&
		       !memcmp(value->data, fallback->data, value->size);
	return value->type == VALUE_NULL || value->integer == fallback->integer;
}

/* These two return 1, 0 if only INSERT can place the row, or -1. */
static int write_values(struct table_sink *table, struct value *row, size_t count,
			struct prec_error *err)
{
	struct table_target *target = &table->target;
	const struct value null = { 0 };
	const struct value *id = table->id_column < count ? &row[table->id_column] : &null;
	const struct value key =
		table->is_indexed && table->key_column < count ? row[table->key_column] : null;
	unsigned accepted = 1;

	for (size_t i = 0; i < count; i++)
		accepted &= table->columns[i].accepted >> row[i].type;
	if (!accepted || count < table->defaulted_count || target->last.rowid == INT64_MAX ||
	    key.type > VALUE_INTEGER || (table->is_keyed && id->type != VALUE_INTEGER) ||
	    !place_last(table, table->is_keyed ? id->integer : target->last.rowid + 1,
			key.type ? &key.integer : NULL))
		return 0;
	if (table->is_keyed)
		row[table->id_column].type = VALUE_NULL;
	while (count > 1 && is_default(&row[count - 1], &table->columns[count - 1].fallback))
		count--;
	struct prec_buf *record = &table->db->record;

	record->size = 0;
	if (!row_encode(record, &table->db->scratch, row, count))
		return prec_fail_memory(err);
	if (btree_add_row(target->tree, target->last.rowid, record->data, record->size, err) ||
	    (target->index && btree_add_entry(target->index, key.type ? &key.integer : NULL,
					      target->last.rowid, err)))
		return -1;
	return 1;
}

/* The table is as schema.sql has it, where no column after the `id` has a default. */
static int write_packed(struct table_sink *table, const struct row_head *head,
			struct prec_error *err)
{
	struct table_target *target = &table->target;
	const int64_t *values = (const void *)(head + 1);
	const int64_t *key =
		head->nulls >> table->key_column & 1 ? NULL : &values[table->key_column];
	uint32_t id_bit = 1U << table->id_column, differs = head->nulls ^ table->null_defaults;
	size_t count = head->count;

	if (head->nulls & id_bit || !place_last(table, values[table->id_column], key))
		return 0;
	if (count == table->id_column + 1)
		while (--count > 1 && !(differs >> (count - 1) & 1) &&
		       (head->nulls >> (count - 1) & 1 || count == head->text ||
			values[count - 1] == table->columns[count - 1].fallback.integer))
			;
	if (btree_add_integers(target->tree, target->last.rowid, values, count,
			       head->nulls | id_bit, err) ||
	    (target->index && btree_add_entry(target->index, key, target->last.rowid, err)))
		return -1;
	return 1;
}

int rows_write_pages(struct table_sink *table, const struct prec_buf *rows, size_t *position,
		     struct prec_error *err)
{
	while (*position < rows->size) {
		const struct row_head *head = (const void *)(rows->data + *position);
		size_t next = *position, count;
		int result;

		/* Another CPU has written them. */
		__builtin_prefetch((const char *)head + PREFETCH_BYTES);
		__builtin_prefetch((const char *)head + PREFETCH_BYTES + CACHE_LINE_BYTES);
		if (head->is_packed) {
			next += sizeof(*head) + head->count * sizeof(int64_t);
			result = write_packed(table, head, err);
		} else {
			struct value room[MAX_INTEGERS],
				*row = rows_next(rows, &next, &count, room);

			result = write_values(table, row, count, err);
		}
		if (result <= 0)
			return result;
		*position = next;
	}
	return 0;
}

/*
 * Rows in a batch, and a way to add one in a third of the time of ROW_ADD(), for the largest
 * tables. Those have an `id`, and INTEGER columns. One more value may be a constant text, if it and
 * all from there to the `id` are the defaults of a new database.
 */
#pragma once

#include "converter/tables/table.h"
#include "libformat/base/buf.h"
#include "libformat/base/thread.h"

enum {
	MAX_INTEGERS = 24,
	ROW_BATCH_BYTES = 128 << 10,
};

/*
 * A row in a batch is this, its values, and the bytes of those that are text or blobs, padded to
 * a multiple of 8. The writer encodes it, because the converting thread is the busier.
 */
struct row_head {
	uint16_t count; /* Its last NULLs are left out. */
	bool has_bytes : 1;
	bool is_packed : 1; /* Its values are bare integers, and `nulls` has a bit for each. */
	uint8_t text;	    /* If one of those points to a C string, 1 more than its place. */
	uint32_t nulls;
};

#define PACKED_ROW_BYTES (sizeof(struct row_head) + MAX_INTEGERS * sizeof(int64_t))

/*
 * Making even a packed row is work for the converting thread. So all rows of a table may be drafts,
 * in any smaller form, which the writer has this turn into rows. It appends those to @rows.
 */
typedef void rows_finisher(struct prec_bytes drafts, struct prec_buf *rows);

/* Call it before the table's first row. */
void rows_come_as_drafts(struct database *db, enum schema_table_id id, rows_finisher *finish);

/* The batch of table @id, with room for one more row; NULL on failure. */
struct prec_buf *rows_with_room(struct database *db, enum schema_table_id id,
				struct prec_error *err);

/*
 * The same into *@rows, which is NULL or has it already, and then mostly without that call. Any
 * statement that may change a table empties its batch.
 */
static inline int rows_make_room(struct prec_buf **rows, struct database *db,
				 enum schema_table_id id, struct prec_error *err)
{
	const struct prec_buf *old = *rows;
	bool has_room = old && old->size && old->size < ROW_BATCH_BYTES &&
			old->capacity - old->size >= PACKED_ROW_BYTES;

	if (!has_room && !(*rows = rows_with_room(db, id, err)))
		return -1;
	prec_prefetch_own((*rows)->data + (*rows)->size + PREFETCH_BYTES);
	return 0;
}

/* Add *@row, a struct of that table. Make it after that call, and the compiler never stores it. */
#define ROW_PACK(rows, row) row_pack(rows, row, sizeof(*(row)) / sizeof(struct value))

__attribute__((always_inline)) static inline void row_pack(struct prec_buf *rows, const void *row,
							   size_t count)
{
	struct row_head *head = (void *)(rows->data + rows->size);
	int64_t *packed = (void *)(head + 1);
	const struct value *values = row;
	uint32_t nulls = 0;
	uint8_t text = 0;

#pragma GCC unroll 24
	for (size_t i = 0; i < count; i++) {
		nulls |= (uint32_t)(values[i].type == VALUE_NULL) << i;
		packed[i] = values[i].integer;
		text = values[i].type == VALUE_BYTES ? (uint8_t)(i + 1) : text;
	}
	size_t kept = 32 - __builtin_clz((~nulls & ((1U << count) - 1)) | 1);

	*head = (struct row_head){
		.count = (uint16_t)kept, .is_packed = true, .text = text, .nulls = nulls
	};
	rows->size += sizeof(*head) + kept * sizeof(*packed);
}

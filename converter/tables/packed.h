/*
 * Rows in a batch, and a way to add one in a third of the time of ROW_ADD(), for the largest
 * tables. Those have an `id`. A text can only be NULL or its default, as can all values from there
 * to the `id`.
 */
#pragma once

#include "converter/tables/table.h"
#include "libformat/base/buf.h"

enum {
	MAX_INTEGERS = 24
};

/*
 * A row in a batch is this, its values, and the bytes of those that are text or blobs, padded to
 * a multiple of 8. The writer encodes it, because the converting thread is the busier.
 */
struct row_head {
	uint16_t count; /* Its last NULLs are left out. */
	bool has_bytes;
	bool is_packed; /* Its values are bare integers, and `nulls` has a bit for each. */
	uint32_t nulls;
};

/* The batch of table @id, with room for one more row; NULL on failure. */
struct prec_buf *rows_with_room(struct database *db, enum schema_table_id id,
				struct prec_error *err);

/* Add *@row, a struct of that table. Make it after that call, and the compiler never stores it. */
#define ROW_PACK(rows, row) row_pack(rows, row, sizeof(*(row)) / sizeof(struct value))

__attribute__((always_inline)) static inline void row_pack(struct prec_buf *rows, const void *row,
							   size_t count)
{
	struct row_head *head = (void *)(rows->data + rows->size);
	int64_t *packed = (void *)(head + 1);
	const struct value *values = row;
	uint32_t nulls = 0;

#pragma GCC unroll 24
	for (size_t i = 0; i < count; i++) {
		nulls |= (uint32_t)(values[i].type == VALUE_NULL) << i;
		packed[i] = values[i].integer;
	}
	size_t kept = 32 - __builtin_clz((~nulls & ((1U << count) - 1)) | 1);

	*head = (struct row_head){ .count = (uint16_t)kept, .is_packed = true, .nulls = nulls };
	rows->size += sizeof(*head) + kept * sizeof(*packed);
}

#include "tools/perfq/tree/ticks.h"

#include <stdlib.h>

/* Most have the period of the one before. */
int ticks_add(struct ticks *ticks, int64_t time_ns, uint32_t thread, uint32_t stack,
	      uint64_t period)
{
	if (!ticks->blocks.count || ticks->blocks.at[ticks->blocks.count - 1].time_ns != time_ns) {
		const struct tick_block block = { time_ns, .offset = ticks->bytes.size };

		if (numbered_append(&ticks->blocks.set, &block, sizeof(block)))
			return -1;
		ticks->last_period = 0;
	}
	ticks->blocks.at[ticks->blocks.count - 1].count++;
	prec_buf_varint(&ticks->bytes, 2 * (uint64_t)thread + (period != ticks->last_period));
	if (period != ticks->last_period)
		prec_buf_varint(&ticks->bytes, period);
	prec_buf_u32(&ticks->bytes, stack);
	ticks->last_period = period;
	return ticks->bytes.failed ? -1 : 0;
}

static int compare_blocks(const void *left, const void *right)
{
	const struct tick_block *a = left, *b = right;

	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

void ticks_sort(struct ticks *ticks)
{
	if (ticks->blocks.count)
		qsort(ticks->blocks.at, ticks->blocks.count, sizeof(struct tick_block),
		      compare_blocks);
}

static int unpack(struct ticks *ticks, const struct tick_block *block)
{
	struct prec_cursor in = prec_cursor_over(ticks->bytes.data + block->offset,
						 ticks->bytes.size - block->offset, false);
	size_t count = ticks->rows.count + block->count;
	uint64_t period = 0;

	/* The sort needs as much room again. */
	if (count > NUMBERED_MAX ||
	    !prec_large_grow(ticks->rows.at, ticks->rows.set.capacity, 2 * count))
		return -1;
	for (struct profile_row *row = ticks->rows.at + ticks->rows.count;
	     row < ticks->rows.at + count; row++) {
		uint64_t thread = prec_cursor_varint(&in);

		if (thread % 2)
			period = prec_cursor_varint(&in);
		uint32_t stack = prec_cursor_u32(&in);

		*row = (struct profile_row){
			block->time_ns, thread / 2, ticks->nodes[stack], { 1, period }
		};
	}
	ticks->rows.count = (uint32_t)count;
	return 0;
}

static uint64_t key_of(const struct profile_row *row)
{
	return (uint64_t)row->thread << 32 | row->node;
}

/* By each byte of their keys that is not the same in all. Returns where they end up. */
static struct profile_row *sort_rows(struct profile_row *from, struct profile_row *to, size_t count)
{
	uint64_t varies = 0;

	for (size_t i = 0; i < count; i++)
		varies |= key_of(&from[i]) ^ key_of(from);
	for (unsigned shift = 0; shift < 64; shift += 8) {
		if (!(uint8_t)(varies >> shift))
			continue;
		uint32_t places[UINT8_MAX + 2] = { 0 };
		struct profile_row *other = from;

		for (size_t i = 0; i < count; i++)
			places[(uint8_t)(key_of(&from[i]) >> shift) + 1]++;
		for (size_t i = 0; i < UINT8_MAX; i++)
			places[i + 1] += places[i];
		for (size_t i = 0; i < count; i++)
			to[places[(uint8_t)(key_of(&from[i]) >> shift)]++] = from[i];
		from = to;
		to = other;
	}
	return from;
}

int ticks_take(struct ticks *ticks)
{
	const struct tick_block *blocks = ticks->blocks.at;

	ticks->rows.count = 0;
	for (uint32_t first = ticks->next_block;
	     ticks->next_block < ticks->blocks.count &&
	     blocks[ticks->next_block].time_ns == blocks[first].time_ns;)
		if (unpack(ticks, &blocks[ticks->next_block++]))
			return -1;
	size_t count = ticks->rows.count, kept = 0;
	struct profile_row *rows = ticks->rows.at;
	const struct profile_row *sorted = count ? sort_rows(rows, rows + count, count) : NULL;

	for (size_t i = 0; i < count; i++) {
		if (kept && key_of(&rows[kept - 1]) == key_of(&sorted[i]))
			weight_add(&rows[kept - 1].weight, sorted[i].weight);
		else
			rows[kept++] = sorted[i];
	}
	ticks->rows.count = (uint32_t)kept;
	return 0;
}

void ticks_free(struct ticks *ticks)
{
	numbered_free(&ticks->rows.set);
	numbered_free(&ticks->blocks.set);
	prec_buf_free(&ticks->bytes);
	free(ticks->nodes);
	*ticks = (struct ticks){ 0 };
}

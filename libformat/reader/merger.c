#include "libformat/reader/merger.h"

#include "libformat/base/thread.h"
#include "libformat/record/sample.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
	DEFAULT_BUDGET = 64 << 20,
	PIECE_BYTES = 64 << 10,
	LOOK_AHEAD = 2,
	PREFETCHED_BYTES = 1024,
};

int prec_merger_init(struct prec_merger *merger, struct prec_recording *recording,
		     const struct prec_reader_opts *opts, struct prec_error *err)
{
	*merger = (struct prec_merger){ .recording = recording,
					.budget = opts->sort_bytes ? opts->sort_bytes
								   : DEFAULT_BUDGET };
	if (prec_loader_create(recording, opts->threads, &merger->loader, err))
		return -1;
	merger->bound = prec_loader_bound(merger->loader);
	return 0;
}

void prec_merger_deinit(struct prec_merger *merger)
{
	prec_merger_release(merger);
	prec_merger_release(merger);
	prec_loader_destroy(merger->loader);
	for (size_t i = 0; i < merger->batches.count; i++)
		prec_batch_destroy(merger->batches.items[i].value);
	prec_batch_destroy(merger->lent);
	free(merger->batches.items);
	free(merger->pieces);
	*merger = (struct prec_merger){ 0 };
}

static size_t resident_size(const struct prec_batch *batch)
{
	return batch->spilled ? 0 : batch->records.size + batch->count * sizeof(*batch->entries);
}

static void drop(struct prec_merger *merger, struct prec_batch *batch)
{
	if (batch->spilled)
		prec_batch_destroy(batch);
	else
		prec_loader_give_back(merger->loader, batch);
}

void prec_merger_release(struct prec_merger *merger)
{
	for (struct prec_batch *batch; (batch = merger->retired_before); drop(merger, batch))
		merger->retired_before = batch->next_retired;
	merger->retired_before = merger->retired;
	merger->retired = NULL;
	merger->retired_bytes = 0;
}

static void retire(struct prec_merger *merger, struct prec_batch *batch)
{
	if (!merger->holds) {
		drop(merger, batch);
		return;
	}
	batch->next_retired = merger->retired;
	merger->retired = batch;
	merger->retired_bytes += batch->records.size;
}

/* Takes the batch over. */
static int add_batch(struct prec_merger *merger, struct prec_heap *heap, struct prec_batch *batch,
		     struct prec_error *err)
{
	bool empty = !batch->count;

	if (empty || !prec_heap_push(heap, batch->entries[0].key, batch)) {
		prec_batch_destroy(batch);
		return empty ? 0 : prec_fail_memory(err);
	}
	merger->resident += resident_size(batch);
	return 0;
}

static int add_piece(struct prec_merger *merger, size_t number, struct prec_error *err)
{
	const struct prec_spilled *piece = &merger->pieces[number];
	struct prec_batch *batch = calloc(1, sizeof(*batch));
	struct prec_buf entries = { 0 };

	if (!batch)
		return prec_fail_memory(err);
	bool failed = prec_extent_read(merger->recording, &piece->records, &batch->buffer, err) ||
		      prec_extent_read(merger->recording, &piece->entries, &entries, err);

	batch->records = prec_buf_bytes(&batch->buffer);
	batch->entries = (void *)entries.data;
	batch->count = entries.size / sizeof(*batch->entries);
	batch->spilled = true;
	batch->following = piece->last ? 0 : number + 2;
	if (!failed)
		return add_batch(merger, &merger->batches, batch, err);
	prec_batch_destroy(batch);
	return -1;
}

/* Pass the earliest record of a heap of batches. A batch that this uses up becomes `lent`. */
static inline void pass(struct prec_merger *merger, struct prec_heap *heap)
{
	struct prec_batch *batch = heap->items[0].value;

	if (++batch->next == batch->count)
		merger->lent = prec_heap_pop(heap);
	else
		prec_heap_postpone(heap, batch->entries[batch->next].key);
}

void prec_merger_skip(struct prec_merger *merger)
{
	pass(merger, &merger->batches);
}

static const uint8_t *take(struct prec_merger *merger, struct prec_heap *heap,
			   struct prec_batch_entry *entry)
{
	const struct prec_batch *batch = heap->items[0].value;

	*entry = batch->entries[batch->next];
	pass(merger, heap);
	return batch->records.data + entry->offset;
}

static int release_lent(struct prec_merger *merger, struct prec_error *err)
{
	size_t following = merger->lent->following;

	merger->resident -= resident_size(merger->lent);
	retire(merger, merger->lent);
	merger->lent = NULL;
	return following ? add_piece(merger, following - 1, err) : 0;
}

/* Move the earliest records of @heap into one piece on disk. */
static int spill_piece(struct prec_merger *merger, struct prec_heap *heap, struct prec_error *err)
{
	struct prec_buf records = { 0 }, entries = { 0 };
	struct prec_spilled piece;
	int result = 0;

	while (!result && heap->count && records.size < PIECE_BYTES && !records.failed) {
		struct prec_batch_entry entry;
		const uint8_t *record = take(merger, heap, &entry);
		size_t size =
			prec_header_load(record, merger->recording->defs.events.big_endian).size;

		entry.offset = records.size;
		entry.has_digest = false;
		prec_buf_put(&entries, &entry, sizeof(entry));
		/* A mapped one that was overwritten keeps its header, and fails to parse. */
		prec_buf_put(&records, record, size < PREC_HEADER_BYTES ? PREC_HEADER_BYTES : size);
		if (merger->lent)
			result = release_lent(merger, err);
	}
	piece.last = !heap->count;
	if (records.failed || entries.failed ||
	    !prec_grow(merger->pieces, merger->piece_capacity, merger->piece_count + 1))
		result = prec_fail_memory(err);
	else if (prec_recording_spool(merger->recording, records.data, records.size, &piece.records,
				      err) ||
		 prec_recording_spool(merger->recording, entries.data, entries.size, &piece.entries,
				      err))
		result = -1;
	else
		merger->pieces[merger->piece_count++] = piece;
	prec_buf_free(&records);
	prec_buf_free(&entries);
	return result;
}

/* Earlier runs stay as they are, so that no record is spilled twice. */
static int spill(struct prec_merger *merger, struct prec_error *err)
{
	struct prec_heap all = merger->batches, leaving = { 0 };
	size_t first = merger->piece_count;
	int result = 0;

	merger->batches = (struct prec_heap){ 0 };
	for (size_t i = 0; i < all.count; i++) {
		struct prec_batch *batch = all.items[i].value;

		if (!prec_heap_push(batch->spilled ? &merger->batches : &leaving, all.items[i].key,
				    batch)) {
			retire(merger, batch);
			result = prec_fail_memory(err);
		}
	}
	while (!result && leaving.count)
		result = spill_piece(merger, &leaving, err);
	while (leaving.count)
		retire(merger, prec_heap_pop(&leaving));
	free(leaving.items);
	free(all.items);
	return result ? -1 : add_piece(merger, first, err);
}

/* Chunk @number has right checksums but does not decode, so the survey saw no hole there. */
static int add_hole_instead(struct prec_merger *merger, size_t number, struct prec_error *err)
{
	struct prec_chunk *chunk = &merger->recording->chunks[number];
	struct prec_batch *batch = calloc(1, sizeof(*batch));

	if (!batch)
		return prec_fail_memory(err);
	chunk->encoding = PREC_ENCODING_HOLE;
	chunk->restated = false;
	if (prec_batch_load(batch, merger->recording, number, err) == 0)
		return add_batch(merger, &merger->batches, batch, err);
	prec_batch_destroy(batch);
	return -1;
}

static int add_next_chunk(struct prec_merger *merger, struct prec_error *err)
{
	const size_t number = merger->bound->order >> 32;
	struct prec_chunk *chunk = &merger->recording->chunks[number];
	struct prec_batch *batch;

	if (merger->resident > merger->budget && spill(merger, err))
		return -1;
	int result = prec_loader_take(merger->loader, &batch, err);

	merger->bound = prec_loader_bound(merger->loader);
	merger->chunks_taken++;
	if (result == 0)
		return add_batch(merger, &merger->batches, batch, err);
	if (err->code != PREC_ERROR_MALFORMED)
		return -1;
	const struct prec_error why = *err;

	if (chunk->has_changes && add_hole_instead(merger, number, err))
		return -1;
	return prec_recording_flaw(merger->recording, err, PREC_DAMAGED,
				   "the data at byte %" PRIu64 " is left out: %s",
				   chunk->extent.offset, why.cause);
}

/*
 * No copy has brought mapped records into a cache. So fetch the start of one that comes soon, and
 * its end, where a sample says how much of its stack is there. GCC drops a call that only does so.
 */
__attribute__((always_inline)) static inline void prefetch(const struct prec_batch *batch)
{
	if (!batch->is_mapped || batch->next + LOOK_AHEAD + 1 >= batch->count)
		return;
	const struct prec_batch_entry *entry = &batch->entries[batch->next + LOOK_AHEAD];
	size_t start = entry[0].offset, end = entry[1].offset;

	for (size_t at = start; at < end && at < start + PREFETCHED_BYTES; at += CACHE_LINE_BYTES)
		__builtin_prefetch(batch->records.data + at, 0, 2);
	if (start + CACHE_LINE_BYTES < end)
		__builtin_prefetch(batch->records.data + end - CACHE_LINE_BYTES / 4, 0, 2);
}

int prec_merger_next(struct prec_merger *merger, const uint8_t **record,
		     struct prec_batch_entry *entry, struct prec_error *err)
{
	struct prec_heap *batches = &merger->batches;

	if (merger->lent && release_lent(merger, err))
		return -1;
	while (merger->bound &&
	       (!batches->count || prec_key_before(*merger->bound, batches->items[0].key)))
		if (add_next_chunk(merger, err))
			return -1;
	if (!batches->count)
		return 0;
	prefetch(batches->items[0].value);
	*record = take(merger, batches, entry);
	return 1;
}

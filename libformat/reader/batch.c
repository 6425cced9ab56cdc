#include "libformat/reader/batch.h"

#include "libformat/base/thread.h"
#include "libformat/container/columns.h"
#include "libformat/record/record.h"

#include <stdlib.h>

void prec_batch_destroy(struct prec_batch *batch)
{
	if (!batch)
		return;
	prec_buf_free(&batch->buffer);
	prec_buf_free(&batch->digests);
	free(batch->entries);
	free(batch);
}

static int read_records(const struct prec_recording *recording, const struct prec_chunk *chunk,
			struct prec_buf *out, struct prec_error *err)
{
	if (chunk->encoding == PREC_ENCODING_HOLE) {
		out->big_endian = recording->defs.events.big_endian;
		prec_sideband_write(PREC_RECORD_GAP_BEGIN, 0,
				    &(struct prec_sideband){ .time = chunk->min_time }, NULL, NULL,
				    out);
		if (chunk->max_time != UINT64_MAX)
			prec_sideband_write(PREC_RECORD_GAP_END, 0,
					    &(struct prec_sideband){ .time = chunk->max_time },
					    NULL, NULL, out);
		return out->failed ? prec_fail_memory(err) : 0;
	}
	if (chunk->encoding != PREC_ENCODING_COLUMNS)
		return prec_extent_read(recording, &chunk->extent, out, err);

	struct prec_buf columns = { 0 };
	uint8_t *plain = prec_buf_extend(out, chunk->decoded_size);
	int result = plain ? prec_extent_read(recording, &chunk->extent, &columns, err)
			   : prec_fail_memory(err);

	if (result == 0)
		result = prec_columns_decode(prec_buf_bytes(&columns), plain, chunk->decoded_size,
					     err);
	prec_buf_free(&columns);
	return result;
}

static int fetch_records(struct prec_batch *batch, const struct prec_recording *recording,
			 const struct prec_chunk *chunk, struct prec_error *err)
{
	const struct prec_mapped *mapped = &recording->mapped;
	const struct prec_extent *extent = &chunk->extent;

	batch->is_mapped = chunk->encoding == PREC_ENCODING_BARE && extent->fd == mapped->fd &&
			   extent->offset + extent->stored_size <= mapped->file.size;
	if (batch->is_mapped) {
		batch->records = (struct prec_bytes){ mapped->file.data + extent->offset,
						      extent->stored_size };
		return 0;
	}
	batch->buffer.size = 0;
	if (read_records(recording, chunk, &batch->buffer, err))
		return -1;
	batch->records = prec_buf_bytes(&batch->buffer);
	return 0;
}

/* False if it gets none. */
static bool digest(struct prec_batch *batch, const struct prec_recording *recording,
		   const uint8_t *bytes, uint64_t *time)
{
	const struct prec_digester *digester = &recording->digester;
	const struct prec_events *events = &recording->defs.events;
	void *room = prec_buf_extend(&batch->digests, digester->size);
	struct prec_record record;

	if (!room || batch->digests.failed)
		return false;
	prec_prefetch_own((char *)room + PREFETCH_BYTES);
	if (prec_load32(bytes, events->big_endian) != PERF_RECORD_SAMPLE ||
	    prec_record_parse(events, bytes, &record) != PREC_PARSED || record.sample.unparsed ||
	    !(record.sample.fields & PERF_SAMPLE_TIME) || record.sample.time == UINT64_MAX ||
	    record.event >= 64 || !(digester->events >> record.event & 1))
		return false;
	*time = record.sample.time;
	return digester->digest(&events->items[record.event], &record, room);
}

/* Add an entry for each record of @run. One with no time gets its predecessor's, for now. */
static int index_run(struct prec_batch *batch, const struct prec_recording *recording,
		     struct prec_cursor run, struct prec_heap_key *key, int32_t ring,
		     struct prec_error *err)
{
	const struct prec_events *events = &recording->defs.events;

	while (prec_cursor_left(&run)) {
		size_t size = prec_whole_length(run.data + run.pos, prec_cursor_left(&run),
						events->big_endian);
		const uint8_t *record = prec_cursor_take(&run, size);

		if (!size)
			return prec_fail(err, PREC_ERROR_MALFORMED,
					 "a record in it has a wrong size");
		if (!prec_grow(batch->entries, batch->capacity, batch->count + 1))
			return prec_fail_memory(err);
		uint64_t time = key->time;
		bool has_digest =
			recording->digester.events && digest(batch, recording, record, &time);
		bool timed =
			has_digest ||
			prec_events_time(events, prec_events_owner(events, record), record, &time);

		key->time = time;
		batch->entries[batch->count++] =
			(struct prec_batch_entry){ { time, key->order++ },
						   record - batch->records.data,
						   timed,
						   has_digest,
						   ring };
	}
	return batch->digests.failed ? prec_fail_memory(err) : 0;
}

static int index_records(struct prec_batch *batch, const struct prec_recording *recording,
			 size_t number, struct prec_error *err)
{
	const struct prec_chunk *chunk = &recording->chunks[number];
	struct prec_cursor c = prec_cursor_over(batch->records.data, batch->records.size, false);
	struct prec_heap_key key = { chunk->min_time, (uint64_t)number << 32 };

	if (chunk->encoding == PREC_ENCODING_BARE || chunk->encoding == PREC_ENCODING_HOLE)
		return index_run(batch, recording, c, &key, -1, err);
	while (prec_cursor_left(&c)) {
		int32_t ring = (int32_t)prec_cursor_u32(&c);
		struct prec_cursor run = prec_cursor_split(&c, prec_cursor_u32(&c));

		if (c.failed)
			return prec_fail(err, PREC_ERROR_MALFORMED, "a run in it has a wrong size");
		if (index_run(batch, recording, run, &key, ring, err))
			return -1;
	}
	return 0;
}

/* A record with no time must still come before the one after it, which may depend on it. */
static void settle_times(struct prec_batch *batch, const struct prec_chunk *chunk)
{
	uint64_t following = UINT64_MAX;

	for (size_t i = batch->count; i--;) {
		struct prec_batch_entry *entry = &batch->entries[i];

		if (chunk->restated) {
			entry->key.time = chunk->min_time;
			entry->timed = true;
		} else if (entry->timed || entry->key.time < following) {
			following = entry->key.time;
		} else {
			entry->key.time = following;
		}
	}
}

static size_t end_of_ascent(const struct prec_batch_entry *entries, size_t at, size_t count)
{
	while (at < count && ++at < count && entries[at].key.time >= entries[at - 1].key.time)
		;
	return at;
}

static void merge(const struct prec_batch_entry *from, size_t left, size_t middle, size_t end,
		  struct prec_batch_entry *to)
{
	for (size_t at = left, right = middle; at < end; at++) {
		bool take_right = left == middle ||
				  (right < end && from[right].key.time < from[left].key.time);

		to[at] = from[take_right ? right : left];
		right += take_right;
		left += !take_right;
	}
}

/* A stable merge of the ascents, of which there are about as many as rings. */
static bool sort_entries(struct prec_batch *batch)
{
	const size_t count = batch->count;

	if (end_of_ascent(batch->entries, 0, count) == count)
		return true;
	struct prec_batch_entry *from = batch->entries, *to = malloc(count * sizeof(*to));

	if (!to)
		return false;
	for (size_t merges = 0; merges != 1;) {
		merges = 0;
		for (size_t left = 0, end; left < count; left = end, merges++) {
			size_t middle = end_of_ascent(from, left, count);

			end = end_of_ascent(from, middle, count);
			merge(from, left, middle, end, to);
		}
		batch->entries = to;
		to = from;
		from = batch->entries;
	}
	batch->capacity = count;
	free(to);
	return true;
}

int prec_batch_load_unsorted(struct prec_batch *batch, const struct prec_recording *recording,
			     size_t number, struct prec_error *err)
{
	const struct prec_chunk *chunk = &recording->chunks[number];

	batch->count = batch->next = batch->digests.size = 0;
	if (fetch_records(batch, recording, chunk, err) ||
	    index_records(batch, recording, number, err))
		return -1;
	settle_times(batch, chunk);
	return 0;
}

int prec_batch_load(struct prec_batch *batch, const struct prec_recording *recording, size_t number,
		    struct prec_error *err)
{
	if (prec_batch_load_unsorted(batch, recording, number, err))
		return -1;
	return sort_entries(batch) ? 0 : prec_fail_memory(err);
}

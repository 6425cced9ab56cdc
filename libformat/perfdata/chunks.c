/*
 * Gathers records into the recording's chunks, in stored order. A long run of them stays in the
 * input. Short runs and records that are in no file are copied to the spool, so the number of
 * chunks depends on the amount of data and not on how often it is interrupted.
 */
#include "libformat/base/io.h"
#include "libformat/perfdata/survey.h"

enum {
	CHUNK_BYTES = 256 << 10,
	LONG_RUN_BYTES = 64 << 10,
};

int prec_pd_end_chunk(struct prec_pd_survey *s)
{
	struct prec_pd_chunker *k = &s->chunker;
	struct prec_chunk chunk = k->chunk;

	if (!chunk.decoded_size)
		return 0;
	chunk.encoding = PREC_ENCODING_BARE;
	chunk.extent.stored_size = chunk.extent.raw_size = chunk.decoded_size;
	if (!k->timed)
		chunk.min_time = chunk.max_time = k->last_time;
	if (k->copy.size &&
	    prec_recording_spool(s->recording, k->copy.data, k->copy.size, &chunk.extent, s->err))
		return -1;
	k->chunk = (struct prec_chunk){ 0 };
	k->copy.size = 0;
	k->timed = false;
	return prec_recording_add_chunk(s->recording, &chunk, s->err);
}

int prec_pd_forget_times(struct prec_pd_survey *s)
{
	struct prec_pd_chunker *k = &s->chunker;

	if (prec_pd_end_chunk(s))
		return -1;
	for (; k->forgotten < s->recording->chunk_count; k->forgotten++)
		s->recording->chunks[k->forgotten].min_time = 0;
	k->any_record = k->any_unowned = false;
	return 0;
}

static inline void note_time(struct prec_pd_chunker *k, uint64_t time)
{
	if (!k->timed || time < k->chunk.min_time)
		k->chunk.min_time = time;
	if (!k->timed || time > k->chunk.max_time)
		k->chunk.max_time = time;
	if (time > k->latest_time)
		k->latest_time = time;
	k->timed = true;
	k->last_time = time;
}

static void note_record(struct prec_pd_survey *s, const struct prec_pd_raw_record *record)
{
	struct prec_pd_chunker *k = &s->chunker;
	int owner = prec_events_owner(s->events, record->bytes.data);
	uint64_t time;

	k->any_record = true;
	k->any_sample |= record->header.type == PERF_RECORD_SAMPLE;
	k->any_unowned |= owner < 0 && record->header.type < PREC_RECORD_USER_START;
	if (prec_events_time(s->events, owner, record->bytes.data, &time))
		note_time(k, time);
}

/* The run in the input cannot go on: close it if it is long, and otherwise turn it into a copy. */
static int interrupt_run(struct prec_pd_survey *s)
{
	struct prec_pd_chunker *k = &s->chunker;

	if (k->chunk.decoded_size >= LONG_RUN_BYTES)
		return prec_pd_end_chunk(s);
	if (!prec_buf_extend(&k->copy, k->chunk.decoded_size))
		return prec_fail_memory(s->err);
	return prec_read_exactly(k->chunk.extent.fd, "the file", k->copy.data, k->copy.size,
				 k->chunk.extent.offset, s->err);
}

static bool continues_run(const struct prec_pd_chunker *k, const struct prec_pd_input *input,
			  uint64_t offset)
{
	const struct prec_extent *run = &k->chunk.extent;

	return k->chunk.decoded_size && !k->copy.size && input->fd == run->fd &&
	       input->start + offset == run->offset + k->chunk.decoded_size;
}

bool prec_pd_stays_in_place(const struct prec_pd_survey *s, const struct prec_pd_input *input,
			    uint64_t offset)
{
	return !s->chunker.chunk.decoded_size || continues_run(&s->chunker, input, offset);
}

int prec_pd_keep(struct prec_pd_survey *s, const struct prec_pd_input *input,
		 const struct prec_pd_raw_record *record)
{
	struct prec_pd_chunker *k = &s->chunker;
	struct prec_extent *run = &k->chunk.extent;
	bool in_input = record->offset != PREC_PD_NOWHERE;
	bool in_run = k->chunk.decoded_size && !k->copy.size;
	bool continues = in_input && continues_run(k, input, record->offset);
	uint32_t type = record->header.type;

	/* perf's own records are of no more use, and are kept only to avoid breaking a run. */
	if (prec_is_perfs_own(type)) {
		if (continues && k->chunk.decoded_size < CHUNK_BYTES)
			k->chunk.decoded_size += record->bytes.size;
		return 0;
	}
	if (in_run && !continues && interrupt_run(s))
		return -1;
	if (k->copy.size || !in_input) {
		prec_buf_put(&k->copy, record->bytes.data, record->bytes.size);
		if (k->copy.failed)
			return prec_fail_memory(s->err);
	} else if (!k->chunk.decoded_size) {
		*run = (struct prec_extent){ .fd = input->fd,
					     .offset = input->start + record->offset };
	}
	k->chunk.decoded_size += record->bytes.size;
	note_record(s, record);
	return k->chunk.decoded_size >= CHUNK_BYTES ? prec_pd_end_chunk(s) : 0;
}

size_t prec_pd_keep_samples(struct prec_pd_survey *s, const struct prec_pd_input *input,
			    uint64_t offset, struct prec_bytes next, size_t largest)
{
	struct prec_pd_chunker *k = &s->chunker;
	const bool big_endian = s->big_endian;
	size_t taken = 0, time_at = 0;
	int last_owner = -1;

	if (!k->any_sample || !continues_run(k, input, offset) ||
	    k->chunk.decoded_size >= CHUNK_BYTES || s->has_pruned || prec_pd_rewrites_samples(s))
		return 0;
	if (next.size >= CHUNK_BYTES - k->chunk.decoded_size)
		next.size = CHUNK_BYTES - k->chunk.decoded_size - 1;
	for (size_t size;
	     (size = prec_whole_length(next.data + taken, next.size - taken, big_endian));
	     taken += size) {
		const uint8_t *record = next.data + taken;
		int owner = prec_load32(record, big_endian) == PERF_RECORD_SAMPLE && size <= largest
				    ? prec_events_owner(s->events, record)
				    : -1;

		if (owner != last_owner && owner >= 0)
			time_at = prec_sample_time_offset(&s->events->items[owner].attr);
		last_owner = owner;
		if (owner < 0 || !time_at || time_at + 8 > size ||
		    prec_load64(record + time_at, big_endian) == UINT64_MAX)
			break;
		note_time(k, prec_load64(record + time_at, big_endian));
	}
	k->chunk.decoded_size += taken;
	return taken;
}

int prec_pd_keep_rewritten(struct prec_pd_survey *s)
{
	if (s->rewritten.failed)
		return prec_fail_memory(s->err);
	struct prec_pd_raw_record record = prec_pd_record_in(&s->rewritten);

	s->rewritten.size = 0;
	return prec_pd_keep(s, NULL, &record);
}

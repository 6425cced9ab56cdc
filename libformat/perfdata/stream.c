/*
 * Splits one file's stream of bytes into records, through a window of bounded size. It undoes the
 * framing: compression, and the payloads that follow a record outside its stated size.
 *
 * A large sample is mostly a copy of a stack. Only its head is hashed, and as a rule read.
 *
 * Records have no sync marks, so the first one with an impossible size ends the stream.
 */
#include "libformat/perfdata/survey.h"
#include "libformat/recording/signature.h"

#include <ctype.h>
#include <inttypes.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
	WINDOW_BYTES = 64 << 10,
	LARGE_SAMPLE_BYTES = 4096,
	SAMPLE_HEAD_BYTES = 512,
	INFLATE_STEP_BYTES = 256 << 10,
	/* A larger TRACING_DATA record holds its payload, as simpleperf's does. */
	TRACING_HEADER_MAX_BYTES = 16,
	/* The most of perf's status text that is looked for at the end of a stream. */
	STATUS_TEXT_MAX_BYTES = 64 << 10,
};

struct stream {
	struct prec_pd_survey *survey;
	struct prec_pd_input *input;
	uint64_t position, end;
	struct prec_buf window;
	uint64_t window_offset;
	size_t read_size; /* Small after a large sample, and then growing again. */

	/* All of a file's compressed records form one zstd frame, which is never closed. */
	ZSTD_DCtx *decoder;
	struct prec_buf inflated; /* Between records: the start of a record that straddles them. */
	uint64_t packed_bytes, inflated_bytes;
	bool decoder_failed;
};

/* Hash the input up to @offset, from the window as far as that has it. */
static int hash_up_to(struct stream *st, uint64_t offset)
{
	uint64_t size = offset - st->window_offset;

	return prec_pd_hash(st->survey, st->input, st->window_offset, st->window.data,
			    size < st->window.size ? size : st->window.size);
}

/* Point at the @size bytes at the stream's position, which the caller knows to be there. */
static const uint8_t *peek(struct stream *st, size_t size)
{
	struct prec_pd_survey *s = st->survey;

	if (st->position + size > st->window_offset + st->window.size) {
		uint64_t left = st->end - st->position;
		size_t wanted = size > st->read_size ? size : st->read_size;

		if (hash_up_to(st, st->position))
			return NULL;
		if (st->read_size < WINDOW_BYTES)
			st->read_size *= 2;
		st->window.size = 0;
		st->window_offset = st->position;
		if (!prec_buf_extend(&st->window, left < wanted ? left : wanted)) {
			(void)prec_fail_memory(s->err);
			return NULL;
		}
		if (prec_pd_read(s, st->input, st->position, st->window.data, st->window.size))
			return NULL;
	}
	return st->window.data + (st->position - st->window_offset);
}

static uint32_t record_size(struct prec_header header)
{
	if (header.type >= PREC_PD_RECORD_KERNEL_SYMBOL && header.type <= PREC_PD_RECORD_DEBUG)
		return (uint32_t)header.misc << 16 | header.size;
	return header.size;
}

static int check_size(struct stream *st, uint32_t size)
{
	if (size <= PREC_PD_MAX_SECTION_BYTES)
		return 0;
	return prec_fail(st->survey->err, PREC_ERROR_LIMIT,
			 "a record at byte %" PRIu64 " of %s passes the limit of %d MiB",
			 st->position, st->input->name, PREC_PD_MAX_SECTION_BYTES >> 20);
}

static int fail_decoder(struct stream *st, const char *reason)
{
	st->decoder_failed = true;
	st->inflated.size = 0;
	return prec_recording_flaw(st->survey->recording, st->survey->err, PREC_DAMAGED,
				   "the compressed records from byte %" PRIu64
				   " of %s on are unreadable: %s",
				   st->position, st->input->name, reason);
}

static bool is_compressed(uint32_t type)
{
	return type == PREC_PD_RECORD_COMPRESSED || type == PREC_PD_RECORD_COMPRESSED2;
}

/* Pass on the whole records that have been decompressed, and keep the rest. */
static int drain_inflated(struct stream *st)
{
	struct prec_buf *buf = &st->inflated;
	size_t at = 0;

	while (buf->size - at >= PREC_HEADER_BYTES) {
		struct prec_header header =
			prec_header_load(buf->data + at, st->survey->big_endian);
		struct prec_pd_raw_record record = { header,
						     { buf->data + at, record_size(header) },
						     PREC_PD_NOWHERE };

		if (record.bytes.size < PREC_HEADER_BYTES || is_compressed(header.type) ||
		    header.type == PREC_PD_RECORD_AUXTRACE)
			return fail_decoder(st, "they hold something that is not a record");
		if (check_size(st, record.bytes.size))
			return -1;
		if (record.bytes.size > buf->size - at)
			break;
		if (prec_pd_record(st->survey, st->input, &record))
			return -1;
		at += record.bytes.size;
	}
	buf->size -= at;
	if (at)
		memmove(buf->data, buf->data + at, buf->size);
	return 0;
}

static int inflate(struct stream *st, struct prec_bytes packed)
{
	struct prec_error *err = st->survey->err;
	ZSTD_inBuffer in = { packed.data, packed.size, 0 };
	bool may_hold_more = true;

	if (!st->decoder)
		st->decoder = ZSTD_createDCtx();
	st->packed_bytes += packed.size;
	while (!st->decoder_failed && (in.pos < in.size || may_hold_more)) {
		if (!st->decoder || !prec_buf_reserve(&st->inflated, INFLATE_STEP_BYTES))
			return prec_fail_memory(err);
		ZSTD_outBuffer out = { st->inflated.data + st->inflated.size, INFLATE_STEP_BYTES,
				       0 };
		size_t code = ZSTD_decompressStream(st->decoder, &out, &in);

		if (ZSTD_getErrorCode(code) == ZSTD_error_memory_allocation)
			return prec_fail_memory(err);
		if (ZSTD_isError(code))
			return fail_decoder(st, ZSTD_getErrorName(code));
		may_hold_more = out.pos == out.size;
		st->inflated.size += out.pos;
		st->inflated_bytes += out.pos;
		if (st->inflated_bytes / PREC_MAX_RATIO > st->packed_bytes)
			return prec_fail(
				err, PREC_ERROR_LIMIT,
				"the compressed records pass the limit of %d bytes for each stored one",
				PREC_MAX_RATIO);
		if (drain_inflated(st))
			return -1;
	}
	return 0;
}

static int take_compressed(struct stream *st, const struct prec_pd_raw_record *record)
{
	struct prec_cursor c = prec_pd_body(st->survey, record);

	if (st->decoder_failed)
		return 0;
	uint64_t size = record->header.type == PREC_PD_RECORD_COMPRESSED2 ? prec_cursor_u64(&c)
									  : prec_cursor_left(&c);
	struct prec_bytes packed = prec_cursor_bytes(&c, size);

	if (c.failed)
		return fail_decoder(st, "a payload is larger than its record");
	return packed.size ? inflate(st, packed) : 0;
}

/* perf's messages land after the records when a capture took its stderr too. */
static int ends_in_text(struct stream *st, bool *ret)
{
	uint64_t left = st->end - st->position;

	*ret = st->survey->is_pipe && left >= PREC_HEADER_BYTES && left <= STATUS_TEXT_MAX_BYTES;
	if (!*ret)
		return 0;
	const uint8_t *rest = peek(st, left);

	if (!rest)
		return -1;
	for (size_t i = 0; i < left && *ret; i++)
		*ret = rest[i] >= ' ' || isspace(rest[i]);
	return 0;
}

/* End the stream here. @cut: the record at the position is plausible, but not all there. */
static int abandon(struct stream *st, bool cut)
{
	struct prec_pd_survey *s = st->survey;
	uint64_t position = st->position, left = st->end - position;

	st->position = st->end;
	if (cut && st->end == st->input->size)
		return prec_recording_flaw(s->recording, s->err, PREC_TRUNCATED,
					   "%s ends inside the record at byte %" PRIu64,
					   st->input->name, position);
	return prec_recording_flaw(s->recording, s->err, PREC_DAMAGED,
				   "the record at byte %" PRIu64 " of %s has an impossible size: "
				   "the %" PRIu64 " bytes from there on are unreadable",
				   position, st->input->name, left);
}

/* The bytes that belong to a record but follow it. */
static uint64_t payload_size(const struct stream *st, const struct prec_pd_raw_record *record)
{
	struct prec_cursor c = prec_pd_body(st->survey, record);

	if (record->header.type == PREC_PD_RECORD_AUXTRACE)
		return prec_cursor_u64(&c);
	if (record->header.type == PREC_PD_RECORD_TRACING_DATA &&
	    record->bytes.size <= TRACING_HEADER_MAX_BYTES)
		return prec_cursor_u32(&c);
	return 0;
}

static int take_payload(struct stream *st, const struct prec_pd_raw_record *record,
			struct prec_pd_section payload)
{
	struct prec_pd_survey *s = st->survey;

	if (record->header.type == PREC_PD_RECORD_AUXTRACE)
		return prec_pd_trace(s, st->input, record, payload);
	/* A second blob, as `perf inject` can leave, adds to the first. */
	if (prec_pd_read_feature(s, PREC_PD_TRACING_DATA))
		return -1;
	if (st->input == &s->main)
		s->features[PREC_PD_TRACING_DATA] = payload;
	return 0;
}

/* A trace that the file's end cuts short is good as far as it goes. */
static int take_cut_payload(struct stream *st, const struct prec_pd_raw_record *record,
			    struct prec_pd_section payload)
{
	payload.size = st->end - payload.offset;
	if (record->header.type == PREC_PD_RECORD_AUXTRACE && st->end == st->input->size &&
	    take_payload(st, record, payload))
		return -1;
	return abandon(st, true);
}

static int take_record(struct stream *st, const struct prec_pd_raw_record *record)
{
	uint32_t type = record->header.type;
	struct prec_pd_section payload = { st->position + record->bytes.size, 0, true };
	int result;

	if (type >= PREC_RECORD_USER_START)
		payload.size = payload_size(st, record);
	if (payload.size > st->end - payload.offset)
		return take_cut_payload(st, record, payload);
	if (payload.size)
		result = take_payload(st, record, payload);
	else if (is_compressed(type))
		result = take_compressed(st, record);
	else
		result = prec_pd_record(st->survey, st->input, record);
	st->position = payload.offset + payload.size;
	return result;
}

static int take_large_sample(struct stream *st, struct prec_header header)
{
	struct prec_pd_survey *s = st->survey;
	bool head_will_do =
		!prec_pd_rewrites_samples(s) && prec_pd_stays_in_place(s, st->input, st->position);
	const uint8_t *start = peek(st, head_will_do ? SAMPLE_HEAD_BYTES : header.size);
	struct prec_pd_raw_record record = { header, { start, header.size }, st->position };

	if (!start || hash_up_to(st, st->position + SAMPLE_HEAD_BYTES))
		return -1;
	st->position += header.size;
	/* A few small records may come before the next head. */
	st->read_size = 2 * SAMPLE_HEAD_BYTES;
	if (st->input->hashed < st->position)
		st->input->hashed = st->position;
	return prec_pd_record(s, st->input, &record);
}

static int skip_text(struct stream *st)
{
	uint64_t size = st->end - st->position;

	st->position = st->end;
	return prec_recording_problem(
		st->survey->recording, st->survey->err, PREC_KIND(trailing_text), NULL, size,
		"bytes of text follow the last record, and were skipped; keep perf's stderr out of the capture");
}

/* Whether another recording begins here, as after `cat`. Then this one ends. */
static int meets_another(struct stream *st, bool *ret)
{
	const uint8_t *start = NULL;

	if (st->survey->is_pipe && st->end - st->position >= PREC_SIGNATURE_BYTES &&
	    !(start = peek(st, PREC_SIGNATURE_BYTES)))
		return -1;
	*ret = start && prec_starts_recording(start);
	if (*ret)
		st->end = st->input->size = st->position;
	return 0;
}

static int step(struct stream *st)
{
	uint64_t left = st->end - st->position;
	bool is_text = false, is_another = false;

	if (left < PREC_HEADER_BYTES)
		return abandon(st, true);
	const uint8_t *start = peek(st, PREC_HEADER_BYTES);

	if (!start)
		return -1;
	struct prec_header header = prec_header_load(start, st->survey->big_endian);
	uint32_t size = record_size(header);

	if (header.type > UINT16_MAX &&
	    (meets_another(st, &is_another) || (!is_another && ends_in_text(st, &is_text))))
		return -1;
	if (is_another)
		return 0;
	st->survey->has_noise |= header.type > UINT16_MAX;
	if (is_text)
		return skip_text(st);
	if (size < PREC_HEADER_BYTES || size > left)
		return abandon(st, size > left);
	if (header.type == PERF_RECORD_SAMPLE && size > LARGE_SAMPLE_BYTES)
		return take_large_sample(st, header);
	if (check_size(st, size))
		return -1;
	struct prec_pd_raw_record record = { header, { peek(st, size), size }, st->position };

	return record.bytes.data ? take_record(st, &record) : -1;
}

/* Take the ordinary samples that come next in the window. */
static void stride(struct stream *st)
{
	uint64_t used = st->position - st->window_offset;

	if (used < st->window.size && st->position < st->end)
		st->position += prec_pd_keep_samples(
			st->survey, st->input, st->position,
			(struct prec_bytes){ st->window.data + used, st->window.size - used },
			LARGE_SAMPLE_BYTES);
}

int prec_pd_walk(struct prec_pd_survey *s, struct prec_pd_input *input,
		 struct prec_pd_section records)
{
	struct stream st = { .survey = s,
			     .input = input,
			     .position = records.offset,
			     .end = records.offset + records.size,
			     .read_size = WINDOW_BYTES };
	int result = 0;

	while (st.position < st.end && !(result = step(&st)))
		stride(&st);
	if (!result && st.inflated.size)
		result = prec_recording_flaw(s->recording, s->err, PREC_TRUNCATED,
					     "the compressed records of %s end inside a record, "
					     "at byte %" PRIu64,
					     input->name, st.end);
	if (!result)
		result = prec_pd_end_chunk(s);
	/* Each file of a directory has a timeline of its own. */
	s->chunker.last_time = 0;
	ZSTD_freeDCtx(st.decoder);
	prec_buf_free(&st.window);
	prec_buf_free(&st.inflated);
	return result;
}

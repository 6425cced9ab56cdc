/* Walks one recording's blocks, over damage, up to its end or the start of the next recording. */
#include "libformat/container/survey_private.h"

#include <inttypes.h>

static int report_damage(struct container_survey *s, uint64_t from, uint64_t to)
{
	prec_survey_skip(s);
	if (from == to)
		return prec_recording_flaw(s->recording, s->err, PREC_DAMAGED,
					   "blocks are missing at byte %" PRIu64, from);
	return prec_recording_flaw(s->recording, s->err, PREC_DAMAGED,
				   "bytes %" PRIu64 " to %" PRIu64 " are damaged, and left out",
				   from, to - 1);
}

/* Take in @found, which is the first sound block from @expected on. */
static int take(struct container_survey *s, uint64_t expected, struct prec_found_block *found)
{
	/* A block that came before, and comes again, would double its samples. */
	if (found->block.sequence < s->sequence)
		return report_damage(s, expected, found->end);
	if ((found->offset != expected || found->block.sequence != s->sequence) &&
	    report_damage(s, expected, found->offset))
		return -1;
	if (!s->sequence)
		s->recording->first_block = found->block.sequence;
	s->sequence = found->block.sequence + 1;
	if (prec_survey_block(s, found) == 0)
		return 0;
	if (s->err->code != PREC_ERROR_MALFORMED)
		return -1;

	const struct prec_error why = *s->err;

	prec_survey_skip(s);
	return prec_recording_flaw(s->recording, s->err, PREC_DAMAGED,
				   "the %s block at byte %" PRIu64 " is left out: %s",
				   prec_block_type_name(found->block.type), found->offset,
				   why.cause);
}

/* The recording stops at @end, and its last sound block at @offset. */
static int report_cut(struct container_survey *s, uint64_t offset, uint64_t end)
{
	struct prec_found_block found;
	int result = prec_scanner_read(&s->scanner, offset, s->recording->uuid, &found, s->err);
	bool is_cut_block = end - offset < PREC_BLOCK_HEADER_BYTES ||
			    (result == PREC_SCAN_BROKEN && found.end > end);

	if (result < 0 || (!is_cut_block && report_damage(s, offset, end)) || prec_survey_cut(s))
		return -1;
	return prec_recording_flaw(
		s->recording, s->err, PREC_TRUNCATED,
		"the recording has no end: it was cut, its recorder was killed, or "
		"it is still being written; all before byte %" PRIu64 " is kept",
		offset);
}

static bool starts_another(const struct container_survey *s, const struct prec_found_block *found)
{
	return found->block.type == PREC_BLOCK_HEADER &&
	       (memcmp(found->uuid, s->recording->uuid, PREC_UUID_BYTES) != 0 ||
		(found->block.sequence == 0 && s->sequence > 0));
}

/* Walk from @offset. *end is where the recording's bytes stop. */
static int walk(struct container_survey *s, uint64_t offset, uint64_t *end)
{
	const uint8_t *uuid = s->recording->uuid;
	struct prec_found_block found;

	for (; !s->ended; offset = found.end) {
		int result = prec_scanner_read(&s->scanner, offset, uuid, &found, s->err);

		if (result >= 0 && result != PREC_SCAN_SOUND)
			result = prec_scanner_find(&s->scanner, offset + 1, s->scanner.size, uuid,
						   &found, s->err);
		if (result < 0)
			return -1;
		if (result == 0 || starts_another(s, &found)) {
			/* Where the next one lacks its first header, it may start anywhere. */
			if (result == 0)
				*end = s->scanner.size;
			else if (found.block.sequence || found.offset - offset < PREC_MAGIC_BYTES)
				*end = offset;
			else
				*end = found.offset - PREC_MAGIC_BYTES;
			return report_cut(s, offset, *end);
		}
		s->recording->sound_end = found.end;
		if (take(s, offset, &found))
			return -1;
	}
	*end = offset;
	return 0;
}

/* Learn the UUID and byte order from the first sound header, which need not be the first block. */
static int identify(struct container_survey *s, uint64_t start)
{
	bool has_magic = prec_scanner_magic(&s->scanner, start);
	uint64_t limit = has_magic || start ? s->scanner.size : PREC_MAX_BLOCK_BYTES;
	struct prec_header_head head;
	struct prec_found_block found;
	int result = prec_scanner_find(&s->scanner, start, limit, NULL, &found, s->err);

	if (result < 0)
		return -1;
	if (result == 0 && has_magic)
		return prec_fail(
			s->err, PREC_ERROR_MALFORMED,
			"the recording is cut or damaged before the end of its first block");
	if (result == 0)
		return prec_fail(s->err, PREC_ERROR_NOT_RECORDING, "not a recording");
	prec_header_head_read(&found.head, &head);
	memcpy(s->recording->uuid, found.uuid, PREC_UUID_BYTES);
	s->recording->defs.events.big_endian = head.flags & PREC_HEADER_BIG_ENDIAN;
	return 0;
}

/* After the END block: leave what follows to the next recording, or account for it. */
static int look_past(struct container_survey *s, uint64_t end, uint64_t *next)
{
	struct prec_found_block found;
	int result = prec_scanner_find(&s->scanner, end, s->scanner.size, NULL, &found, s->err);

	*next = result ? end : s->scanner.size;
	if (result || end == s->scanner.size)
		return result < 0 ? -1 : 0;
	if (prec_scanner_magic(&s->scanner, end))
		return prec_recording_flaw(s->recording, s->err, PREC_TRUNCATED,
					   "another recording starts at byte %" PRIu64
					   ", but is cut before the end of its first block",
					   end);
	return prec_recording_problem(s->recording, s->err, PREC_KIND(trailing_bytes), NULL,
				      s->scanner.size - end,
				      "the bytes after the recording's end, from byte %" PRIu64
				      " on, are not a recording and were skipped",
				      end);
}

static int survey_recording(struct container_survey *s, uint64_t start, uint64_t *next)
{
	struct prec_recording *recording = s->recording;
	uint64_t end;

	recording->offset = start;
	recording->sound_end = start + 1;
	if (identify(s, start) ||
	    walk(s,
		 start + prec_scanner_magic(&s->scanner, start) / PREC_MAGIC_BYTES *
				 PREC_MAGIC_BYTES,
		 &end) ||
	    look_past(s, end, next))
		return -1;
	recording->size = end - start;
	recording->defs.events.incomplete =
		recording->status == PREC_DAMAGED && !s->whole_definitions;
	if (!prec_events_can_sample(&recording->defs.events))
		return 0;
	return prec_events_check(&recording->defs.events, s->err);
}

int prec_container_survey(struct prec_recording *recording, int fd, uint64_t start, uint64_t size,
			  uint64_t *next, struct prec_error *err)
{
	struct container_survey survey = {
		.recording = recording,
		.scanner = { .fd = fd, .size = size },
		.err = err,
		.needs_state = true,
	};
	int result = survey_recording(&survey, start, next);

	prec_scanner_free(&survey.scanner);
	prec_map_free(&survey.attachments);
	prec_buf_free(&survey.body);
	prec_buf_free(&survey.index);
	return result;
}

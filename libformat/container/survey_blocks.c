/* What each type of block adds to a recording, and what damage to one takes from it. */
#include "libformat/container/entries.h"
#include "libformat/container/survey_private.h"

#include <inttypes.h>

static int too_new(struct container_survey *s, const char *what, unsigned number)
{
	prec_error_set(s->err, PREC_ERROR_TOO_NEW, 0,
		       "the recording needs a newer version of this program: it uses %s %u", what,
		       number);
	prec_error_remedy(s->err, "upgrade to the version that made it, or a later one");
	return -1;
}

static int malformed(struct container_survey *s, const char *why)
{
	return prec_fail(s->err, PREC_ERROR_MALFORMED, "%s", why);
}

static int check_ratio(struct container_survey *s, const struct prec_found_block *found,
		       uint64_t expanded)
{
	if (expanded > PREC_MAX_BLOCK_BYTES)
		return prec_fail(s->err, PREC_ERROR_LIMIT,
				 "the block at byte %" PRIu64
				 " decodes to more than the limit of %d bytes",
				 found->offset, PREC_MAX_BLOCK_BYTES);
	if (expanded > PREC_MAX_RATIO * (found->end - found->offset))
		return prec_fail(s->err, PREC_ERROR_LIMIT,
				 "the block at byte %" PRIu64
				 " expands more than the limit of %d times",
				 found->offset, PREC_MAX_RATIO);
	return 0;
}

static struct prec_extent body_extent(const struct container_survey *s,
				      const struct prec_found_block *found)
{
	return (struct prec_extent){ .fd = s->scanner.fd,
				     .offset = found->end - found->block.stored_size,
				     .stored_size = found->block.stored_size,
				     .raw_size = found->block.raw_size,
				     .compressed = found->block.flags & PREC_BLOCK_ZSTD,
				     .masked = found->block.type == PREC_BLOCK_ATTACHMENT };
}

static int read_body(struct container_survey *s, const struct prec_found_block *found)
{
	const struct prec_extent extent = body_extent(s, found);

	s->body.size = 0;
	return prec_extent_read(s->recording, &extent, &s->body, s->err);
}

static int take_header(struct container_survey *s, struct prec_found_block *found)
{
	struct prec_header_head head;

	prec_header_head_read(&found->head, &head);
	s->in_checkpoint = true;
	return head.min_reader > PREC_FORMAT_VERSION ? too_new(s, "format version", head.min_reader)
						     : 0;
}

static int take_definitions(struct container_survey *s, const struct prec_found_block *found)
{
	if (read_body(s, found))
		return -1;
	return prec_entries_read(prec_buf_bytes(&s->body), &s->recording->defs, s->err);
}

/* Damage took changes at some time from @begin to @end. */
static int add_hole(struct container_survey *s, uint64_t begin, uint64_t end)
{
	struct prec_recording *recording = s->recording;
	struct prec_chunk hole = { .encoding = PREC_ENCODING_HOLE,
				   .min_time = begin,
				   .max_time = end > begin ? end : begin };

	s->needs_state = true;
	s->state_after = hole.max_time;
	if (s->hole && begin <= recording->chunks[s->hole - 1].max_time) {
		struct prec_chunk *last = &recording->chunks[s->hole - 1];

		if (hole.max_time > last->max_time)
			last->max_time = hole.max_time;
		s->state_after = last->max_time;
		return 0;
	}
	if (prec_recording_add_chunk(recording, &hole, s->err))
		return -1;
	s->hole = recording->chunk_count;
	return 0;
}

/* The parts of a checkpoint are of use only all together. */
static void drop_parts(struct container_survey *s)
{
	s->recording->chunk_count -= s->parts;
	s->parts = 0;
}

static int take_state(struct container_survey *s, const struct prec_data_head *head,
		      struct prec_chunk *chunk)
{
	s->whole_definitions |= s->in_checkpoint;
	if (!s->needs_state || head->min_time < s->state_after || head->part != (uint16_t)s->parts)
		return 0;
	chunk->restated = true;
	if (prec_recording_add_chunk(s->recording, chunk, s->err))
		return -1;
	s->parts++;
	if (head->flags & PREC_DATA_LAST_PART) {
		s->needs_state = false;
		s->parts = 0;
	}
	return 0;
}

/*
 * The records of missing blocks are later than the last watermark, and no later than the round of
 * the next DATA block, which lasts until the watermark moves again.
 */
static int track_holes(struct container_survey *s, const struct prec_data_head *head)
{
	struct prec_recording *recording = s->recording;

	if (s->has_skipped) {
		if (!prec_grow(recording->holes, recording->hole_capacity,
			       recording->hole_count + 1))
			return prec_fail_memory(s->err);
		recording->holes[recording->hole_count++].from = s->data_watermark;
		s->resumed_at = head->watermark;
		s->has_skipped = false;
	}
	if (recording->hole_count && head->watermark == s->resumed_at)
		recording->holes[recording->hole_count - 1].to = s->latest;
	s->data_watermark = head->watermark;
	return 0;
}

static int take_records(struct container_survey *s, const struct prec_found_block *found,
			const struct prec_data_head *head)
{
	bool is_state = found->block.type == PREC_BLOCK_STATE;
	struct prec_chunk chunk = { .extent = body_extent(s, found),
				    .encoding = head->encoding,
				    .decoded_size = head->decoded_size,
				    .min_time = head->min_time,
				    .max_time = head->max_time,
				    .has_changes = is_state || head->changes };

	if (head->encoding != PREC_ENCODING_PLAIN && head->encoding != PREC_ENCODING_COLUMNS)
		return too_new(s, "data encoding", head->encoding);
	if (check_ratio(s, found, head->decoded_size))
		return -1;
	if (head->encoding == PREC_ENCODING_COLUMNS && s->recording->defs.events.big_endian)
		return malformed(s, "big-endian records cannot be in columns");
	if (head->encoding == PREC_ENCODING_PLAIN && head->decoded_size != found->block.raw_size)
		return malformed(s, "its sizes disagree");
	if (!is_state || head->part != (uint16_t)s->parts || head->changes_before != s->changes)
		drop_parts(s);
	if (head->changes_before != s->changes && add_hole(s, s->watermark, head->last_change))
		return -1;
	s->changes = head->changes_before + head->changes;
	s->watermark = head->watermark;
	if (is_state)
		return take_state(s, head, &chunk);
	if (head->max_time > s->latest)
		s->latest = head->max_time;
	if (head->flags & PREC_DATA_SETTLED)
		s->settled = s->latest;
	if (track_holes(s, head))
		return -1;
	chunk.holes_before = s->recording->hole_count;
	return prec_recording_add_chunk(s->recording, &chunk, s->err);
}

static int take_attachment(struct container_survey *s, struct prec_found_block *found)
{
	const struct prec_extent piece = body_extent(s, found);
	uint32_t number = prec_cursor_u32(&found->head);
	uint64_t offset = prec_cursor_u64(&found->head);
	struct prec_attachment_info info;

	prec_attachment_info_read(&found->head, &info);
	if (found->head.failed)
		return malformed(s, "its description is cut");
	uint64_t *known = prec_map_insert(&s->attachments, number);

	if (!known)
		return prec_fail_memory(s->err);
	if (!*known) {
		if (prec_recording_attach(s->recording, &info, NULL, 0, s->err))
			return -1;
		*known = s->recording->attachment_count;
	}
	struct prec_attachment *attachment = &s->recording->attachments[*known - 1];

	attachment->damaged |= offset != attachment->size;
	if (attachment->damaged || !piece.raw_size)
		return 0;
	return prec_attachment_add_piece(attachment, &piece, s->err);
}

static int take_trace(struct container_survey *s, struct prec_found_block *found)
{
	struct prec_trace_piece piece = { .extent = body_extent(s, found) };

	prec_trace_head_read(&found->head, &piece.head);
	return prec_recording_add_trace(s->recording, &piece, s->err);
}

static int take_index(struct container_survey *s, const struct prec_found_block *found)
{
	size_t size = s->index.size;

	s->index.size = 0;
	if (s->recording->status != PREC_COMPLETE)
		return 0;
	if (read_body(s, found))
		return -1;
	if (s->body.size != size || (size && memcmp(s->body.data, s->index.data, size) != 0))
		return malformed(s, "it does not list the blocks that came before it");
	return 0;
}

static void take_end(struct container_survey *s, struct prec_found_block *found)
{
	prec_cursor_take(&found->head, 8);
	uint32_t status = prec_cursor_u32(&found->head);

	/* A copy of a flawed recording stays flawed; its definitions say why. */
	if (status > s->recording->status)
		s->recording->status = status == PREC_TRUNCATED ? PREC_TRUNCATED : PREC_DAMAGED;
	s->ended = true;
}

static int take_known(struct container_survey *s, struct prec_found_block *found,
		      const struct prec_data_head *head)
{
	switch (found->block.type) {
	case PREC_BLOCK_HEADER:
		return take_header(s, found);
	case PREC_BLOCK_DEFINITIONS:
		return take_definitions(s, found);
	case PREC_BLOCK_DATA:
	case PREC_BLOCK_STATE:
		return take_records(s, found, head);
	case PREC_BLOCK_ATTACHMENT:
		return take_attachment(s, found);
	case PREC_BLOCK_TRACE:
		return take_trace(s, found);
	case PREC_BLOCK_INDEX:
		return take_index(s, found);
	default:
		take_end(s, found);
		return 0;
	}
}

int prec_survey_block(struct container_survey *s, struct prec_found_block *found)
{
	const struct prec_block *block = &found->block;
	bool known = prec_block_type_name(block->type);
	struct prec_block_total *total = &s->recording->blocks[known ? block->type : 0];
	struct prec_data_head head = { 0 };

	if (block->type == PREC_BLOCK_DATA || block->type == PREC_BLOCK_STATE)
		prec_data_head_read(&found->head, &head);
	if (block->type != PREC_BLOCK_INDEX)
		prec_index_entry_write(found->offset - s->recording->offset, block->type,
				       head.min_time, head.max_time, &s->index);
	if (s->index.failed)
		return prec_fail_memory(s->err);
	total->count++;
	total->stored_bytes += found->end - found->offset;
	total->raw_bytes += head.decoded_size ? head.decoded_size : block->raw_size;

	if (!known || block->flags & ~PREC_BLOCK_KNOWN_FLAGS) {
		if (block->flags & PREC_BLOCK_REQUIRED)
			return known ? too_new(s, "block flags", block->flags)
				     : too_new(s, "block type", block->type);
		return prec_recording_problem(s->recording, s->err, PREC_KIND(unknown_block), NULL,
					      1,
					      "optional blocks of a newer version were skipped; "
					      "upgrade to read them");
	}
	if (check_ratio(s, found, block->raw_size))
		return -1;
	if (block->head_size < prec_block_min_head(block->type))
		return malformed(s, "its head is too short");
	if (!(block->flags & PREC_BLOCK_ZSTD) && block->raw_size != block->stored_size)
		return malformed(s, "its two sizes disagree");
	return take_known(s, found, &head);
}

void prec_survey_skip(struct container_survey *s)
{
	drop_parts(s);
	s->in_checkpoint = false;
	s->has_skipped = true;
}

int prec_survey_cut(struct container_survey *s)
{
	uint64_t sure = s->settled > s->watermark ? s->settled : s->watermark;

	drop_parts(s);
	return s->latest > sure ? add_hole(s, sure + 1, UINT64_MAX) : 0;
}

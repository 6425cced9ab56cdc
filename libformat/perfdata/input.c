/* The survey's plumbing: reading and hashing its files, and keeping the texts that it finds. */
#include "libformat/base/io.h"
#include "libformat/perfdata/survey.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

/* It uses the CPU's widest vectors. Only the shared library has it, and only on x86. */
__attribute__((weak)) __typeof__(XXH3_128bits_update) XXH3_128bits_update_dispatch;

enum {
	HASH_STEP_BYTES = 16 << 10,
	PIECE_BYTES = 1 << 20,
};

int prec_pd_read(struct prec_pd_survey *s, const struct prec_pd_input *input, uint64_t offset,
		 void *data, size_t size)
{
	return prec_read_exactly(input->fd, input->name, data, size, input->start + offset, s->err);
}

bool prec_pd_holds(const struct prec_pd_survey *s, struct prec_pd_section section)
{
	return section.offset <= s->main.size && section.size <= s->main.size - section.offset;
}

int prec_pd_load(struct prec_pd_survey *s, struct prec_pd_section section, struct prec_buf *out,
		 struct prec_cursor *ret)
{
	if (section.size > PREC_PD_MAX_SECTION_BYTES)
		return prec_fail(s->err, PREC_ERROR_LIMIT,
				 "the section at byte %" PRIu64 " passes the limit of %d MiB",
				 section.offset, PREC_PD_MAX_SECTION_BYTES >> 20);
	out->size = 0;
	if (!prec_buf_extend(out, section.size))
		return prec_fail_memory(s->err);
	*ret = prec_cursor_over(out->data, out->size, s->big_endian);
	return prec_pd_read(s, &s->main, section.offset, out->data, out->size);
}

int prec_pd_hash(struct prec_pd_survey *s, struct prec_pd_input *input, uint64_t offset,
		 const uint8_t *data, size_t size)
{
	while (input->hashed < offset) {
		uint8_t unhashed[HASH_STEP_BYTES];
		uint64_t left = offset - input->hashed;
		size_t step = left < sizeof(unhashed) ? left : sizeof(unhashed);

		if (prec_pd_read(s, input, input->hashed, unhashed, step))
			return -1;
		XXH3_128bits_update(s->hash, unhashed, step);
		input->hashed += step;
	}
	uint64_t seen = input->hashed - offset;

	if (seen < size) {
		(XXH3_128bits_update_dispatch ?: XXH3_128bits_update)(s->hash, data + seen,
								      size - seen);
		input->hashed = offset + size;
	}
	return 0;
}

int prec_pd_attach(struct prec_pd_survey *s, const struct prec_attachment_info *info, int fd,
		   struct prec_pd_section section)
{
	struct prec_recording *recording = s->recording;
	uint64_t start = fd == s->main.fd ? s->main.start : 0;

	if (prec_recording_attach(recording, info, "", 0, s->err))
		return -1;
	struct prec_attachment *attachment =
		&recording->attachments[recording->attachment_count - 1];

	for (uint64_t done = 0; done < section.size; done += PIECE_BYTES) {
		uint64_t left = section.size - done;
		uint32_t size = left < PIECE_BYTES ? left : PIECE_BYTES;
		struct prec_extent piece = { .fd = fd,
					     .offset = start + section.offset + done,
					     .stored_size = size,
					     .raw_size = size };

		if (prec_attachment_add_piece(attachment, &piece, s->err))
			return -1;
	}
	return 0;
}

const char *prec_pd_string(struct prec_cursor *c)
{
	uint32_t size = prec_cursor_u32(c);
	struct prec_cursor text = prec_cursor_split(c, size);

	if (!size)
		return "";
	const char *result = prec_cursor_cstr(&text);

	c->failed |= text.failed;
	return result;
}

int prec_pd_remember(struct prec_pd_survey *s, struct prec_map *map, uint64_t key, const void *text,
		     size_t size)
{
	const char *copy = prec_intern_bytes(&s->texts, text, size);
	uint64_t *slot = copy ? prec_map_insert(map, key) : NULL;

	if (!slot)
		return prec_fail_memory(s->err);
	*slot = (uintptr_t)copy;
	return 0;
}

static int check_length(struct prec_pd_survey *s, const char *text)
{
	if (strlen(text) < PREC_MAX_TEXT_BYTES)
		return 0;
	return prec_fail(s->err, PREC_ERROR_LIMIT, "a name or format passes the limit of %d KiB",
			 PREC_MAX_TEXT_BYTES >> 10);
}

int prec_pd_set_if_unset(struct prec_pd_survey *s, const char **field, const char *text)
{
	if (*field || !text || !*text)
		return 0;
	if (check_length(s, text))
		return -1;
	*field = prec_events_text(s->events, text);
	return *field ? 0 : prec_fail_memory(s->err);
}

int prec_pd_fact(struct prec_pd_survey *s, const char *key, const char *value)
{
	return *value ? prec_definitions_set_fact(&s->recording->defs, key, value, s->err) : 0;
}

int prec_pd_number_fact(struct prec_pd_survey *s, const char *key, uint64_t value)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, value);
	return prec_pd_fact(s, key, text);
}

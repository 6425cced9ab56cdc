#include "libformat/recording/recording.h"

#include "libformat/base/io.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
	LISTED_FLAWS = 6
};

int prec_recording_create(bool is_container, struct prec_recording **ret, struct prec_error *err)
{
	struct prec_recording *recording = calloc(1, sizeof(*recording));

	if (!recording)
		return prec_fail_memory(err);
	recording->is_container = is_container;
	recording->format = is_container ? "rec" : "perf.data";
	recording->spool = -1;
	*ret = recording;
	return 0;
}

void prec_recording_destroy(struct prec_recording *recording)
{
	if (!recording)
		return;
	prec_mapped_close(&recording->mapped);
	for (size_t i = 0; i < recording->file_count; i++)
		close(recording->files[i]);
	if (recording->spool >= 0)
		close(recording->spool);
	for (size_t i = 0; i < recording->attachment_count; i++)
		free(recording->attachments[i].pieces);
	free(recording->files);
	free(recording->attachments);
	free(recording->chunks);
	free(recording->trace);
	free(recording->holes);
	prec_intern_free(&recording->names);
	prec_definitions_free(&recording->defs);
	free(recording);
}

int prec_recording_own_file(struct prec_recording *recording, int fd, struct prec_error *err)
{
	if (!prec_grow(recording->files, recording->file_capacity, recording->file_count + 1)) {
		close(fd);
		return prec_fail_memory(err);
	}
	recording->files[recording->file_count++] = fd;
	return 0;
}

int prec_recording_spool(struct prec_recording *recording, const void *data, size_t size,
			 struct prec_extent *ret, struct prec_error *err)
{
	if (size > PREC_MAX_BLOCK_BYTES)
		return prec_fail(err, PREC_ERROR_LIMIT,
				 "%zu bytes in one piece pass the limit of %d", size,
				 PREC_MAX_BLOCK_BYTES);
	if (recording->spool < 0 && (recording->spool = prec_temp_file(err)) < 0)
		return -1;

	size_t room = ZSTD_compressBound(size);
	void *packed = malloc(room);
	size_t stored = packed ? ZSTD_compress(packed, room, data, size, -1) : 0;
	int result = 0;

	if (!packed || ZSTD_isError(stored)) {
		result = prec_fail_memory(err);
	} else if (prec_temp_write(recording->spool, packed, stored, err)) {
		result = -1;
	} else {
		*ret = (struct prec_extent){ .fd = recording->spool,
					     .offset = recording->spool_size,
					     .stored_size = stored,
					     .raw_size = size,
					     .compressed = true };
		recording->spool_size += stored;
	}
	free(packed);
	return result;
}

int prec_recording_add_chunk(struct prec_recording *recording, const struct prec_chunk *chunk,
			     struct prec_error *err)
{
	if (!prec_grow(recording->chunks, recording->chunk_capacity, recording->chunk_count + 1))
		return prec_fail_memory(err);
	recording->chunks[recording->chunk_count++] = *chunk;
	return 0;
}

int prec_attachment_add_piece(struct prec_attachment *attachment, const struct prec_extent *piece,
			      struct prec_error *err)
{
	if (attachment->size + piece->raw_size > PREC_MAX_ATTACHMENT_BYTES)
		return prec_fail(err, PREC_ERROR_LIMIT,
				 "an attachment is larger than the limit of %llu bytes",
				 PREC_MAX_ATTACHMENT_BYTES);
	if (!prec_grow(attachment->pieces, attachment->piece_capacity, attachment->piece_count + 1))
		return prec_fail_memory(err);
	attachment->pieces[attachment->piece_count++] = *piece;
	attachment->size += piece->raw_size;
	return 0;
}

int prec_recording_add_trace(struct prec_recording *recording, const struct prec_trace_piece *piece,
			     struct prec_error *err)
{
	if (!prec_grow(recording->trace, recording->trace_capacity, recording->trace_count + 1))
		return prec_fail_memory(err);
	recording->trace[recording->trace_count++] = *piece;
	return 0;
}

uint64_t prec_recording_trace_bytes(const struct prec_recording *recording)
{
	uint64_t size = 0;

	for (size_t i = 0; i < recording->trace_count; i++)
		size += recording->trace[i].extent.raw_size;
	return size;
}

int prec_recording_attach(struct prec_recording *recording, const struct prec_attachment_info *info,
			  const void *data, size_t size, struct prec_error *err)
{
	const size_t step = 1 << 20;

	if (recording->attachment_count >= PREC_MAX_DEFINITIONS)
		return prec_fail(err, PREC_ERROR_LIMIT, "more attachments than the limit of %d",
				 PREC_MAX_DEFINITIONS);
	const char *name = prec_intern_text(&recording->names, info->name ? info->name : "");

	if (!name || !prec_grow(recording->attachments, recording->attachment_capacity,
				recording->attachment_count + 1))
		return prec_fail_memory(err);
	struct prec_attachment *attachment = &recording->attachments[recording->attachment_count++];

	*attachment = (struct prec_attachment){ .info = *info };
	attachment->info.name = name;
	for (size_t done = 0; done < size; done += step) {
		struct prec_extent piece;

		if (prec_recording_spool(recording, (const uint8_t *)data + done,
					 size - done < step ? size - done : step, &piece, err) ||
		    prec_attachment_add_piece(attachment, &piece, err))
			return -1;
	}
	return 0;
}

int prec_recording_problem(struct prec_recording *recording, struct prec_error *err,
			   const char *kind, const char *subject, uint64_t count,
			   const char *format, ...)
{
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	return prec_definitions_add_problem(
		&recording->defs, &(struct prec_problem){ kind, subject, message, count }, err);
}

#define MORE_FLAWS "; and "

int prec_recording_flaw(struct prec_recording *recording, struct prec_error *err,
			enum prec_status status, const char *format, ...)
{
	const struct prec_definitions *defs = &recording->defs;
	struct prec_problem flaw = { .kind = prec_status_name(status), .message = "" };
	struct prec_buf message = { 0 };
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (status > recording->status)
		recording->status = status;
	const struct prec_problem *known = prec_definitions_problem(defs, flaw.kind);

	if (known)
		flaw = *known;
	const char *more = flaw.count > LISTED_FLAWS ? strstr(flaw.message, MORE_FLAWS) : NULL;

	prec_buf_put(&message, flaw.message,
		     more ? (size_t)(more - flaw.message) : strlen(flaw.message));
	if (++flaw.count > LISTED_FLAWS)
		prec_buf_printf(&message, MORE_FLAWS "more, in %" PRIu64 " places in all",
				flaw.count);
	else
		prec_buf_printf(&message, "%s%s", known ? "; " : "", text);
	flaw.message = prec_buf_cstr(&message);
	int result = flaw.message ? prec_definitions_set_problem(&recording->defs, &flaw, err)
				  : prec_fail_memory(err);

	prec_buf_free(&message);
	return result;
}

const char *prec_status_name(enum prec_status status)
{
	static const char *const names[] = {
		[PREC_COMPLETE] = "complete",
		[PREC_TRUNCATED] = "truncated",
		[PREC_DAMAGED] = "damaged",
	};

	return names[status];
}

void prec_attachment_mask(uint8_t *body, size_t size, const uint8_t *uuid)
{
	uint8_t key[PREC_UUID_BYTES];
	size_t at = 0;

	memcpy(key, uuid, sizeof(key));
	/* Whole keys first, in a loop that compilers turn into vector code. */
	for (; size - at >= sizeof(key); at += sizeof(key))
		for (size_t i = 0; i < sizeof(key); i++)
			body[at + i] ^= key[i];
	for (; at < size; at++)
		body[at] ^= key[at % sizeof(key)];
}

static int read_stored(const struct prec_recording *recording, const struct prec_extent *extent,
		       uint8_t *to, struct prec_error *err)
{
	if (prec_read_exactly(extent->fd, "the file", to, extent->stored_size, extent->offset, err))
		return -1;
	if (extent->masked)
		prec_attachment_mask(to, extent->stored_size, recording->uuid);
	return 0;
}

int prec_extent_read(const struct prec_recording *recording, const struct prec_extent *extent,
		     struct prec_buf *out, struct prec_error *err)
{
	uint8_t *raw =
		prec_buf_extend(out, extent->compressed ? extent->raw_size : extent->stored_size);

	if (!raw)
		return prec_fail_memory(err);
	if (!extent->compressed)
		return read_stored(recording, extent, raw, err);

	uint8_t *stored = malloc((size_t)extent->stored_size + 1);
	int result = stored ? read_stored(recording, extent, stored, err) : prec_fail_memory(err);

	if (result == 0) {
		size_t size = ZSTD_decompress(raw, extent->raw_size, stored, extent->stored_size);

		if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation)
			result = prec_fail_memory(err);
		else if (size != extent->raw_size)
			result = prec_fail(err, PREC_ERROR_MALFORMED,
					   "the data at byte %" PRIu64 " does not decompress",
					   extent->offset);
	}
	free(stored);
	return result;
}

int prec_attachment_read(const struct prec_recording *recording,
			 const struct prec_attachment *attachment, struct prec_buf *out,
			 struct prec_error *err)
{
	if (!prec_buf_reserve(out, attachment->size))
		return prec_fail_memory(err);
	for (size_t i = 0; i < attachment->piece_count; i++)
		if (prec_extent_read(recording, &attachment->pieces[i], out, err))
			return -1;
	return 0;
}

/* The writer's attachments. Each piece repeats the description, so damage can take any one. */
#include "libformat/container/entries.h"
#include "libformat/container/writer_private.h"

enum {
	PIECE_BYTES = 1 << 20,
	HEAD_OFFSET_AT = 4,
};

int prec_writer_attach(struct prec_writer *writer, const struct prec_attachment_info *info,
		       uint32_t *ret, struct prec_error *err)
{
	struct writer_attachment attachment = {
		.grows = prec_attachment_is_of_jit(info->kind),
		.unconfirmed = true,
	};

	if (!writer->has_file)
		return prec_fail(err, PREC_ERROR_ARGUMENT, "there is no file to attach to");
	writer->has_interpreted_frames |= info->kind == PREC_ATTACHMENT_FRAMES;
	prec_buf_u32(&attachment.head, writer->attachment_count);
	prec_buf_u64(&attachment.head, 0);
	prec_attachment_info_write(info, &attachment.head);
	if (attachment.head.failed || !prec_grow(writer->attachments, writer->attachment_capacity,
						 writer->attachment_count + 1)) {
		prec_buf_free(&attachment.head);
		return prec_fail_memory(err);
	}
	*ret = writer->attachment_count;
	writer->attachments[writer->attachment_count++] = attachment;
	return 0;
}

static int put_piece(struct prec_writer *writer, struct writer_attachment *attachment,
		     struct prec_bytes piece, struct prec_error *err)
{
	prec_buf_fill_in(&attachment->head, HEAD_OFFSET_AT, 8, attachment->size);
	attachment->size += piece.size;
	attachment->unconfirmed = attachment->grows && piece.size;
	return prec_emitter_put(&writer->emitter,
				&(struct prec_block_parts){
					.type = PREC_BLOCK_ATTACHMENT,
					.head = prec_buf_bytes(&attachment->head),
					.pieces = &piece,
					.piece_count = 1,
					.zstd_level = prec_writer_level(writer, writer->effort) },
				err);
}

int prec_writer_append(struct prec_writer *writer, uint32_t attachment, const void *data,
		       size_t size, struct prec_error *err)
{
	if (attachment >= writer->attachment_count)
		return prec_fail(err, PREC_ERROR_ARGUMENT, "the file has no such attachment");
	if (writer->attachments[attachment].size + size > PREC_MAX_ATTACHMENT_BYTES)
		return prec_fail(err, PREC_ERROR_LIMIT,
				 "an attachment would be larger than the limit of %llu bytes",
				 PREC_MAX_ATTACHMENT_BYTES);
	for (size_t done = 0; done < size; done += PIECE_BYTES) {
		struct prec_bytes piece = { (const uint8_t *)data + done,
					    size - done < PIECE_BYTES ? size - done : PIECE_BYTES };

		if (put_piece(writer, &writer->attachments[attachment], piece, err))
			return -1;
	}
	return 0;
}

int prec_writer_attach_whole(struct prec_writer *writer, const struct prec_attachment_info *info,
			     struct prec_bytes contents, struct prec_error *err)
{
	uint32_t number = 0;

	if (prec_writer_attach(writer, info, &number, err))
		return -1;
	return prec_writer_append(writer, number, contents.data, contents.size, err);
}

int prec_writer_confirm_attachments(struct prec_writer *writer, struct prec_error *err)
{
	for (size_t i = 0; i < writer->attachment_count; i++)
		if (writer->attachments[i].unconfirmed &&
		    put_piece(writer, &writer->attachments[i], (struct prec_bytes){ 0 }, err))
			return -1;
	return 0;
}

void prec_writer_forget_attachments(struct prec_writer *writer)
{
	while (writer->attachment_count)
		prec_buf_free(&writer->attachments[--writer->attachment_count].head);
}

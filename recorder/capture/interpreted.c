#include "recorder/capture/interpreted.h"

#include <stdlib.h>

#include "libformat/record/interpreted.h"

void interpreted_deinit(struct interpreted_frames *frames)
{
	prec_buf_free(&frames->rows);
	prec_buf_free(&frames->wanted);
	free(frames->items);
}

int interpreted_add(struct interpreted_frames *frames, struct prec_bytes row,
		    struct prec_error *err)
{
	prec_buf_put(&frames->rows, row.data, row.size);
	if (frames->rows.failed || !prec_grow(frames->items, frames->capacity, frames->count + 1))
		return prec_fail_memory(err);
	frames->items[frames->count++] = (struct frame_row){ .end = frames->rows.size };
	return 0;
}

void interpreted_see(struct interpreted_frames *frames, const struct prec_sample *sample)
{
	struct prec_words chain = prec_sample_chain(sample);
	struct prec_words entries = prec_chain_split(&chain).entries;

	for (size_t i = 0; i < entries.count; i++) {
		uint64_t index = prec_word(entries, i) - 1;

		if (index >= frames->count || frames->items[index].is_in_file)
			continue;
		size_t start = index ? frames->items[index - 1].end : 0;

		frames->items[index].is_in_file = true;
		prec_buf_put(&frames->wanted, frames->rows.data + start,
			     frames->items[index].end - start);
	}
}

void interpreted_begin_file(struct interpreted_frames *frames)
{
	for (size_t i = 0; i < frames->count; i++)
		frames->items[i].is_in_file = false;
}

/* An attachment each time, so that damage to one costs only its own names. */
int interpreted_flush(struct interpreted_frames *frames, struct prec_writer *writer,
		      struct prec_error *err)
{
	struct prec_attachment_info info = { .kind = PREC_ATTACHMENT_FRAMES, .name = "frames" };
	struct prec_bytes wanted = prec_buf_bytes(&frames->wanted);

	if (frames->wanted.failed)
		return prec_fail_memory(err);
	frames->wanted.size = 0;
	return wanted.size ? prec_writer_attach_whole(writer, &info, wanted, err) : 0;
}

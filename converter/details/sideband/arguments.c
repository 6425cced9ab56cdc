/* Command lines, from rec's notes. One that has lost a piece is not kept. */
#include <stdlib.h>

#include "converter/details/sideband/sideband.h"
#include "libformat/base/text.h"
#include "libformat/record/hits.h"

struct arguments {
	struct prec_map pieces; /* By process: those so far, as a buffer. */
};

/* A program that has written a title over its arguments pads that with NULs. */
static int keep(struct conversion *c, const struct process *process, struct prec_bytes words,
		bool may_be_title, struct prec_error *err)
{
	struct prec_buf json = { 0 };

	if (!words.data || (may_be_title && prec_map_find(&c->command_lines, process->number)))
		return 0;
	while (may_be_title && words.size > 1 && !words.data[words.size - 1] &&
	       !words.data[words.size - 2])
		words.size--;
	for (size_t at = 0, length; at < words.size; at += length + 1) {
		length = strnlen((const char *)words.data + at, words.size - at);
		prec_buf_text(&json, at ? "," : "[");
		prec_text_json(&json, words.data + at, length);
	}
	prec_buf_text(&json, "]");
	uint64_t *slot =
		prec_buf_cstr(&json) ? prec_map_insert(&c->command_lines, process->number) : NULL;

	if (!slot) {
		prec_buf_free(&json);
		return prec_fail_memory(err);
	}
	free(prec_map_pointer(slot));
	*slot = (uintptr_t)json.data;
	return 0;
}

static int take_sample(void *state, struct detail_context *ctx, const struct prec_record *record,
		       const struct sample_keys *keys, struct prec_error *err)
{
	struct arguments *a = state;
	struct prec_cursor c = prec_cursor_over(record->sample.raw.data, record->sample.raw.size,
						ctx->events->big_endian);
	uint16_t kind = prec_cursor_u16(&c), size = prec_cursor_u16(&c);
	bool was_running = prec_cursor_u32(&c);
	uint32_t offset = prec_cursor_u32(&c), total = prec_cursor_u32(&c);
	const uint8_t *piece = prec_cursor_take(&c, size);

	if (c.failed || kind != NOTE_ARGUMENTS || !size || !keys->task)
		return 0;
	const struct process *process = keys->task->process;
	struct prec_buf *line = state_get(&a->pieces, process->number, sizeof(*line), err);

	if (!line)
		return -1;
	if (!offset)
		line->size = 0;
	if (offset == line->size)
		prec_buf_put(line, piece, size);
	if (line->failed || line->size != total)
		return line->failed ? prec_fail_memory(err) : 0;
	int result = keep(ctx->conversion, process, prec_buf_bytes(line), was_running, err);

	prec_buf_free(line);
	state_drop(&a->pieces, process->number);
	return result;
}

static void deinit(void *state)
{
	struct arguments *a = state;
	struct prec_buf *line;

	for (size_t position = 0; (line = state_next(&a->pieces, &position));)
		prec_buf_free(line);
	states_free(&a->pieces);
}

const struct detail_handler arguments_handler = {
	.state_size = sizeof(struct arguments),
	.takes_event = detail_has_notes,
	.sample = take_sample,
	.deinit = deinit,
};

/* The pieces are read back by this process alone, so they hold its pointers as they are. */
#include "converter/details/pairs/held.h"

#include <stdlib.h>

enum {
	PIECE_BYTES = 1 << 20,
};

/* What comes before each pair. */
struct pair_head {
	pair_writer *write;
	void *state;
	size_t size;
};

static int spool_latest(struct held_pairs *held, struct prec_recording *recording,
			struct prec_error *err)
{
	if (!prec_grow(held->pieces, held->piece_capacity, held->piece_count + 1))
		return prec_fail_memory(err);
	if (prec_recording_spool(recording, held->latest.data, held->latest.size,
				 &held->pieces[held->piece_count], err)) {
		held->has_no_file = recording->spool < 0;
		return held->has_no_file ? 0 : -1;
	}
	held->piece_count++;
	held->latest.size = 0;
	return 0;
}

int held_add(struct detail_context *ctx, pair_writer *write, void *state, const void *pair,
	     size_t size, struct prec_error *err)
{
	struct held_pairs *held = ctx->held;
	struct pair_head head = { write, state, size };

	if (held->latest.size + sizeof(head) + size > PIECE_BYTES && !held->has_no_file &&
	    spool_latest(held, ctx->recording, err))
		return -1;
	prec_buf_put(&held->latest, &head, sizeof(head));
	prec_buf_put(&held->latest, pair, size);
	return held->latest.failed ? prec_fail_memory(err) : 0;
}

int held_write(struct detail_context *ctx, struct prec_error *err)
{
	const struct held_pairs *held = ctx->held;
	struct prec_buf loaded = { 0 };
	int result = 0;

	for (size_t i = 0; i <= held->piece_count && !result; i++) {
		const struct prec_buf *piece = i < held->piece_count ? &loaded : &held->latest;

		loaded.size = 0;
		if (piece == &loaded)
			result = prec_extent_read(ctx->recording, &held->pieces[i], &loaded, err);
		for (size_t at = 0; at < piece->size && !result;) {
			const struct pair_head *head = (const void *)(piece->data + at);

			result = head->write(head->state, ctx, head + 1, err);
			at += sizeof(*head) + head->size;
		}
	}
	prec_buf_free(&loaded);
	return result;
}

void held_free(struct held_pairs *held)
{
	prec_buf_free(&held->latest);
	free(held->pieces);
}

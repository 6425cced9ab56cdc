#include "converter/details/pairs/held.h"

#include <stdlib.h>

enum {
	PIECE_BYTES = 1 << 20,
};

int held_add(struct held_pairs *held, struct detail_context *ctx, const void *pair, size_t size,
	     struct prec_error *err)
{
	if (held->latest.size + size > PIECE_BYTES) {
		if (!prec_grow(held->pieces, held->piece_capacity, held->piece_count + 1))
			return prec_fail_memory(err);
		if (prec_recording_spool(ctx->recording, held->latest.data, held->latest.size,
					 &held->pieces[held->piece_count++], err))
			return -1;
		held->latest.size = 0;
	}
	prec_buf_put(&held->latest, pair, size);
	return held->latest.failed ? prec_fail_memory(err) : 0;
}

int held_write(const struct held_pairs *held, struct detail_context *ctx, size_t size,
	       pair_writer *write, void *state, struct prec_error *err)
{
	struct prec_buf loaded = { 0 };
	int result = 0;

	for (size_t i = 0; i <= held->piece_count && !result; i++) {
		const struct prec_buf *piece = i < held->piece_count ? &loaded : &held->latest;

		loaded.size = 0;
		if (piece == &loaded)
			result = prec_extent_read(ctx->recording, &held->pieces[i], &loaded, err);
		for (size_t at = 0; at < piece->size && !result; at += size)
			result = write(state, ctx, piece->data + at, err);
	}
	prec_buf_free(&loaded);
	return result;
}

void held_free(struct held_pairs *held)
{
	prec_buf_free(&held->latest);
	free(held->pieces);
}

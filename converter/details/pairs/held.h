/*
 * Pairs that wait for the end of the recording. All but the latest are compressed in the
 * recording's temporary file, so memory does not grow with their number.
 */
#pragma once

#include "converter/details/context/context.h"

/* A zeroed one is empty. */
struct held_pairs {
	struct prec_buf latest;
	struct prec_extent *pieces;
	size_t piece_count, piece_capacity;
	bool has_no_file; /* None could be made, so all stay in `latest`. */
};

typedef int pair_writer(void *state, struct detail_context *ctx, const void *pair,
			struct prec_error *err);

/* Keep a copy of the struct @pair for @write. What it points to must last, as tasks do. */
int held_add(struct detail_context *ctx, pair_writer *write, void *state, const void *pair,
	     size_t size, struct prec_error *err);

/* Give each pair to its writer, in the order in which they were added. */
int held_write(struct detail_context *ctx, struct prec_error *err);
void held_free(struct held_pairs *held);

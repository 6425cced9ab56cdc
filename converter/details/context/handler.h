/* What a file that fills detail tables shows to details.c, which lists them all. */
#pragma once

#include "converter/details/context/context.h"

/* Any member may be left out. The functions return 0 or -1. */
struct detail_handler {
	/* Its state begins zeroed. It can end in an array with an element for each event. */
	size_t state_size, event_size;
	int (*begin)(void *state, struct detail_context *ctx, struct prec_error *err);

	/* It gets the rows of `samples` that have any of these fields, and the events it takes. */
	uint64_t fields;
	bool (*takes_all)(const void *state);
	bool (*takes_event)(const struct prec_events *all, const struct prec_event *event);
	int (*sample)(void *state, struct detail_context *ctx, const struct prec_record *record,
		      const struct sample_keys *keys, struct prec_error *err);

	/* The types of the other records that it gets: at most 7, so that a 0 ends them. */
	uint32_t types[8];
	int (*record)(void *state, struct detail_context *ctx, const struct prec_record *record,
		      struct prec_error *err);

	/* Write or hold what is still open, and add the problems. */
	int (*end)(void *state, struct detail_context *ctx, struct prec_error *err);
	/* Free what the state points to. It is called after a failure too. */
	void (*deinit)(void *state);
};

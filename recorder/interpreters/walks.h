/*
 * The walks that one CPU has made, from its ring until their samples have come. A walk is made just
 * before its sample is written. Their ring is apart, so one that does not fit costs no sample.
 */
#pragma once

#include "recorder/interpreters/frames.h"
#include "recorder/system/ring.h"

enum {
	WALK_RING_BYTES = 2 << 20,
	LEAST_WALK_RING_BYTES = 128 << 10,
};

/* A zeroed one is closed. */
struct cpu_walks {
	struct ring ring;
	int fd; /* Of the event that writes to it now. */
	struct kept_walk {
		uint64_t time;
		size_t end; /* Of its entries. */
		int32_t tid;
	} * items;
	size_t first, count, capacity;
	struct prec_buf entries;
	uint64_t dropped_until; /* Walks up to this time had to make room before their samples came.
				 */
};

/* Open the event, with the clock of @model. A CPU that comes back needs that done again. */
int walks_open(struct cpu_walks *walks, struct cpu cpu, const struct prec_attr *model,
	       size_t ring_bytes, struct prec_error *err);
void walks_close(struct cpu_walks *walks);

/* Empty the ring, and forget walks from before @watermark. It adds those that were lost to *@lost.
 */
int walks_take(struct cpu_walks *walks, uint32_t cpu, struct frame_numbers *numbers,
	       uint64_t watermark, uint64_t *lost, struct prec_error *err);

/* The entries for a sample of that CPU; or none. */
struct prec_bytes walks_find(const struct cpu_walks *walks, const struct prec_sample *sample);

/*
 * The samples that share some fault. Those of different events are never added for a percentage: it
 * is of the event that suffers most, so that a million tracepoint hits cannot hide a bad profile.
 */
#pragma once

#include "converter/ids/conversion.h"

/* Fewer than this are strays, unless they are half of the first event's. */
#define FEW_SAMPLES 10

/* A zeroed one is empty. */
struct portion {
	uint64_t samples; /* Of all events. */
	double percent;
	bool is_stray;
	const char *event; /* The one that `percent` is of; NULL if no other has samples. */
	uint32_t number;
};

struct portions {
	const struct conversion *conversion;
	size_t first_event; /* That has samples. */
	uint32_t count;
	struct prec_map counts; /* By portion and event. The caller frees it. */
};

void portions_init(struct portions *all, const struct conversion *conversion);

/* False if memory ran out. */
bool portion_add(struct portions *all, struct portion *portion, size_t event, uint64_t samples);

static inline bool portion_is_material(const struct portion *portion, unsigned least_percent)
{
	return portion->samples && !portion->is_stray && portion->percent >= least_percent;
}

struct portion_text {
	char text[128];
};

/* "12.5% of", or "12.5% of cycles". */
struct portion_text portion_text(const struct portion *portion);

/* From a hardware counter's ticks to the recording's time, as a ring's first page gives it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct prec_ticks {
	uint64_t shift, mult, zero; /* The shift is below 64. */
	uint64_t cycles, mask, is_short;
};

/* From the text of the fact PREC_FACT_TIME_CONV, which may be NULL. */
static inline bool prec_ticks_parse(const char *text, struct prec_ticks *ret)
{
	uint64_t *fields[] = { &ret->shift,  &ret->mult, &ret->zero,
			       &ret->cycles, &ret->mask, &ret->is_short };

	for (size_t i = 0; text && i < sizeof(fields) / sizeof(*fields); i++) {
		char *end;

		*fields[i] = strtoull(text, &end, 10);
		text = end == text ? NULL : end;
	}
	return text && ret->shift < 64;
}

static inline uint64_t prec_ticks_ns(const struct prec_ticks *ticks, uint64_t stamp)
{
	if (ticks->is_short)
		stamp = ticks->cycles + ((stamp - ticks->cycles) & ticks->mask);
	return ticks->zero + (uint64_t)((unsigned __int128)stamp * ticks->mult >> ticks->shift);
}

/* Readings of counters: with a sample, over an interval, or as a thread's totals. */
#pragma once

#include "converter/details/context/handler.h"

extern const struct detail_handler sample_counts_handler, counts_handler;

/* The event whose counter is entry @index of @read, which @record carries; -1 if unknown. */
int64_t event_of_reading(const struct detail_context *ctx, const struct prec_record *record,
			 const struct prec_read *read, size_t index);

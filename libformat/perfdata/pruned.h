/*
 * Pruned samples in a perf.data, out and back in (spec/perf-data.md).
 *
 * perf unwinds only a dense copy, and appends what it finds to any user chain, so it is shown one
 * or the other. The rest lies in the copy past its used size, where the ABI defines nothing and
 * perf does not look. The copy's room holds the dense words, then the entries that were taken off
 * the chain, then the head of a pruned stack whose count is that of those entries.
 */
#pragma once

#include "libformat/recording/definitions.h"

/* Put what only rec's events have in a field of @attr that neither rec nor perf uses. */
void prec_pd_mark_attr(const struct prec_definitions *defs, const struct prec_event *event,
		       struct prec_attr *attr);

/* Undo that, for the event number @index. */
int prec_pd_unmark_event(struct prec_definitions *defs, size_t index, struct prec_error *err);

/*
 * Append @sample, whose stack is pruned, in perf's form. @room is scratch space, in the byte order
 * of @out. False if it is too large for a record.
 */
bool prec_pd_write_dense(const struct prec_sample *sample, uint16_t misc, struct prec_buf *room,
			 struct prec_buf *out);

/* The reverse. False, with nothing appended, if @sample is not of that making. */
bool prec_pd_write_pruned(const struct prec_sample *sample, uint16_t misc, struct prec_buf *room,
			  struct prec_buf *out);

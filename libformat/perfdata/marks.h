/*
 * The container's own records in a perf.data, which has no such types. Each travels as an
 * UNTHROTTLE, which every reader knows and none acts on: its id holds the flags, and its stream id
 * a tag and the type.
 */
#pragma once

#include "libformat/record/record.h"

/* Beside the types of records: the flags are the recording's enum prec_status. */
#define PREC_PD_MARK_STATUS 0

void prec_pd_write_mark(const struct prec_events *events, uint32_t type, uint64_t time,
			uint64_t flags, struct prec_buf *out);

/* False if @record is no mark. */
bool prec_pd_read_mark(const struct prec_record *record, uint32_t *type,
		       struct prec_sideband *body);

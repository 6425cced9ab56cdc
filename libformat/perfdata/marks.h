/*
 * The container's own records in a perf.data, which has no such types. Each travels as an
 * UNTHROTTLE, which every reader knows and none acts on: its id holds the flags, and its stream id
 * a tag and the type. A WAITING has its `since` in the id, and its flags above the type.
 */
#pragma once

#include "libformat/record/record.h"

/* Beside the types of records. */
enum {
	PREC_PD_MARK_STATUS, /* The flags are the recording's enum prec_status. */
	PREC_PD_MARK_FACT,   /* And the next ones: they are the value of prec_pd_marked_facts[]. */
	PREC_PD_MARKED_FACTS = 5,
};

/* What it takes to judge a wait, and to join it to its parts in other files. */
extern const char *const prec_pd_marked_facts[PREC_PD_MARKED_FACTS];

void prec_pd_write_mark(const struct prec_events *events, uint32_t type,
			const struct prec_sideband *body, struct prec_buf *out);

/* False if @record is no mark. */
bool prec_pd_read_mark(const struct prec_record *record, uint32_t *type,
		       struct prec_sideband *body);

/*
 * The target's threads and their descendants, as the tracker's records tell of them. The tracker
 * follows just those, so each birth that it reports is one of them, in whatever order it comes.
 */
#pragma once

#include "libformat/record/record.h"

struct target_descendants {
	struct prec_map born; /* From a thread to the time of its latest fork or exec. */
	/* To the time of its exit: in this round, and in the last. */
	struct prec_map exited, exited_before;
	uint64_t since_ns; /* The earliest birth. Before its exec, the command is still rec. */
};

int descendants_add(struct target_descendants *descendants, uint32_t tid, uint64_t time,
		    struct prec_error *err);

/* Take note of any record. A birth must come before the samples of its thread. */
int descendants_follow(struct target_descendants *descendants, const struct prec_record *record,
		       struct prec_error *err);

bool descendants_has(const struct target_descendants *descendants,
		     const struct prec_sample *sample);

/* Say that no sample from before the last such call is still to come. */
void descendants_end_round(struct target_descendants *descendants);
void descendants_deinit(struct target_descendants *descendants);

/*
 * The records that the kernel would have written for what existed before recording began: tasks,
 * their mappings, and cgroups.
 */
#pragma once

#include "libformat/record/sideband.h"
#include "recorder/system/proc.h"

struct synthesizer {
	const struct prec_attr *attr; /* The first event's, which gives the trailer's layout. */
	uint64_t time;		      /* 0, which is before everything, but after a hole. */
	bool data_mappings;	      /* Also those that are not executable. */
	const struct pid_set *only_threads; /* Besides each process's first; NULL for all. */
	struct prec_buf records;	    /* The calls below append to this. */
	size_t hidden;			    /* Processes whose mappings this user may not read. */
};

void synthesize_record(struct synthesizer *synth, uint32_t type, uint16_t misc,
		       const struct prec_sideband *body);
int synthesize_process(struct synthesizer *synth, pid_t pid, struct prec_error *err);
int synthesize_cgroups(struct synthesizer *synth, struct prec_error *err);

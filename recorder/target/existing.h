/*
 * The records that the kernel would have written for what existed before recording began: tasks,
 * their mappings, and cgroups.
 */
#pragma once

#include <time.h>

#include "libformat/record/sideband.h"
#include "recorder/target/proc.h"

struct existing {
	const struct prec_attr *attr; /* The first event's, which gives the trailer's layout. */
	clockid_t clock;
	uint64_t time;			    /* 0, which is before everything, but after a gap. */
	bool data_mappings;		    /* Also those that are not executable. */
	const struct pid_set *only_threads; /* Besides each process's first; NULL for all. */
	struct prec_buf records;	    /* The calls below append to this. */
	size_t hidden;			    /* Processes whose mappings this user may not read. */
};

void existing_add_record(struct existing *existing, uint32_t type, uint16_t misc,
			 const struct prec_sideband *body);
int existing_add_process(struct existing *existing, pid_t pid, struct prec_error *err);
int existing_add_cgroups(struct existing *existing, struct prec_error *err);

/* Parse a line of /proc/PID/maps, without its line end. The result borrows from it. */
bool existing_parse_mapping(char *line, struct prec_sideband *ret);

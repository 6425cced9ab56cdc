/*
 * With -C or -G a thread can go where the events do not see it, and come back. A lookout is an
 * event that is hit when that may happen: `cpu-migrations` on the CPUs that are not watched, and
 * the tracepoint of a move to another cgroup. Its hits are stored as UNSEEN records, and not as
 * samples.
 */
#pragma once

#include "libformat/record/record.h"
#include "recorder/event/event.h"

struct lookouts {
	const struct event_list *events; /* Borrowed. */
	unsigned kinds;			 /* The sum of those that are open. */
	size_t pid_offset; /* In the tracepoint's data; 0 if its pids are not rec's. */
	struct prec_buf made;
};

void lookouts_init(struct lookouts *lookouts, const struct event_list *events);

/* If @record is a lookout's hit, point @bytes at the shorter record that stands for it. */
int lookouts_rewrite(struct lookouts *lookouts, const struct prec_record *record,
		     struct prec_bytes *bytes, struct prec_error *err);

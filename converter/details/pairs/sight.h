/*
 * What some events could see of a thread. With -C or -G it can go elsewhere and come back, and so
 * it can while another CPU's ring is full. rec marks the first kind of departure with an UNSEEN
 * record. Without those, any two records of a thread may have such a time between them.
 */
#pragma once

#include "converter/details/pairs/holes.h"

/* A zeroed one is of no event. */
struct sight {
	struct prec_map cpus; /* Those that are watched, if that is known. */
	bool lacks_cpus;
	bool is_blind; /* A thread can leave with no record of that. */
};

int sight_add_event(struct sight *sight, const struct detail_context *ctx, size_t index,
		    struct prec_error *err);
void sight_deinit(struct sight *sight);

bool sight_has_cpu(const struct sight *sight, struct value cpu);

/* Whether an UNSEEN record without flags is about @task. */
static inline bool sight_loses(const struct prec_sideband *unseen, const struct task *task)
{
	return !unseen->tid || (task && (task->tid == unseen->tid || task->pid == unseen->tid));
}

/* Whether there was no time to run on another CPU and come back. */
bool sight_is_brief(struct value from_ns, struct value to_ns);

/* Whether, but for its UNSEEN records, all of a thread's records between these two were kept. */
bool sight_is_unbroken(const struct sight *sight, const struct record_holes *holes,
		       struct record_moment from, struct record_moment to, bool is_brief);

/* Add the problems of the pairs that have been written. */
int sight_note_doubts(struct detail_context *ctx, struct prec_error *err);

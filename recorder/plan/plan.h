/*
 * The plan: every event to open, with its attr and its CPUs. Making it reads sysfs and tracefs
 * and opens no event.
 */
#pragma once

#include "libformat/recording/problem.h"
#include "recorder/event/event.h"

/* Something that the user should be told, and that the recording should keep as a problem. */
struct rec_notice {
	const char *kind; /* From PREC_KIND(). */
	char subject[128];
	char message[400];
};

struct event_plan {
	const struct rec_options *options; /* Borrowed. */
	struct event_list events;	   /* When sampling, exactly one of them is the tracker. */
	struct cpu_map online;
	size_t aux_bytes;	    /* Wanted for each AUX ring; 0 without a tracer. */
	struct rec_notice *notices; /* Opening and counting append more. */
	size_t notice_count, notice_capacity;
};

/* Call plan_deinit() whatever the result. */
int plan_init(struct event_plan *plan, const struct rec_options *options, struct prec_error *err);
void plan_deinit(struct event_plan *plan);

/* Give each event the CPUs that it would have if those in `online` had been so from the start. */
int plan_place_again(struct event_plan *plan, struct prec_error *err);

/* Say that a lookout cannot be had. */
int plan_notice_no_lookout(struct event_plan *plan, enum lookout lookout, struct prec_error *err);

/* Add a notice, unless it repeats an earlier one. */
PREC_PRINTF(5, 6)
int plan_notice(struct event_plan *plan, struct prec_error *err, const char *kind,
		const char *subject, const char *format, ...);

/* For --dry-run: append the plan as JSON. @threads are those that -p, -t or -u name, if any. */
void plan_put_json(const struct event_plan *plan, const struct pid_set *threads,
		   struct prec_buf *out);

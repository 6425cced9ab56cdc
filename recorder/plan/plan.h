/*
 * The plan: every event to open, with its attr and its CPUs. Making it reads sysfs and tracefs
 * and opens no event.
 */
#pragma once

#include <stdio.h>

#include "recorder/event/event.h"

/* Something that the user should be told, and that the recording should keep as a problem. */
struct rec_notice {
	const char *kind; /* Static: "fallback", "event_dropped", "cpu_offline", ... */
	char subject[128];
	char message[400];
};

struct event_plan {
	const struct rec_options *options; /* Borrowed. */
	struct event_list events; /* When sampling, exactly one of them has `tracks` set. */
	struct cpu_map online;
	struct rec_notice *notices; /* Opening and counting append more. */
	size_t notice_count;
};

/* Call plan_deinit() whatever the result. */
int plan_init(struct event_plan *plan, const struct rec_options *options, struct prec_error *err);
void plan_deinit(struct event_plan *plan);

/* Add a notice, unless it repeats an earlier one. */
__attribute__((format(printf, 5, 6))) int plan_notice(struct event_plan *plan,
						      struct prec_error *err, const char *kind,
						      const char *subject, const char *format, ...);

/*
 * For --dry-run: print the plan as JSON. @tids are the threads that -p, -t or -u name; pass
 * none for other targets. Returns 0, or -1 with errno set.
 */
int plan_print_json(const struct event_plan *plan, const pid_t *tids, size_t tid_count, FILE *out);

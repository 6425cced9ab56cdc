/* The `wakeups` table, from the scheduler's tracepoints. */
#pragma once

#include "converter/details/tracepoints/tracepoints.h"

struct sched_event;

struct wakeups {
	struct sched_event *events; /* One for each event; NULL if no wakeups were recorded. */
	struct prec_map waiting;    /* Threads that were woken and have not run, by global tid. */
	bool sees_switches;
	/* The recorder ran in a pid namespace. Then these hold the tids that have been matched. */
	bool nested;
	struct prec_map local_tids, global_tids;
};

int wakeups_begin(struct wakeups *w, const struct detail_context *ctx,
		  const struct tracepoints *tracepoints, struct prec_error *err);

/* For any sample that has PERF_SAMPLE_RAW. */
int wakeups_sample(struct wakeups *w, struct detail_context *ctx, const struct prec_record *record,
		   const struct sample_keys *keys, struct prec_error *err);

/* For SWITCH and SWITCH_CPU_WIDE. */
int wakeups_switch(struct wakeups *w, struct detail_context *ctx, const struct prec_record *record,
		   struct prec_error *err);

int wakeups_exit(struct wakeups *w, struct detail_context *ctx, int32_t tid,
		 struct prec_error *err);
int wakeups_end(struct wakeups *w, struct detail_context *ctx, struct prec_error *err);
void wakeups_deinit(struct wakeups *w);

/*
 * Puts the frames of interpreters into samples.
 *
 * Events that follow tasks get a gate at the start, since their children inherit it. Nothing else
 * is done until the scout has found an interpreter. Then each CPU gets a ring for walks, the gate
 * is opened, and the other events get the walker too.
 */
#pragma once

#include <poll.h>

#include "recorder/interpreters/scout.h"
#include "recorder/interpreters/walks.h"
#include "recorder/open/counters.h"

/* A zeroed one does nothing. */
struct interpreters {
	struct counters *counters; /* Borrowed. */
	struct interpreter_scout *scout;
	struct bpf_object gate;
	int gate_program;
	struct frame_walker *walker; /* The scout's; or NULL. */

	struct cpu_walks *cpus; /* By number. */
	size_t cpu_count, ring_bytes;
	struct frame_numbers numbers;
	uint64_t lost;
	struct walk_state *blocked;
	struct prec_buf chain, joined;
};

/* Call it before the plan's events are opened, as @counters. */
int interpreters_init(struct interpreters *all, struct event_plan *plan, struct counters *counters,
		      struct store_queue *queue, struct prec_error *err);
void interpreters_deinit(struct interpreters *all);

/* Show it every record that is kept, of which it wants the mappings. */
int interpreters_see(struct interpreters *all, const struct prec_events *events,
		     struct prec_bytes records, struct prec_error *err);

/* Act on what the scout has found; if it @waits, on all that it has been shown. */
int interpreters_catch_up(struct interpreters *all, bool waits, struct prec_error *err);
int interpreters_add_cpu(struct interpreters *all, struct cpu cpu, struct prec_error *err);

/* Fill in 1 + `cpu_count` entries. If the first is readable, catch up. */
void interpreters_prepare_poll(const struct interpreters *all, struct pollfd *fds);

/* Take the walks of the samples that have been written. None is to come from before @watermark. */
int interpreters_take_walks(struct interpreters *all, uint64_t watermark, struct prec_error *err);

/* TRIGGER_COUNT if its samples get no frames. */
enum walk_trigger interpreters_trigger(const struct event *event);

/* join.c: replace @records by ones whose samples have their frames. They last until the next call.
 */
int interpreters_join(struct interpreters *all, const struct prec_events *events,
		      struct prec_bytes *records, struct prec_error *err);

/* join.c: the same for one sample that rec has made of a thread that is blocked. */
int interpreters_join_blocked(struct interpreters *all, const struct prec_events *events,
			      struct prec_bytes *record, struct prec_error *err);

/* At the end, say what is missing. */
int interpreters_finish(struct interpreters *all, struct prec_error *err);

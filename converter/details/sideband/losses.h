/* The `losses` table, and the warnings that go with it. */
#pragma once

#include "converter/details/context/context.h"

struct event_losses;

struct losses {
	struct event_losses *events; /* One for each event. */
	struct prec_map throttled;   /* Spells that have not ended, by stream id. */
	uint64_t in_rings, in_hardware;
	uint64_t reported_at_exit;
};

int losses_begin(struct losses *l, const struct detail_context *ctx, struct prec_error *err);

/* For LOST, LOST_SAMPLES, THROTTLE and UNTHROTTLE. */
int losses_record(struct losses *l, struct detail_context *ctx, const struct prec_record *record,
		  struct prec_error *err);

/* The CPU time that the losses so far stand for, at one sample in @interval_ns. */
double losses_time(const struct losses *l, const struct detail_context *ctx, double interval_ns);

int losses_end(struct losses *l, struct detail_context *ctx, struct prec_error *err);
void losses_deinit(struct losses *l);

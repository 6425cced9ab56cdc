/*
 * Rewrites the samples of events with PREC_EVENT_PRUNED so that they hold nothing of the user's
 * stack and registers but addresses: see words.h. It runs on the draining thread, so nothing else
 * of them reaches the store.
 */
#pragma once

#include "recorder/prune/untouched.h"
#include "recorder/prune/words.h"

struct pruner {
	const struct prec_events *events; /* Borrowed. */
	uint64_t asked_registers;	  /* By --user-regs. */
	size_t most_bytes;		  /* If not 0, only so much of a copy is looked at. */
	struct prune_arch arch;
	struct process_images images;
	struct untouched_pages untouched;
	struct kept_words kept;
};

/* *@ret is NULL if no event is pruned. */
int pruner_create(const struct prec_events *events, uint64_t asked_registers, struct pruner **ret,
		  struct prec_error *err);
void pruner_destroy(struct pruner *pruner);

/* Take note of any whole record. The sideband must come here before the samples that follow it. */
int pruner_follow(struct pruner *pruner, const uint8_t *record, struct prec_error *err);

/* Append any whole record to @out, pruned if need be. A sample that cannot be read is a loss. */
int pruner_copy(struct pruner *pruner, const uint8_t *record, struct prec_buf *out,
		struct prec_error *err);

/* The same for a parsed sample of the event @owner, which is a pruned one. */
int pruner_write(struct pruner *pruner, int owner, uint16_t misc, struct prec_sample *sample,
		 struct prec_buf *out, struct prec_error *err);

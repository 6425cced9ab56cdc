/*
 * How often each event of one recording hit each stack. A sample adds to one tally; `profile` and
 * the other totals are then made in one pass over the nodes that each event reached.
 */
#pragma once

#include "converter/ids/tree.h"
#include "converter/stacks/walker.h"

struct tally {
	uint64_t samples, period;
	uint32_t stack;	     /* Its number in the tree. */
	uint32_t frame_id;   /* The innermost. */
	uint32_t culprit_id; /* The function at its first gap, or else its last; or 0. */
	uint16_t event;
	bool is_probed, in_kernel;
};

/* A zeroed set is empty. */
struct tallies {
	struct tally *items;
	size_t count, capacity;
	uint32_t *first_of_stack; /* By stack: an index, plus 1. */
	size_t stack_capacity;
	struct prec_map others; /* By stack and event, likewise. */
};

/* What a recording holds of one event. */
struct event_total {
	uint64_t counted, counted_ns; /* If it followed threads: its whole count, in so long. */
	int64_t id;		      /* 0 for an event that has no row. */
	uint64_t samples, period;
	uint64_t unannounced, nameless; /* Samples whose thread has no name. */
	bool has_period;
	char *table_name;
};

/* Find the tally of @stack and of @model's event, or add one like @model; and tell its index. */
int tallies_find(struct tallies *tallies, uint32_t stack, const struct tally *model, uint32_t *ret,
		 struct prec_error *err);

/* Write `profile`, `calls`, `call_gaps` and `stack_statuses`. */
int tallies_write(const struct tallies *tallies, const struct stack_tree *tree,
		  const struct event_total *events, size_t event_count, struct database *db,
		  struct prec_error *err);

void tallies_free(struct tallies *tallies);

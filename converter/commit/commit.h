/* The ordered stage: takes one recording's records in time order, and makes their rows. */
#pragma once

#include "converter/details/details.h"
#include "converter/ids/chain_cache.h"

#define NO_TALLY UINT32_MAX

/* A record that the machine has seen. */
struct queued_record {
	struct record_origin origin;
	struct stack_request request; /* Unless it is a sample, only the record is set. */
	struct chain_hash hash;
	uint32_t tally;
	bool is_hashed; /* stacks_hash() has been called, and the frames have been kept. */
	bool has_tally; /* The commit's own. */
	bool owns_view; /* The queue's own. */
};

struct commit {
	struct conversion conversion;
	struct details *details;
	struct chain_cache chains;
	struct record_origin last_origin; /* For what is written after the last record. */
	struct prec_map comm_ids;	  /* By the machine's text. */
	const char *last_comm;
	uint32_t last_comm_id;
	uint32_t *frames; /* Of the stack in hand. */
	size_t frame_capacity;
};

/* Call it as conversion_begin(). */
int commit_begin(struct commit *commit, struct sym_store *symbols, struct prec_error *err);

/* The rows are the same however the records are divided among calls. */
int commit_records(struct commit *commit, struct queued_record *items, size_t count,
		   struct prec_error *err);

/* Write what is known only at the end. */
int commit_end(struct commit *commit, struct prec_error *err);

/* Accepts one that has not begun. */
void commit_free(struct commit *commit);

/* Its parts, each in the file of that name. */

int samples_add(struct commit *commit, struct queued_record *sample, struct prec_error *err);

/* Unwind a sample, and set its hash. Any thread may call it, with a walker of its own. */
int stacks_hash(struct stack_walker *walker, struct queued_record *sample, struct prec_error *err);

/* Set the tallies of the samples whose chains are known. It gives out no ids. */
void stacks_recall(struct commit *commit, struct queued_record *items, size_t count);

/* Set the index of the tally of a sample's stack; NO_TALLY if it has no addresses at all. */
int stacks_find_tally(struct commit *commit, struct queued_record *sample, struct prec_error *err);

int diagnostics_write(struct conversion *c, const struct details *details, struct prec_error *err);

/* The CPU time that a unit of an event's period stands for; 0 if it does not follow CPU time. */
double coverage_ns_per_period(const struct prec_event *event, const struct event_total *total);
int coverage_write(struct conversion *c, const struct details *details, struct prec_error *err);
int history_write(struct conversion *c, struct prec_error *err);
int summary_write(struct conversion *c, struct prec_error *err);

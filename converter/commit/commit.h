/* The ordered stage: takes one recording's records in time order, and makes their rows. */
#pragma once

#include "converter/details/details.h"
#include "converter/ids/chain_cache.h"

enum {
	SAMPLE_QUEUE_LENGTH = 32,
	SAMPLE_QUEUE_CHAIN_WORDS = 4096,
};

#define NO_TALLY UINT32_MAX

struct queued_sample {
	struct stack_request request;
	struct chain_hash hash;
	const struct task *task; /* NULL if the sample does not say. */
	uint32_t comm_id, tally;
};

/* Consecutive samples, copied, that wait for the memory in which their stacks are looked up. */
struct sample_queue {
	size_t count, chain_words;
	struct queued_sample items[SAMPLE_QUEUE_LENGTH];
	struct prec_record records[SAMPLE_QUEUE_LENGTH];
	uint64_t chains[SAMPLE_QUEUE_CHAIN_WORDS];
};

struct commit {
	struct conversion conversion;
	struct details *details;
	struct chain_cache chains;
	struct prec_map comm_ids; /* By the machine's text. */
	struct task *last_task;	  /* Of the previous sample, unless sideband came since. */
	uint32_t *frames;	  /* Of the stack in hand. */
	size_t frame_capacity;
	struct sample_queue queue;
};

/* Call it as conversion_begin(). */
int commit_begin(struct commit *commit, struct sym_store *symbols, struct prec_error *err);

/* @deferred is the user frames that a sample was waiting for, or empty. */
int commit_record(struct commit *commit, const struct prec_record *record,
		  struct prec_words deferred, struct prec_error *err);

/* Write what is known only at the end. */
int commit_end(struct commit *commit, struct prec_error *err);

/* Accepts one that has not begun. */
void commit_free(struct commit *commit);

/* Its parts, each in the file of that name. */

int samples_add(struct commit *commit, const struct prec_record *record, struct prec_words deferred,
		struct prec_error *err);

/* Finish the samples that have been added, so that what follows them gets later ids. */
int samples_flush(struct commit *commit, struct prec_error *err);

/* Set the index of the tally of a sample's stack; NO_TALLY if it has no addresses at all. */
int stacks_find_tally(struct commit *commit, struct queued_sample *queued, struct prec_error *err);

int diagnostics_write(struct conversion *c, const struct details *details, struct prec_error *err);
int history_write(struct conversion *c, struct prec_error *err);
int summary_write(struct conversion *c, struct prec_error *err);

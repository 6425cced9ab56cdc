/*
 * Recordings into a database, in three stages: the reader's threads load and decode blocks; the
 * calling thread follows the machine, unwinds, names and makes rows; the writer's thread stores
 * them. Every id is given out by the middle stage, in time order, so the result does not depend
 * on the number of threads.
 */
#pragma once

#include "converter/options.h"
#include "converter/stacks/chains.h"
#include "converter/stacks/deferred.h"
#include "converter/tables/database.h"

enum {
	MAX_PRINTED_WARNINGS = 12
};

/* What lasts from one recording to the next. */
struct pipeline {
	const struct convert_options *options;
	struct database *db;
	struct sym_store *symbols;
	struct catalog catalog;
	struct tree tree;
	uint64_t recordings_added, samples_added, counts_added;
	char *warnings[MAX_PRINTED_WARNINGS];
	size_t warning_count;
};

int conversion_warn(struct conversion *c, bool names_input, const char *message,
		    struct prec_error *err);

/* Close it even if this fails. */
int pipeline_open(struct pipeline *pipeline, const struct convert_options *options,
		  struct prec_error *err);

/* Add each recording in the input at @path. */
int pipeline_add_input(struct pipeline *pipeline, const char *path, struct prec_error *err);

/* Give the database its name, and tell its size. */
int pipeline_commit(struct pipeline *pipeline, uint64_t *size, struct prec_error *err);
void pipeline_close(struct pipeline *pipeline);

enum {
	SAMPLE_QUEUE_LENGTH = 32,
	SAMPLE_QUEUE_CHAIN_WORDS = 4096,
};

struct queued_sample {
	struct chain_input input;
	const struct thread *thread; /* NULL if the sample does not say. */
	uint32_t tally;
};

/* Consecutive samples, copied, that wait for the memory in which their stacks are looked up. */
struct sample_queue {
	size_t count, chain_words;
	struct queued_sample items[SAMPLE_QUEUE_LENGTH];
	struct prec_record records[SAMPLE_QUEUE_LENGTH];
	uint64_t chains[SAMPLE_QUEUE_CHAIN_WORDS];
};

/* One recording on its way through. conversion.h is the view that other folders have of it. */
struct conversion {
	struct pipeline *pipeline;
	struct prec_recording *recording;
	const char *path, *fingerprint;
	bool is_one_of_several; /* So warnings must say which they are about. */
	int64_t id, last_sample_id;

	struct deferred records;
	struct machine machine;
	struct resolver resolver;
	struct chains chains;
	struct tallies tallies;
	struct details *details;
	struct sample_queue queue;

	struct event_total *events;
	struct thread *last_thread; /* Of the previous sample, unless sideband came since. */
	uint64_t time_ns, start_ns; /* Of the record in hand, and of the first that had a time. */
	uint64_t samples, unannounced_samples, gap_samples;
};

/* The stages of a conversion, each in the file of that name. */
int samples_add(struct conversion *c, const struct prec_record *record, struct prec_words deferred,
		struct prec_error *err);
/* Finish the samples that have been added. Call it before the machine changes. */
int samples_flush(struct conversion *c, struct prec_error *err);
int diagnostics_write(struct conversion *c, struct prec_error *err);
int summary_write(struct conversion *c, struct prec_error *err);

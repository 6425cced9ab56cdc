/* The ordered stage: takes one recording's records in time order, and makes their rows. */
#pragma once

#include "converter/details/details.h"
#include "converter/ids/chain_cache.h"

#define NO_TALLY UINT32_MAX

/* What every sample's row has from its record. */
struct sample_values {
	uint64_t time, ip, period;
	int32_t cpu;
	uint16_t event;
	uint8_t mode;
	bool has_time : 1, has_ip : 1, has_period : 1, has_cpu : 1;
};

/*
 * What the thread that loads a sample makes of it, if it has nothing but a chain and its values.
 * Where that chain is known, as most are, nothing looks at the sample's bytes again.
 */
struct sample_digest {
	struct sample_values values;
	struct chain_hash hash; /* By walker_hash_chain(). */
	int32_t pid, tid;
};

/* How far stacks_walk() has come with a sample. */
enum walk_progress {
	WALK_NOT_BEGUN,
	WALK_HASHED,  /* Any frames that were unwound have been `kept`. */
	WALK_LISTED,  /* The ids of its frames have. */
	WALK_TALLIED, /* The chain is known, or it is no sample. */
};

/* A record that was parsed, or a sample whose digest has a new chain. */
struct stack_job {
	struct stack_request *request; /* Unless it is a sample, only the record is set. */
	/* Without a request, one is made from these. */
	const uint8_t *bytes;
	const struct address_view *view;
	uint64_t time_ns;

	union {
		uint64_t ip;   /* Without a request, and until it is walked. */
		size_t offset; /* While it is being walked. */
		const void *kept;
	};
	struct chain_hash hash;
	uint32_t tally;
	uint16_t event;
	enum walk_progress progress;
};

/* A record that the machine has seen. */
struct queued_record {
	const struct record_origin *origin;
	const struct sample_values *values; /* NULL unless it is a sample. */
	struct stack_job *job;		    /* NULL if its tally was known at once. */
	uint64_t time_ns;
	uint32_t tally;
};

enum {
	ROUND_RECORDS = 4096,
	ROUND_JOBS = 1024,
	BATCH_JOBS = 32,
};

/* Consecutive records, and those of their jobs that are not NULL. */
struct round {
	size_t count, job_count;
	struct queued_record records[ROUND_RECORDS];
	struct stack_job *jobs[ROUND_JOBS];
};

struct commit {
	struct conversion conversion;
	struct details *details;
	struct chain_cache chains;
	struct record_origin last_origin; /* For what is written after the last record. */
	struct prec_map comm_ids;	  /* By the machine's text. */
	const char *last_comm;
	uint32_t last_comm_id;
	struct prec_buf listed;	 /* The stack in hand. */
	struct prec_buf *drafts; /* For rows_make_room(). */
};

/* Call it as conversion_begin(). */
int commit_begin(struct commit *commit, struct sym_store *symbols, struct prec_error *err);

/* The rows are the same however the records are divided into rounds. */
int commit_round(struct commit *commit, const struct round *round, struct prec_error *err);

/* Write what is known only at the end. */
int commit_end(struct commit *commit, struct prec_error *err);

/* Accepts one that has not begun. */
void commit_free(struct commit *commit);

/* Its parts, each in the file of that name. */

void samples_begin(struct commit *commit);
int samples_add(struct commit *commit, const struct queued_record *sample, struct prec_error *err);

void samples_take_values(const struct prec_event *event, const struct prec_record *record,
			 struct sample_values *ret);

/* Of the events whose samples can do with a struct sample_digest. */
struct prec_digester samples_digester(const struct commit *commit);

/* Look for the chain of a parsed sample among the known ones, unless that takes unwinding. */
int stacks_recall(struct commit *commit, struct stack_job *job, struct prec_error *err);

/*
 * Take the samples' stacks as far as that needs no new id, and no look-up that has to wait for its
 * turn. Any thread may call it, with a walker of its own and at most BATCH_JOBS.
 */
void stacks_walk(const struct conversion *c, struct stack_walker *walker, struct stack_job *jobs,
		 size_t count, struct prec_buf *kept);

/* Start fetching what those after the first of @count jobs will need. Call it for each. */
void stacks_prefetch(const struct commit *commit, struct stack_job *const *jobs, size_t count);

__attribute__((always_inline)) static inline void
samples_prefetch_tally(const struct commit *commit, uint32_t tally)
{
	if (tally != NO_TALLY)
		__builtin_prefetch(&commit->conversion.tallies.items[tally]);
}

/* Set the index of the tally of a job's stack; NO_TALLY if it has no addresses at all. */
int stacks_find_tally(struct commit *commit, struct stack_job *job, struct prec_error *err);

int diagnostics_write(struct conversion *c, const struct details *details, struct prec_error *err);

/* The CPU time that a unit of an event's period stands for; 0 if it does not follow CPU time. */
double coverage_ns_per_period(const struct prec_event *event, const struct event_total *total);
int coverage_write(struct conversion *c, const struct details *details, struct prec_error *err);
int code_write(struct conversion *c, struct prec_error *err);
int history_write(struct conversion *c, struct prec_error *err);
int summary_write(struct conversion *c, struct prec_error *err);

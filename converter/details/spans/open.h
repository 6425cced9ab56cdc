/*
 * The spans that are open, and their rows once they have ended.
 *
 * Nothing tells when an exception or a longjmp ends a call. So a sample is given to the innermost
 * span that it may be in, and each span keeps the last time at which a stack showed it. If it never
 * returns, tables/span_links.h takes back what it was given after that.
 */
#pragma once

#include "converter/details/pairs/sight.h"

/* What a row is made from, when the holes are known. */
struct span_facts {
	int64_t id, parent_id, function_id, caller_id, sample_id, end_sample_id;
	const char *name, *status, *comm;
	const struct task *task;
	struct value start_ns, off_cpu_ns, result, arguments[SYM_ARGUMENTS];
	uint64_t seen_ns; /* The last time at which it is known to have been open. */
	struct record_moment began, ended;
	bool is_complete, was_unseen;
	bool is_decoded; /* From a hardware trace, whose decoder has judged it. */
};

struct open_span {
	struct span_facts facts;
	struct span_lane *lane; /* NULL once it seems to be off the stack. */
	uint64_t off_cpu_before_ns;

	/* Of a call. It is 0 for a span between two events. */
	uint64_t key;  /* In `calls`. */
	uint64_t slot; /* In `slots`, or 0. */
	uint64_t entry, return_address;
	int64_t depth; /* Its stack pointer, which is lower further in. */
	struct sym_integer result_type;
	bool has_handed_on;
	bool awaits_entry; /* It has jumped to its own entry, or to a delegate's. */
};

/* The spans of one thread or goroutine, the outermost first. */
struct span_lane {
	struct open_span **spans;
	size_t count, capacity;

	/* Of a thread. */
	const struct task *task;
	uint64_t off_cpu_ns, left_ns; /* Its waits so far; when the present one began, or 0. */
	uint64_t stopped_ns;	      /* When its stack was taken as it left the CPU, or 0. */
	int64_t stopped_in;	      /* The span that it was in then. */
	uint64_t decoded_ns; /* The last time at which a hardware trace showed its calls. */

	uint64_t bottom, top; /* Of a goroutine's stack. */
};

struct open_spans {
	struct detail_context *ctx;
	struct sight sight;
	bool has_switches;
	int64_t last_id;

	struct prec_map threads, goroutines; /* Their lanes. */
	struct prec_map calls;		     /* All that are open, in a lane or not. */
	struct prec_map slots;		     /* The same, by the place of their return addresses. */
	size_t set_aside;		     /* How many are in no lane. */
	struct prec_map counts;		     /* Scratch. */

	/* Decoded spans that have ended, by the low bits of their ids, which are above
	 * `written_id`. */
	struct span_facts *recent;
	int64_t written_id;
	struct prec_intern names; /* Of nameless functions. */
};

/* A key for @number, which means something only in the process of the record in hand. */
static inline uint64_t spans_in_process(const struct detail_context *ctx, uint64_t number)
{
	return process_key(ctx->conversion->origin->task->process, number);
}

/* The lane of the thread of the record in hand, after closing any that an exec has left behind. */
struct span_lane *spans_thread(struct open_spans *open, const struct task *task,
			       struct prec_error *err);

/* Open a span now, within the others of @lane. NULL on failure. */
struct open_span *spans_begin(struct open_spans *open, struct span_lane *lane, const char *name,
			      struct prec_error *err);

/* For a call on a thread's stack, once its `depth` is set. */
int spans_note_slot(struct open_spans *open, struct open_span *call, struct prec_error *err);

/* Take a call off its lane. It stays open, as it may be on another stack, and return after all. */
void spans_set_aside(struct open_spans *open, struct open_span *span);

/* Close @span, and free it. With @is_seen, it lasted until now. */
int spans_end(struct open_spans *open, struct open_span *span, const char *status, bool is_seen,
	      struct prec_error *err);

/* Close it as complete; or if it is NULL, add a row for an end without a start. */
int spans_complete(struct open_spans *open, struct open_span *span, const char *name,
		   struct value result, int64_t sample_id, struct prec_error *err);

/* Close all of a lane's, as @status. */
int spans_end_lane(struct open_spans *open, struct span_lane *lane, const char *status,
		   struct prec_error *err);

/* At the end of the recording. */
int spans_end_all(struct open_spans *open, struct prec_error *err);

/* The thread has left its CPU; it is back, or the recording is over. */
void spans_leave(struct span_lane *lane, uint64_t time_ns);
void spans_come_back(struct span_lane *lane, uint64_t time_ns);

static inline struct open_span *spans_innermost(const struct span_lane *lane)
{
	return lane && lane->count ? lane->spans[lane->count - 1] : NULL;
}

void spans_deinit(struct open_spans *open);

/* What the handlers share: the recording, values for their rows, and states by key. */
#pragma once

#include "converter/ids/conversion.h"
#include "converter/tables/table.h"
#include "libformat/record/record.h"
#include "libformat/recording/recording.h"

/* In the order of the columns of syscall_numbers.def. */
enum detail_arch {
	ARCH_X86_64,
	ARCH_I386,
	ARCH_ARM64,
	ARCH_ARM,
	ARCH_RISCV64,
	ARCH_PPC64,
	ARCH_S390X,
	ARCH_OTHER,
};

struct event_traits {
	bool per_task; /* It is known to have followed threads, rather than whole CPUs. */
	bool has_ids;
	bool complete; /* It sampled every occurrence, and no earlier event sampled the same. */
	uint64_t asked_registers;	 /* Its other user registers only came with stack copies. */
	uint64_t enabled_ns, running_ns; /* Of its counter that samples read for longest. */
	const struct trace_format *format; /* NULL unless it is a tracepoint with a usable one. */
};

struct detail_context {
	struct conversion *conversion;
	struct database *db;
	struct prec_recording *recording;
	const struct prec_definitions *defs;
	const struct prec_events *events;
	struct event_traits *traits; /* One for each event. */
	int64_t recording_id;
	enum detail_arch arch;
	struct record_holes *holes;
	struct held_pairs *held;
	int64_t span_id; /* The innermost around the sample or switch in hand; or 0. */
	/* Counted as the pairs are written. */
	uint64_t uncertain_waits, parted_calls, uncertain_spans;
};

/* Free `traits` whatever the result. */
int detail_context_init(struct detail_context *ctx, struct conversion *conversion,
			struct prec_error *err);

/* The number of the key that is spelt, among those that @seen has had; or -1. */
PREC_PRINTF(3, 4)
int64_t detail_number(struct prec_intern *seen, struct prec_error *err, const char *format, ...);

/* As conversion_problem(), but nothing is added if @count is 0. */
#define DETAIL_PROBLEM(ctx, err, level, kind, subject, count, ...)                             \
	((count) ? conversion_problem((ctx)->conversion, err, level, PREC_KIND(kind), subject, \
				      count, __VA_ARGS__)                                      \
		 : 0)

/* Keep bytes of a sample that nothing decodes. */
int detail_add_payload(struct detail_context *ctx, int64_t sample_id, const char *kind,
		       struct prec_bytes bytes, struct prec_error *err);

/* The id of event number @index; NULL for one that the recording lacks, such as -1. */
struct value detail_event_id(const struct detail_context *ctx, int64_t index);

/* NULL unless the record has a time of its own: those that a recorder makes up have 0. */
struct value detail_time(const struct prec_record *record);
struct value detail_cpu(const struct prec_record *record);

static inline struct value detail_thread_id(const struct detail_context *ctx,
					    const struct task *task)
{
	return value_id(conversion_thread_id(ctx->conversion, task));
}

/* Whether @event is the tracepoint "system:name", even if the recording has no format for it. */
bool detail_is_tracepoint(const struct prec_event *event, const char *name);

/* For a handler's `takes_event`. */
bool detail_has_notes(const struct prec_events *all, const struct prec_event *event);

/* Item @index of an array of names, in which some may be NULL; NULL beyond its end. */
#define DETAIL_NAME(names, index) ((index) < PREC_COUNT_OF(names) ? (names)[index] : NULL)

/* A word that applies if any of these bits is set. A list of them ends with an empty entry. */
struct flag_word {
	uint64_t bits;
	const char *word;
};

/* Room for all the words of any one list. */
struct word_list {
	char text[256];
};

/* The words that apply to @flags, joined by commas in @room; NULL if none does. */
struct value detail_words(struct word_list *room, const struct flag_word *words, uint64_t flags);

/*
 * A map can hold a malloc'ed state for each key, such as a thread's open interval. An absent one
 * is made, zeroed; NULL if memory ran out.
 */
void *state_get(struct prec_map *states, uint64_t key, size_t size, struct prec_error *err);
void state_drop(struct prec_map *states, uint64_t key);
void states_free(struct prec_map *states);

static inline void *state_find(const struct prec_map *states, uint64_t key)
{
	return prec_map_pointer(prec_map_find(states, key));
}

/* Visit each: start with *position at 0, and stop at NULL. */
void *state_next(const struct prec_map *states, size_t *position);

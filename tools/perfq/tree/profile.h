/*
 * A profile is the samples that the filters choose, in memory, as every picture and export needs
 * them: one tree of stacks, and for each event a series of weighted rows that point into it.
 *
 * Build one with profile_init(), profile_load() for each series, and profile_finish(). Series from
 * different databases can share a profile, since frames are matched by their text and not by id.
 */
#pragma once

#include "tools/perfq/query/scope.h"
#include "tools/perfq/tree/pool.h"

#define PROFILE_MAX_SERIES 64
#define PROFILE_ROOT 0	   /* The number of the root's node, and of its frame. */
#define PROFILE_NO_TEXT 0  /* The number of "". */
#define PROFILE_TIMELESS 0 /* As a tick: rows have no time. */

/* What makes two frames the same. */
enum frame_match {
	MATCH_NAME,
	MATCH_FUNCTION,
	MATCH_LINE
};

enum frame_kind {
	KIND_PROGRAM,
	KIND_LIBRARY,
	KIND_KERNEL,
	KIND_JIT,
	KIND_UNNAMED,
	KIND_COUNT
};

/* Texts are numbers for profile_text(). The order of the fields is that of enum frame_match. */
struct profile_frame {
	uint32_t name;
	uint32_t module; /* This and `file` are "" if frames that were merged disagree. */
	uint32_t file;
	uint32_t line; /* 0 unless frames match by line. */
	enum frame_kind kind;
};

struct call_node {
	uint32_t parent, frame;
	uint32_t depth; /* The root's is 0. */
};

struct profile_thread {
	int32_t pid, tid; /* -1 if unknown. */
	uint32_t name;
};

/* The samples of one thread and stack in one tick; or one interval off the CPU. */
struct profile_row {
	int64_t time_ns; /* From the profile's origin. */
	uint32_t thread, node;
	uint64_t samples;
	uint64_t weight; /* The sum of the periods; or the interval's length. */
};

struct profile_series {
	uint32_t name;
	bool is_time; /* Weights are nanoseconds. */
	bool off_cpu;
	struct profile_row *rows;
	uint32_t row_count;
	uint64_t samples, weight; /* At most INT64_MAX, so no sum of rows overflows. */
};

struct profile_shape {
	enum frame_match match;
	bool inverted;	   /* Stacks start from the innermost frame. */
	int64_t origin_ns; /* Time 0, measured from the start of each run. */
	int64_t tick_ns;   /* Samples' times are rounded down to this. */
};

struct profile {
	struct profile_shape shape;
	struct pool texts, frames, threads;
	struct pool tree, inverted_tree; /* Of struct call_node; emptied by profile_finish(). */
	struct profile_series series[PROFILE_MAX_SERIES];
	size_t series_count;

	/* Set by profile_finish(): the tree in preorder, with siblings sorted by name. */
	struct call_node *nodes;
	uint32_t node_count, max_depth;
};

/* Refuse the filters that --off-cpu cannot honour. */
int profile_check_options(const struct perfq_options *options, struct prec_error *err);

/* Call profile_free() whether or not this succeeds; a zeroed profile can be freed too. */
int profile_init(struct profile *profile, const struct profile_shape *shape,
		 struct prec_error *err);
void profile_free(struct profile *profile);

/* Add a series, which may be empty: the scope's chosen event, or its time off the CPU. */
int profile_load(struct profile *profile, const struct scope *scope, bool off_cpu,
		 struct prec_error *err);

/* Fail, with the remedy, if the series that was loaded last from @scope is empty. */
int profile_need_samples(const struct profile *profile, const struct scope *scope,
			 struct prec_error *err);

int profile_finish(struct profile *profile, struct prec_error *err);

/* Each gives the number of its argument, adding it if it is new. -1 if memory ran out. */
int profile_add_text(struct profile *profile, const char *text, uint32_t *ret);
int profile_add_frame(struct profile *profile, const struct profile_frame *frame, uint32_t *ret);
int profile_add_node(struct pool *tree, uint32_t parent, uint32_t frame, uint32_t *ret);

const char *profile_text(const struct profile *profile, uint32_t text);
const struct profile_frame *profile_frame(const struct profile *profile, uint32_t frame);
const struct profile_thread *profile_thread(const struct profile *profile, uint32_t thread);
const char *profile_node_name(const struct profile *profile, uint32_t node);
const char *frame_kind_name(enum frame_kind kind);

/* Fill @frames, which has room for max_depth, from the root's child to @node. Returns how many. */
uint32_t profile_stack(const struct profile *profile, uint32_t node, uint32_t *frames);

void series_sort_by_time(struct profile_series *series);   /* Then by thread, then by node. */
void series_sort_by_thread(struct profile_series *series); /* Then by time, then by node. */

/* In a series sorted by thread: the row after the last that has the thread of row @begin. */
uint32_t series_thread_end(const struct profile_series *series, uint32_t begin);

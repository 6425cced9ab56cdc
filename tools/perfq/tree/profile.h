/*
 * A profile is the samples that the filters choose, in memory, as every picture and export needs
 * them: a call tree labelled with frames, and for each event a series of rows that point into it.
 *
 * Build one with profile_init(), profile_load() for each series, and profile_finish(). Series from
 * different databases can share a profile, since frames are matched by their text and not by id.
 */
#pragma once

#include "libformat/base/map.h"
#include "tools/perfq/query/scope.h"
#include "tools/perfq/tree/ticks.h"

#define GAP_NAME "[gap]"
#define PROFILE_MAX_SERIES 64
#define ROOT_FRAME 0	   /* The number of the frame that labels the root. */
#define PROFILE_NO_TEXT 0  /* The number of "". */
#define PROFILE_TIMELESS 0 /* As a tick: rows have no time. */

/* What makes two frames the same. */
enum frame_match {
	MATCH_NAME,
	MATCH_FUNCTION,
	MATCH_LINE,
	MATCH_ID /* Of the function, on one side. For a page, the line too. */
};

enum frame_kind {
	KIND_PROGRAM,
	KIND_LIBRARY,
	KIND_KERNEL,
	KIND_JIT,
	KIND_INTERPRETED,
	KIND_UNNAMED,
	KIND_WAIT, /* No function: the leaf in which a wait ends. */
	KIND_GAP,  /* No function: the frames on its two sides need not be caller and callee. */
	KIND_COUNT
};

/* Texts are numbers for profile_text(). The order of the fields is that of enum frame_match. */
struct profile_frame {
	uint32_t name;
	uint32_t module; /* This and `file` are "" if frames that were merged disagree. */
	uint32_t file;
	uint32_t line;		    /* 0 unless frames match by line. */
	uint32_t function_id, side; /* 0 for a frame that is no function. */
	enum frame_kind kind;
};

struct profile_thread {
	int32_t pid, tid; /* -1 if unknown. */
	uint32_t name;
};

struct profile_series {
	uint32_t name;
	uint32_t note;		/* How many of its stacks are not whole, or PROFILE_NO_TEXT. */
	bool is_time;		/* Weights are nanoseconds. */
	enum weighing weighing; /* With waits, each row is an interval, even a sample's. */
	NUMBERED_SET(struct profile_row) rows;
	struct ticks ticks;	    /* In their place, for a page's series that has no waits. */
	uint64_t runs, rest;	    /* By so many the periods of those have yet to be divided. */
	struct sample_weight whole; /* At most INT64_MAX, so no sum of rows overflows. */
};

struct profile_shape {
	enum frame_match match;
	bool is_for_page;
	int64_t origin_ns; /* Time 0, measured from the start of each run. */
	int64_t tick_ns;   /* Samples' times are rounded down to this. */
};

struct profile {
	struct profile_shape shape;
	struct prec_intern texts;
	NUMBERED_SET(struct profile_frame) frames;
	NUMBERED_SET(struct profile_thread) threads;
	struct call_tree tree; /* After profile_finish() in preorder, with siblings by name. */
	struct profile_series series[PROFILE_MAX_SERIES];
	size_t series_count;
	uint32_t side; /* Of the frames that are loaded next. */
};

/* Call profile_free() whether or not this succeeds; a zeroed profile can be freed too. */
int profile_init(struct profile *profile, const struct profile_shape *shape,
		 struct prec_error *err);
void profile_free(struct profile *profile);

/* Add a series, which may be empty: what the scope weighs. */
int profile_load(struct profile *profile, const struct scope *scope, struct prec_error *err);

/* Divide the periods of the series that was loaded last by the number of its runs. */
void profile_take_mean(struct profile *profile, uint64_t runs);

/* As ticks_take(), for a series that has those. */
int series_take_tick(struct profile_series *series);

/* Fail, with the remedy, if the series that was loaded last from @scope is empty. */
int profile_need_samples(const struct profile *profile, const struct scope *scope,
			 struct prec_error *err);

/* Fill the temporary table interpreted_names(id, name), which tells namesakes apart. */
int name_interpreted(const struct scope *scope, struct prec_error *err);

/* Say that the scope weighs nothing, with the remedy. */
int fail_without_samples(const struct scope *scope, struct prec_error *err);

/* Give the notes of the first @count series as notices. */
void profile_say_notes(const struct profile *profile, size_t count);

int profile_finish(struct profile *profile, struct prec_error *err);

/* Have each row that points at node n point at @places[n]. */
void profile_move_rows(struct profile *profile, const uint32_t *places);

/* Each gives the number of its argument, adding it if it is new. -1 if memory ran out. */
int profile_add_text(struct profile *profile, const char *text, uint32_t *ret);
int profile_add_frame(struct profile *profile, const struct profile_frame *frame, uint32_t *ret);
/* A frame that is no function. */
int profile_add_mark(struct profile *profile, const char *name, enum frame_kind kind,
		     uint32_t *ret);

static inline const char *profile_text(const struct profile *profile, uint32_t text)
{
	return (const char *)profile->texts.items[text].data;
}

static inline const struct profile_frame *node_frame(const struct profile *profile, uint32_t node)
{
	return &profile->frames.at[profile->tree.at[node].label];
}

const char *frame_kind_name(enum frame_kind kind);

/* Each node's own weight in @series, to free(); NULL if memory ran out. */
struct sample_weight *profile_weigh(const struct profile *profile,
				    const struct profile_series *series);

enum row_order {
	ROWS_BY_TIME,	/* Then by thread, then by node. */
	ROWS_BY_THREAD, /* Then by time, then by node. */
};

void series_sort(struct profile_series *series, enum row_order order);

/* In a series sorted by thread: the row after the last that has the thread of row @begin. */
uint32_t series_thread_end(const struct profile_series *series, uint32_t begin);

/*
 * A file of trace events that is being written, and its tracks.
 *
 * Viewers know a track only as a pid and a tid, and drop an event that crosses another on its
 * track. So a thread can have several. The first has the thread's own id, and the others get ids
 * that no task can have. So do tasks whose id an earlier run has taken, and those without one.
 */
#pragma once

#include <stdio.h>

#include "tools/perfq/export/stack_reader.h"

/* The first columns of both queries. */
enum task_column {
	TASK_RUN,
	TASK_PID,
	TASK_TID,
	TASK_CPU, /* -1, but for the samples of what is no one thread, such as the idle task. */
	TASK_THREAD,
	TASK_COLUMNS,
};

#define LANE_OF_SAMPLES (-1)

struct track_key {
	int32_t run, pid, tid, cpu;
	int32_t lane; /* 0 is the thread's own track, and those above take what crosses. */
};

struct trace_track {
	struct track_key key;
	int32_t pid, tid;  /* In the file. */
	int64_t thread_id; /* The latest, whose name it gets. */
};

struct trace_process {
	int32_t run, own_pid;
	int32_t pid; /* In the file. */
	int64_t thread_id;
};

/* Set the first group, and zero the rest. */
struct chrome_trace {
	FILE *file;
	const struct scope *scope;
	struct prec_error *err;

	struct stack_reader stack;
	NUMBERED_SET(struct trace_track) tracks;
	NUMBERED_SET(struct trace_process) processes;
	NUMBERED_SET(int32_t) taken_pids, taken_tids;
	int32_t made_up_ids;
	bool has_events; /* Nothing is written before the first. */
	struct prec_buf text;
};

void trace_deinit(struct chrome_trace *trace);

/* The key of the row's thread, in lane 0. */
struct track_key trace_key_of(sqlite3_stmt *row);

/* Give the number of a track, which is added if it is new, for an event of @row. */
int trace_find_track(struct chrome_trace *trace, struct track_key key, sqlite3_stmt *row,
		     uint32_t *ret);

/* Write an event up to the opening of its args. With a negative duration, it is an instant. */
void trace_begin_event(struct chrome_trace *trace, uint32_t track, const char *category,
		       const char *name, int64_t start_ns, int64_t duration_ns);

void trace_write_text(struct chrome_trace *trace, const char *text);

/* Write the stack that was read last as a string, "outer;inner". A ; in a name is \x3b. */
int trace_write_stack(struct chrome_trace *trace);

/* Name the processes and the tracks, and end the file. */
int trace_finish(struct chrome_trace *trace);

/* chrome_intervals.c: write the spans, system calls and waits. */
int trace_write_intervals(struct chrome_trace *trace);

/* chrome_samples.c: write the samples, after the intervals. */
int trace_write_samples(struct chrome_trace *trace);

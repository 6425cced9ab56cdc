/*
 * The thread that stores a recording. It compresses, writes, syncs, rotates files and reads what
 * the records refer to, so that none of this holds up the thread that drains the rings. That one
 * speaks to it through the queue alone.
 *
 * After a failure it throws away whatever it is sent.
 */
#pragma once

#include <stdatomic.h>

#include "libformat/container/writer.h"
#include "recorder/capture/waits.h"
#include "recorder/open/counters.h"
#include "recorder/output/files.h"
#include "recorder/output/queue.h"

/* What a message's value and body are. Times are on the recording's clock. */
enum store_message {
	STORE_RECORDS,	/* The ring's CPU, or -1; whole records. */
	STORE_TRACE,	/* Nothing; a struct prec_trace_head, and bytes of a hardware trace. */
	STORE_FACT,	/* A number; its key. */
	STORE_NOTICE,	/* Nothing; a struct rec_notice. */
	STORE_ID,	/* Nothing; the struct prec_id of a counter that was opened later. */
	STORE_FRAME,	/* Nothing; the row of the next interpreted frame. */
	STORE_START,	/* The time. Recording has begun, so the file may take its name. */
	STORE_SIDEBAND, /* 1 if the samples that follow have all their sideband before them. */
	/* A watermark; the drain's `drained_at`. No record so far depends on one still to come. */
	STORE_ROUND,
	STORE_FLUSH,	 /* Nothing. This and those below come right after a round. */
	STORE_SWITCH,	 /* The time. Finish this file, and go on in another. */
	STORE_END,	 /* The time. Finish the last file. */
	STORE_OPEN_DUMP, /* The oldest time in the overwritten rings, whose records follow. */
};

struct store_totals {
	uint64_t samples, lost, bytes, files;
	uint64_t trace_bytes, truncations;
};

struct store_thread {
	struct store_queue queue;
	int status_fd; /* Becomes readable when one of these three is set. */
	atomic_bool failed, is_full, finished;

	/* The sender's copy, since ids can be added while the thread reads its own. */
	struct prec_events events;

	/* The rest is the thread's own, from store_start() until it has finished. */
	const struct event_plan *plan;
	struct prec_writer *writer;
	struct target_capture *capture;
	struct output_files files;
	bool only_dumps;	  /* A flight recorder, which has a file only while it is dumped. */
	bool has_file, has_trace; /* The second is of the open file. */
	bool follows_waits;
	struct open_waits waits;
	uint64_t watermark;
	uint64_t samples_before_file;
	uint64_t restated_bytes;    /* Of the open file's records, those that it began with. */
	struct store_totals totals; /* `bytes` leaves out the open file. */
	struct prec_error error;
	long sleeps;

	pthread_t thread;
	bool has_thread;
};

/* Create the output, under a temporary name. Call store_deinit() whatever the result. */
int store_init(struct store_thread *store, const struct event_plan *plan, struct prec_error *err);
void store_deinit(struct store_thread *store);

/* Write the definitions and start the thread. */
int store_start(struct store_thread *store, const struct counters *counters, size_t backlog_bytes,
		struct prec_error *err);

/* Define the counters from number @first on, which were added after the start. */
int store_add_counters(struct store_thread *store, const struct counters *counters, size_t first,
		       struct prec_error *err);

/* Whether the thread should be woken for any of these whole records. */
bool store_finds_urgent(const struct store_thread *store, const uint8_t *records, size_t size);

static inline bool store_is_truncation(const uint8_t *record)
{
	return prec_header_load(record, PREC_HOST_BIG_ENDIAN).type == PERF_RECORD_AUX &&
	       prec_load64(record + 24, PREC_HOST_BIG_ENDIAN) & PERF_AUX_FLAG_TRUNCATED;
}

/* Say that nothing more will be sent, and wait until all has been dealt with. */
void store_join(struct store_thread *store);

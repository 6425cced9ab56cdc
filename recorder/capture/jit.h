/*
 * The files in which runtimes name their generated code: /tmp/perf-PID.map and jitdumps.
 *
 * A process is followed from its first anonymous code. Its /tmp and its files are held open from
 * then on, so they can be read to their ends after it has exited and its container has gone.
 */
#pragma once

#include <sys/types.h>

#include "libformat/container/writer.h"
#include "libformat/record/sideband.h"

#define JIT_WATCH_EVERY (20 * MILLISECOND)

/* Set `writer`, and zero the rest. */
struct jit_files {
	struct prec_writer *writer;

	struct jit_process *processes;	/* A list, with those that have ended. */
	struct prec_map running;	/* By pid. */
	uint64_t next_look, next_watch; /* On CLOCK_MONOTONIC. */
	bool has_file, has_maps;
	size_t refusals;
};

void jit_deinit(struct jit_files *jit);

/* In order of time. */
int jit_see_mapping(struct jit_files *jit, const struct prec_sideband *mapping, uint64_t time,
		    struct prec_error *err);
int jit_see_fork(struct jit_files *jit, pid_t parent, pid_t child, uint64_t time,
		 struct prec_error *err);
int jit_see_exec(struct jit_files *jit, pid_t pid, uint64_t time, struct prec_error *err);

/* Open the maps that have appeared, and note who has exited. Unless @now, only every so often. */
int jit_look(struct jit_files *jit, bool now, struct prec_error *err);

/* Note which maps have grown. While it `has_maps`, call it every JIT_WATCH_EVERY. */
int jit_watch(struct jit_files *jit, struct prec_error *err);

/* Let go of the processes that no sample after @watermark can be of. */
void jit_advance(struct jit_files *jit, uint64_t watermark);

void jit_begin_file(struct jit_files *jit);
int jit_flush(struct jit_files *jit, struct prec_error *err);
void jit_end_file(struct jit_files *jit);

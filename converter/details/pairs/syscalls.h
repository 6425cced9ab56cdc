/* The `syscalls` table, from the tracepoints at a system call's entry and exit. */
#pragma once

#include "converter/details/tracepoints/tracepoints.h"

struct syscall_event;

struct syscalls {
	bool has_pairs;
	struct syscall_event *events; /* One for each event. */
	struct prec_map threads;      /* Their calls in progress. */
};

int syscalls_begin(struct syscalls *s, const struct detail_context *ctx,
		   const struct tracepoints *tracepoints, struct prec_error *err);

/* For any sample that has PERF_SAMPLE_RAW. */
int syscalls_sample(struct syscalls *s, struct detail_context *ctx,
		    const struct prec_record *record, const struct sample_keys *keys,
		    struct prec_error *err);

int syscalls_exit(struct syscalls *s, struct detail_context *ctx, int32_t tid,
		  struct prec_error *err);
int syscalls_end(struct syscalls *s, struct detail_context *ctx, struct prec_error *err);
void syscalls_deinit(struct syscalls *s);

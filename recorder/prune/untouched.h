/*
 * The kernel ends a stack copy at the first page that the thread has never touched, as lies in a
 * large buffer that is only partly used. Reading such a page maps the kernel's page of zeros there,
 * which changes nothing that the process can see, and later copies go past it.
 *
 * Reading /proc can block, so a thread of its own does it, which starts at the first need and rests
 * for most of its time. Wherever a step fails, as for lack of rights, stacks just stay cut.
 */
#pragma once

#include "libformat/record/sample.h"

/* Starts zeroed. */
struct untouched_pages {
	/* Where threads' copies have lately ended early, by hash. Mostly that is the stack's top.
	 */
	struct short_copy {
		uint64_t end;
		int32_t tid;
		uint32_t count;
	} seen[256];
	bool has_started;
	int requests; /* The pipe to the thread; or -1. */
};

/* Take note of a sample whose copy, from @sp up, has been pruned. */
void untouched_note(struct untouched_pages *pages, const struct prec_sample *sample, uint64_t sp);
void untouched_deinit(struct untouched_pages *pages);

/* The files that system calls use, from rec's notes. A note comes just before the hit it is for. */
#pragma once

#include "converter/details/pairs/holes.h"

struct call_path {
	const char *text; /* It lasts as long as the set. NULL if nothing is known. */
	struct record_moment noted;
};

/* A zeroed one is empty. */
struct call_paths {
	struct prec_intern texts;
	struct prec_map threads;
	struct prec_buf room;
};

/* Take any note of thread @tid. */
int paths_take_note(struct call_paths *paths, const struct detail_context *ctx, uint32_t tid,
		    struct prec_bytes note, struct prec_error *err);

/* For the entry of a call of that number. It holds if no hole lies between note and call. */
struct call_path paths_at_entry(struct call_paths *paths, uint32_t tid, int64_t number);

/* The same for its exit, which has a note only if that tells more. */
struct call_path paths_at_exit(struct call_paths *paths, uint32_t tid, int64_t number);

void paths_forget(struct call_paths *paths, uint32_t tid);
void paths_deinit(struct call_paths *paths);

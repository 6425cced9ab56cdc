/*
 * A tracepoint's fields hold global tids, while samples and switch records hold those of the
 * recorder's pid namespace. Each hit of a tracepoint has both for the running thread, and so they
 * are matched.
 */
#pragma once

#include "libformat/base/error.h"
#include "libformat/base/map.h"

/* A zeroed one is empty. */
struct matched_tids {
	bool nested; /* The recorder ran in a pid namespace. Only then are the maps filled. */
	struct prec_map to_local, to_global;
};

int tids_match(struct matched_tids *tids, int32_t global, int32_t local, struct prec_error *err);

/* Each gives 0 for a thread that has not been matched. */
int32_t tids_local(const struct matched_tids *tids, int32_t global);
int32_t tids_global(const struct matched_tids *tids, int32_t local);

void tids_forget(struct matched_tids *tids, int32_t local);
void tids_deinit(struct matched_tids *tids);

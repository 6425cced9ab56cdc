/* Loads a recording's chunks in order of their earliest time, on threads that work ahead. */
#pragma once

#include "libformat/reader/batch.h"

struct prec_loader;

/* The thread that takes chunks loads some rather than wait, and all if there are no others. */
int prec_loader_create(const struct prec_recording *recording, size_t threads,
		       struct prec_loader **ret, struct prec_error *err);
void prec_loader_destroy(struct prec_loader *loader);

/* No record of any chunk still to be taken comes before this key; NULL if there is no chunk. */
const struct prec_heap_key *prec_loader_bound(const struct prec_loader *loader);

/* Take the next chunk. After a failure, the one after it can still be taken. */
int prec_loader_take(struct prec_loader *loader, struct prec_batch **ret, struct prec_error *err);

/* Return a batch that was taken, so that its memory serves again. */
void prec_loader_give_back(struct prec_loader *loader, struct prec_batch *batch);

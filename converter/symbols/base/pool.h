/*
 * Memory that lasts as long as the store, and the store's first failure.
 *
 * Under symbols/, "not found" is an ordinary result, so a function that fails looks to its caller
 * like one that found nothing. The pool remembers the difference, and each public entry point asks
 * it before it returns: nothing that was computed after a failure is ever handed out.
 */
#pragma once

#include "libformat/base/map.h"

#include <setjmp.h>

struct pool_block;

struct pool {
	struct pool_block *blocks;
	size_t used; /* Of the first block. */
	struct prec_intern shared;
	bool failed;
	struct prec_error error;
	/* Set this before calling libdw, which comes back here when it runs out of memory. */
	jmp_buf escape;
};

/* The one that this thread is using: libdw's handler takes no argument. */
extern _Thread_local struct pool *current_pool;

/* Objects by name. A zeroed one is empty. */
struct registry {
	struct prec_intern keys;
	void **objects;
	size_t count, capacity;
};

void pool_free(struct pool *pool);
void pool_fail(struct pool *pool, const struct prec_error *err);
void pool_fail_memory(struct pool *pool);

/* Pass on whether an allocation succeeded, remembering if it did not. */
static inline bool pool_check(struct pool *pool, bool allocated)
{
	if (!allocated)
		pool_fail_memory(pool);
	return allocated;
}

#define pool_grow(pool, array, capacity, count) pool_check(pool, prec_grow(array, capacity, count))

/*
 * libelf and libdw report a lack of memory or descriptors as they do a damaged file. Call this
 * after them, and before errno changes, to tell the two apart.
 */
void pool_check_errno(struct pool *pool);

/* Zeroed. These and the texts below are NULL on failure. */
void *pool_alloc(struct pool *pool, size_t size);
void *pool_copy(struct pool *pool, const void *data, size_t size);

/* A copy that all equal bytes share. */
const void *pool_share(struct pool *pool, const void *data, size_t size);

/* Equal texts are the same pointer. NULL stays NULL. */
const char *pool_text(struct pool *pool, const char *text);
PREC_PRINTF(2, 3) const char *pool_printf(struct pool *pool, const char *format, ...);

/* The same for what is in @text, which is freed. */
const char *pool_take_text(struct pool *pool, struct prec_buf *text);

/* Associate a pointer with a key. */
bool pool_map_put(struct pool *pool, struct prec_map *map, uint64_t key, const void *object);

void *registry_find(const struct registry *registry, const char *key);
bool registry_put(struct pool *pool, struct registry *registry, const char *key, void *object);
void registry_free(struct registry *registry);

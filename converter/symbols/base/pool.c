/* A bump allocator, shared texts, and the sticky failure. */
#include "converter/symbols/base/pool.h"

#include <errno.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define BLOCK_BYTES 65536

struct pool_block {
	struct pool_block *next;
	size_t size;
	alignas(uint64_t) uint8_t bytes[];
};

_Thread_local struct pool *current_pool;

void pool_free(struct pool *pool)
{
	while (pool->blocks) {
		struct pool_block *next = pool->blocks->next;

		free(pool->blocks);
		pool->blocks = next;
	}
	prec_intern_free(&pool->shared);
}

void pool_fail(struct pool *pool, const struct prec_error *err)
{
	if (!pool->failed)
		pool->error = *err;
	pool->failed = true;
}

void pool_fail_memory(struct pool *pool)
{
	struct prec_error err;

	(void)prec_fail_memory(&err);
	pool_fail(pool, &err);
}

void pool_check_errno(struct pool *pool)
{
	struct prec_error err;

	if (errno == ENOMEM) {
		pool_fail_memory(pool);
	} else if (errno == EMFILE || errno == ENFILE) {
		prec_error_set(&err, PREC_ERROR_SYSTEM, errno,
			       "cannot open a file for its symbols");
		prec_error_remedy(&err, "raise the limit on open files (ulimit -n)");
		pool_fail(pool, &err);
	}
}

void *pool_alloc(struct pool *pool, size_t size)
{
	size = (size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
	if (!pool->blocks || size > pool->blocks->size - pool->used) {
		size_t block_size = size > BLOCK_BYTES ? size : BLOCK_BYTES;
		struct pool_block *block = calloc(1, sizeof(*block) + block_size);

		if (!pool_check(pool, block))
			return NULL;
		block->next = pool->blocks;
		block->size = block_size;
		pool->blocks = block;
		pool->used = 0;
	}
	pool->used += size;
	return pool->blocks->bytes + (pool->used - size);
}

void *pool_copy(struct pool *pool, const void *data, size_t size)
{
	void *copy = pool_alloc(pool, size);

	if (copy && size)
		memcpy(copy, data, size);
	return copy;
}

const void *pool_share(struct pool *pool, const void *data, size_t size)
{
	int64_t number = prec_intern_add(&pool->shared, data, size);

	return pool_check(pool, number >= 0) ? pool->shared.items[number].data : NULL;
}

const char *pool_text(struct pool *pool, const char *text)
{
	return text ? pool_share(pool, text, strlen(text)) : NULL;
}

const char *pool_printf(struct pool *pool, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);

	va_end(arguments);
	if (!pool_check(pool, length >= 0))
		return NULL;
	const char *shared = pool_text(pool, text);

	free(text);
	return shared;
}

const char *pool_take_text(struct pool *pool, struct prec_buf *text)
{
	const char *bytes = prec_buf_cstr(text);
	const char *shared = pool_check(pool, bytes) ? pool_text(pool, bytes) : NULL;

	prec_buf_free(text);
	return shared;
}

bool pool_map_put(struct pool *pool, struct prec_map *map, uint64_t key, const void *object)
{
	uint64_t *slot = prec_map_insert(map, key);

	if (slot)
		*slot = (uintptr_t)object;
	return pool_check(pool, slot);
}

void *registry_find(const struct registry *registry, const char *key)
{
	int64_t number = key ? prec_intern_find(&registry->keys, key, strlen(key)) : -1;

	return number < 0 ? NULL : registry->objects[number];
}

bool registry_put(struct pool *pool, struct registry *registry, const char *key, void *object)
{
	if (!key || !pool_grow(pool, registry->objects, registry->capacity, registry->count + 1))
		return false;
	int64_t number = prec_intern_add(&registry->keys, key, strlen(key));

	if (!pool_check(pool, number >= 0))
		return false;
	registry->objects[number] = object;
	registry->count = registry->keys.count;
	return true;
}

void registry_free(struct registry *registry)
{
	prec_intern_free(&registry->keys);
	free(registry->objects);
	*registry = (struct registry){ 0 };
}

/*
 * What any walk is written with. A walk is compiled twice: as BPF, for the thread that is being
 * sampled, and into rec, for a thread that is blocked. The includer defines:
 *
 * - FUNCTION(name), the head of a function that takes a `key` and returns a long. The kernel checks
 *   such a function once, however often it is called, but lets it take no pointer;
 * - walk_of(key), the struct walk_state; read_user(); and OPAQUE().
 */
#pragma once

#include "recorder/bpf/programs/walk.h"

#define LEAST_PAGE_BYTES 4096

INLINE uint64_t word_at(uint64_t address)
{
	uint64_t value = 0;

	read_user(&value, sizeof(value), address);
	return value;
}

/* Read the first @size bytes of a struct, for member(). */
INLINE bool fetch(uint8_t *to, uint64_t size, uint64_t address)
{
	return !read_user(to, OPAQUE(size) & (STRUCT_BYTES - 1), address);
}

/* The same for an object that may be smaller, and the last in its mapping. */
INLINE void fetch_within_memory(uint8_t *to, uint64_t size, uint64_t address)
{
	if (!fetch(to, size, address))
		fetch(to, -address % LEAST_PAGE_BYTES, address);
}

INLINE uint64_t member(const uint8_t *bytes, uint64_t offset)
{
	return *(const uint64_t *)(bytes + (OPAQUE(offset) & (STRUCT_BYTES - 8))) >> offset % 8 * 8;
}

INLINE uint8_t *end_of_words(struct walk_state *w)
{
	return w->words + (OPAQUE(w->head.size) & 0xfff8);
}

INLINE void put(struct walk_state *w, enum walk_word kind, uint64_t value)
{
	*(uint64_t *)end_of_words(w) = (uint64_t)kind << WORD_KIND_SHIFT | value;
	w->head.size += sizeof(uint64_t);
}

/* What rec and its BPF programs both know. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A program calls only the functions that kernel.h lets it. */
#define INLINE static inline __attribute__((always_inline))

INLINE uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

/* The section "maps" is an array of these. */
struct map_definition {
	uint32_t type, key_size, value_size;
	uint32_t entries; /* 0: one for each CPU. */
};

/* The one entry of the map `settings`. */
struct note_settings {
	bool follows_tasks; /* So a task that has no events of its own is not the target. */
};

enum {
	CALL_NUMBERS = 512,
	ARGUMENTS_PIECE_BYTES = 16 << 10,
};

enum call_habit {
	CALL_OPENS = 1 << 0,	/* Its result is a descriptor. */
	CALL_CONNECTS = 1 << 1, /* It gives a socket an address. */
	CALL_MOVES = 1 << 2,	/* Once it has succeeded, its path means something else. */
	CALL_MAPS = 1 << 3,	/* Its flags may say that the descriptor means nothing. */
	CALL_RENAMES = 1 << 4,	/* It can change the path of a file that is open. */
};

/* An entry of the map `shapes`: how a system call names a file. */
struct call_shape {
	uint8_t descriptor, path; /* Which arguments, counted from 1; 0 for none. */
	uint8_t habits;
};

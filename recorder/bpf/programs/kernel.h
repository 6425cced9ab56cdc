/*
 * What a BPF program can ask of the kernel and of rec's loader, ../object.h. A program includes no
 * kernel header: the loader fills in where things lie in the kernel that is running.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "recorder/bpf/programs/shared.h"

#define PROGRAM(name)            \
	int name(void *context); \
	__attribute__((section("program/" #name))) int name(void *context)

/* The only kind that is not inlined. Each program of an object must come to call all of them. */
#define FUNCTION(name)           \
	long name(uint64_t key); \
	__attribute__((noinline)) long name(uint64_t key)

enum {
	MAP_HASH = 1,
	MAP_ARRAY = 2,
	MAP_OF_PROGRAMS = 3,
	MAP_OF_EVENTS = 4, /* Of an event for each CPU. */
	MAP_ARRAY_FOR_EACH_CPU = 6,
	MAP_LRU_HASH = 9,
};

#define MAP(name, type, value, entries)                                                         \
	__attribute__((section("maps"))) struct map_definition name = { type, sizeof(uint32_t), \
									sizeof(value), entries }

/* The compiler must take nothing for granted about such a value. */
#define OPAQUE(value)                        \
	({                                   \
		long opaque = (long)(value); \
		__asm__("" : "+r"(opaque));  \
		opaque;                      \
	})

#define FROM_LOADER(symbol)            \
	({                             \
		extern char(symbol)[]; \
		OPAQUE(symbol);        \
	})

/* Of a member of one of the kernel's structs. If it has none such, only the last loads, as 0. */
#define OFFSET(type, member) FROM_LOADER(offset$##type##$##member)
#define OFFSET_IF_ANY(type, member) FROM_LOADER(any$##type##$##member)
#define SIZE(type, member) FROM_LOADER(size$##type##$##member)

/* NOLINTBEGIN(performance-no-int-to-ptr): a helper is called by its number. */
static void *(*const map_find)(void *map, const uint32_t *key) = (void *)1;
static long (*const map_set)(void *map, const uint32_t *key, const void *value,
			     uint64_t flags) = (void *)2;
static long (*const map_remove)(void *map, const uint32_t *key) = (void *)3;
static uint64_t (*const clock_ns)(void) = (void *)5;
static uint32_t (*const current_cpu)(void) = (void *)8;
static long (*const hand_on)(void *context, void *programs, uint32_t key) = (void *)12;
static uint64_t (*const current_ids)(void) = (void *)14;
static long (*const output)(void *context, void *events, uint64_t cpu, const void *data,
			    uint64_t size) = (void *)25;
static uint64_t (*const current_task)(void) = (void *)35;
/* These fill @to with zeros if they fail. The last two give the size with the NUL. */
static long (*const read_user)(void *to, uint32_t size, uint64_t from) = (void *)112;
static long (*const read_kernel)(void *to, uint32_t size, uint64_t from) = (void *)113;
static long (*const read_user_text)(void *to, uint32_t size, uint64_t from) = (void *)114;
static long (*const read_kernel_text)(void *to, uint32_t size, uint64_t from) = (void *)115;
/* NOLINTEND(performance-no-int-to-ptr) */

#define THIS_CPU UINT32_MAX

INLINE void *entry_of(void *map, uint32_t key)
{
	return map_find(map, &key);
}

INLINE uint64_t peek(uint64_t address, uint32_t size)
{
	uint64_t value = 0;

	read_kernel(&value, size, address);
	return value;
}

/* A pointer or a long in the struct at @address. */
#define READ(address, type, member) peek((address) + OFFSET(type, member), sizeof(uint64_t))

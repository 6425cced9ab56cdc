/* The names of events in perf's syntax: from an attr to a name, and tables for the way back. */
#pragma once

#include "libformat/record/attr.h"

/* Enough for any name that prec_event_name() makes, if its PMU's name is under 64 bytes. */
#define PREC_EVENT_NAME_SIZE 320

/* For generic hardware and cache events, config's upper half is the type of a core PMU, or 0. */
#define PREC_CONFIG_PMU_SHIFT 32

/*
 * A name that parses back to the same type, configs, breakpoint, exclusions, precise_ip, pinned
 * and exclusive. @pmu names the PMU of that type (for a generic event, of the type in its config),
 * or is NULL. The result is cut to fit @size.
 */
void prec_event_name(const struct prec_attr *attr, const char *pmu, char *out, size_t size);

/*
 * A name without its PMU, modifiers and sampling terms: "cpu_core/cycles/u" gives "cycles".
 * It is never longer than @name.
 */
void prec_event_base_name(const char *name, char *out, size_t size);

/* The generic hardware and software events. The table ends with a NULL name. */
extern const struct prec_generic_event {
	const char *name;
	const char *alias; /* Or NULL. */
	uint32_t type;
	uint64_t config;
} prec_generic_events[];

enum prec_event_match {
	PREC_MATCH_NONE,
	PREC_MATCH_FOUND,
	/* A cache and an operation that it does not have, such as iTLB-stores. */
	PREC_MATCH_IMPOSSIBLE,
};

/* Look up a generic, cache or raw ("r1a8") event. The outputs are set only if it is found. */
enum prec_event_match prec_event_lookup(const char *name, uint32_t *type, uint64_t *config);

/* The name of the cache event with this config. False if there is no such event. */
bool prec_cache_event_name(uint64_t config, char *out, size_t size);

/* Whether these @length bytes are modifiers, such as "upp". */
bool prec_event_is_modifiers(const char *text, size_t length);

/*
 * Event names. The modifiers mean what they do to perf 6.1, where a name without any excludes
 * guests, and so do `u` and `p`, but other modifiers on their own do not.
 */
#include "libformat/record/names.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define HARDWARE(event) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##event
#define SOFTWARE(event) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##event
#define SOFTWARE_CGROUP_SWITCHES 11 /* Newer than some installed headers. */

const struct prec_generic_event prec_generic_events[] = {
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS) },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES) },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", NULL, HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES) },
	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK) },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK) },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS) },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS) },
	{ "dummy", NULL, SOFTWARE(DUMMY) },
	{ "bpf-output", NULL, SOFTWARE(BPF_OUTPUT) },
	{ "cgroup-switches", NULL, PERF_TYPE_SOFTWARE, SOFTWARE_CGROUP_SWITCHES },
	{ NULL, NULL, 0, 0 },
};

/* One of the three parts of a cache event's name. Its first spelling is the usual one. */
struct cache_word {
	const char *spellings[6];
	unsigned operations; /* For a cache: a bit for each that it has. */
};

#define LOADS (1u << PERF_COUNT_HW_CACHE_OP_READ)
#define STORES (1u << PERF_COUNT_HW_CACHE_OP_WRITE)
#define PREFETCHES (1u << PERF_COUNT_HW_CACHE_OP_PREFETCH)

static const struct cache_word caches[] = {
	[PERF_COUNT_HW_CACHE_L1D] = { { "L1-dcache", "l1-d", "l1d", "L1-data" },
				      LOADS | STORES | PREFETCHES },
	[PERF_COUNT_HW_CACHE_L1I] = { { "L1-icache", "l1-i", "l1i", "L1-instruction" },
				      LOADS | PREFETCHES },
	[PERF_COUNT_HW_CACHE_LL] = { { "LLC", "L2" }, LOADS | STORES | PREFETCHES },
	[PERF_COUNT_HW_CACHE_DTLB] = { { "dTLB", "d-tlb", "Data-TLB" },
				       LOADS | STORES | PREFETCHES },
	[PERF_COUNT_HW_CACHE_ITLB] = { { "iTLB", "i-tlb", "Instruction-TLB" }, LOADS },
	[PERF_COUNT_HW_CACHE_BPU] = { { "branch", "branches", "bpu", "btb", "bpc" }, LOADS },
	[PERF_COUNT_HW_CACHE_NODE] = { { "node" }, LOADS | STORES | PREFETCHES },
};

/* The second spelling is the plural. */
static const struct cache_word operations[] = {
	[PERF_COUNT_HW_CACHE_OP_READ] = { .spellings = { "load", "loads", "read" } },
	[PERF_COUNT_HW_CACHE_OP_WRITE] = { .spellings = { "store", "stores", "write" } },
	[PERF_COUNT_HW_CACHE_OP_PREFETCH] = { .spellings = { "prefetch", "prefetches",
							     "speculative-read",
							     "speculative-load" } },
};

static const struct cache_word results[] = {
	[PERF_COUNT_HW_CACHE_RESULT_ACCESS] = { .spellings = { "refs", "Reference", "ops",
							       "access" } },
	[PERF_COUNT_HW_CACHE_RESULT_MISS] = { .spellings = { "misses", "miss" } },
};

/* Terms that say how to sample an event, and not which event it is. */
static const char *const sampling_terms[] = {
	"period",      "freq",	    "call-graph",   "stack-size",   "max-stack",    "inherit",
	"no-inherit",  "overwrite", "no-overwrite", "nr",	    "percore",	    "time",
	"branch_type", "name",	    "metric-id",    "exclude_user", "exclude_host",
};

/* The index of the word that *@text starts with, stepping past it; -1 if there is none. */
static int take_cache_word(const char **text, const struct cache_word *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		for (const char *const *spelling = words[i].spellings; *spelling; spelling++) {
			size_t length = strlen(*spelling);

			if (strncasecmp(*text, *spelling, length) == 0 &&
			    ((*text)[length] == '-' || !(*text)[length])) {
				*text += length;
				return (int)i;
			}
		}
	}
	return -1;
}

/* The operation and the result may come in either order, and default to loads and accesses. */
static enum prec_event_match lookup_cache_event(const char *name, uint64_t *config)
{
	int cache = take_cache_word(&name, caches, PREC_COUNT_OF(caches));
	int operation = -1, result = -1;

	if (cache < 0)
		return PREC_MATCH_NONE;
	while (*name) {
		const char *start = ++name;

		if (operation < 0)
			operation = take_cache_word(&name, operations, PREC_COUNT_OF(operations));
		if (name == start && result < 0)
			result = take_cache_word(&name, results, PREC_COUNT_OF(results));
		if (name == start)
			return PREC_MATCH_NONE;
	}
	if (operation < 0)
		operation = PERF_COUNT_HW_CACHE_OP_READ;
	if (result < 0)
		result = PERF_COUNT_HW_CACHE_RESULT_ACCESS;
	if (!(caches[cache].operations & 1u << operation))
		return PREC_MATCH_IMPOSSIBLE;
	*config = (uint64_t)(cache | operation << 8 | result << 16);
	return PREC_MATCH_FOUND;
}

static bool lookup_raw_event(const char *name, uint64_t *config)
{
	size_t digits;

	if (*name++ != 'r')
		return false;
	if (prec_starts_with(name, "0x"))
		name += 2;
	digits = strspn(name, "0123456789abcdefABCDEF");
	if (!digits || digits > 16 || name[digits])
		return false;
	*config = strtoull(name, NULL, 16);
	return true;
}

enum prec_event_match prec_event_lookup(const char *name, uint32_t *type, uint64_t *config)
{
	enum prec_event_match match;

	for (const struct prec_generic_event *event = prec_generic_events; event->name; event++) {
		if (strcmp(name, event->name) == 0 ||
		    (event->alias && strcmp(name, event->alias) == 0)) {
			*type = event->type;
			*config = event->config;
			return PREC_MATCH_FOUND;
		}
	}
	if (lookup_raw_event(name, config)) {
		*type = PERF_TYPE_RAW;
		return PREC_MATCH_FOUND;
	}
	match = lookup_cache_event(name, config);
	if (match == PREC_MATCH_FOUND)
		*type = PERF_TYPE_HW_CACHE;
	return match;
}

bool prec_cache_event_name(uint64_t config, char *out, size_t size)
{
	uint64_t cache = config & 0xff, operation = config >> 8 & 0xff, result = config >> 16;
	bool miss = result == PERF_COUNT_HW_CACHE_RESULT_MISS;

	if (cache >= PREC_COUNT_OF(caches) || operation >= PREC_COUNT_OF(operations) ||
	    result >= PREC_COUNT_OF(results) || !(caches[cache].operations & 1u << operation))
		return false;
	snprintf(out, size, "%s-%s%s", caches[cache].spellings[0],
		 operations[operation].spellings[miss ? 0 : 1], miss ? "-misses" : "");
	return true;
}

bool prec_event_is_modifiers(const char *text, size_t length)
{
	static const char letters[] = "ukhGHIpPSDWeb";

	for (size_t i = 0; i < length; i++) {
		if (!text[i] || !strchr(letters, text[i]))
			return false;
		if (text[i] != 'p' && memchr(text, text[i], i))
			return false;
	}
	return length > 0;
}

/* Append to the text in @out, as far as it fits. */
PREC_PRINTF(3, 4) static void append(char *out, size_t size, const char *format, ...)
{
	size_t length = strlen(out);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(out + length, size - length, format, arguments);
	va_end(arguments);
}

/* A name in the making: head, then /terms/ if there are any, then the modifiers. */
struct name_parts {
	char head[80];
	char terms[220];
	char modifiers[16];
};

static void add_term(struct name_parts *parts, const char *term)
{
	append(parts->terms, sizeof(parts->terms), "%s%s", *parts->terms ? "," : "", term);
}

static void add_config(struct name_parts *parts, const char *term, uint64_t value)
{
	add_term(parts, term);
	append(parts->terms, sizeof(parts->terms), "=0x%" PRIx64, value);
}

static bool name_generic(uint32_t type, uint64_t config, char *out, size_t size)
{
	if (type == PERF_TYPE_HW_CACHE)
		return prec_cache_event_name(config, out, size);
	for (const struct prec_generic_event *event = prec_generic_events; event->name; event++) {
		if (event->type == type && event->config == config) {
			snprintf(out, size, "%s", event->name);
			return true;
		}
	}
	return false;
}

static bool name_breakpoint(const struct prec_attr *attr, char *out, size_t size)
{
	uint32_t type = attr->bp_type;

	if (attr->config || !attr->bp_len || !type || type > (HW_BREAKPOINT_RW | HW_BREAKPOINT_X))
		return false;
	snprintf(out, size, "mem:0x%" PRIx64 "/%" PRIu64 ":%s%s%s", attr->bp_addr, attr->bp_len,
		 type & HW_BREAKPOINT_R ? "r" : "", type & HW_BREAKPOINT_W ? "w" : "",
		 type & HW_BREAKPOINT_X ? "x" : "");
	return true;
}

/* Say what the type and `config` are. Returns whether that covers config1 and config2 too. */
static bool name_head(const struct prec_attr *attr, const char *pmu, struct name_parts *parts)
{
	bool generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	char name[sizeof(parts->head)];

	if (attr->type == PERF_TYPE_BREAKPOINT &&
	    name_breakpoint(attr, parts->head, sizeof(parts->head)))
		return true;
	if (name_generic(attr->type, attr->config, parts->head, sizeof(parts->head)))
		return false;

	if (generic && pmu &&
	    name_generic(attr->type, (uint32_t)attr->config, name, sizeof(name))) {
		snprintf(parts->head, sizeof(parts->head), "%s", pmu);
		add_term(parts, name);
		return false;
	}
	if (attr->type == PERF_TYPE_RAW && (!pmu || strcmp(pmu, "cpu") == 0)) {
		snprintf(parts->head, sizeof(parts->head), "r%" PRIx64, attr->config);
		return false;
	}
	if (pmu && !generic)
		snprintf(parts->head, sizeof(parts->head), "%s", pmu);
	else
		snprintf(parts->head, sizeof(parts->head), "type%" PRIu32, attr->type);
	add_config(parts, "config", attr->config);
	if (attr->bp_type)
		add_config(parts, "bp_type", attr->bp_type);
	return false;
}

/* Modifiers name what is counted, so it takes a term to say that nothing is. */
static void name_modifiers(const struct prec_attr *attr, struct name_parts *parts)
{
	bool no_mode = attr->exclude_user && attr->exclude_kernel && attr->exclude_hv;
	bool all_modes = !attr->exclude_user && !attr->exclude_kernel && !attr->exclude_hv;
	char *out = parts->modifiers;
	size_t size = sizeof(parts->modifiers);
	bool guest_excluded_anyway;

	if (no_mode)
		add_term(parts, "exclude_user");
	if (attr->exclude_host && attr->exclude_guest)
		add_term(parts, "exclude_host");
	if (!all_modes)
		append(out, size, "%s%s%s", no_mode || !attr->exclude_user ? "u" : "",
		       attr->exclude_kernel ? "" : "k", attr->exclude_hv ? "" : "h");
	append(out, size, "%.*s%s%s%s", attr->precise_ip, "ppp", attr->exclude_idle ? "I" : "",
	       attr->pinned ? "D" : "", attr->exclusive ? "e" : "");

	guest_excluded_anyway = !*out || strpbrk(out, "up");
	if (attr->exclude_guest)
		append(out, size, "%s", guest_excluded_anyway ? "" : "H");
	else if (attr->exclude_host)
		append(out, size, "G");
	else if (guest_excluded_anyway)
		append(out, size, "HG");
}

void prec_event_name(const struct prec_attr *attr, const char *pmu, char *out, size_t size)
{
	struct name_parts parts = { 0 };
	bool is_breakpoint = name_head(attr, pmu, &parts);

	if (attr->config1 && !is_breakpoint)
		add_config(&parts, "config1", attr->config1);
	if (attr->config2 && !is_breakpoint)
		add_config(&parts, "config2", attr->config2);
	if (attr->config3)
		add_config(&parts, "config3", attr->config3);
	if (attr->config4)
		add_config(&parts, "config4", attr->config4);
	name_modifiers(attr, &parts);

	if (*parts.terms)
		snprintf(out, size, "%s/%s/%s", parts.head, parts.terms, parts.modifiers);
	else
		snprintf(out, size, "%s%s%s", parts.head, *parts.modifiers ? ":" : "",
			 parts.modifiers);
}

/* How many of these @length bytes are left when a final ":MODIFIERS" is taken off. */
static size_t without_modifiers(const char *text, size_t length)
{
	const char *colon = memrchr(text, ':', length);

	if (colon && colon != text && prec_event_is_modifiers(colon + 1, text + length - colon - 1))
		return colon - text;
	return length;
}

/* Where "/TERMS/" begins, or NULL. A probe's path and a breakpoint's length have slashes too. */
static const char *find_terms(const char *name, const char *end)
{
	const char *from = name;

	if (prec_starts_with(name, "uprobe:") || prec_starts_with(name, "uretprobe:"))
		from = strchr(strchr(name, ':') + 1, ':');
	for (; from && from < end; from++) {
		if (*from == '/' && (from[1] < '0' || from[1] > '9'))
			return from;
	}
	return NULL;
}

static bool is_sampling_term(const char *term)
{
	size_t length = strcspn(term, "=,/");

	for (size_t i = 0; i < PREC_COUNT_OF(sampling_terms); i++) {
		if (strlen(sampling_terms[i]) == length &&
		    memcmp(term, sampling_terms[i], length) == 0)
			return true;
	}
	return false;
}

/* Append the terms between @term and @end that say which event it is. */
static void append_event_terms(const char *term, const char *end, char *out, size_t size)
{
	while (term < end && strlen(out) + 1 < size) {
		const char *comma = memchr(term, ',', end - term);
		size_t length = (comma ? comma : end) - term;

		if (length && !is_sampling_term(term))
			append(out, size, "%s%.*s", *out ? "," : "",
			       (int)without_modifiers(term, length), term);
		term += length + 1;
	}
}

void prec_event_base_name(const char *name, char *out, size_t size)
{
	const char *end = strrchr(name, '/');
	const char *terms = end ? find_terms(name, end) : NULL;
	char head[32];
	uint64_t config;
	uint32_t type;

	if (!size)
		return;
	if (!terms) {
		snprintf(out, size, "%.*s", (int)without_modifiers(name, strlen(name)), name);
		return;
	}

	/* What comes before the terms is either the event itself, or its PMU. */
	*out = '\0';
	snprintf(head, sizeof(head), "%.*s", (int)(terms - name), name);
	if (!memchr(name, ':', terms - name) &&
	    prec_event_lookup(head, &type, &config) != PREC_MATCH_FOUND)
		append_event_terms(terms + 1, end, out, size);
	if (!*out)
		snprintf(out, size, "%.*s", (int)(terms - name), name);
}

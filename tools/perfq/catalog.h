/* Every command: its query, the options that it takes, and how its table looks. */
#pragma once

#include "tools/perfq/options.h"
#include "tools/perfq/render/table.h"

#define MAX_SECTIONS 7

/* One query and its table. */
struct section {
	const char *name;
	const char *sql; /* A template. */
	const struct column *columns;
	const char *title; /* Put before the table, with the function's name if there is one. */
	const char *when_empty; /* What to record, if it needs more than samples. */
	bool card;		/* A single row is printed as a card. */
	bool only_counting;	/* Left out if any event has samples. */
	bool exhaustive;	/* It is no ranking, so a summary says if it cuts it short. */
};

/* Which sums of rollup.h its queries can use. */
enum rollup_kind {
	ROLLUP_NONE,
	ROLLUP_FUNCTIONS,
	ROLLUP_BRANCHES,
};

struct report {
	const char *name;
	int (*run)(const struct options *options, struct error *err);
	const char *operand;	 /* The one that it needs, such as "FUNC"; NULL if none. */
	bool any_operands;	 /* It checks them itself. */
	uint32_t options;	 /* The OPTION_BIT() of each that it takes. */
	int64_t limit;		 /* The default for -n; 0 is every row. */
	const char *event_query; /* Gives the default event, if not the first with samples. */
	enum rollup_kind rollup;
	const struct section *sections[MAX_SECTIONS + 1];
};

/* NULL, with the nearest names in @err, if there is none. */
const struct report *report_find(const char *name, struct error *err);

/* Every command: its query, the options that it takes, and how its table looks. */
#pragma once

#include "tools/perfq/query/options.h"
#include "tools/perfq/render/table.h"

#define MAX_SECTIONS 9

/* One query and its table. */
struct report_section {
	const char *name;
	const char *sql; /* A template. */
	struct report_column columns[MAX_SHOWN_COLUMNS + 1];
	const char *title; /* Put before the table, with the function's name if there is one. */
	const char *when_empty; /* What to record, if it needs more than samples. */
	bool card;		/* A single row is printed as a card. */
	bool only_counting;	/* Unless it comes first, it is left out if there are samples. */
	bool exhaustive;	/* It is no ranking, so a summary says if it cuts it short. */
};

/* Whose callers its rows depend on, so that it tells of the stacks that are not whole. */
enum callers_used {
	CALLERS_UNDER, /* Only those that --under looks at. */
	CALLERS_ALL,
};

/* The groups of options that only some commands take. */
enum option_group {
	TAKES_EVENT = 1 << 0,
	TAKES_RECORDING = 1 << 1, /* --recording and --label */
	TAKES_PLACE = 1 << 2,	  /* --tid and --time, which counts have too */
	TAKES_PROCESS = 1 << 3,	  /* --pid */
	TAKES_LIMIT = 1 << 4,
	TAKES_FORMAT = 1 << 5, /* --format, --color and --show-sql */
	TAKES_ORDER = 1 << 6,
	TAKES_MIN_PERCENT = 1 << 7,
	TAKES_INTERVAL = 1 << 8,
	TAKES_GATE = 1 << 9,
	TAKES_EXPORT = 1 << 10, /* --to */
	TAKES_FLAME = 1 << 11,
	TAKES_WAITS = 1 << 12, /* --off-cpu and --wall */
	TAKES_LATENCY = 1 << 13,
	TAKES_CPU = 1 << 14,
	TAKES_UNDER = 1 << 15,
	TAKES_SPAN = 1 << 16, /* --span and --slower-than */
	TAKES_IDLE = 1 << 17,
	TAKES_COMM = 1 << 18,
	TAKES_FOLD = 1 << 19,  /* --only and --hide */
	TAKES_INPUT = 1 << 20, /* As all do. */
};

struct perfq_command {
	const char *name;
	/* NULL for a report that is no more than its sections. */
	int (*run)(const struct perfq_options *options, struct prec_error *err);
	const char *operand;	 /* The one that it needs, such as "FUNC"; NULL if none. */
	bool optional;		 /* It can do without that one. */
	bool any_operands;	 /* It checks them itself. */
	bool records;		 /* front/ runs it. */
	bool lists_code;	 /* It needs the instructions of its FUNC. */
	unsigned options;	 /* Its option groups. */
	int64_t limit;		 /* The default for -n; 0 is every row. */
	const char *event_query; /* Gives the default event, if not the first with samples. */
	const struct perfq_command *by_file; /* What --by file makes of it. */
	enum weighing weighing;		     /* What it weighs whatever the options say. */
	enum stack_sums sums;		     /* Which its queries can use. */
	enum callers_used callers;
	const struct report_section *sections[MAX_SECTIONS + 1];
};

/* A failure gives the nearest names. */
int command_find(const char *name, const struct perfq_command **ret, struct prec_error *err);

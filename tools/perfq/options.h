/* The command line, parsed and checked. Its strings point into argv. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tools/perfq/error.h"

#define MAX_REPEATS 64 /* How often one option, or an operand, can be given. */

struct words {
	const char *at[MAX_REPEATS];
	size_t count;
};

/* One end of --time, measured from the start of each run. */
struct time_bound {
	bool given;
	int64_t ns;
};

/* Which samples a report looks at. Every filter that is given must hold. */
struct filters {
	const char *event;
	struct words pids, tids, cpus; /* Each word is a list such as "1,4-7". */
	struct words comms;
	struct words labels;	 /* KEY=VALUE */
	struct words recordings; /* Ids or paths. */
	struct words under;	 /* Functions that must all be on the stack. */
	struct time_bound from, to;
};

enum format {
	FORMAT_TABLE,
	FORMAT_CSV,
	FORMAT_JSON
};
enum order {
	BY_SELF,
	BY_TOTAL
};
enum color {
	COLOR_AUTO,
	COLOR_ALWAYS,
	COLOR_NEVER
};

struct options {
	const char *report;    /* "summary" unless another is named. */
	struct words operands; /* What follows the report's name. */
	const char *input;     /* -i; NULL stands for perf.db. */
	const char *output;    /* -o; NULL if not given, "-" for stdout. */
	struct filters filters;
	bool help, version, quiet, show_sql;

	/* Reports that are tables. */
	enum format format;
	enum color color;
	enum order by;
	int64_t limit;	     /* -n; 0 is every row, and -1 the report's default. */
	int64_t interval_ns; /* timeline --interval; 0 picks one. */
	double min_percent;  /* tree --min-percent */
	double fail_above;   /* diff --fail-above; negative if not given. */

	/* flame and export. */
	bool off_cpu;	   /* --off-cpu: weigh by time spent switched out. */
	bool inverted;	   /* flame --inverted */
	bool diff;	   /* flame --diff [BEFORE [AFTER]]: see scope_open_pair(). */
	const char *title; /* flame --title, or NULL. */
	const char *to;	   /* export --to, unchecked, or NULL. */

	uint32_t given; /* The OPTION_BIT() of each option on the command line. */
};

/* The options that only some reports take. */
enum option_id {
	OPTION_EVENT,
	OPTION_PID,
	OPTION_TID,
	OPTION_COMM,
	OPTION_CPU,
	OPTION_TIME,
	OPTION_LABEL,
	OPTION_RECORDING,
	OPTION_UNDER,
	OPTION_LIMIT,
	OPTION_FORMAT,
	OPTION_COLOR,
	OPTION_SHOW_SQL,
	OPTION_BY,
	OPTION_INTERVAL,
	OPTION_MIN_PERCENT,
	OPTION_FAIL_ABOVE,
	OPTION_OFF_CPU,
	OPTION_INVERTED,
	OPTION_DIFF,
	OPTION_TITLE,
	OPTION_TO,
	OPTION_COUNT,
};

#define OPTION_BIT(id) (UINT32_C(1) << (id))

int options_parse(int argc, char **argv, struct options *ret, struct error *err);

/* Refuse, by name, any option that was given and whose bit is not in @accepted. */
int options_check(const struct options *options, uint32_t accepted, struct error *err);

/* Read the next N or N-M of a list such as "1,4-7" and move past it. False if it is malformed. */
bool range_next(const char **list, int64_t *first, int64_t *last);

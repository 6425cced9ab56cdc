/* The command line, parsed and checked. Its strings point into argv. */
#pragma once

#include "libformat/cli/options.h"

/* One end of --time, measured from the start of each run; or else a time of day, as in clock.h. */
struct time_bound {
	bool given, is_clock, has_date, is_utc;
	int64_t ns;
};

enum weighing {
	WEIGHS_PERIODS = 0,
	WEIGHS_CPU_TIME = 1 << 0, /* The samples, in nanoseconds whatever their event counts. */
	WEIGHS_WAITS = 1 << 1,
	WEIGHS_WALL = WEIGHS_CPU_TIME | WEIGHS_WAITS,
};

/* Which samples a report looks at. Every filter that is given must hold. */
struct sample_filters {
	const char *event;
	struct cli_words pids, tids, cpus; /* Each word is a list such as "1,4-7". */
	struct cli_words comms;
	struct cli_words labels;     /* KEY=VALUE */
	struct cli_words recordings; /* Ids or paths. */
	struct cli_words under;	     /* Functions that must all be on the stack. */
	struct cli_words spans;	     /* Names, which are alternatives. */
	struct cli_words only, hide; /* Modules. They choose frames, and not samples. */
	uint64_t slower_ns;	     /* --slower-than; 0 if not given. */
	bool is_rest; /* The spans that are not slower take the place of those that are. */
	struct time_bound from, to;
	const char *time; /* Those two, as they were given. */
	bool latency;	  /* Each weighs its period over the number of threads that were running. */
	enum weighing weighing;
	bool folds_recursion;
};

static inline bool has_times_of_day(const struct sample_filters *filters)
{
	return filters->from.is_clock || filters->to.is_clock;
}

enum report_format {
	FORMAT_TABLE,
	FORMAT_CSV,
	FORMAT_JSON
};
enum report_order {
	BY_SELF,
	BY_TOTAL,
	BY_NAME,
	BY_FILE
};
enum color_choice {
	COLOR_AUTO,
	COLOR_ALWAYS,
	COLOR_NEVER
};

struct perfq_options {
	const struct perfq_command *command; /* See commands/catalog.h. */
	struct cli_words operands;	     /* What follows the report's name. */
	const char *input;		     /* -i; NULL stands for perf.db. */
	const char *input_name;		     /* What messages call it, if not that. */
	const char *output;		     /* -o; NULL if not given, "-" for stdout. */
	struct sample_filters filters;
	bool show_sql;

	/* Reports that are tables. */
	enum report_format format;
	enum color_choice color;
	enum report_order by;
	int64_t limit;	      /* -n; 0 is every row, and -1 the report's default. */
	uint64_t interval_ns; /* timeline --interval; 0 picks one. */
	double min_percent;   /* tree --min-percent */
	bool idle;	      /* locks --idle */
	double fail_above;    /* diff --fail-above; negative if not given. */

	/* flame and export. */
	bool inverted;	   /* flame --inverted */
	bool diff;	   /* flame --diff [BEFORE [AFTER]]: see scope_open_pair(). */
	const char *title; /* flame --title, or NULL. */
	const char *to;	   /* export --to, unchecked, or NULL. */
};

/* The words that people bring from perf. docs/from-perf.md has the whole comparison. */
#include "tools/perfq/habits.h"

#include <string.h>

static const struct habit {
	const char *words[3];
	const char *advice;
} habits[] = {
	{ { "report" }, "use 'perfq top', or 'perfq tree' for the call graph" },
	{ { "annotate" }, "use 'perfq lines FUNC'" },
	{ { "script" }, "use perfq sql 'SELECT * FROM samples', or 'perfq export --to folded'" },
	{ { "record" }, "use rec, and then perf2sql" },
	{ { "list" }, "use 'rec --list'" },
	{ { "help" }, "use 'perfq --help' or 'man perfq'" },
	{ { "--stdio", "--tui" }, "leave it out: every report is plain text" },
	{ { "--sort", "-s" }, "use 'perfq top', 'perfq modules' or 'perfq threads'" },
	{ { "--children" }, "use 'perfq top --by total'" },
	{ { "--no-children" }, "leave it out: 'perfq top' orders by self" },
	{ { "--comms", "-c" }, "use --comm" },
	{ { "--dsos", "-d" }, "use 'perfq modules', or perfq sql on the column profile.module" },
	{ { "--symbols", "-S" }, "use --under FUNC, or 'perfq callers FUNC'" },
	{ { "--percent-limit" }, "use -n, or 'perfq tree --min-percent P'" },
	{ { "--call-graph", "-g", "-G" }, "use 'perfq tree', or 'perfq callers FUNC'" },
};

static const char *advice_for(const char *word, size_t length)
{
	for (size_t i = 0; i < sizeof(habits) / sizeof(habits[0]); i++) {
		for (size_t j = 0; j < sizeof(habits[i].words) / sizeof(habits[i].words[0]); j++) {
			const char *known = habits[i].words[j];

			if (known && strlen(known) == length && strncmp(known, word, length) == 0)
				return habits[i].advice;
		}
	}
	return NULL;
}

int habits_refuse(const char *word, struct error *err)
{
	size_t length = strcspn(word, "=");
	const char *advice = advice_for(word, length);

	if (!advice)
		return 0;
	if (word[0] == '-')
		return fail_usage(err, "there is no option %.*s; %s", (int)length, word, advice);
	return fail_usage(err, "there is no report '%s'; %s", word, advice);
}

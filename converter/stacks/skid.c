#include "converter/stacks/skid.h"

#include "converter/unwind/call_site.h"

#include <string.h>

enum {
	/* How far a sample is taken to have skidded, in calls and in bytes of code. */
	MOST_CALLS = 2,
	MOST_BYTES = 64,
};

static void remove_after_first(struct resolved_site *sites, size_t *count, size_t removed)
{
	*count -= removed;
	memmove(sites + 1, sites + 1 + removed, (*count - 1) * sizeof(*sites));
}

int skid_mend(struct resolved_site *sites, size_t *count, bool marks_gap, struct prec_error *err)
{
	const struct sym_function *function = resolved_function(sites);
	enum call_evidence calls[1 + MOST_CALLS] = { [1] = CALL_POSSIBLE };

	for (size_t i = 1; i <= MOST_CALLS && i < *count; i++) {
		if (resolved_function(&sites[i]) != function || sites[i].space != sites->space)
			continue;
		sites->gap = sites[i].gap;
		sites->top = sites[i].top;
		remove_after_first(sites, count, i);
		return 0;
	}
	for (size_t i = 1; marks_gap && i <= MOST_CALLS && i < *count && sites[i].location; i++) {
		if (call_site_judge(sites[i].location, MOST_BYTES, function, &calls[i], err))
			return -1;
		if (calls[i] == CALL_CERTAIN) {
			remove_after_first(sites, count, i - 1);
			return 0;
		}
	}
	sites->gap = calls[1] != CALL_POSSIBLE;
	return 0;
}

/* Resolves a sample's listed sites, and keeps those of its frame-pointer chain that are callers. */
#pragma once

#include "converter/stacks/resolver.h"
#include "converter/stacks/site_list.h"

struct sample_stack {
	struct resolved_site *sites; /* Innermost first. */
	size_t count;		     /* 0 if the sample has no addresses at all. */
	enum unwind_status status;
	const struct resolved_site *culprit; /* The first with a gap, or else the last. */
	bool is_probed;			     /* A uretprobe has replaced a return address. */
	bool depends_on_time;
};

/* Fill in a stack that is zero but for its `sites`, which has room for one more than the list. */
int callers_find(struct resolver *resolver, const struct stack_request *request,
		 const struct site_list *list, struct sample_stack *stack, struct prec_error *err);

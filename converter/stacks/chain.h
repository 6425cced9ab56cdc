/* Makes a frame-pointer chain true: ends it where it goes astray, and marks its gaps. */
#pragma once

#include "converter/stacks/resolver.h"

/* The user sites of a stack, innermost first. */
struct user_chain {
	struct resolved_site *sites; /* All are code, but perhaps the first. */
	size_t count;
	size_t certain; /* So many are known to be right: at least the first. */
	bool is_loose;	/* The rest may not begin at the frame pointer of the last of those. */
	bool entry_has_caller; /* The kernel has added the caller at FRAME_POINTER_AT_ENTRY. */
	bool ends_in_null, hit_depth_limit;
};

/*
 * Set the sites' `gap`, and lower `count` to those that stand. One that has a gap already is known
 * to lack its caller. The status is UNWIND_COMPLETE for any that reaches its start, gaps or not.
 */
int chain_judge(struct resolver *resolver, const struct space *user, struct user_chain *chain,
		enum unwind_status *ret, struct prec_error *err);

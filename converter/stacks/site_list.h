/* A sample's addresses in one list, from its ip, its chains and the frames that were unwound. */
#pragma once

#include "converter/stacks/request.h"

/* A zeroed one is empty. */
struct site_list {
	struct site *sites; /* Innermost first. */
	size_t count, capacity;
	bool has_own_ip; /* The first is the sample's ip, which its chain does not begin with. */
	/*
	 * If there is a user chain to judge, it goes on from so many user sites that are certain,
	 * and is the last `chained` of the list, null addresses included. Else both are 0.
	 */
	size_t certain, chained;
	bool entry_has_caller, hit_depth_limit;
	enum unwind_status status; /* Unless that chain has a better one. */
};

/* False if memory ran out. */
bool site_list_fill(struct site_list *list, const struct walker_settings *settings,
		    const struct stack_request *request);

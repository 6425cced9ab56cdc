/* What an event counts, whatever it is called and whichever way its attr says so. */
#pragma once

#include "converter/details/context/context.h"

struct event_quantity {
	const char *name; /* NULL if no metric uses it, or an earlier event counts it. */
	char modes[4];	  /* Empty for all. */
	bool can_take_turns;
	/* For one kind of a hybrid CPU's cores: a number that its halves share; else 0. */
	uint32_t halves;
};

/* Fill in one for each event. */
int quantities_find(const struct detail_context *ctx, struct event_quantity *ret,
		    struct prec_error *err);

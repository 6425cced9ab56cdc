/*
 * Several names for one address are either aliases of one function, of which any is right, or
 * rivals: functions that a linker or a compiler has folded because their code was the same.
 */
#pragma once

#include "converter/symbols/modules/module.h"

/* A name lists so many candidates, and then says that there are others. */
#define MAX_CANDIDATES 5

/* Of two symbols at one address, of which @a is preferred. */
bool are_rivals(struct module *module, const struct symbol *a, const struct symbol *b);

/* The next symbol after @previous that is a rival of @first, the preferred one there; or NULL. */
const struct symbol *rival_after(struct module *module, const struct symbol *first,
				 const struct symbol *previous);

/* A zeroed list is empty. */
struct candidates {
	const char *names[MAX_CANDIDATES]; /* In the pool. */
	size_t count;
	bool has_more;
};

/* Unless it is there. */
void candidates_add(struct candidates *list, const char *name);

/* "a or b", in the pool. */
const char *candidates_text(struct pool *pool, const struct candidates *list);

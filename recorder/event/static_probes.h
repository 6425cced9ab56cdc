/* Static probes (SDT) as events, and by name. */
#pragma once

#include "recorder/event/catalog.h"
#include "recorder/event/syntax.h"

/*
 * Append the events that @spec stands for, in its own file or else in the target's programs. They
 * lack its terms and modifiers. A probe is several if its sites differ in their arguments' types.
 */
int static_probes_resolve(struct event_catalog *catalog, const struct event_spec *spec,
			  struct event_list *list, struct prec_error *err);

/* Add the name of each one in the file @path to @names. */
int static_probes_list(const char *path, struct prec_intern *names, struct prec_error *err);

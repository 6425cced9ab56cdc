/*
 * The address filters that were in force. Some CPUs do not name the target when a direct branch
 * leaves what is traced (erratum SKL014), so only the filters tell which branch that was.
 */
#pragma once

#include "converter/machine/space.h"
#include "libformat/recording/hardware_trace.h"

enum {
	/* No CPU has more registers for them. */
	PT_MAX_FILTERS = 8
};

struct pt_filters {
	char *text; /* It is owned, and holds the paths. */
	struct pt_filter {
		bool stops;
		uint64_t offset, size;
		const char *path; /* NULL for the kernel. */
	} items[PT_MAX_FILTERS];
	size_t count;
};

int pt_filters_read(const struct prec_tracer_info *info, struct pt_filters *ret,
		    struct prec_error *err);

/* Whether they keep the code at @ip, in @mapping or NULL, out of the trace. */
bool pt_filters_exclude(const struct pt_filters *filters, const struct mapping *mapping,
			uint64_t ip);

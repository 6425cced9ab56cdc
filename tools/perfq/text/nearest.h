/* Collects the few names that are most like one that matched nothing. */
#pragma once

#include "libformat/base/buf.h"

#define NEAREST_COUNT 5
#define NEAREST_NAME_BYTES 160 /* Longer names are compared and shown by their start. */

/* Set `wanted` and zero the rest. */
struct nearest_names {
	const char *wanted;
	bool held; /* Some name that was offered holds the wanted one. */
	size_t count;
	struct {
		char name[NEAREST_NAME_BYTES];
		size_t distance;
	} best[NEAREST_COUNT];
	char text[sizeof(((struct prec_error *)0)->cause)];
};

void nearest_offer(struct nearest_names *nearest, const char *name);

/*
 * "; the nearest are 'a', 'b'", to end an error's cause that quotes @taken other bytes; empty if
 * nothing was offered. The last names are left out if they would not fit in whole.
 */
const char *nearest_text(struct nearest_names *nearest, size_t taken);

/* Collects the few names that are most like one that matched nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define NEAREST_COUNT 5
#define NEAREST_NAME_BYTES 160 /* Longer names are compared and shown by their start. */

/* Set `wanted` and zero the rest. */
struct nearest {
	const char *wanted;
	bool held; /* Some name that was offered holds the wanted one. */
	size_t count;
	struct {
		char name[NEAREST_NAME_BYTES];
		size_t distance;
	} best[NEAREST_COUNT];
	char text[NEAREST_COUNT * (NEAREST_NAME_BYTES + 4) + 32];
};

void nearest_offer(struct nearest *nearest, const char *name);

/* "; the nearest are 'a', 'b'", to end a message; empty if nothing was offered. */
const char *nearest_text(struct nearest *nearest);

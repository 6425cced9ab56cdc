/*
 * An input that is mapped, so that its chunks need no copying. That pays for copies of stacks:
 * they are nearly all of the file, and an unwinder reads a few words of each.
 */
#pragma once

#include "libformat/base/bytes.h"

/* A zeroed view has no file. */
struct prec_view {
	int fd;
	struct prec_bytes file;
};

/* Parts of a view that have been used up. */
struct prec_view_spent {
	const uint8_t *from, *to; /* Around them all. */
	size_t size;
};

/* The view stays empty if the file cannot be mapped. */
void prec_view_open(struct prec_view *view, int fd, uint64_t size);
void prec_view_close(struct prec_view *view);

void prec_view_spend(struct prec_view_spent *spent, struct prec_bytes part);

/* Move out what was spent, once it is worth a release: each one interrupts every thread. */
struct prec_view_spent prec_view_collect(struct prec_view_spent *spent);

/* Give the memory back. Whatever is still in use among those parts is paged in again. */
void prec_view_release(struct prec_view_spent spent);

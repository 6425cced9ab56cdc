/*
 * An input that is mapped, so that its chunks need no copying. That pays for copies of stacks:
 * they are nearly all of the file, and an unwinder reads a few words of each.
 */
#pragma once

#include "libformat/base/bytes.h"

/* A zeroed one has no file. */
struct prec_mapped {
	int fd;
	struct prec_bytes file;
};

/* Parts of a mapped input that have been used up. */
struct prec_mapped_spent {
	const uint8_t *from, *to; /* Around them all. */
	size_t size;
};

/* @mapped stays empty if the file cannot be mapped. */
void prec_mapped_open(struct prec_mapped *mapped, int fd, uint64_t size);
void prec_mapped_close(struct prec_mapped *mapped);

void prec_mapped_spend(struct prec_mapped_spent *spent, struct prec_bytes part);

/* Move out what was spent, once it is worth a release: each one interrupts every thread. */
struct prec_mapped_spent prec_mapped_collect(struct prec_mapped_spent *spent);

/* Give the memory back. Whatever is still in use among those parts is paged in again. */
void prec_mapped_release(struct prec_mapped_spent spent);

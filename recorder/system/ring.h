/*
 * One ring that the kernel writes records into.
 *
 * A forward ring is read and then released; when it is full the kernel drops records and counts
 * them. A backward ring is never released: the kernel overwrites its oldest records.
 */
#pragma once

#include <linux/perf_event.h>

#include "libformat/base/buf.h"

struct ring {
	struct perf_event_mmap_page *control; /* NULL until it is mapped. */
	const uint8_t *data;
	size_t size;	  /* A power of two. */
	int fd;		  /* Borrowed. */
	bool was_crowded; /* It has been so full that a record may not have fitted. */
	/* Forward: the first unread byte. Backward: the kernel's head at the last copy. */
	uint64_t position;
};

/* Returns 0, or -1 with errno set. */
int ring_map(struct ring *ring, int fd, size_t size, bool backward);
void ring_unmap(struct ring *ring);

/* How many bytes of a forward ring are unread. They are whole records. */
size_t ring_unread(const struct ring *ring);

/* Copy the first @size unread bytes, which may wrap around the ring's end. */
void ring_peek(const struct ring *ring, void *out, size_t size);

/*
 * The record that starts @offset bytes into the unread ones. One that wraps around the ring's end
 * is copied to @spare, which has room for the largest.
 */
const uint8_t *ring_record(const struct ring *ring, size_t offset, uint8_t *spare);

/* Give @size bytes that have been copied back to the kernel. */
void ring_release(struct ring *ring, size_t size);

/*
 * Append, oldest first, what a backward ring still has of the records since the last call.
 * False if that is not all of them.
 */
bool ring_copy_backward(struct ring *ring, struct prec_buf *out);

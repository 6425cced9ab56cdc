/*
 * The AUX ring of a ring of records, into which a tracer writes a stream of bytes.
 *
 * The kernel publishes its head only when the tracer stops or has written its watermark. A forward
 * ring is read and then released; when it is full the kernel turns the tracer off. An overwritten
 * ring is read in snapshots, while the tracer is off.
 */
#pragma once

#include "recorder/system/ring.h"

/* How many of a snapshot's last bytes are kept, to see whether the tracer goes over them. */
#define AUX_WITNESS_BYTES (32 << 10)

struct aux_ring {
	/* `control` is that of the ring of records. `position` is the offset in the stream. */
	struct ring ring;
	uint8_t *witness; /* Those bytes, at first zeros as the ring is. NULL in a forward ring. */
};

/* @records must have been mapped through a tracer. Returns 0, or -1 with errno set. */
int aux_map(struct aux_ring *aux, const struct ring *records, size_t size, bool overwritten);

/* Before its ring of records. */
void aux_unmap(struct aux_ring *aux);

/* How many bytes of a forward ring are unread. It is full with one byte to spare. */
size_t aux_unread(const struct aux_ring *aux);

/*
 * Move to the start of the bytes that are new in an overwritten ring, or of the last @most of them.
 * Returns how many there are, all of which the caller must take.
 */
size_t aux_begin_snapshot(struct aux_ring *aux, size_t most);

/* Copy the next @size bytes, and give their room back. */
void aux_take(struct aux_ring *aux, void *out, size_t size);

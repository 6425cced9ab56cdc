#include "recorder/system/ring.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libformat/record/sample.h"

int ring_map(struct ring *ring, int fd, size_t size, bool backward)
{
	size_t page_size = sysconf(_SC_PAGESIZE);
	/* The kernel overwrites a ring exactly when the reader cannot write its tail. */
	int protection = backward ? PROT_READ : PROT_READ | PROT_WRITE;
	void *base = mmap(NULL, page_size + size, protection, MAP_SHARED, fd, 0);

	if (base == MAP_FAILED)
		return -1;
	*ring = (struct ring){
		.control = base,
		.data = (const uint8_t *)base + page_size,
		.size = size,
		.fd = fd,
	};
	return 0;
}

void ring_unmap(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, sysconf(_SC_PAGESIZE) + ring->size);
	ring->control = NULL;
}

/* Pairs with the barrier that the kernel has between writing records and storing data_head. */
static uint64_t load_head(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static void copy_out(const struct ring *ring, uint64_t position, void *out, size_t size)
{
	size_t offset = position & (ring->size - 1);
	size_t first = size < ring->size - offset ? size : ring->size - offset;

	memcpy(out, ring->data + offset, first);
	memcpy((uint8_t *)out + first, ring->data, size - first);
}

size_t ring_unread(const struct ring *ring)
{
	return load_head(ring) - ring->position;
}

void ring_peek(const struct ring *ring, void *out, size_t size)
{
	copy_out(ring, ring->position, out, size);
}

const uint8_t *ring_record(const struct ring *ring, size_t offset, uint8_t *spare)
{
	size_t at = (ring->position + offset) & (ring->size - 1);
	/* Records are whole words, so a header never wraps. */
	size_t size = prec_header_load(ring->data + at, PREC_HOST_BIG_ENDIAN).size;

	if (size <= ring->size - at)
		return ring->data + at;
	copy_out(ring, at, spare, size < ring->size ? size : ring->size);
	return spare;
}

void ring_release(struct ring *ring, size_t size)
{
	ring->position += size;
	/* Pairs with the kernel's load of data_tail, after which it may overwrite those bytes. */
	__atomic_store_n(&ring->control->data_tail, ring->position, __ATOMIC_RELEASE);
	ring->was_crowded |= size + ring_unread(ring) + UINT16_MAX >= ring->size;
}

/* The oldest of @newest_first may have been partly overwritten, and is then left out. */
static void append_reversed(struct prec_buf *out, const uint8_t *newest_first, size_t end)
{
	size_t total = 0;

	for (size_t size;
	     (size = prec_whole_length(newest_first + total, end - total, PREC_HOST_BIG_ENDIAN));)
		total += size;
	uint8_t *to = prec_buf_extend(out, total);

	for (size_t done = 0, size; to && done < total; done += size) {
		size = prec_whole_length(newest_first + done, end - done, PREC_HOST_BIG_ENDIAN);
		memcpy(to + total - done - size, newest_first + done, size);
	}
}

bool ring_copy_backward(struct ring *ring, struct prec_buf *out)
{
	struct prec_buf copy = { 0 };

	if (!prec_buf_reserve(&copy, ring->size)) {
		out->failed = true;
		return false;
	}
	ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1);
	/* The head counts down, so the newest record is at the head. */
	uint64_t head = load_head(ring), fresh = ring->position - head;
	size_t size = fresh < ring->size ? fresh : ring->size;

	copy_out(ring, head, copy.data, size);

	/* A write that began before the pause may have gone over the oldest bytes meanwhile. */
	uint64_t late = head - load_head(ring);
	size_t intact = late < ring->size ? ring->size - late : 0;

	ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 0);
	ring->position = head;
	append_reversed(out, copy.data, size < intact ? size : intact);
	prec_buf_free(&copy);
	return fresh <= intact;
}

#include "recorder/system/aux_ring.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

int aux_map(struct aux_ring *aux, const struct ring *records, size_t size, bool overwritten)
{
	size_t offset = getpagesize() + records->size;

	/* A backward ring was mapped read-only, and stays backward. */
	if (mprotect(records->control, offset, PROT_READ | PROT_WRITE))
		return -1;
	records->control->aux_offset = offset;
	records->control->aux_size = size;
	void *data = mmap(NULL, size, overwritten ? PROT_READ : PROT_READ | PROT_WRITE, MAP_SHARED,
			  records->fd, (off_t)offset);

	if (data == MAP_FAILED)
		return -1;
	*aux = (struct aux_ring){
		.ring = { .control = records->control, .data = data, .size = size },
		.witness = overwritten ? calloc(1, AUX_WITNESS_BYTES) : NULL,
	};
	if (aux->witness || !overwritten)
		return 0;
	aux_unmap(aux);
	errno = ENOMEM;
	return -1;
}

void aux_unmap(struct aux_ring *aux)
{
	if (aux->ring.data)
		munmap((void *)aux->ring.data, aux->ring.size);
	free(aux->witness);
	*aux = (struct aux_ring){ 0 };
}

/* Pairs with the barrier that a driver has between the tracer's writes and its report of them. */
static uint64_t load_head(const struct aux_ring *aux)
{
	return __atomic_load_n(&aux->ring.control->aux_head, __ATOMIC_ACQUIRE);
}

size_t aux_unread(const struct aux_ring *aux)
{
	return MIN(load_head(aux) - aux->ring.position, aux->ring.size);
}

/* Whether the @size bytes before the position are as they were at the last snapshot. */
static bool is_unchanged(const struct aux_ring *aux, size_t size)
{
	const struct ring *ring = &aux->ring;

	for (size_t back = 1; back <= MIN(size, AUX_WITNESS_BYTES); back++)
		if (ring->data[(ring->position - back) & (ring->size - 1)] !=
		    aux->witness[AUX_WITNESS_BYTES - back])
			return false;
	return true;
}

/*
 * Some heads only grow. Those of Intel PT and Arm SPE start again at the ring's end, so it is only
 * known that the tracer has gone round, and not how often: the bytes that it has not reached have
 * changed.
 */
static uint64_t written_since(const struct aux_ring *aux)
{
	uint64_t head = load_head(aux), position = aux->ring.position, size = aux->ring.size;
	uint64_t ahead = (head - position) & (size - 1);

	if (head > size && head >= position)
		return head - position;
	return is_unchanged(aux, size - ahead) ? ahead : ahead + size;
}

size_t aux_begin_snapshot(struct aux_ring *aux, size_t most)
{
	struct ring *ring = &aux->ring;
	uint64_t written = written_since(aux), end = ring->position + written;
	size_t size = MIN(written, MIN(most, ring->size));
	size_t kept = MIN(ring->size, AUX_WITNESS_BYTES);

	ring->position = end - kept;
	ring_peek(ring, aux->witness + AUX_WITNESS_BYTES - kept, kept);
	ring->position = end - size;
	return size;
}

void aux_take(struct aux_ring *aux, void *out, size_t size)
{
	ring_peek(&aux->ring, out, size);
	aux->ring.position += size;
	/* Pairs with the kernel's load of aux_tail, after which it may overwrite those bytes. */
	__atomic_store_n(&aux->ring.control->aux_tail, aux->ring.position, __ATOMIC_RELEASE);
}

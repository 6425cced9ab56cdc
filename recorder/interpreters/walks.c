#include "recorder/interpreters/walks.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "recorder/system/clock.h"
#include "recorder/system/perf_event.h"

/* A sample comes microseconds after its walk. */
#define LONGEST_DELAY MILLISECOND

enum {
	/* An overwritten ring keeps its samples for any length of time. */
	MAX_KEPT_BYTES = 64 << 20,
};

struct walk_record {
	struct perf_event_header header;
	int32_t pid, tid;
	uint64_t time;
	uint32_t raw_size;
	uint8_t raw[];
};

int walks_open(struct cpu_walks *walks, struct cpu cpu, const struct prec_attr *model,
	       size_t ring_bytes, struct prec_error *err)
{
	struct prec_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = model->size,
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW,
		.use_clockid = model->use_clockid,
		.clockid = model->clockid,
	};
	int fd = kernel_open(&attr, -1, cpu, -1, 0);

	if (fd < 0)
		return prec_fail_os(err, -fd, "cannot open an event for them");
	if (walks->ring.control ? ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, walks->ring.fd)
				: ring_map(&walks->ring, fd, ring_bytes, false)) {
		prec_error_set(err, PREC_ERROR_SYSTEM, errno,
			       "cannot map a ring for them, which counts against `ulimit -l`");
		close(fd);
		return -1;
	}
	if (walks->fd && walks->fd != walks->ring.fd)
		close(walks->fd);
	walks->fd = fd;
	walks->entries.big_endian = PREC_HOST_BIG_ENDIAN;
	return 0;
}

void walks_close(struct cpu_walks *walks)
{
	if (!walks->ring.control)
		return;
	ring_unmap(&walks->ring);
	if (walks->fd != walks->ring.fd)
		close(walks->fd);
	close(walks->ring.fd);
	free(walks->items);
	prec_buf_free(&walks->entries);
	*walks = (struct cpu_walks){ 0 };
}

static size_t start_of(const struct cpu_walks *walks, size_t index)
{
	return index ? walks->items[index - 1].end : 0;
}

static size_t bytes_from(const struct cpu_walks *walks, size_t index)
{
	return walks->entries.size - start_of(walks, index) +
	       (walks->count - index) * sizeof(*walks->items);
}

static void forget_old(struct cpu_walks *walks, uint64_t watermark)
{
	while (walks->first < walks->count &&
	       walks->items[walks->first].time + LONGEST_DELAY < watermark)
		walks->first++;
	while (bytes_from(walks, walks->first) > MAX_KEPT_BYTES)
		walks->dropped_until = walks->items[walks->first++].time;
	if (!walks->first || 2 * bytes_from(walks, walks->first) > bytes_from(walks, 0))
		return;
	size_t gone = start_of(walks, walks->first);

	walks->entries.size -= gone;
	if (gone)
		memmove(walks->entries.data, walks->entries.data + gone, walks->entries.size);
	walks->count -= walks->first;
	memmove(walks->items, walks->items + walks->first, walks->count * sizeof(*walks->items));
	for (size_t i = 0; i < walks->count; i++)
		walks->items[i].end -= gone;
	walks->first = 0;
}

/* The next walk may have been lost, and its sample must not be given this one. */
static void doubt_last(struct cpu_walks *walks)
{
	if (walks->count)
		walks->items[walks->count - 1].tid = -1;
}

static int keep(struct cpu_walks *walks, uint32_t cpu, struct frame_numbers *numbers,
		const struct walk_record *record, struct prec_error *err)
{
	struct walk_head head;

	memcpy(&head, record->raw, sizeof(head));
	if (frames_number(numbers, cpu, &head, record->raw + sizeof(head), &walks->entries, err))
		return -1;
	if (!prec_grow(walks->items, walks->capacity, walks->count + 1))
		return prec_fail_memory(err);
	walks->items[walks->count++] = (struct kept_walk){ head.time ? head.time : record->time,
							   walks->entries.size, record->tid };
	return 0;
}

int walks_take(struct cpu_walks *walks, uint32_t cpu, struct frame_numbers *numbers,
	       uint64_t watermark, uint64_t *lost, struct prec_error *err)
{
	_Alignas(uint64_t) uint8_t wrapped[UINT16_MAX];
	size_t unread = walks->ring.control ? ring_unread(&walks->ring) : 0;

	forget_old(walks, watermark);
	if (!unread)
		return 0;
	for (size_t at = 0; at < unread;) {
		const uint8_t *bytes = ring_record(&walks->ring, at, wrapped);
		const struct walk_record *record = (const void *)bytes;

		at += record->header.size;
		if (record->header.type == PERF_RECORD_SAMPLE &&
		    keep(walks, cpu, numbers, record, err))
			return -1;
		if (record->header.type == PERF_RECORD_LOST) {
			*lost += prec_load64(bytes + 16, PREC_HOST_BIG_ENDIAN);
			doubt_last(walks);
		}
	}
	if (unread + UINT16_MAX >= walks->ring.size)
		doubt_last(walks);
	ring_release(&walks->ring, unread);
	return 0;
}

struct prec_bytes walks_find(const struct cpu_walks *walks, const struct prec_sample *sample)
{
	size_t low = walks->first, high = walks->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (walks->items[middle].time <= sample->time)
			low = middle + 1;
		else
			high = middle;
	}
	const struct kept_walk *walk = low > walks->first ? &walks->items[low - 1] : NULL;

	if (!walk || walk->tid != sample->tid || sample->tid <= 0 ||
	    sample->time - walk->time > LONGEST_DELAY || walk->end == start_of(walks, low - 1))
		return (struct prec_bytes){ 0 };
	return (struct prec_bytes){ walks->entries.data + start_of(walks, low - 1),
				    walk->end - start_of(walks, low - 1) };
}

/* AUX rings give back the stream that went in. A file in memory stands in for the kernel's pages.
 */
#include "recorder/system/aux_ring.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum head_kind {
	FORWARD,
	GROWING,
	WRAPPING,
	WRAPPING_LATE, /* At the ring's end it is the size, and not 0. */
};

struct bench {
	struct ring records;
	struct aux_ring aux;

	/* The tracer's side. */
	enum head_kind kind;
	struct perf_event_mmap_page *control;
	uint8_t *data;
	size_t size;
	uint64_t written;
};

static uint8_t byte_at(uint64_t offset)
{
	uint64_t word = offset / 8;

	return (uint8_t)(unit_random(&word) >> offset % 8 * 8);
}

static struct bench open_bench(enum head_kind kind, size_t pages)
{
	size_t page = getpagesize();
	struct bench b = { .kind = kind, .size = pages * page };
	int fd = memfd_create("rings", 0);

	ck_assert(fd >= 0 && ftruncate(fd, (off_t)(2 * page + b.size)) == 0);
	b.control = mmap(NULL, 2 * page + b.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	ck_assert(b.control != MAP_FAILED);
	ck_assert_int_eq(ring_map(&b.records, fd, page, kind != FORWARD), 0);
	ck_assert_int_eq(aux_map(&b.aux, &b.records, b.size, kind != FORWARD), 0);
	ck_assert_uint_eq(b.control->aux_offset, 2 * page);
	ck_assert_uint_eq(b.control->aux_size, b.size);
	b.data = (uint8_t *)b.control + b.control->aux_offset;
	return b;
}

static void close_bench(struct bench *b)
{
	munmap(b->control, b->control->aux_offset + b->size);
	aux_unmap(&b->aux);
	ring_unmap(&b->records);
	close(b->records.fd);
}

static void trace(struct bench *b, size_t size)
{
	for (; size--; b->written++)
		b->data[b->written % b->size] = byte_at(b->written);
	b->control->aux_head = b->written;
	if (b->kind == WRAPPING)
		b->control->aux_head %= b->size;
	else if (b->kind == WRAPPING_LATE && b->written)
		b->control->aux_head = (b->written - 1) % b->size + 1;
}

static void expect(struct bench *b, uint64_t offset, size_t size)
{
	uint8_t *bytes = malloc(size + 1);
	size_t same = 0;

	aux_take(&b->aux, bytes, size);
	while (same < size && bytes[same] == byte_at(offset + same))
		same++;
	free(bytes);
	ck_assert_uint_eq(same, size);
}

/* Often all or nothing. */
static size_t up_to(size_t most, uint64_t *seed)
{
	uint64_t choice = unit_random(seed) % 4;

	return choice < 2 ? choice * most : unit_random(seed) % (most + 1);
}

TEST_LOOP(a_forward_ring_gives_each_byte_once, 8)
{
	uint64_t seed = _i;
	struct bench b = open_bench(FORWARD, 1 << _i % 3);

	/* Half of the streams go past 4 GiB. */
	if (_i % 2)
		b.written = b.control->aux_tail = b.aux.ring.position = UINT32_MAX - 5 * b.size;
	uint64_t taken = b.written;

	for (int round = 0; round < 200; round++) {
		trace(&b, up_to(b.size - 1 - (b.written - b.control->aux_tail), &seed));
		ck_assert_uint_eq(aux_unread(&b.aux), b.written - taken);
		size_t size = up_to(b.written - taken, &seed);

		expect(&b, taken, size);
		taken += size;
		ck_assert_uint_eq(b.control->aux_tail, taken);
	}
	close_bench(&b);
}

TEST(no_head_makes_a_read_longer_than_the_ring)
{
	struct bench b = open_bench(FORWARD, 2);

	b.control->aux_head = 3 * b.size;
	ck_assert_uint_eq(aux_unread(&b.aux), b.size);
	close_bench(&b);
}

/* Trace @size more bytes, and check a snapshot of at most @most. */
static void check_snapshot(struct bench *b, size_t size, size_t most)
{
	uint64_t before = b->aux.ring.position;
	size_t kept = MIN(size, MIN(most, b->size));

	trace(b, size);
	ck_assert_uint_eq(aux_begin_snapshot(&b->aux, most), kept);
	uint64_t skipped = b->aux.ring.position - before;

	/* A head that wraps does not tell how often it has. */
	if (b->kind == GROWING || size < 2 * b->size)
		ck_assert_uint_eq(skipped, size - kept);
	else
		ck_assert(skipped <= size - kept && (size - kept - skipped) % b->size == 0);
	expect(b, b->written - kept, kept);
}

/* The rings are smaller and larger than the witness. */
TEST_LOOP(a_snapshot_has_the_latest_bytes_that_are_new, 18)
{
	uint64_t seed = _i;
	struct bench b = open_bench(GROWING + _i % 3, _i % 2 ? 2 : 16);

	for (int round = 0; round < 40; round++) {
		size_t size = up_to(b.size << unit_random(&seed) % 3, &seed);

		check_snapshot(&b, size, round % 3 ? SIZE_MAX : 1 + unit_random(&seed) % b.size);
	}
	close_bench(&b);
}

TEST_LOOP(a_lap_that_stops_at_the_end_of_the_ring_is_seen, 3)
{
	struct bench b = open_bench(GROWING + _i, 2);

	check_snapshot(&b, 100, SIZE_MAX);
	check_snapshot(&b, 2 * b.size - 100, SIZE_MAX);
	check_snapshot(&b, 0, SIZE_MAX);
	check_snapshot(&b, b.size, SIZE_MAX);
	close_bench(&b);
}

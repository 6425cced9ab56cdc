#include "recorder/capture/jit_times.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "recorder/system/clock.h"
#include "recorder/system/proc.h"

/* A process that ends within this time of a write may have been flushing its buffers. */
#define LAST_WORDS (50 * MILLISECOND)

/* Code may begin to run this long before its line is written. */
#define WRITING_DELAY MILLISECOND

static int append_words(struct row_attachment *attachment, struct prec_writer *writer,
			const struct prec_attachment_info *info, const void *words, size_t size,
			struct prec_error *err)
{
	struct prec_buf bytes = { 0 };

	if (!attachment->is_attached && prec_writer_attach(writer, info, &attachment->number, err))
		return -1;
	attachment->is_attached = true;
	for (size_t at = 0; at < size; at += sizeof(uint64_t))
		prec_buf_u64(&bytes,
			     prec_load64((const uint8_t *)words + at, PREC_HOST_BIG_ENDIAN));
	int result = bytes.failed ? prec_fail_memory(err)
				  : prec_writer_append(writer, attachment->number, bytes.data,
						       bytes.size, err);

	prec_buf_free(&bytes);
	return result;
}

void growth_rewind(struct map_growth *growth)
{
	growth->copied = 0;
	growth->attachment.is_attached = false;
}

/* A map that was written anew may have been so at any time. */
static void start_over(struct map_growth *growth, const struct file_tail *map)
{
	if (growth->count)
		growth->looked_ns = 0;
	growth->generation = map->generation;
	growth->count = growth->confirmed = 0;
	growth_rewind(growth);
}

/* A file's time lags by up to a tick, and can be set to anything. */
static struct prec_jit_growth row_of(const struct stat *st, uint64_t size, uint64_t since)
{
	uint64_t now = record_clock_ns();
	uint64_t written = now - (clock_ns(CLOCK_REALTIME) - timespec_ns(st->st_mtim));
	struct timespec tick = { 0 };

	clock_getres(CLOCK_REALTIME_COARSE, &tick);
	uint64_t latest = written + 2 * timespec_ns(tick);

	if (written > now || latest < since)
		return (struct prec_jit_growth){ size, since, since, now };
	return (struct prec_jit_growth){ size, since,
					 MAX(since, written - MIN(written, WRITING_DELAY)),
					 MIN(latest, now) };
}

static bool is_alive(pid_t pid)
{
	struct task_stat task;

	return proc_read_stat(pid, false, &task) && (task.state != 'Z' || task.threads > 1);
}

int growth_look(struct map_growth *growth, const struct file_tail *map, pid_t pid,
		struct prec_error *err)
{
	uint64_t now = record_clock_ns();
	struct stat st;
	bool is_there = map->fd >= 0 && fstat(map->fd, &st) == 0;
	uint64_t size = is_there ? st.st_size - MIN((uint64_t)st.st_size, map->start) : 0;

	if (growth->generation != map->generation ||
	    (growth->count && size < growth->rows[growth->count - 1].size))
		start_over(growth, map);
	if (size > (growth->count ? growth->rows[growth->count - 1].size : 0)) {
		if (!prec_grow(growth->rows, growth->capacity, growth->count + 1))
			return prec_fail_memory(err);
		growth->rows[growth->count++] = row_of(&st, size, growth->looked_ns);
	}
	/* A map that has not been opened yet may be there all the same. */
	if (is_there)
		growth->looked_ns = now;
	size_t ripe = growth->confirmed;

	while (ripe < growth->count && growth->rows[ripe].last_to_ns + LAST_WORDS <= now)
		ripe++;
	if (ripe > growth->confirmed && is_alive(pid))
		growth->confirmed = ripe;
	return 0;
}

int growth_copy(struct map_growth *growth, const struct file_tail *map, struct prec_writer *writer,
		struct prec_attachment_info info, struct prec_error *err)
{
	if (growth->generation != map->generation)
		start_over(growth, map);
	size_t first = growth->copied;

	if (!map->attached || first == growth->confirmed)
		return 0;
	growth->copied = growth->confirmed;
	info.kind = PREC_ATTACHMENT_JIT_GROWTH;
	return append_words(&growth->attachment, writer, &info, growth->rows + first,
			    (growth->copied - first) * sizeof(*growth->rows), err);
}

void growth_advance(struct map_growth *growth, uint64_t watermark)
{
	size_t limit = growth->attachment.is_attached ? growth->copied : 0, old = 0;

	while (old + 1 < limit && growth->rows[old + 1].last_to_ns < watermark)
		old++;
	if (!old)
		return;
	growth->count -= old;
	growth->confirmed -= old;
	growth->copied -= old;
	memmove(growth->rows, growth->rows + old, growth->count * sizeof(*growth->rows));
	growth->rows->since_ns = 0;
}

/* Of a few tries, the one that was disturbed least. */
static struct prec_jit_clocks read_clocks(const struct jit_readings *readings)
{
	struct prec_jit_clocks best = { 0 };
	uint64_t least = UINT64_MAX;

	for (int i = 0; i < 3; i++) {
		struct prec_jit_clocks row = { .time_ns = record_clock_ns() };

		row.ticks = cpu_ticks();
		row.monotonic_ns = record_clock() == CLOCK_MONOTONIC
					   ? row.time_ns
					   : host_clock_ns(CLOCK_MONOTONIC);
		uint64_t took = record_clock_ns() - row.time_ns;

		if (took < least) {
			least = took;
			best = row;
		}
	}
	best.monotonic_ns = readings->knows_offset ? best.monotonic_ns + readings->offset : 0;
	return best;
}

void readings_begin(struct jit_readings *readings, pid_t pid)
{
	readings->knows_offset = clock_offset_of(pid, &readings->offset);
	readings->last = read_clocks(readings);
}

int readings_copy(struct jit_readings *readings, struct prec_writer *writer,
		  struct prec_attachment_info info, struct prec_error *err)
{
	struct prec_jit_clocks rows[] = { readings->last, read_clocks(readings) };
	size_t first = readings->attachment.is_attached;

	readings->last = rows[1];
	info.kind = PREC_ATTACHMENT_JIT_CLOCKS;
	return append_words(&readings->attachment, writer, &info, rows + first,
			    (2 - first) * sizeof(*rows), err);
}

int origin_copy(struct jit_origin *origin, struct prec_writer *writer,
		struct prec_attachment_info info, struct prec_error *err)
{
	info.kind = PREC_ATTACHMENT_JIT_ORIGIN;
	return origin->attachment.is_attached ? 0
					      : append_words(&origin->attachment, writer, &info,
							     origin->row, sizeof(origin->row), err);
}

#include "recorder/capture/waits.h"

#include <stdlib.h>
#include <sys/param.h>

#include "libformat/record/record.h"

/* The latest time of each. */
struct thread_times {
	uint64_t born, exited, switched, moved; /* The last is to another cgroup. */
	int32_t pid;
	uint16_t misc; /* Of that switch. */
};

static struct thread_times *times_of(struct open_waits *waits, int32_t tid)
{
	uint64_t *slot = prec_map_insert(&waits->threads, (uint32_t)tid);

	if (slot && !*slot)
		*slot = (uintptr_t)calloc(1, sizeof(struct thread_times));
	return prec_map_pointer(slot);
}

static void note_switch(struct thread_times *thread, uint64_t time, int32_t pid, uint16_t misc)
{
	if (time < thread->switched)
		return;
	thread->switched = time;
	thread->pid = pid;
	thread->misc = misc;
}

/* A thread that is found asleep counts as having left at the start, unless it is seen later. */
static int see_own_record(struct open_waits *waits, const struct prec_record *record,
			  struct prec_error *err)
{
	const struct prec_sideband *body = &record->sideband;

	if (body->tid <= 0) {
		waits->lost_at = MAX(waits->lost_at, body->time);
		return 0;
	}
	struct thread_times *thread = times_of(waits, body->tid);

	if (!thread)
		return prec_fail_memory(err);
	if (record->type == PREC_RECORD_WAITING)
		note_switch(thread, body->value, body->pid, PERF_RECORD_MISC_SWITCH_OUT);
	else if (body->flags & PREC_UNSEEN_RUNS)
		note_switch(thread, body->time, thread->pid, 0);
	else
		thread->moved = MAX(thread->moved, body->time);
	return 0;
}

int waits_see(struct open_waits *waits, const struct prec_events *events, const uint8_t *record,
	      struct prec_error *err)
{
	struct prec_record seen;

	if (prec_record_parse(events, record, &seen) != PREC_PARSED)
		return 0;
	bool is_switch =
		seen.type == PERF_RECORD_SWITCH || seen.type == PERF_RECORD_SWITCH_CPU_WIDE;
	/* A thread that execs takes its dead leader's id. */
	bool is_birth = seen.type == PERF_RECORD_FORK || seen.type == PERF_RECORD_COMM;
	int32_t tid = is_switch ? seen.sample.tid : seen.sideband.tid;
	uint64_t time = seen.sample.time;

	if (seen.type == PREC_RECORD_WAITING || seen.type == PREC_RECORD_UNSEEN)
		return see_own_record(waits, &seen, err);
	if (seen.type == PERF_RECORD_LOST)
		waits->lost_at = MAX(waits->lost_at, time);
	if (seen.type == PREC_RECORD_PAUSE && !(seen.sideband.flags & PREC_PAUSE_SOME))
		waits->paused_at = seen.sideband.time;
	if (seen.type == PREC_RECORD_RESUME && waits->paused_at)
		waits->resumed_at = seen.sideband.time;
	if (tid <= 0 || !(is_switch || is_birth || seen.type == PERF_RECORD_EXIT))
		return 0;
	struct thread_times *thread = times_of(waits, tid);

	if (!thread)
		return prec_fail_memory(err);
	if (is_birth)
		thread->born = MAX(thread->born, time);
	else if (!is_switch)
		thread->exited = MAX(thread->exited, time);
	else
		note_switch(thread, time, seen.sample.pid, seen.misc);
	return 0;
}

/* A CPU-wide recording sees a thread leave for good after its exit. */
static bool is_waiting(const struct open_waits *waits, const struct thread_times *thread)
{
	if (waits->paused_at > waits->resumed_at || thread->switched <= waits->paused_at)
		return false;
	return thread->misc & PERF_RECORD_MISC_SWITCH_OUT &&
	       (!thread->exited ||
		(thread->exited < thread->born && thread->born < thread->switched));
}

static void put_wait(const struct open_waits *waits, int32_t tid, const struct thread_times *thread,
		     uint64_t watermark, struct prec_buf *out)
{
	bool is_preempted = thread->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	const struct thread_times *process =
		prec_map_pointer(prec_map_find(&waits->threads, (uint32_t)thread->pid));
	uint64_t doubted_at = MAX(waits->lost_at, MAX(thread->moved, process ? process->moved : 0));
	struct prec_sideband body = {
		.time = MAX(watermark, thread->switched),
		.pid = thread->pid,
		.tid = tid,
		.value = thread->switched,
		.flags = (is_preempted ? PREC_WAITING_PREEMPTED : 0) |
			 (doubted_at > thread->switched ? PREC_WAITING_UNCERTAIN : 0),
	};

	prec_sideband_write(PREC_RECORD_WAITING, 0, &body, NULL, NULL, out);
}

/* The others are forgotten a file later, when none of their older records can still come. */
int waits_restate(struct open_waits *waits, struct prec_writer *writer, uint64_t watermark,
		  struct prec_error *err)
{
	struct prec_buf records = { .big_endian = PREC_HOST_BIG_ENDIAN };
	struct prec_map kept = { 0 };
	struct prec_map_slot *slot;

	for (size_t position = 0; (slot = prec_map_next(&waits->threads, &position));)
		if (slot->value && is_waiting(waits, prec_map_pointer(&slot->value)))
			put_wait(waits, (int32_t)slot->key, prec_map_pointer(&slot->value),
				 watermark, &records);
	for (size_t position = 0; (slot = prec_map_next(&waits->threads, &position));) {
		struct thread_times *thread = prec_map_pointer(&slot->value);
		uint64_t *next = NULL;

		if (!thread)
			continue;
		if (is_waiting(waits, thread) ||
		    MAX(thread->switched, thread->exited) > waits->restated_at)
			records.failed |= !(next = prec_map_insert(&kept, slot->key));
		if (next)
			*next = slot->value;
		else
			free(thread);
	}
	prec_map_free(&waits->threads);
	waits->threads = kept;
	waits->restated_at = watermark;
	int result = records.failed ? prec_fail_memory(err) : 0;

	if (!result && records.size)
		result = prec_writer_add_records(writer, -1, records.data, records.size, err)
				 ? -1
				 : prec_writer_flush(writer, err);
	prec_buf_free(&records);
	return result;
}

void waits_deinit(struct open_waits *waits)
{
	struct prec_map_slot *slot;

	for (size_t position = 0; (slot = prec_map_next(&waits->threads, &position));)
		free(prec_map_pointer(&slot->value));
	prec_map_free(&waits->threads);
}

#include "recorder/ring/duplicates.h"

#include <stdlib.h>
#include <sys/param.h>

struct writing_thread {
	struct prec_map kept_ids; /* From an event and a CPU to the counter that is kept. */
	uint64_t born;		  /* Earlier records with its tid are another thread's. */
	uint64_t last_time;
	bool has_exited;
};

static struct writing_thread *find(const struct duplicate_filter *duplicates, uint32_t tid)
{
	return prec_map_pointer(prec_map_find(&duplicates->threads, tid));
}

static struct writing_thread *find_or_add(struct duplicate_filter *duplicates, uint32_t tid)
{
	struct writing_thread *thread = find(duplicates, tid);

	if (thread)
		return thread;
	thread = calloc(1, sizeof(*thread));
	uint64_t *slot = thread ? prec_map_insert(&duplicates->threads, tid) : NULL;

	if (!slot) {
		free(thread);
		return NULL;
	}
	*slot = (uintptr_t)thread;
	return thread;
}

static void destroy(struct writing_thread *thread)
{
	prec_map_free(&thread->kept_ids);
	free(thread);
}

void duplicates_deinit(struct duplicate_filter *duplicates)
{
	const struct prec_map_slot *slot;

	for (size_t i = 0; (slot = prec_map_next(&duplicates->threads, &i));)
		destroy(prec_map_pointer(&slot->value));
	prec_map_free(&duplicates->threads);
	prec_map_free(&duplicates->exited);
	prec_map_free(&duplicates->exited_before);
}

/* A tid passes to another thread by a fork, or when one executes a program and takes the pid. */
static void notice_tid_reuse(const struct duplicate_filter *duplicates,
			     const struct prec_record *record)
{
	if (record->type != PERF_RECORD_FORK && record->type != PERF_RECORD_COMM)
		return;
	struct writing_thread *thread = find(duplicates, record->sideband.tid);

	if (!thread || record->sample.time <= thread->last_time ||
	    (record->type == PERF_RECORD_COMM && !thread->has_exited))
		return;
	prec_map_clear(&thread->kept_ids);
	thread->born = record->sample.time;
	thread->has_exited = false;
}

int duplicates_check(struct duplicate_filter *duplicates, const struct prec_events *events,
		     const struct prec_record *record, struct prec_error *err)
{
	const struct prec_sample *sample = &record->sample;
	const struct prec_id *id = prec_events_find_id(events, sample->identifier);

	/* A LOST record speaks for its whole ring. */
	if (!id || id->tid < 0 || record->type == PERF_RECORD_LOST)
		return 0;
	notice_tid_reuse(duplicates, record);
	struct writing_thread *thread = find_or_add(duplicates, sample->tid);

	if (thread && sample->time < thread->born)
		return 0;
	uint64_t place = (uint64_t)id->event << 32 | (uint32_t)id->cpu;
	uint64_t *kept_id = thread ? prec_map_insert(&thread->kept_ids, place) : NULL;

	if (!kept_id || (record->type == PERF_RECORD_EXIT &&
			 !prec_map_insert(&duplicates->exited, sample->tid)))
		return prec_fail_memory(err);
	thread->has_exited |= record->type == PERF_RECORD_EXIT;
	thread->last_time = MAX(thread->last_time, sample->time);
	if (!*kept_id)
		*kept_id = id->id;
	return *kept_id != id->id;
}

/* A thread's last samples are in other rings than its EXIT, so it is remembered a round longer. */
void duplicates_end_round(struct duplicate_filter *duplicates)
{
	struct prec_map emptied = duplicates->exited_before;
	const struct prec_map_slot *slot;

	for (size_t i = 0; (slot = prec_map_next(&emptied, &i));) {
		struct writing_thread *thread = find(duplicates, (uint32_t)slot->key);

		if (thread && thread->has_exited) {
			destroy(thread);
			prec_map_remove(&duplicates->threads, slot->key);
		}
	}
	prec_map_clear(&emptied);
	duplicates->exited_before = duplicates->exited;
	duplicates->exited = emptied;
}

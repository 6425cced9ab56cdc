#include "recorder/ring/doubles.h"

#include <stdlib.h>
#include <sys/param.h>

struct thread {
	struct prec_map
		speakers; /* From an event and a CPU to the id of the counter that is kept. */
	uint64_t born;	  /* Earlier records with its tid are another thread's. */
	uint64_t last_time;
	bool has_exited;
};

static struct thread *find(const struct doubles *doubles, uint32_t tid)
{
	return prec_map_pointer(prec_map_find(&doubles->threads, tid));
}

static struct thread *find_or_add(struct doubles *doubles, uint32_t tid)
{
	struct thread *thread = find(doubles, tid);

	if (thread)
		return thread;
	thread = calloc(1, sizeof(*thread));
	uint64_t *slot = thread ? prec_map_insert(&doubles->threads, tid) : NULL;

	if (!slot) {
		free(thread);
		return NULL;
	}
	*slot = (uintptr_t)thread;
	return thread;
}

static void destroy(struct thread *thread)
{
	prec_map_free(&thread->speakers);
	free(thread);
}

void doubles_deinit(struct doubles *doubles)
{
	const struct prec_map_slot *slot;

	for (size_t i = 0; (slot = prec_map_next(&doubles->threads, &i));)
		destroy(prec_map_pointer(&slot->value));
	prec_map_free(&doubles->threads);
	prec_map_free(&doubles->exited);
	prec_map_free(&doubles->exited_before);
}

/* A tid passes to another thread by a fork, or when one executes a program and takes the pid. */
static void notice_new_holder(const struct doubles *doubles, const struct prec_record *record)
{
	if (record->type != PERF_RECORD_FORK && record->type != PERF_RECORD_COMM)
		return;
	struct thread *thread = find(doubles, record->sideband.tid);

	if (!thread || record->sample.time <= thread->last_time ||
	    (record->type == PERF_RECORD_COMM && !thread->has_exited))
		return;
	prec_map_clear(&thread->speakers);
	thread->born = record->sample.time;
	thread->has_exited = false;
}

int doubles_judge(struct doubles *doubles, const struct prec_events *events,
		  const struct prec_record *record, struct prec_error *err)
{
	const struct prec_sample *sample = &record->sample;
	const struct prec_id *id = prec_events_find_id(events, sample->identifier);

	/* A LOST record speaks for its whole ring. */
	if (!id || id->tid < 0 || record->type == PERF_RECORD_LOST)
		return 0;
	notice_new_holder(doubles, record);
	struct thread *thread = find_or_add(doubles, sample->tid);

	if (thread && sample->time < thread->born)
		return 0;
	uint64_t place = (uint64_t)id->event << 32 | (uint32_t)id->cpu;
	uint64_t *speaker = thread ? prec_map_insert(&thread->speakers, place) : NULL;

	if (!speaker ||
	    (record->type == PERF_RECORD_EXIT && !prec_map_insert(&doubles->exited, sample->tid)))
		return prec_fail_memory(err);
	thread->has_exited |= record->type == PERF_RECORD_EXIT;
	thread->last_time = MAX(thread->last_time, sample->time);
	if (!*speaker)
		*speaker = id->id;
	return *speaker != id->id;
}

/* A thread's last samples are in other rings than its EXIT, so it is remembered a round longer. */
void doubles_end_round(struct doubles *doubles)
{
	struct prec_map emptied = doubles->exited_before;
	const struct prec_map_slot *slot;

	for (size_t i = 0; (slot = prec_map_next(&emptied, &i));) {
		struct thread *thread = find(doubles, (uint32_t)slot->key);

		if (thread && thread->has_exited) {
			destroy(thread);
			prec_map_remove(&doubles->threads, slot->key);
		}
	}
	prec_map_clear(&emptied);
	doubles->exited_before = doubles->exited;
	doubles->exited = emptied;
}

#include "recorder/ring/descendants.h"

#include <sys/param.h>

static int note_latest(struct prec_map *map, uint32_t tid, uint64_t time, struct prec_error *err)
{
	uint64_t *latest = prec_map_insert(map, tid);

	if (!latest)
		return prec_fail_memory(err);
	*latest = MAX(*latest, time);
	return 0;
}

int descendants_add(struct target_descendants *descendants, uint32_t tid, uint64_t time,
		    struct prec_error *err)
{
	if (!descendants->born.count || time < descendants->since_ns)
		descendants->since_ns = time;
	return note_latest(&descendants->born, tid, time, err);
}

int descendants_follow(struct target_descendants *descendants, const struct prec_record *record,
		       struct prec_error *err)
{
	uint64_t time = record->sample.time;

	/* A name counts as a birth, since a thread that execs takes its dead leader's id. */
	if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_COMM)
		return descendants_add(descendants, record->sideband.tid, time, err);
	if (record->type == PERF_RECORD_EXIT)
		return note_latest(&descendants->exited, record->sideband.tid, time, err);
	return 0;
}

bool descendants_has(const struct target_descendants *descendants, const struct prec_sample *sample)
{
	return sample->time >= descendants->since_ns &&
	       prec_map_find(&descendants->born, sample->tid);
}

/* A thread's last samples are in other rings than its EXIT, so it is remembered a round longer. */
void descendants_end_round(struct target_descendants *descendants)
{
	struct prec_map emptied = descendants->exited_before;
	size_t position = 0;

	for (const struct prec_map_slot *exit; (exit = prec_map_next(&emptied, &position));) {
		const uint64_t *born = prec_map_find(&descendants->born, exit->key);

		if (born && *born < exit->value)
			prec_map_remove(&descendants->born, exit->key);
	}
	prec_map_clear(&emptied);
	descendants->exited_before = descendants->exited;
	descendants->exited = emptied;
}

void descendants_deinit(struct target_descendants *descendants)
{
	prec_map_free(&descendants->born);
	prec_map_free(&descendants->exited);
	prec_map_free(&descendants->exited_before);
}

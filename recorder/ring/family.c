#include "recorder/ring/family.h"

#include <sys/param.h>

static int note_latest(struct prec_map *map, uint32_t tid, uint64_t time, struct prec_error *err)
{
	uint64_t *latest = prec_map_insert(map, tid);

	if (!latest)
		return prec_fail_memory(err);
	*latest = MAX(*latest, time);
	return 0;
}

int family_add(struct family *family, uint32_t tid, uint64_t time, struct prec_error *err)
{
	if (!family->born.count || time < family->since_ns)
		family->since_ns = time;
	return note_latest(&family->born, tid, time, err);
}

int family_follow(struct family *family, const struct prec_record *record, struct prec_error *err)
{
	uint64_t time = record->sample.time;

	/* A name counts as a birth, since a thread that execs takes its dead leader's id. */
	if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_COMM)
		return family_add(family, record->sideband.tid, time, err);
	if (record->type == PERF_RECORD_EXIT)
		return note_latest(&family->exited, record->sideband.tid, time, err);
	return 0;
}

bool family_has(const struct family *family, const struct prec_sample *sample)
{
	return sample->time >= family->since_ns && prec_map_find(&family->born, sample->tid);
}

/* A thread's last samples are in other rings than its EXIT, so it is remembered a round longer. */
void family_end_round(struct family *family)
{
	struct prec_map emptied = family->exited_before;
	size_t position = 0;

	for (const struct prec_map_slot *exit; (exit = prec_map_next(&emptied, &position));) {
		const uint64_t *born = prec_map_find(&family->born, exit->key);

		if (born && *born < exit->value)
			prec_map_remove(&family->born, exit->key);
	}
	prec_map_clear(&emptied);
	family->exited_before = family->exited;
	family->exited = emptied;
}

void family_deinit(struct family *family)
{
	prec_map_free(&family->born);
	prec_map_free(&family->exited);
	prec_map_free(&family->exited_before);
}

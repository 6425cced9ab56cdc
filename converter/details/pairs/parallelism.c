/* The `parallelism` table: how many threads were on a CPU at each sample, by the switch records. */
#include "converter/details/pairs/pairs.h"

#include <sys/param.h>

struct parallelism {
	uint64_t cpus;
	struct prec_map running; /* By tid. */
};

/* The others, such as tracepoints, say nothing of time. */
static bool samples_the_cpu(const struct prec_events *all, const struct prec_event *event)
{
	const struct prec_attr *attr = &event->attr;
	bool has_switches = false;

	for (size_t i = 0; i < all->count; i++)
		has_switches |= all->items[i].attr.context_switch;
	if (!has_switches)
		return false;
	if (attr->type == PERF_TYPE_SOFTWARE)
		return attr->config <= PERF_COUNT_SW_TASK_CLOCK;
	return attr->freq || attr->sample_period > 1;
}

static int begin(void *state, struct detail_context *ctx, struct prec_error *err)
{
	struct parallelism *p = state;

	(void)err;
	if (!prec_definitions_number(ctx->defs, PREC_FACT_CPU_COUNT, &p->cpus) || !p->cpus)
		p->cpus = UINT64_MAX;
	return 0;
}

/* A thread that runs from the start has no record of coming in. */
static int note_running(struct parallelism *p, int32_t tid, struct prec_error *err)
{
	return tid <= 0 || prec_map_insert(&p->running, tid) ? 0 : prec_fail_memory(err);
}

static int take_sample(void *state, struct detail_context *ctx, const struct prec_record *record,
		       const struct sample_keys *keys, struct prec_error *err)
{
	struct parallelism *p = state;

	if (!ctx->conversion->origin->has_exited && note_running(p, record->sample.tid, err))
		return -1;
	struct db_parallelism row = {
		.sample_id = value_id(keys->id),
		.threads = value_int(MAX(MIN(p->running.count, p->cpus), 1)),
	};

	return ROW_ADD(ctx->db, &row, err);
}

static int take_record(void *state, struct detail_context *ctx, const struct prec_record *record,
		       struct prec_error *err)
{
	struct parallelism *p = state;

	(void)ctx;
	if (record->type == PERF_RECORD_LOST || record->type == PREC_RECORD_PAUSE)
		prec_map_clear(&p->running);
	else if (record->type == PERF_RECORD_EXIT)
		prec_map_remove(&p->running, record->sideband.tid);
	else if (record->misc & PERF_RECORD_MISC_SWITCH_OUT)
		prec_map_remove(&p->running, record->sample.tid);
	else
		return note_running(p, record->sample.tid, err);
	return 0;
}

static void deinit(void *state)
{
	prec_map_free(&((struct parallelism *)state)->running);
}

const struct detail_handler parallelism_handler = {
	.state_size = sizeof(struct parallelism),
	.begin = begin,
	.takes_event = samples_the_cpu,
	.sample = take_sample,
	.types = { PERF_RECORD_SWITCH, PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_EXIT,
		   PERF_RECORD_LOST, PREC_RECORD_PAUSE },
	.record = take_record,
	.deinit = deinit,
};

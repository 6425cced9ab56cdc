/*
 * An interval runs from a thread's switch-out record to its next switch-in. sched_switch alone
 * would not do: a recording that follows threads sees them leave by it, but not come back.
 *
 * The kernel takes a sample of context-switches or sched_switch just before it writes the
 * switch-out record, on the same CPU. That sample gives the interval its stack.
 */
#include "converter/details/pairs/off_cpu.h"

struct departure {
	int64_t sample_id, stack_id;
	bool has_callers;
	struct value cpu;
	uint64_t holes;
};

struct thread_state {
	struct departure sampled; /* Since its last switch record, if sample_id is set. */

	bool away; /* The rest describes the open interval. */
	const struct task *task;
	const char *comm;
	uint64_t start_ns;
	struct departure left;
	bool preempted;
	struct value next_tid;
	int event;
};

bool off_cpu_samples_switches(const struct prec_event *event)
{
	return detail_is_tracepoint(event, "sched:sched_switch") ||
	       (event->attr.type == PERF_TYPE_SOFTWARE &&
		event->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES);
}

int off_cpu_begin(struct off_cpu *o, const struct detail_context *ctx, struct prec_error *err)
{
	const struct prec_events *events = ctx->events;
	struct prec_map cpus = { 0 };
	uint64_t online = 0;
	int result = 0;

	for (size_t i = 0; i < events->id_count && !result; i++) {
		const struct prec_id *id = &events->ids[i];

		if (id->cpu >= 0 && id->event < events->count &&
		    events->items[id->event].attr.context_switch &&
		    !prec_map_insert(&cpus, id->cpu))
			result = prec_fail_memory(err);
	}
	o->some_cpus_unwatched = prec_definitions_number(ctx->defs, PREC_FACT_CPU_COUNT, &online) &&
				 cpus.count && cpus.count < online;
	prec_map_free(&cpus);
	return result;
}

int off_cpu_sample(struct off_cpu *o, const struct detail_context *ctx,
		   const struct prec_record *record, const struct sample_keys *keys,
		   struct prec_error *err)
{
	if (!keys->task || keys->task->tid <= 0 || keys->task->exited)
		return 0;
	struct thread_state *state = state_get(&o->threads, keys->task->tid, sizeof(*state), err);
	bool has_callers = record->sample.fields & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);

	if (!state)
		return -1;
	/* Two events can sample one switch. */
	if (has_callers || !state->sampled.has_callers)
		state->sampled = (struct departure){ keys->id, keys->stack_id, has_callers,
						     detail_cpu(record), ctx->holes };
	return 0;
}

static int add_interval(const struct off_cpu *o, struct detail_context *ctx,
			const struct thread_state *state, uint64_t end_ns, const char *status,
			struct prec_error *err)
{
	bool uncertain =
		state->left.holes != ctx->holes || ctx->is_patchy || o->some_cpus_unwatched;
	struct db_off_cpu row = {
		.recording_id = value_id(ctx->recording_id),
		.thread_id = detail_thread_id(ctx, state->task),
		.pid = value_int(state->task->pid),
		.tid = value_int(state->task->tid),
		.comm = value_string(state->comm),
		.start_ns = value_int(state->start_ns),
		.duration_ns = value_int(end_ns > state->start_ns ? end_ns - state->start_ns : 0),
		.preempted = value_int(state->preempted),
		.stack_id = value_id(state->left.stack_id),
		.sample_id = value_id(state->left.sample_id),
		.cpu = state->left.cpu,
		.next_tid = state->next_tid,
		.status = value_string(uncertain ? "uncertain" : status),
	};

	return ROW_ADD(ctx->db, &row, err);
}

static bool may_be_same_cpu(struct value a, struct value b)
{
	return a.type == VALUE_NULL || b.type == VALUE_NULL || a.integer == b.integer;
}

static int switch_out(struct off_cpu *o, struct detail_context *ctx,
		      const struct prec_record *record, struct prec_error *err)
{
	const struct prec_sample *trailer = &record->sample;
	const struct task *task = machine_find_thread(&ctx->conversion->machine, trailer->tid);
	struct value cpu = detail_cpu(record);

	/* A CPU-wide recording sees a thread leave for good after its EXIT record. */
	if (task && task->exited)
		return 0;
	task = machine_thread(&ctx->conversion->machine, trailer->pid, trailer->tid, 0, err);
	if (!task)
		return -1;
	struct thread_state *state = state_get(&o->threads, trailer->tid, sizeof(*state), err);

	if (!state)
		return -1;
	/* Each event that asks for switch records writes its own. */
	if (state->away && state->event != record->event && may_be_same_cpu(state->left.cpu, cpu))
		return 0;
	o->unpaired += state->away;

	struct departure left = state->sampled;

	if (left.holes != ctx->holes || !may_be_same_cpu(left.cpu, cpu))
		left = (struct departure){ .holes = ctx->holes };
	left.cpu = cpu;
	*state = (struct thread_state){
		.away = true,
		.task = task,
		.comm = task->comm,
		.start_ns = trailer->time,
		.left = left,
		.preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT,
		.next_tid = value_int_if(record->type == PERF_RECORD_SWITCH_CPU_WIDE,
					 record->sideband.tid),
		.event = record->event,
	};
	return 0;
}

int off_cpu_switch(struct off_cpu *o, struct detail_context *ctx, const struct prec_record *record,
		   struct prec_error *err)
{
	const struct prec_sample *trailer = &record->sample;

	if (!(trailer->fields & PERF_SAMPLE_TID) || !(trailer->fields & PERF_SAMPLE_TIME)) {
		o->untimed++;
		return 0;
	}
	if (trailer->tid <= 0)
		return 0;
	if (record->misc & PERF_RECORD_MISC_SWITCH_OUT)
		return switch_out(o, ctx, record, err);

	struct thread_state *state = state_find(&o->threads, trailer->tid);

	if (!state)
		return 0;
	if (state->away && add_interval(o, ctx, state, trailer->time, "complete", err))
		return -1;
	*state = (struct thread_state){ 0 };
	return 0;
}

void off_cpu_exit(struct off_cpu *o, int32_t tid)
{
	const struct thread_state *state = state_find(&o->threads, tid);

	o->unpaired += state && state->away;
	state_drop(&o->threads, tid);
}

int off_cpu_cut(struct off_cpu *o, struct detail_context *ctx, uint64_t end_ns,
		struct prec_error *err)
{
	const struct thread_state *state;

	for (size_t position = 0; (state = state_next(&o->threads, &position));)
		if (state->away && add_interval(o, ctx, state, end_ns, "unfinished", err))
			return -1;
	states_free(&o->threads);
	return 0;
}

int off_cpu_end(struct off_cpu *o, struct detail_context *ctx, uint64_t end_ns,
		struct prec_error *err)
{
	if (off_cpu_cut(o, ctx, end_ns, err))
		return -1;
	if (o->unpaired &&
	    conversion_problem(ctx->conversion, err, PROBLEM_NOTE, PREC_KIND(unpaired_switch), NULL,
			       o->unpaired,
			       "%llu intervals are not in `off_cpu`, as the record of the thread's "
			       "return is missing",
			       (unsigned long long)o->unpaired))
		return -1;
	if (o->untimed)
		return conversion_problem(
			ctx->conversion, err, PROBLEM_NOTE, PREC_KIND(unused_record), "SWITCH",
			o->untimed,
			"%llu switch records name no thread or time, and give no `off_cpu` rows",
			(unsigned long long)o->untimed);
	return 0;
}

void off_cpu_deinit(struct off_cpu *o)
{
	states_free(&o->threads);
}

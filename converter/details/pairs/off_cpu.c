/*
 * The `off_cpu` table.
 *
 * An interval runs from a thread's switch-out record to its next switch-in. sched_switch alone
 * would not do: a recording that follows threads sees them leave by it, but not come back.
 *
 * The kernel takes a sample of context-switches or sched_switch just before it writes the
 * switch-out record, on the same CPU. That sample gives the interval its stack. A thread that rec
 * found asleep has a WAITING record in place of the switch-out, and its sample comes after that.
 */
#include "converter/details/pairs/held.h"
#include "converter/details/pairs/pairs.h"
#include "converter/details/pairs/sight.h"

struct switch_sample {
	int64_t id, stack_id;
	bool has_callers;
	struct value cpu;
	struct record_moment moment;
};

struct interval {
	const struct task *task; /* NULL while the thread is not away. */
	const char *comm, *status;
	uint64_t start_ns, end_ns;
	uint64_t since_ns; /* Its true start, if it reaches beyond this file; or 0. */
	struct record_moment left, ended;
	struct switch_sample sampled;
	struct value cpu, next_tid;
	bool preempted, is_uncertain;
	bool was_found; /* It began before the events came on. */
	int event;
	int64_t span_id;
};

struct thread_state {
	struct switch_sample sampled; /* Since its last switch record, if the id is set. */
	struct interval away;
	uint64_t came_in_ns;
};

struct off_cpu {
	struct prec_map threads; /* By tid. */
	struct sight sight;
	uint64_t unpaired, untimed;
};

static bool samples_switches(const struct prec_events *all, const struct prec_event *event)
{
	(void)all;
	return detail_is_tracepoint(event, "sched:sched_switch") ||
	       prec_event_is_of_sleepers(event) ||
	       (event->attr.type == PERF_TYPE_SOFTWARE &&
		event->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES);
}

static int begin(void *state, struct detail_context *ctx, struct prec_error *err)
{
	struct off_cpu *o = state;

	for (size_t i = 0; i < ctx->events->count; i++) {
		if (!ctx->events->items[i].attr.context_switch)
			continue;
		ctx->holes->matter = true;
		if (sight_add_event(&o->sight, ctx, i, err))
			return -1;
	}
	return 0;
}

static int take_sample(void *state, struct detail_context *ctx, const struct prec_record *record,
		       const struct sample_keys *keys, struct prec_error *err)
{
	struct off_cpu *o = state;

	if (!keys->task || keys->task->tid <= 0 || ctx->conversion->origin->has_exited)
		return 0;
	struct thread_state *thread = state_get(&o->threads, keys->task->tid, sizeof(*thread), err);
	bool has_callers = record->sample.fields & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);

	if (!thread)
		return -1;
	struct switch_sample sample = { keys->id, keys->stack_id, has_callers, detail_cpu(record),
					ctx->holes->now };

	if (prec_event_is_of_sleepers(&ctx->events->items[record->event])) {
		if (thread->away.was_found)
			thread->away.sampled = sample;
	} else if (has_callers || !thread->sampled.has_callers) {
		/* Two events can sample one switch. */
		thread->sampled = sample;
	}
	return 0;
}

static int write_interval(void *state, struct detail_context *ctx, const void *pair,
			  struct prec_error *err)
{
	const struct off_cpu *o = state;
	const struct interval *away = pair;
	bool is_sampled =
		away->was_found || holes_may_pair(ctx->holes, away->sampled.moment, away->left);
	bool is_certain = !away->is_uncertain &&
			  sight_is_unbroken(&o->sight, ctx->holes, away->left, away->ended, false);
	struct db_off_cpu row = {
		.recording_id = value_id(ctx->recording_id),
		.thread_id = detail_thread_id(ctx, away->task),
		.pid = value_int(away->task->pid),
		.tid = value_int(away->task->tid),
		.comm = value_string(away->comm),
		.start_ns = value_int(away->start_ns),
		.duration_ns = value_int(away->end_ns - away->start_ns),
		.preempted = value_int(away->preempted),
		.stack_id = value_id(is_sampled ? away->sampled.stack_id : 0),
		.sample_id = value_id(is_sampled ? away->sampled.id : 0),
		.cpu = away->cpu,
		.next_tid = away->next_tid,
		.status = value_string(is_certain ? away->status : "uncertain"),
		.since_ns = value_id((int64_t)away->since_ns),
		.span_id = value_id(away->span_id),
	};

	ctx->conversion->waits++;
	ctx->uncertain_waits += !is_certain;
	ctx->conversion->has_open_waits |= away->since_ns != 0;
	return ROW_ADD(ctx->db, &row, err);
}

/* End the interval, if it is open. */
static int hold_interval(struct off_cpu *o, struct detail_context *ctx, struct interval *away,
			 uint64_t end_ns, const char *status, struct prec_error *err)
{
	away->end_ns = end_ns > away->start_ns ? end_ns : away->start_ns;
	away->ended = ctx->holes->now;
	away->status = status;
	return away->task ? held_add(ctx, write_interval, o, away, sizeof(*away), err) : 0;
}

static bool may_be_same_cpu(struct value a, struct value b)
{
	return a.type == VALUE_NULL || b.type == VALUE_NULL || a.integer == b.integer;
}

static int switch_out(struct off_cpu *o, struct detail_context *ctx,
		      const struct prec_record *record, struct prec_error *err)
{
	const struct prec_sample *trailer = &record->sample;
	const struct record_origin *origin = ctx->conversion->origin;
	struct value cpu = detail_cpu(record);

	/* A CPU-wide recording sees a thread leave for good after its EXIT record. */
	if (origin->has_exited)
		return 0;
	struct thread_state *thread = state_get(&o->threads, trailer->tid, sizeof(*thread), err);

	if (!thread)
		return -1;
	struct interval *away = &thread->away;

	/* Each event that asks for switch records writes its own. */
	if (away->task && !away->since_ns && !away->was_found && away->event != record->event &&
	    may_be_same_cpu(away->cpu, cpu))
		return 0;
	o->unpaired += away->task && !away->was_found;
	*away = (struct interval){
		.task = origin->task,
		.comm = origin->comm,
		.start_ns = trailer->time,
		.left = ctx->holes->now,
		.cpu = cpu,
		.preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT,
		.next_tid = value_int_if(record->type == PERF_RECORD_SWITCH_CPU_WIDE,
					 record->sideband.tid),
		.event = record->event,
		.span_id = ctx->span_id,
	};
	if (may_be_same_cpu(thread->sampled.cpu, cpu))
		away->sampled = thread->sampled;
	thread->sampled = (struct switch_sample){ 0 };
	return 0;
}

/* Only the part that lies in this file is its own. */
static int take_waiting(struct off_cpu *o, struct detail_context *ctx,
			const struct prec_sideband *body, struct prec_error *err)
{
	const struct conversion *c = ctx->conversion;
	struct thread_state *thread = state_get(&o->threads, body->tid, sizeof(*thread), err);

	bool was_found = body->flags & PREC_WAITING_FOUND;

	if (!thread)
		return -1;
	if (thread->away.task || c->origin->has_exited ||
	    (was_found && thread->came_in_ns > body->value))
		return 0;
	thread->away = (struct interval){
		.task = c->origin->task,
		.comm = c->origin->comm,
		.start_ns = body->value > c->start_ns ? body->value : c->start_ns,
		.since_ns = was_found ? 0 : body->value,
		.left = ctx->holes->now,
		.preempted = body->flags & PREC_WAITING_PREEMPTED,
		.is_uncertain = body->flags & PREC_WAITING_UNCERTAIN,
		.was_found = was_found,
	};
	return 0;
}

static int switch_in(struct off_cpu *o, struct detail_context *ctx, int32_t tid, uint64_t time,
		     struct prec_error *err)
{
	struct thread_state *thread = state_get(&o->threads, tid, sizeof(*thread), err);

	if (!thread || hold_interval(o, ctx, &thread->away, time, "complete", err))
		return -1;
	*thread = (struct thread_state){ .came_in_ns = time };
	return 0;
}

static int take_unseen(struct off_cpu *o, struct detail_context *ctx,
		       const struct prec_sideband *body, struct prec_error *err)
{
	struct thread_state *thread;

	if (body->flags & PREC_UNSEEN_RUNS)
		return switch_in(o, ctx, body->tid, body->time, err);
	for (size_t position = 0; (thread = state_next(&o->threads, &position));)
		thread->away.is_uncertain |= sight_loses(body, thread->away.task);
	return 0;
}

static int take_switch(struct off_cpu *o, struct detail_context *ctx,
		       const struct prec_record *record, struct prec_error *err)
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
	return switch_in(o, ctx, trailer->tid, trailer->time, err);
}

static int cut_intervals(struct off_cpu *o, struct detail_context *ctx, uint64_t end_ns,
			 struct prec_error *err)
{
	struct thread_state *thread;

	for (size_t position = 0; (thread = state_next(&o->threads, &position));)
		if (hold_interval(o, ctx, &thread->away, end_ns, "unfinished", err))
			return -1;
	states_free(&o->threads);
	return 0;
}

static int take_record(void *state, struct detail_context *ctx, const struct prec_record *record,
		       struct prec_error *err)
{
	struct off_cpu *o = state;

	if (record->type == PREC_RECORD_PAUSE)
		return ctx->holes->is_paused ? cut_intervals(o, ctx, record->time, err) : 0;
	if (record->type == PREC_RECORD_WAITING)
		return take_waiting(o, ctx, &record->sideband, err);
	if (record->type == PREC_RECORD_UNSEEN)
		return take_unseen(o, ctx, &record->sideband, err);
	if (record->type != PERF_RECORD_EXIT)
		return ctx->holes->is_paused ? 0 : take_switch(o, ctx, record, err);

	const struct thread_state *thread = state_find(&o->threads, record->sideband.tid);

	o->unpaired += thread && thread->away.task;
	state_drop(&o->threads, record->sideband.tid);
	return 0;
}

static int end(void *state, struct detail_context *ctx, struct prec_error *err)
{
	struct off_cpu *o = state;
	struct thread_state *thread;

	/* The next file of rec's run, if there is one, knows the wait by its start. */
	for (size_t position = 0; prec_definitions_fact(ctx->defs, PREC_FACT_RUN_NS) &&
				  (thread = state_next(&o->threads, &position));)
		if (!thread->away.since_ns)
			thread->away.since_ns = thread->away.start_ns;
	if (cut_intervals(o, ctx, ctx->conversion->time_ns, err) ||
	    DETAIL_PROBLEM(ctx, err, PROBLEM_NOTE, unpaired_switch, NULL, o->unpaired,
			   "%llu intervals are not in `off_cpu`, as the record of the thread's "
			   "return is missing",
			   (unsigned long long)o->unpaired))
		return -1;
	return DETAIL_PROBLEM(
		ctx, err, PROBLEM_NOTE, unused_record, "SWITCH", o->untimed,
		"%llu switch records name no thread or time, and give no `off_cpu` rows",
		(unsigned long long)o->untimed);
}

static void deinit(void *state)
{
	struct off_cpu *o = state;

	states_free(&o->threads);
	sight_deinit(&o->sight);
}

const struct detail_handler off_cpu_handler = {
	.state_size = sizeof(struct off_cpu),
	.begin = begin,
	.takes_event = samples_switches,
	.sample = take_sample,
	.types = { PERF_RECORD_SWITCH, PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_EXIT,
		   PREC_RECORD_PAUSE, PREC_RECORD_WAITING, PREC_RECORD_UNSEEN },
	.record = take_record,
	.end = end,
	.deinit = deinit,
};

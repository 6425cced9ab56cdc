/*
 * The `wakeups` table, from the scheduler's tracepoints.
 *
 * A wakeup waits here until its thread is seen to get a CPU, which gives its delay. If anything
 * shows that the thread ran unseen, or never stopped running, the delay is unknown.
 */
#include "converter/details/pairs/held.h"
#include "converter/details/pairs/pairs.h"
#include "converter/details/pairs/sight.h"
#include "converter/details/pairs/tids.h"
#include "converter/details/tracepoints/trace_format.h"

enum {
	MAX_COMM_BYTES = 64,
	/* The bits of sched_switch's prev_state that say why a thread sleeps. */
	SLEEP_STATES = 0xff,
};

enum sched_role {
	SCHED_NONE,
	SCHED_WAKE,
	SCHED_SWITCH,
};

struct sched_event {
	enum sched_role role;
	const struct trace_field *common_pid;
	const struct trace_field *pid, *comm, *target_cpu;
	const struct trace_field *prev_pid, *prev_state, *next_pid;
};

struct wakeup {
	int64_t sample_id, stack_id;
	struct value time, cpu, target_cpu;
	const struct task *waker;
	const char *waker_comm;
	int32_t global_tid;
	char comm[MAX_COMM_BYTES + 1];
	bool has_comm, was_unseen;
	struct record_moment moment;
};

/* A wakeup whose wait is over. */
struct settled {
	struct wakeup wakeup;
	const struct task *woken;
	struct value ran_at; /* When the thread got a CPU, or NULL. */
	struct record_moment moment;
	bool is_echoed; /* The thread's next wakeup looks like this one again. */
};

struct wakeups {
	struct prec_map waiting; /* Threads that were woken and have not run, by global tid. */
	struct prec_map echoed; /* While rows are written: the wakeups that replace their echoes. */
	bool sees_switches;
	struct sight sight; /* Of those. */
	struct matched_tids tids;
	struct sched_event events[];
};

static struct sched_event describe(const struct trace_format *format, enum sched_role role)
{
	return (struct sched_event){
		.role = role,
		.common_pid = trace_format_find(format, "common_pid", TRACE_INTEGER),
		.pid = trace_format_find(format, "pid", TRACE_INTEGER),
		.comm = trace_format_find(format, "comm", TRACE_STRING),
		.target_cpu = trace_format_find(format, "target_cpu", TRACE_INTEGER),
		.prev_pid = trace_format_find(format, "prev_pid", TRACE_INTEGER),
		.prev_state = trace_format_find(format, "prev_state", TRACE_INTEGER),
		.next_pid = trace_format_find(format, "next_pid", TRACE_INTEGER),
	};
}

static bool is_recorded(const struct detail_context *ctx, const char *name)
{
	for (size_t i = 0; i < ctx->events->count; i++)
		if (ctx->traits[i].complete && ctx->traits[i].format &&
		    detail_is_tracepoint(&ctx->events->items[i], name))
			return true;
	return false;
}

static int begin(void *state, struct detail_context *ctx, struct prec_error *err)
{
	struct wakeups *w = state;
	/* Both fire for one wakeup, but sched_wakeup may do so on another CPU than the waker's. */
	const char *wake = is_recorded(ctx, "sched:sched_waking") ? "sched:sched_waking"
								  : "sched:sched_wakeup";
	const char *wake_new = "sched:sched_wakeup_new";

	if (!is_recorded(ctx, wake) && !is_recorded(ctx, wake_new))
		return 0;
	for (size_t i = 0; i < ctx->events->count; i++) {
		const struct prec_event *event = &ctx->events->items[i];
		const struct trace_format *format = ctx->traits[i].format;
		enum sched_role role = SCHED_NONE;

		if (detail_is_tracepoint(event, wake) || detail_is_tracepoint(event, wake_new))
			role = SCHED_WAKE;
		else if (detail_is_tracepoint(event, "sched:sched_switch"))
			role = SCHED_SWITCH;
		if (format)
			w->events[i] =
				describe(format, ctx->traits[i].complete ? role : SCHED_NONE);
		if (!event->attr.context_switch && w->events[i].role != SCHED_SWITCH)
			continue;
		w->sees_switches = true;
		if (sight_add_event(&w->sight, ctx, i, err))
			return -1;
	}
	ctx->holes->matter |= w->sees_switches;
	return 0;
}

static int match_tids(struct wakeups *w, struct value global, const struct record_origin *origin,
		      struct prec_error *err)
{
	const struct task *task = origin->task;

	if (global.type == VALUE_NULL || !task || task->tid < 0 || origin->has_exited)
		return 0;
	return tids_match(&w->tids, (int32_t)global.integer, task->tid, err);
}

static const struct task *find_task(const struct wakeups *w, const struct detail_context *ctx,
				    int32_t global_tid)
{
	int32_t tid = tids_local(&w->tids, global_tid);

	return tid > 0 ? conversion_find_thread(ctx->conversion, tid) : NULL;
}

/* A thread that last ran on a CPU that is not watched can run there again with no record. */
static bool is_delay_known(const struct wakeups *w, const struct detail_context *ctx,
			   const struct wakeup *wakeup, const struct settled *settled)
{
	bool is_brief = sight_is_brief(wakeup->time, settled->ran_at);

	return wakeup->time.type != VALUE_NULL && settled->ran_at.type != VALUE_NULL &&
	       settled->ran_at.integer >= wakeup->time.integer && !settled->wakeup.was_unseen &&
	       (is_brief || sight_has_cpu(&w->sight, wakeup->target_cpu)) &&
	       sight_is_unbroken(&w->sight, ctx->holes, wakeup->moment, settled->moment, is_brief);
}

static int add_wakeup(const struct wakeups *w, struct detail_context *ctx,
		      const struct wakeup *wakeup, const struct settled *settled,
		      struct prec_error *err)
{
	const struct task *woken = settled->woken;
	struct value ran_at = settled->ran_at;
	bool timed = is_delay_known(w, ctx, wakeup, settled);
	struct db_wakeups row = {
		.recording_id = value_id(ctx->recording_id),
		.sample_id = value_id(wakeup->sample_id),
		.time_ns = wakeup->time,
		.waker_thread_id = detail_thread_id(ctx, wakeup->waker),
		.waker_tid = wakeup->waker ? value_int(wakeup->waker->tid) : value_null(),
		.waker_comm = value_string(wakeup->waker_comm),
		.stack_id = value_id(wakeup->stack_id),
		.thread_id = detail_thread_id(ctx, woken),
		.tid = value_int(woken ? woken->tid : wakeup->global_tid),
		.comm = value_string(wakeup->has_comm ? wakeup->comm : NULL),
		.target_cpu = wakeup->target_cpu,
		.delay_ns = value_int_if(timed,
					 (uint64_t)ran_at.integer - (uint64_t)wakeup->time.integer),
	};

	return ROW_ADD(ctx->db, &row, err);
}

/* A wakeup gets no row yet if it is echoed with no hole between: it takes its echo's place. */
static int write_settled(void *state, struct detail_context *ctx, const void *pair,
			 struct prec_error *err)
{
	struct wakeups *w = state;
	const struct settled *settled = pair;
	int32_t tid = settled->wakeup.global_tid;
	const struct wakeup *earlier = state_find(&w->echoed, tid);
	const struct wakeup *wakeup = earlier ? earlier : &settled->wakeup;

	if (settled->is_echoed && holes_may_pair(ctx->holes, wakeup->moment, settled->moment)) {
		struct wakeup *kept = state_get(&w->echoed, tid, sizeof(*kept), err);

		if (kept && !earlier)
			*kept = *wakeup;
		return kept ? 0 : -1;
	}
	int result = add_wakeup(w, ctx, wakeup, settled, err);

	state_drop(&w->echoed, tid);
	return result;
}

static int hold_wakeup(struct wakeups *w, struct detail_context *ctx, const struct wakeup *wakeup,
		       struct value ran_at, bool is_echoed, struct prec_error *err)
{
	struct settled settled = { *wakeup, find_task(w, ctx, wakeup->global_tid), ran_at,
				   ctx->holes->now, is_echoed };

	return held_add(ctx, write_settled, w, &settled, sizeof(settled), err);
}

/* End the wait of a thread that was woken, if it was. @ran_at is when it got a CPU, or NULL. */
static int settle(struct wakeups *w, struct detail_context *ctx, int32_t global_tid,
		  struct value ran_at, struct prec_error *err)
{
	const struct wakeup *wakeup = state_find(&w->waiting, global_tid);
	int result = wakeup ? hold_wakeup(w, ctx, wakeup, ran_at, false, err) : 0;

	state_drop(&w->waiting, global_tid);
	return result;
}

/* Some kernels give one wakeup both to the waker's counter and to the woken thread's. */
static bool is_echo(const struct wakeups *w, const struct detail_context *ctx,
		    const struct prec_record *record, const struct task *waker, int32_t global_tid)
{
	const struct wakeup *earlier = state_find(&w->waiting, global_tid);

	return earlier && w->sees_switches && ctx->traits[record->event].per_task &&
	       earlier->waker == waker && earlier->cpu.integer == detail_cpu(record).integer &&
	       find_task(w, ctx, global_tid);
}

static int take_wakeup(struct wakeups *w, struct detail_context *ctx,
		       const struct prec_record *record, const struct sample_keys *keys,
		       struct prec_error *err)
{
	const struct sched_event *event = &w->events[record->event];
	struct value pid = trace_field_value(event->pid, record->sample.raw);
	struct value comm = trace_field_value(event->comm, record->sample.raw);
	int32_t tid = (int32_t)pid.integer;

	if (pid.type == VALUE_NULL)
		return 0;
	if (is_echo(w, ctx, record, keys->task, tid)
		    ? hold_wakeup(w, ctx, state_find(&w->waiting, tid), value_null(), true, err)
		    : settle(w, ctx, tid, value_null(), err))
		return -1;
	struct wakeup *wakeup = state_get(&w->waiting, tid, sizeof(*wakeup), err);

	if (!wakeup)
		return -1;
	*wakeup = (struct wakeup){
		.sample_id = keys->id,
		.stack_id = keys->stack_id,
		.time = detail_time(record),
		.cpu = detail_cpu(record),
		.target_cpu = trace_field_value(event->target_cpu, record->sample.raw),
		.waker = keys->task,
		.waker_comm = ctx->conversion->origin->comm,
		.global_tid = tid,
		.has_comm = comm.type != VALUE_NULL,
		.moment = ctx->holes->now,
	};
	if (wakeup->has_comm)
		memcpy(wakeup->comm, comm.data,
		       comm.size < MAX_COMM_BYTES ? comm.size : MAX_COMM_BYTES);
	return 0;
}

/*
 * A thread that is preempted after its wakeup was running all along. One that goes to sleep after
 * it was woken while on its way out, and its wait is real.
 */
static int take_sched_switch(struct wakeups *w, struct detail_context *ctx,
			     const struct prec_record *record, struct prec_error *err)
{
	const struct sched_event *event = &w->events[record->event];
	struct prec_bytes payload = record->sample.raw;
	struct value prev = trace_field_value(event->prev_pid, payload);
	struct value state = trace_field_value(event->prev_state, payload);
	struct value next = trace_field_value(event->next_pid, payload);
	/* A counter that follows threads misses most of the times that they get a CPU. */
	bool sees_all = !ctx->traits[record->event].per_task;

	if (prev.type != VALUE_NULL && !(state.integer & SLEEP_STATES) &&
	    settle(w, ctx, (int32_t)prev.integer, value_null(), err))
		return -1;
	if (next.type == VALUE_NULL || !(sees_all || find_task(w, ctx, (int32_t)next.integer)))
		return 0;
	return settle(w, ctx, (int32_t)next.integer, detail_time(record), err);
}

static int take_sample(void *state, struct detail_context *ctx, const struct prec_record *record,
		       const struct sample_keys *keys, struct prec_error *err)
{
	struct wakeups *w = state;
	const struct sched_event *event = &w->events[record->event];

	if (match_tids(w, trace_field_value(event->common_pid, record->sample.raw),
		       ctx->conversion->origin, err))
		return -1;
	if (event->role == SCHED_WAKE)
		return take_wakeup(w, ctx, record, keys, err);
	if (event->role == SCHED_SWITCH)
		return take_sched_switch(w, ctx, record, err);
	return 0;
}

static int take_switch(struct wakeups *w, struct detail_context *ctx,
		       const struct prec_record *record, struct prec_error *err)
{
	int32_t tid = tids_global(&w->tids, record->sample.tid);

	if (tid <= 0)
		return 0;
	if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
		return settle(w, ctx, tid, detail_time(record), err);
	if (record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
		return settle(w, ctx, tid, value_null(), err);
	return 0;
}

static int take_exit(struct wakeups *w, struct detail_context *ctx, int32_t tid,
		     struct prec_error *err)
{
	int32_t global_tid = tids_global(&w->tids, tid);
	int result = global_tid > 0 ? settle(w, ctx, global_tid, value_null(), err) : 0;

	tids_forget(&w->tids, tid);
	return result;
}

static int take_unseen(struct wakeups *w, struct detail_context *ctx,
		       const struct prec_sideband *body, struct prec_error *err)
{
	struct wakeup *wakeup;

	if (body->flags & PREC_UNSEEN_RUNS)
		return settle(w, ctx, tids_global(&w->tids, body->tid), value_int(body->time), err);
	for (size_t position = 0; (wakeup = state_next(&w->waiting, &position));)
		wakeup->was_unseen |= sight_loses(body, find_task(w, ctx, wakeup->global_tid));
	return 0;
}

static int take_record(void *state, struct detail_context *ctx, const struct prec_record *record,
		       struct prec_error *err)
{
	if (record->type == PREC_RECORD_UNSEEN)
		return take_unseen(state, ctx, &record->sideband, err);
	return record->type == PERF_RECORD_EXIT ? take_exit(state, ctx, record->sideband.tid, err)
						: take_switch(state, ctx, record, err);
}

static int end(void *state, struct detail_context *ctx, struct prec_error *err)
{
	struct wakeups *w = state;
	const struct wakeup *wakeup;

	for (size_t position = 0; (wakeup = state_next(&w->waiting, &position));)
		if (hold_wakeup(w, ctx, wakeup, value_null(), false, err))
			return -1;
	return 0;
}

static void deinit(void *state)
{
	struct wakeups *w = state;

	sight_deinit(&w->sight);
	states_free(&w->echoed);
	states_free(&w->waiting);
	tids_deinit(&w->tids);
}

const struct detail_handler wakeups_handler = {
	.state_size = sizeof(struct wakeups),
	.event_size = sizeof(struct sched_event),
	.begin = begin,
	.fields = PERF_SAMPLE_RAW,
	.sample = take_sample,
	.types = { PERF_RECORD_SWITCH, PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_EXIT,
		   PREC_RECORD_UNSEEN },
	.record = take_record,
	.end = end,
	.deinit = deinit,
};

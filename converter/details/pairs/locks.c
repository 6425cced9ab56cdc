/*
 * The `lock_waits` table, from the futex call's tracepoints. Several threads may wait for one
 * futex, and several wake it, so only sched_waking tells for sure who let whom go on. It fires
 * within the waker's own futex call, and has the host's number for the thread that it wakes.
 */
#include <inttypes.h>
#include <stdio.h>

#include "converter/details/pairs/held.h"
#include "converter/details/pairs/lock_kinds.h"
#include "converter/details/pairs/pairs.h"
#include "converter/details/pairs/sight.h"
#include "converter/details/pairs/syscall_names.h"
#include "converter/details/pairs/tids.h"
#include "converter/details/tracepoints/trace_format.h"

enum futex_role {
	ROLE_NONE,
	ROLE_ENTRY,
	ROLE_EXIT,
	ROLE_WAKING,
	ROLE_ASLEEP, /* A thread that rec found in its call. */
};

enum {
	IN_INTERRUPT = 0x08 | 0x10, /* Of a tracepoint's common_flags. */
	VALUE_HAD_CHANGED = -11,    /* EAGAIN: the thread did not wait. */
};

struct futex_event {
	enum futex_role role;
	const struct trace_field *thread, *flags, *address, *op, *value, *result, *woken;
};

struct futex_arguments {
	uint64_t address;
	uint32_t op, value;
};

struct futex_call {
	const struct task *task; /* NULL if there is none. */
	int64_t sample_id, stack_id;
};

struct futex_wait {
	struct futex_call call, waker;
	const struct lock_kind *kind; /* NULL unless the call is a wait. */
	const char *comm, *name, *status;
	uint64_t address, start_ns, end_ns;
	int64_t span_id, result;
	struct record_moment began, ended;
	bool was_unseen;
};

struct known_futex {
	const char *name;
	const struct lock_kind *kind;
};

struct locks {
	struct prec_map threads; /* Their futex calls in progress. */
	struct prec_map futexes; /* By process and address. */
	struct prec_intern names;
	struct matched_tids tids;
	struct sight sight;
	struct futex_event events[];
};

static enum futex_role role_of(const struct prec_event *event)
{
	if (prec_event_is_of_sleepers(event))
		return ROLE_ASLEEP;
	return detail_is_tracepoint(event, "syscalls:sys_enter_futex")	? ROLE_ENTRY
	       : detail_is_tracepoint(event, "syscalls:sys_exit_futex") ? ROLE_EXIT
	       : detail_is_tracepoint(event, "sched:sched_waking")	? ROLE_WAKING
									: ROLE_NONE;
}

static bool takes_event(const struct prec_events *all, const struct prec_event *event)
{
	(void)all;
	return role_of(event) != ROLE_NONE;
}

static int begin(void *state, struct detail_context *ctx, struct prec_error *err)
{
	struct locks *l = state;
	size_t first[ROLE_ASLEEP + 1] = { 0 }; /* 1 more than the number of an event. */

	for (size_t i = ctx->events->count; i--;) {
		const struct trace_format *format = ctx->traits[i].format;

		if (role_of(&ctx->events->items[i]) == ROLE_ASLEEP)
			l->events[i].role = ROLE_ASLEEP;
		if (!format || !ctx->traits[i].complete || ctx->events->items[i].filter)
			continue;
		l->events[i] = (struct futex_event){
			role_of(&ctx->events->items[i]),
			trace_format_find(format, "common_pid", TRACE_INTEGER),
			trace_format_find(format, "common_flags", TRACE_INTEGER),
			trace_format_find(format, "uaddr", TRACE_INTEGER),
			trace_format_find(format, "op", TRACE_INTEGER),
			trace_format_find(format, "val", TRACE_INTEGER),
			trace_format_find(format, "ret", TRACE_INTEGER),
			trace_format_find(format, "pid", TRACE_INTEGER),
		};
		first[l->events[i].role] = i + 1;
	}
	if (!first[ROLE_ENTRY] || !first[ROLE_EXIT]) {
		memset(l->events, 0, ctx->events->count * sizeof(*l->events));
		return 0;
	}
	ctx->holes->matter = true;
	return sight_add_event(&l->sight, ctx, first[ROLE_ENTRY] - 1, err);
}

static int write_wait(void *state, struct detail_context *ctx, const void *pair,
		      struct prec_error *err)
{
	const struct futex_wait *wait = pair;
	struct value start = value_int((int64_t)wait->start_ns);
	bool is_certain =
		!wait->was_unseen &&
		sight_is_unbroken(state, ctx->holes, wait->began, wait->ended,
				  sight_is_brief(start, value_int((int64_t)wait->end_ns)));
	struct futex_call waker =
		is_certain && !wait->result ? wait->waker : (struct futex_call){ 0 };
	struct db_lock_waits row = {
		.recording_id = value_id(ctx->recording_id),
		.thread_id = detail_thread_id(ctx, wait->call.task),
		.pid = value_int(wait->call.task->pid),
		.tid = value_int(wait->call.task->tid),
		.comm = value_string(wait->comm),
		.start_ns = start,
		.duration_ns = value_int_if(is_certain, (int64_t)(wait->end_ns - wait->start_ns)),
		.address = value_int((int64_t)wait->address),
		.name = value_string(wait->name),
		.kind = value_string(wait->kind->name),
		.contended = value_int(wait->kind->is_contention),
		.status = value_string(is_certain ? wait->status : "uncertain"),
		.error = value_string(is_certain ? syscall_error_name(ctx->arch, wait->result)
						 : NULL),
		.stack_id = value_id(wait->call.stack_id),
		.sample_id = value_id(wait->call.sample_id),
		.span_id = value_id(wait->span_id),
		.waker_thread_id = detail_thread_id(ctx, waker.task),
		.waker_stack_id = value_id(waker.stack_id),
		.waker_sample_id = value_id(waker.sample_id),
	};

	return ROW_ADD(ctx->db, &row, err);
}

/* End the thread's call, and hold it if it is a wait. */
static int end_call(struct locks *l, struct detail_context *ctx, struct futex_wait *wait,
		    const char *status, struct prec_error *err)
{
	wait->status = status;
	wait->end_ns = ctx->conversion->time_ns;
	wait->ended = ctx->holes->now;
	int result = wait->kind && wait->result != VALUE_HAD_CHANGED
			     ? held_add(ctx, write_wait, &l->sight, wait, sizeof(*wait), err)
			     : 0;

	*wait = (struct futex_wait){ 0 };
	return result;
}

/* NULL on failure. */
static struct known_futex *find_futex(struct locks *l, const struct conversion *c, uint64_t address,
				      struct prec_error *err)
{
	uint64_t key = process_key(c->origin->task->process, address);
	struct known_futex *futex = state_find(&l->futexes, key);
	struct prec_buf name = { 0 };
	struct sym_variable variable;

	if (futex)
		return futex;
	futex = state_get(&l->futexes, key, sizeof(*futex), err);
	if (!futex || conversion_variable(c, address, &variable, err))
		return NULL;
	if (!variable.name)
		return futex;
	prec_buf_printf(&name, variable.offset ? "%s+%#" PRIx64 : "%s", variable.name,
			variable.offset);
	futex->name = prec_buf_cstr(&name) ? prec_intern_text(&l->names, (char *)name.data) : NULL;
	prec_buf_free(&name);
	if (!futex->name)
		(void)prec_fail_memory(err);
	return futex->name ? futex : NULL;
}

static int enter(struct locks *l, struct detail_context *ctx, struct futex_wait *wait,
		 struct futex_arguments call, const struct sample_keys *keys,
		 struct prec_error *err)
{
	uint32_t command = call.op & FUTEX_OP_MASK;

	/* The exit of its last call has been lost. */
	wait->was_unseen = true;
	if (end_call(l, ctx, wait, NULL, err))
		return -1;
	*wait = (struct futex_wait){
		.call = { keys->task, keys->id, keys->stack_id },
		.comm = ctx->conversion->origin->comm,
		.address = call.address,
		.start_ns = ctx->conversion->time_ns,
		.span_id = ctx->span_id,
		.began = ctx->holes->now,
	};
	if (command != FUTEX_OP_WAIT && command != FUTEX_OP_WAIT_BITSET &&
	    command != FUTEX_OP_LOCK_PI && command != FUTEX_OP_LOCK_PI2 &&
	    command != FUTEX_OP_WAIT_REQUEUE_PI)
		return 0;
	struct known_futex *futex = find_futex(l, ctx->conversion, wait->address, err);

	if (!futex)
		return -1;
	wait->name = futex->name;
	wait->kind = lock_kind_of(ctx->conversion, keys->stack, call.op, call.value, &futex->kind);
	return 0;
}

/* The raw data has the call's number, and for a futex its arguments. */
static int take_sleeper(struct locks *l, struct detail_context *ctx, struct futex_wait *own,
			struct prec_bytes raw, const struct sample_keys *keys,
			struct prec_error *err)
{
	struct prec_cursor c = prec_cursor_over(raw.data, raw.size, ctx->events->big_endian);
	struct futex_arguments call;

	prec_cursor_take(&c, sizeof(int32_t));
	call.address = prec_cursor_u64(&c);
	call.op = prec_cursor_u64(&c);
	call.value = prec_cursor_u64(&c);
	/* Its entry may have been seen after all. */
	if (c.failed || (own->call.task && holes_may_pair(ctx->holes, own->began, ctx->holes->now)))
		return 0;
	return enter(l, ctx, own, call, keys, err);
}

/* A thread that has not hit a tracepoint is known only outside pid namespaces. */
static void take_waking(struct locks *l, const struct futex_event *event,
			const struct futex_wait *own, struct prec_bytes payload)
{
	int32_t tid =
		tids_local(&l->tids, (int32_t)trace_field_value(event->woken, payload).integer);
	struct futex_wait *woken = state_find(&l->threads, tid);

	if (woken && own->call.task && !own->kind &&
	    !(trace_field_value(event->flags, payload).integer & IN_INTERRUPT))
		woken->waker = own->call;
}

static int take_sample(void *state, struct detail_context *ctx, const struct prec_record *record,
		       const struct sample_keys *keys, struct prec_error *err)
{
	struct locks *l = state;
	const struct futex_event *event = &l->events[record->event];
	struct prec_bytes payload = record->sample.raw;

	if (!event->role || !keys->task || keys->task->tid <= 0)
		return 0;
	struct futex_wait *own = state_get(&l->threads, keys->task->tid, sizeof(*own), err);

	if (!own)
		return -1;
	if (event->role == ROLE_ASLEEP)
		return take_sleeper(l, ctx, own, payload, keys, err);
	if (tids_match(&l->tids, (int32_t)trace_field_value(event->thread, payload).integer,
		       keys->task->tid, err))
		return -1;
	if (event->role == ROLE_ENTRY)
		return enter(l, ctx, own,
			     (struct futex_arguments){
				     trace_field_value(event->address, payload).integer,
				     trace_field_value(event->op, payload).integer,
				     trace_field_value(event->value, payload).integer },
			     keys, err);
	if (event->role == ROLE_WAKING) {
		take_waking(l, event, own, payload);
		return 0;
	}
	own->result = trace_field_value(event->result, payload).integer;
	return end_call(l, ctx, own, "complete", err);
}

static int take_unseen(void *state, struct detail_context *ctx, const struct prec_record *record,
		       struct prec_error *err)
{
	struct locks *l = state;
	struct futex_wait *wait;

	(void)ctx;
	(void)err;
	for (size_t position = 0; (wait = state_next(&l->threads, &position));)
		wait->was_unseen |= sight_loses(&record->sideband, wait->call.task);
	return 0;
}

/* A thread that is killed in a wait passes the exit all the same, unless its events go first. */
static int end(void *state, struct detail_context *ctx, struct prec_error *err)
{
	struct locks *l = state;
	struct futex_wait *wait;

	for (size_t position = 0; (wait = state_next(&l->threads, &position));) {
		wait->was_unseen |= wait->call.task && wait->call.task->exited;
		if (end_call(l, ctx, wait, "unfinished", err))
			return -1;
	}
	return 0;
}

static void deinit(void *state)
{
	struct locks *l = state;

	states_free(&l->threads);
	states_free(&l->futexes);
	tids_deinit(&l->tids);
	prec_intern_free(&l->names);
	sight_deinit(&l->sight);
}

const struct detail_handler locks_handler = {
	.state_size = sizeof(struct locks),
	.event_size = sizeof(struct futex_event),
	.begin = begin,
	.takes_event = takes_event,
	.sample = take_sample,
	.types = { PREC_RECORD_UNSEEN },
	.record = take_unseen,
	.end = end,
	.deinit = deinit,
};

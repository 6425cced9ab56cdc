/*
 * The `syscalls` table, from the tracepoints at a system call's entry and exit.
 *
 * A thread is in one call at a time, so an exit belongs to the thread's last entry, unless the
 * thread may have run unseen in between. An end without its partner still gets a row. The sample of
 * a thread that was found asleep stands for an entry, whose time is not known.
 */
#include "converter/details/pairs/held.h"
#include "converter/details/pairs/pairs.h"
#include "converter/details/pairs/paths.h"
#include "converter/details/pairs/sight.h"
#include "converter/details/pairs/syscall_names.h"
#include "converter/details/tracepoints/trace_format.h"

static const char RAW_ENTER[] = "raw_syscalls:sys_enter", RAW_EXIT[] = "raw_syscalls:sys_exit";
static const char NAMED_ENTER[] = "syscalls:sys_enter_", NAMED_EXIT[] = "syscalls:sys_exit_";

struct syscall_event {
	bool is_used, is_exit;
	const char *call; /* Of a tracepoint for one call. */
	const struct trace_field *number, *result, *common_pid;
};

struct call_end {
	const struct task *task; /* NULL if this end was not seen. */
	const char *comm, *name;
	struct value number, time;
	int64_t stack_id, sample_id, span_id;
	struct record_moment moment;
	struct call_path path;
};

struct call {
	struct call_end entry, exit;
	struct value result;
	bool was_unseen; /* Since its entry. */
};

struct syscalls {
	struct prec_map threads; /* Their calls in progress. */
	struct call_paths paths;
	struct sight sight;
	bool has_calls, has_unseen;
	struct syscall_event events[];
};

static const char *after_prefix(const char *text, const char *prefix)
{
	return prec_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

/* It is used only if event @index is one end of a call. */
static struct syscall_event describe(const struct detail_context *ctx, size_t index)
{
	const struct trace_format *format = ctx->traits[index].format;
	const char *name = ctx->events->items[index].tracepoint;
	struct syscall_event event = { 0 };

	if (!format || !ctx->traits[index].complete)
		return event;
	event.is_exit = !strcmp(name, RAW_EXIT) || after_prefix(name, NAMED_EXIT);
	event.call = after_prefix(name, event.is_exit ? NAMED_EXIT : NAMED_ENTER);
	if (!event.call && !event.is_exit && strcmp(name, RAW_ENTER) != 0)
		return event;

	event.is_used = true;
	event.number = trace_format_find(format, event.call ? "__syscall_nr" : "id", TRACE_INTEGER);
	if (!event.number) /* Before Linux 4.6. */
		event.number = trace_format_find(format, "nr", TRACE_INTEGER);
	event.result = trace_format_find(format, "ret", TRACE_INTEGER);
	event.common_pid = trace_format_find(format, "common_pid", TRACE_INTEGER);
	return event;
}

/* The raw pair goes by the name "". */
static bool has_end(const struct prec_intern *ends, const char *call)
{
	return prec_intern_find(ends, call, strlen(call)) >= 0;
}

/* Keep the events that have both ends. The raw pair sees every call, so it displaces the rest. */
static int keep_pairs(struct syscall_event *events, size_t count, struct prec_error *err)
{
	struct prec_intern entries = { 0 }, exits = { 0 };
	int result = 0;

	for (size_t i = 0; i < count && !result; i++)
		if (events[i].is_used && !prec_intern_text(events[i].is_exit ? &exits : &entries,
							   events[i].call ? events[i].call : ""))
			result = prec_fail_memory(err);

	bool raw = has_end(&entries, "") && has_end(&exits, "");

	for (size_t i = 0; i < count; i++) {
		const char *call = events[i].call;

		if (call ? raw || !has_end(&entries, call) || !has_end(&exits, call) : !raw)
			events[i].is_used = false;
	}
	prec_intern_free(&entries);
	prec_intern_free(&exits);
	return result;
}

static int begin(void *state, struct detail_context *ctx, struct prec_error *err)
{
	struct syscalls *s = state;

	for (size_t i = 0; i < ctx->events->count; i++)
		s->events[i] = describe(ctx, i);
	if (keep_pairs(s->events, ctx->events->count, err))
		return -1;
	for (size_t i = 0; i < ctx->events->count; i++) {
		if (s->events[i].is_used && !s->has_calls &&
		    sight_add_event(&s->sight, ctx, i, err))
			return -1;
		s->has_calls |= s->events[i].is_used;
	}
	ctx->holes->matter |= s->has_calls;
	return 0;
}

/* A 32-bit program on a 64-bit kernel uses the 32-bit architecture's numbers. */
static enum detail_arch numbering(const struct detail_context *ctx, const struct task *task)
{
	if (ctx->arch == ARCH_I386 || ctx->arch == ARCH_ARM || !task->process->is_32_bit)
		return ctx->arch;
	if (ctx->arch == ARCH_X86_64)
		return ARCH_I386;
	return ctx->arch == ARCH_ARM64 ? ARCH_ARM : ARCH_OTHER;
}

/* An exit's own note comes first. A note that was lost may have named another file. */
static const char *path_of(const struct detail_context *ctx, const struct call_end *entry,
			   const struct call_end *exit)
{
	const struct call_end *end = exit->path.noted.number ? exit : entry;

	return holes_may_pair(ctx->holes, end->path.noted, end->moment) ? end->path.text : NULL;
}

/* Either end may be one that was not seen. */
static int add_call(struct detail_context *ctx, const struct call_end *entry,
		    const struct call_end *exit, struct value result, struct prec_error *err)
{
	const struct call_end *first = entry->task ? entry : exit;
	bool timed = entry->time.type != VALUE_NULL && exit->time.type != VALUE_NULL;
	struct db_syscalls row = {
		.recording_id = value_id(ctx->recording_id),
		.thread_id = detail_thread_id(ctx, first->task),
		.pid = value_int(first->task->pid),
		.tid = value_int(first->task->tid),
		.comm = value_string(first->comm),
		.number = first->number,
		.name = value_string(first->name),
		.start_ns = entry->time,
		.duration_ns = value_int_if(timed, (uint64_t)exit->time.integer -
							   (uint64_t)entry->time.integer),
		.result = result,
		.error = value_string(syscall_error_name(ctx->arch, result.integer)),
		.stack_id = value_id(first->stack_id),
		.sample_id = value_id(entry->sample_id),
		.exit_sample_id = value_id(exit->sample_id),
		.span_id = value_id(entry->span_id),
		.path = value_string(path_of(ctx, entry, exit)),
	};

	return ROW_ADD(ctx->db, &row, err);
}

static int write_call(void *state, struct detail_context *ctx, const void *pair,
		      struct prec_error *err)
{
	static const struct call_end unseen;
	const struct call *call = pair;

	if (!call->entry.task || !call->exit.task ||
	    (!call->was_unseen &&
	     sight_is_unbroken(state, ctx->holes, call->entry.moment, call->exit.moment,
			       sight_is_brief(call->entry.time, call->exit.time))))
		return add_call(ctx, &call->entry, &call->exit, call->result, err);
	ctx->parted_calls++;
	if (add_call(ctx, &call->entry, &unseen, value_null(), err))
		return -1;
	return add_call(ctx, &unseen, &call->exit, call->result, err);
}

/* Hold what has been seen of @call, if anything, and clear it. */
static int hold_call(struct syscalls *s, struct detail_context *ctx, struct call *call,
		     struct prec_error *err)
{
	if (!call->entry.task && !call->exit.task)
		return 0;
	int result = held_add(ctx, write_call, &s->sight, call, sizeof(*call), err);

	*call = (struct call){ 0 };
	return result;
}

/* An exec can come back under another number, and sigreturn comes back as -1. */
static bool is_exit_of(const struct call_end *entry, const struct call_end *exit)
{
	if (entry->task != exit->task)
		return entry->name && after_prefix(entry->name, "execve");
	return exit->number.integer == entry->number.integer || exit->number.integer == -1;
}

/* Threads outside the recorder's pid namespace all have tid 0, but the tracepoint knows better. */
static uint64_t thread_key(const struct syscall_event *event, const struct task *task,
			   struct prec_bytes payload)
{
	if (task->tid > 0)
		return task->tid;
	return 1ull << 32 | (uint32_t)trace_field_value(event->common_pid, payload).integer;
}

/* NULL if it was in no call. */
static struct value call_of_sleeper(const struct detail_context *ctx, struct prec_bytes payload)
{
	int32_t number =
		payload.size < 4 ? -1 : (int32_t)prec_load32(payload.data, ctx->events->big_endian);

	return value_int_if(number >= 0, number);
}

static int take_sample(void *state, struct detail_context *ctx, const struct prec_record *record,
		       const struct sample_keys *keys, struct prec_error *err)
{
	struct syscalls *s = state;
	const struct syscall_event *event = &s->events[record->event];
	const struct task *task = keys->task;
	struct prec_bytes payload = record->sample.raw;
	bool is_asleep = prec_event_is_of_sleepers(&ctx->events->items[record->event]);

	if (task && task->tid > 0 && ctx->events->items[record->event].flags & PREC_EVENT_NOTES)
		return paths_take_note(&s->paths, ctx, task->tid, payload, err);
	if (!task || !(event->is_used || is_asleep))
		return 0;
	struct value number = is_asleep ? call_of_sleeper(ctx, payload)
					: trace_field_value(event->number, payload);
	const char *name = number.type == VALUE_NULL
				   ? NULL
				   : syscall_name(numbering(ctx, task), number.integer);
	struct call_end seen = {
		.task = task,
		.comm = ctx->conversion->origin->comm,
		.name = name ? name : event->call,
		.number = number,
		.time = is_asleep ? value_null() : detail_time(record),
		.stack_id = keys->stack_id,
		.sample_id = keys->id,
		.span_id = ctx->span_id,
		.moment = ctx->holes->now,
	};
	struct call *call =
		state_get(&s->threads, thread_key(event, task, payload), sizeof(*call), err);

	if (!call)
		return -1;
	/* Its entry may have been seen after all. */
	if (is_asleep && (number.type == VALUE_NULL ||
			  (call->entry.task && call->entry.number.integer == number.integer)))
		return 0;
	if ((!event->is_exit || !is_exit_of(&call->entry, &seen)) && hold_call(s, ctx, call, err))
		return -1;
	if (!event->is_exit) {
		if (!is_asleep)
			seen.path = paths_at_entry(&s->paths, task->tid, number.integer);
		*call = (struct call){ .entry = seen };
		return 0;
	}
	seen.path = paths_at_exit(&s->paths, task->tid, number.integer);
	call->exit = seen;
	call->result = trace_field_value(event->result, payload);
	return hold_call(s, ctx, call, err);
}

static void take_unseen(struct syscalls *s, const struct prec_sideband *body)
{
	struct call *call = state_find(&s->threads, body->tid);

	s->has_unseen = true;
	if (call)
		call->was_unseen = true;
	for (size_t position = 0;
	     !(body->flags & PREC_UNSEEN_RUNS) && (call = state_next(&s->threads, &position));)
		call->was_unseen |= sight_loses(body, call->entry.task);
}

static int take_record(void *state, struct detail_context *ctx, const struct prec_record *record,
		       struct prec_error *err)
{
	struct syscalls *s = state;

	if (record->type == PREC_RECORD_UNSEEN) {
		take_unseen(s, &record->sideband);
		return 0;
	}
	struct call *call = state_find(&s->threads, record->sideband.tid);
	int result = call ? hold_call(s, ctx, call, err) : 0;

	state_drop(&s->threads, record->sideband.tid);
	paths_forget(&s->paths, record->sideband.tid);
	return result;
}

static int end(void *state, struct detail_context *ctx, struct prec_error *err)
{
	struct syscalls *s = state;
	struct call *call;
	bool is_overwritten = false;

	for (size_t i = 0; i < ctx->events->count; i++)
		is_overwritten |= ctx->events->items[i].attr.write_backward;
	ctx->conversion->has_every_call = s->has_calls && !is_overwritten && !s->has_unseen &&
					  !s->sight.is_blind && holes_are_none(ctx->holes) &&
					  ctx->recording->status == PREC_COMPLETE;
	for (size_t position = 0; (call = state_next(&s->threads, &position));)
		if (hold_call(s, ctx, call, err))
			return -1;
	return 0;
}

static void deinit(void *state)
{
	struct syscalls *s = state;

	states_free(&s->threads);
	paths_deinit(&s->paths);
	sight_deinit(&s->sight);
}

const struct detail_handler syscalls_handler = {
	.state_size = sizeof(struct syscalls),
	.event_size = sizeof(struct syscall_event),
	.begin = begin,
	.fields = PERF_SAMPLE_RAW,
	.takes_event = detail_has_notes,
	.sample = take_sample,
	.types = { PERF_RECORD_EXIT, PREC_RECORD_UNSEEN },
	.record = take_record,
	.end = end,
	.deinit = deinit,
};

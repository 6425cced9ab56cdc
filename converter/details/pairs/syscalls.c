/*
 * A thread is in one call at a time, so an exit belongs to the thread's last entry, unless records
 * were lost in between. An end without its partner still gets a row.
 */
#include "converter/details/pairs/syscalls.h"

#include <stdlib.h>

#include "converter/details/pairs/syscall_names.h"

static const char RAW_ENTER[] = "raw_syscalls:sys_enter", RAW_EXIT[] = "raw_syscalls:sys_exit";
static const char NAMED_ENTER[] = "syscalls:sys_enter_", NAMED_EXIT[] = "syscalls:sys_exit_";

struct syscall_event {
	const struct trace_format *format; /* NULL if the event plays no part. */
	bool is_exit;
	const char *call; /* Of a tracepoint for one call. */
	const struct trace_field *number, *result, *common_pid;
};

struct call {
	const struct task *task; /* NULL while the thread is in no call. */
	const char *comm, *name;
	struct value number, start, duration, result;
	int64_t stack_id, sample_id, exit_sample_id;
	uint64_t holes;
};

static const char *after_prefix(const char *text, const char *prefix)
{
	return prec_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

/* Its `format` is NULL unless event @index is one end of a call. */
static struct syscall_event describe(const struct detail_context *ctx,
				     const struct tracepoints *tracepoints, size_t index)
{
	const struct trace_format *format = tracepoints_format(tracepoints, index);
	const char *name = ctx->events->items[index].tracepoint;
	struct syscall_event event = { 0 };

	if (!format || !ctx->traits[index].complete)
		return event;
	event.is_exit = !strcmp(name, RAW_EXIT) || after_prefix(name, NAMED_EXIT);
	event.call = after_prefix(name, event.is_exit ? NAMED_EXIT : NAMED_ENTER);
	if (!event.call && !event.is_exit && strcmp(name, RAW_ENTER) != 0)
		return event;

	event.format = format;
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
		if (events[i].format && !prec_intern_text(events[i].is_exit ? &exits : &entries,
							  events[i].call ? events[i].call : ""))
			result = prec_fail_memory(err);

	bool raw = has_end(&entries, "") && has_end(&exits, "");

	for (size_t i = 0; i < count; i++) {
		const char *call = events[i].call;

		if (call ? raw || !has_end(&entries, call) || !has_end(&exits, call) : !raw)
			events[i].format = NULL;
	}
	prec_intern_free(&entries);
	prec_intern_free(&exits);
	return result;
}

int syscalls_begin(struct syscalls *s, const struct detail_context *ctx,
		   const struct tracepoints *tracepoints, struct prec_error *err)
{
	s->events = calloc(ctx->events->count + 1, sizeof(*s->events));
	if (!s->events)
		return prec_fail_memory(err);
	for (size_t i = 0; i < ctx->events->count; i++)
		s->events[i] = describe(ctx, tracepoints, i);
	if (keep_pairs(s->events, ctx->events->count, err))
		return -1;
	for (size_t i = 0; i < ctx->events->count; i++)
		s->has_pairs |= s->events[i].format != NULL;
	return 0;
}

/* A 32-bit program on a 64-bit kernel uses the 32-bit architecture's numbers. */
static enum detail_arch numbering(const struct detail_context *ctx, const struct task *task)
{
	if (ctx->arch == ARCH_I386 || ctx->arch == ARCH_ARM || !task || !task->process->is_32_bit)
		return ctx->arch;
	if (ctx->arch == ARCH_X86_64)
		return ARCH_I386;
	return ctx->arch == ARCH_ARM64 ? ARCH_ARM : ARCH_OTHER;
}

/* Write the call that @call holds, if any. */
static int finish(struct detail_context *ctx, struct call *call, struct prec_error *err)
{
	if (!call->task)
		return 0;
	struct db_syscalls row = {
		.recording_id = value_id(ctx->recording_id),
		.thread_id = detail_thread_id(ctx, call->task),
		.pid = value_int(call->task->pid),
		.tid = value_int(call->task->tid),
		.comm = value_string(call->comm),
		.number = call->number,
		.name = value_string(call->name),
		.start_ns = call->start,
		.duration_ns = call->duration,
		.result = call->result,
		.error = value_string(syscall_error_name(ctx->arch, call->result.integer)),
		.stack_id = value_id(call->stack_id),
		.sample_id = value_id(call->sample_id),
		.exit_sample_id = value_id(call->exit_sample_id),
	};

	call->task = NULL;
	return ROW_ADD(ctx->db, &row, err);
}

/* An exec can come back under another number, and sigreturn comes back as -1. */
static bool is_exit_of(const struct detail_context *ctx, const struct call *call,
		       const struct task *task, struct value number)
{
	if (!call->task || call->holes != ctx->holes)
		return false;
	if (call->task != task)
		return call->name && after_prefix(call->name, "execve");
	return number.integer == call->number.integer || number.integer == -1;
}

/* Threads outside the recorder's pid namespace all have tid 0, but the tracepoint knows better. */
static uint64_t thread_key(const struct syscall_event *event, const struct task *task,
			   struct prec_bytes payload)
{
	if (task->tid > 0)
		return task->tid;
	return 1ull << 32 |
	       (uint32_t)trace_field_value(event->format, event->common_pid, payload).integer;
}

int syscalls_sample(struct syscalls *s, struct detail_context *ctx,
		    const struct prec_record *record, const struct sample_keys *keys,
		    struct prec_error *err)
{
	const struct syscall_event *event = &s->events[record->event];
	const struct task *task = keys->task;
	struct prec_bytes payload = record->sample.raw;

	if (!event->format || !task)
		return 0;
	struct value number = trace_field_value(event->format, event->number, payload);
	struct value time = detail_time(record);
	struct call *call =
		state_get(&s->threads, thread_key(event, task, payload), sizeof(*call), err);

	if (!call)
		return -1;
	if (!event->is_exit || !is_exit_of(ctx, call, task, number)) {
		const char *name = number.type == VALUE_NULL
					   ? NULL
					   : syscall_name(numbering(ctx, task), number.integer);

		if (finish(ctx, call, err))
			return -1;
		*call = (struct call){ .task = task,
				       .comm = task->comm,
				       .name = name ? name : event->call,
				       .number = number,
				       .stack_id = keys->stack_id,
				       .holes = ctx->holes };
	}
	if (!event->is_exit) {
		call->start = time;
		call->sample_id = keys->id;
		return 0;
	}
	call->exit_sample_id = keys->id;
	call->result = trace_field_value(event->format, event->result, payload);
	if (call->start.type != VALUE_NULL && time.type != VALUE_NULL)
		call->duration = value_int((uint64_t)time.integer - (uint64_t)call->start.integer);
	return finish(ctx, call, err);
}

int syscalls_exit(struct syscalls *s, struct detail_context *ctx, int32_t tid,
		  struct prec_error *err)
{
	struct call *call = state_find(&s->threads, tid);
	int result = call ? finish(ctx, call, err) : 0;

	state_drop(&s->threads, tid);
	return result;
}

int syscalls_end(struct syscalls *s, struct detail_context *ctx, struct prec_error *err)
{
	struct call *call;

	for (size_t position = 0; (call = state_next(&s->threads, &position));)
		if (finish(ctx, call, err))
			return -1;
	return 0;
}

void syscalls_deinit(struct syscalls *s)
{
	free(s->events);
	states_free(&s->threads);
}

#include "recorder/bpf/notes.h"

#include <sys/param.h>
#include <sys/syscall.h>

#include "libformat/cli/message.h"
#include "libformat/record/hits.h"
#include "recorder/bpf/programs/notes.bpf.inc"
#include "recorder/bpf/programs/shared.h"
#include "recorder/system/pseudofs.h"

#define MAX_COMMAND_LINE_BYTES (2 << 20)

#if BPF_KNOWS_MACHINE
#define SHAPE(name, descriptor, path, habits) [SYS_##name] = { descriptor, path, habits },
static const struct call_shape shapes[CALL_NUMBERS] = {
#include "recorder/bpf/shapes.def"
};
#else
static const struct call_shape shapes[CALL_NUMBERS];
#endif

static int open_object(struct bpf_object *object, const struct event_plan *plan,
		       struct prec_error *err)
{
	struct note_settings settings = { options_target_is_tasks(plan->options) };
	size_t events = 0;

	for (size_t i = 0; i < plan->events.count; i++)
		events += plan->events.items[i].takes_notes;
	if (events > 1)
		return prec_fail(err, PREC_ERROR_SYSTEM,
				 "rec's BPF programs can watch only one cgroup");
	if (bpf_object_open(object, BPF_IMAGE(notes_bpf), err))
		return -1;
	return bpf_object_set(object, "settings", 0, &settings, err);
}

static int run_at(struct bpf_object *object, const char *program, const struct event_list *list,
		  const char *tracepoint, struct prec_error *err)
{
	const struct event *event = list->items;

	while (!event->tracepoint || strcmp(event->tracepoint, tracepoint) != 0)
		event++;
	int fd = bpf_object_load(object, program, BPF_PROG_TYPE_TRACEPOINT, err);

	return fd < 0 ? -1 : bpf_object_run(object, fd, event->attr.config, err);
}

static int follow_calls(struct bpf_object *object, const struct event_list *list,
			struct prec_error *err)
{
	for (uint32_t i = 0; i < CALL_NUMBERS; i++)
		if ((shapes[i].descriptor | shapes[i].path | shapes[i].habits) &&
		    bpf_object_set(object, "shapes", i, &shapes[i], err))
			return -1;
	/* By itself, the first does nothing. */
	if (run_at(object, "leave_call", list, "raw_syscalls:sys_exit", err))
		return -1;
	return run_at(object, "enter_call", list, "raw_syscalls:sys_enter", err);
}

static int do_without_files(struct bpf_object *object, struct event_plan *plan,
			    struct prec_error *err)
{
	const struct prec_error why = *err;

	if (why.code == PREC_ERROR_MEMORY)
		return -1;
	if (!plan->options->argv) {
		bpf_object_close(object);
		for (size_t i = plan->events.count; i--;)
			if (plan->events.items[i].takes_notes)
				event_list_remove(&plan->events, i);
	}
	return plan_notice(plan, err, PREC_KIND(no_paths), "",
			   "system calls will not say which files they use: %s", why.cause);
}

int notes_load(struct bpf_object *object, struct event_plan *plan, struct prec_error *err)
{
	const struct rec_options *options = plan->options;

	if (!options->argv && !options->syscalls)
		return 0;
	bool failed = open_object(object, plan, err);

	if (options->argv &&
	    (failed || bpf_object_run_raw(object, "execute", "sched_process_exec", err)))
		return blame(err, "--argv");
	failed = failed || (options->syscalls && follow_calls(object, &plan->events, err));
	bpf_object_settle(object);
	return failed ? do_without_files(object, plan, err) : 0;
}

int notes_connect(const struct bpf_object *object, const struct counters *counters, size_t first,
		  struct prec_error *err)
{
	for (const struct counter *at = counters->items + first;
	     at < counters->items + counters->count; at++)
		if (counters->plan->events.items[at->event].takes_notes &&
		    bpf_object_set(object, "events", at->cpu.number, &at->fd, err))
			return -1;
	return 0;
}

static void write_pieces(struct prec_sample *sample, const struct prec_buf *line,
			 struct prec_buf *out)
{
	struct prec_buf raw = { 0 };

	for (size_t offset = 0; offset < line->size; offset += ARGUMENTS_PIECE_BYTES) {
		struct arguments_note note = {
			{ .kind = NOTE_ARGUMENTS,
			  .size = MIN(line->size - offset, ARGUMENTS_PIECE_BYTES),
			  .call = 1 },
			offset,
			line->size,
		};

		raw.size = 0;
		prec_buf_put(&raw, &note, sizeof(note));
		prec_buf_put(&raw, line->data + offset, note.head.size);
		prec_buf_zeros(&raw, (4 - raw.size) % 8);
		sample->raw = prec_buf_bytes(&raw);
		prec_sample_write(sample, PERF_RECORD_MISC_USER, out);
	}
	out->failed |= raw.failed;
	prec_buf_free(&raw);
}

int notes_describe(const struct counters *counters, struct synthesizer *synth, pid_t pid,
		   struct prec_error *err)
{
	struct prec_buf line = { 0 };
	size_t i = 0;

	if (!counters->plan->options->argv)
		return 0;
	while (i < counters->count && !counters_event(counters, i)->takes_notes)
		i++;
	/* Of a cgroup's neighbours, rec describes the mappings, but this could be a secret. */
	if (i < counters->count && !counters_event(counters, i)->cgroup &&
	    pseudofs_read_all(&line, MAX_COMMAND_LINE_BYTES, AT_FDCWD, "/proc/%d/cmdline",
			      (int)pid)) {
		struct prec_sample sample = { .fields =
						      counters_event(counters, i)->attr.sample_type,
					      .identifier = counters->items[i].id,
					      .pid = pid,
					      .tid = pid,
					      .time = synth->time };

		write_pieces(&sample, &line, &synth->records);
	}
	prec_buf_free(&line);
	return synth->records.failed ? prec_fail_memory(err) : 0;
}

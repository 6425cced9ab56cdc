/* Opening the counters on tasks that come and go, and describing what is already there. */
#include <sys/param.h>
#include <unistd.h>

#include "libformat/cli/values.h"
#include "recorder/capture/kernel.h"
#include "recorder/plan/sizes.h"
#include "recorder/session/session.h"
#include "recorder/system/clock.h"
#include "recorder/system/perf_clock.h"
#include "recorder/target/synthesize.h"

enum {
	/*
	 * Each listing finds the threads that were born while the last one's were being opened.
	 * Only a chain of that many births, each within those few microseconds, could escape.
	 */
	MAX_LISTINGS = 8,
	REPEATS = 2,
};

static int add_late_thread(struct rec_session *s, pid_t tid, struct prec_error *err)
{
	int gone = counters_add_thread(&s->counters, tid, err);

	if (gone)
		return gone < 0 ? -1 : 0;
	s->filter.has_late_threads = true;
	return rings_connect(&s->rings, err) ? -1 : counters_start(&s->counters, err);
}

static int add_late_threads(struct rec_session *s, struct prec_error *err)
{
	struct pid_set new_threads = { 0 };
	int result = 0;

	for (int listing = 1; !result && listing < MAX_LISTINGS; listing++) {
		new_threads.count = 0;
		result = targets_refresh(&s->targets, &new_threads, err);
		for (size_t i = 0; !result && i < new_threads.count; i++)
			result = add_late_thread(s, new_threads.items[i], err);
		if (new_threads.count)
			continue;
		if (!s->filter.has_late_threads)
			break;
		/* A thread being made as its creator's counters opened is not listed yet. */
		usleep(BIRTH_US);
	}
	pid_set_free(&new_threads);
	return result;
}

/* Whole CPUs also run tasks that rec cannot look up. */
static int warn_of_unseen_tasks(struct rec_session *s, struct prec_error *err)
{
	if (options_target_is_tasks(s->options) || s->options->stat)
		return 0;
	if (!proc_is_ours())
		return plan_notice(
			s->plan, err, PREC_KIND(hidden_mappings), "/proc",
			"/proc is missing or is another pid namespace's, so processes that are running already will have no names");
	if (proc_sees_every_task() || s->options->has_cgroups)
		return 0;
	return plan_notice(
		s->plan, err, PREC_KIND(pid_namespace), "",
		"rec is in a container, so the tasks outside it will show as pid 0 (swapper), with no names; run rec on the host to see them");
}

static int tell_of_descendants(struct rec_session *s, struct prec_error *err)
{
	const struct pid_set *taken = &s->targets.descendants, *forbidden = &s->targets.forbidden;

	if (taken->count && !s->options->separator)
		say("also watching %zu process%s that the target had started; --no-inherit leaves children out",
		    taken->count, taken->count == 1 ? "" : "es");
	if (!forbidden->count)
		return 0;
	return plan_notice(
		s->plan, err, PREC_KIND(not_permitted), "descendants",
		"left out %zu process%s that the target had started, and that only root may watch (%spid %d)",
		forbidden->count, forbidden->count == 1 ? "" : "es",
		forbidden->count == 1 ? "" : "the first is ", (int)forbidden->items[0]);
}

/*
 * The size of stack copies depends on that of the rings, which only open events can find out. Where
 * the plan has guessed wrong, they are opened again, as they are for a tracer's watermark. The
 * rings never grow, so that ends.
 */
static int open_with_rings(struct rec_session *s, const pid_t *tids, size_t tid_count,
			   struct prec_error *err)
{
	for (size_t at_most = 0;;) {
		size_t aux_bytes = s->plan->aux_bytes;

		s->rings = (struct rings){ .counters = &s->counters, .at_most = at_most };
		if (counters_open(&s->counters, s->plan, tids, tid_count, err))
			return -1;
		if (s->options->stat)
			return 0;
		if (rings_connect(&s->rings, err))
			return -1;
		at_most = s->rings.sample_bytes;
		if (!plan_fit_to_rings(s->plan, at_most) && s->plan->aux_bytes == aux_bytes)
			return 0;
		rings_deinit(&s->rings);
		counters_deinit(&s->counters);
	}
}

static int choose_clock(const struct rec_session *s, struct prec_error *err)
{
	if (s->options->stat || s->plan->events.items[0].attr.use_clockid)
		return 0;
	clock_init(PERF_CLOCK);
	return perf_clock_start(err);
}

static int tell_of_small_aux_rings(struct rec_session *s, size_t wanted, struct prec_error *err)
{
	if (s->plan->aux_bytes == wanted)
		return 0;
	return plan_notice(
		s->plan, err, PREC_KIND(small_rings), "AUX rings",
		"using AUX rings of %s in place of %s, for lack of lockable memory; if trace is lost, raise `ulimit -l` or kernel.perf_event_mlock_kb",
		size_text(s->plan->aux_bytes).text, size_text(wanted).text);
}

int session_attach(struct rec_session *s, struct prec_error *err)
{
	bool is_command = options_target_is_command(s->options);
	size_t aux_bytes = s->plan->aux_bytes;

	if (options_name_tasks(s->options) && proc_list_processes(&s->elders, err))
		return -1;
	pid_set_sort(&s->elders);
	/*
	 * The clock needs its memory before the rings take all. If it fails, the events tell better
	 * why; and only they show whether a kernel is too old for a choice of clock.
	 */
	choose_clock(s, err);
	if (open_with_rings(s, is_command ? &s->workload.pid : s->targets.threads.items,
			    is_command ? 1 : s->targets.threads.count, err) ||
	    choose_clock(s, err) || tell_of_small_aux_rings(s, aux_bytes, err) ||
	    notes_connect(&s->notes, &s->counters, 0, err))
		return -1;
	if (is_command)
		return counters_start(&s->counters, err);

	/* No sample is taken until what it could lie in has been described. */
	s->counters.paused = true;
	if (warn_of_unseen_tasks(s, err) || counters_start(&s->counters, err))
		return -1;

	/* A thread that was counted twice could not be told from the rest, as its samples can. */
	if (options_name_tasks(s->options) && !s->options->stat && add_late_threads(s, err))
		return -1;
	return tell_of_descendants(s, err);
}

/*
 * A thread that is being made just then keeps the old state, and hands it down for good. Once it
 * has been born, a second call reaches it.
 */
int session_set_enabled(struct rec_session *s, bool enabled, struct prec_error *err)
{
	int repeats = options_target_is_tasks(s->options) && !s->options->no_inherit ? REPEATS : 0;

	s->was_resumed |= enabled;
	for (; repeats; repeats--) {
		if (counters_set_paused(&s->counters, !enabled, err))
			return -1;
		usleep(BIRTH_US);
	}
	return counters_set_paused(&s->counters, !enabled, err);
}

static bool is_watched(const struct rec_session *s, pid_t pid)
{
	struct task_stat task = { .parent = pid };

	for (int i = 0; i < MAX_GENERATIONS && task.parent > 0; i++) {
		if (options_target_is_command(s->options)
			    ? task.parent == s->workload.pid
			    : pid_set_has(&s->targets.processes, task.parent))
			return true;
		if (pid_set_has(&s->elders, task.parent) ||
		    !proc_read_stat(task.parent, false, &task))
			break;
	}
	return false;
}

/* At the start, only the targets themselves are watched; later their new descendants too. */
static int list_watched(const struct rec_session *s, bool at_start, struct pid_set *out,
			struct prec_error *err)
{
	const struct pid_set *named = &s->targets.processes;
	size_t kept = 0;

	/* Another pid namespace's numbers would give tasks the names of others. */
	if (!proc_is_ours())
		return 0;
	if (!options_target_is_tasks(s->options))
		return proc_list_processes(out, err);
	if (at_start) {
		for (size_t i = 0; i < named->count; i++)
			if (pid_set_add(out, named->items[i], err))
				return -1;
		return 0;
	}
	if (proc_list_processes(out, err))
		return -1;
	for (size_t i = 0; i < out->count; i++)
		if (is_watched(s, out->items[i]))
			out->items[kept++] = out->items[i];
	out->count = kept;
	return 0;
}

int session_list_threads(const struct rec_session *s, bool at_start, struct pid_set *out,
			 struct prec_error *err)
{
	const struct rec_options *options = s->options;
	bool keeps_to_named = options_name_tasks(options) &&
			      (options->no_inherit || (at_start && options->tids.count));
	struct pid_set processes = { 0 };
	int result = 0;

	if (options_target_is_command(options) && options->no_inherit)
		return pid_set_add(out, s->workload.pid, err);
	for (size_t i = 0; keeps_to_named && !result && i < s->targets.threads.count; i++)
		result = pid_set_add(out, s->targets.threads.items[i], err);
	if (!keeps_to_named)
		result = list_watched(s, at_start, &processes, err);
	for (size_t i = 0; !result && i < processes.count; i++)
		result = proc_list_threads(processes.items[i], out, err);
	pid_set_free(&processes);
	return result;
}

static int send_described(struct rec_session *s, struct synthesizer *synth, struct prec_error *err)
{
	struct prec_buf *records = &synth->records;

	if (records->failed)
		return prec_fail_memory(err);
	if (drain_send(&s->drain, CPU_ANY, records->data, records->size, err))
		return -1;
	records->size = 0;
	return 0;
}

static int describe_all(struct rec_session *s, struct synthesizer *synth,
			const struct pid_set *processes, struct prec_error *err)
{
	if ((kernel_is_sampled(&s->store.events) && kernel_add_mappings(synth, err)) ||
	    (s->options->all_cgroups && synthesize_cgroups(synth, err)) ||
	    send_described(s, synth, err))
		return -1;
	for (size_t i = 0; i < processes->count; i++) {
		if (synthesize_process(synth, processes->items[i], err) ||
		    notes_describe(&s->counters, synth, processes->items[i], err) ||
		    send_described(s, synth, err))
			return -1;
		if ((i + 1) % TASKS_A_ROUND == 0 && drain_round(&s->drain, err))
			return -1;
	}
	if (!synth->hidden || synth->time)
		return 0;
	return plan_notice(
		s->plan, err, PREC_KIND(hidden_mappings), "",
		"the mappings of %zu running processes may not be read, so their code will have no names; record as root",
		synth->hidden);
}

int session_describe(struct rec_session *s, uint64_t time, struct prec_error *err)
{
	struct pid_set processes = { 0 };
	struct synthesizer synth = {
		.attr = prec_events_trailer_attr(&s->store.events, -1),
		.time = time,
		.data_mappings = s->options->data,
		.only_threads = s->options->tids.count ? &s->targets.threads : NULL,
		.records.big_endian = PREC_HOST_BIG_ENDIAN,
	};

	s->drain.hold_watermark = true;
	int result = list_watched(s, !time, &processes, err);

	if (!result)
		result = describe_all(s, &synth, &processes, err);
	s->drain.hold_watermark = false;
	prec_buf_free(&synth.records);
	pid_set_free(&processes);
	return result;
}

int session_describe_arguments(struct rec_session *s, struct prec_error *err)
{
	struct synthesizer synth = { .records.big_endian = PREC_HOST_BIG_ENDIAN };
	struct pid_set processes = { 0 };
	bool failed = s->options->argv && list_watched(s, false, &processes, err);

	for (size_t i = 0; !failed && i < processes.count; i++) {
		synth.time = record_clock_ns();
		failed = notes_describe(&s->counters, &synth, processes.items[i], err) ||
			 send_described(s, &synth, err);
	}
	prec_buf_free(&synth.records);
	pid_set_free(&processes);
	return failed ? -1 : 0;
}

int session_mark_hole(struct rec_session *s, struct prec_error *err)
{
	struct prec_sideband begin = { .time = s->drain.hole_start };

	if (!begin.time)
		return 0;
	struct prec_sideband end = { .time = MAX(record_clock_ns(), begin.time) };

	s->drain.hole_start = 0;
	if (drain_synthesize(&s->drain, PREC_RECORD_GAP_BEGIN, &begin, NULL, err) ||
	    drain_synthesize(&s->drain, PREC_RECORD_GAP_END, &end, NULL, err) ||
	    session_describe(s, end.time + 1, err) || drain_hurry(&s->drain, err))
		return -1;
	return plan_notice(
		s->plan, err, PREC_KIND(lost_mappings), "",
		"records of processes and their mappings were lost, so the samples of that moment have no names; use larger rings (-m)");
}

/* The order in which a run starts and ends. */
#include "recorder/session/session.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libformat/cli/values.h"
#include "recorder/capture/host.h"
#include "recorder/ring/losses.h"
#include "recorder/ring/tracers.h"
#include "recorder/session/priority.h"
#include "recorder/system/clock.h"

/* How long the recording stays open for a command that was told to end: it may write a JIT map. */
#define GRACE (2 * SECOND)

/* Signals often come in pairs, and the second must not cost the end of the recording. */
#define PATIENCE SECOND

#define LEAST_BACKLOG_BYTES ((size_t)32 << 20)

int session_failure_status(const struct rec_options *options)
{
	return options->command ? EXIT_OWN_FAILURE : EXIT_FAILURE;
}

int session_tell_notices(struct rec_session *s, struct prec_error *err)
{
	while (s->notices_told < s->plan->notice_count) {
		const struct rec_notice *notice = &s->plan->notices[s->notices_told++];

		say("%s", notice->message);
		if (queue_send(&s->store.queue, STORE_NOTICE, 0, notice, sizeof(*notice), err))
			return -1;
	}
	return 0;
}

static int send_count(void *drain, const struct prec_sideband *count, struct prec_error *err)
{
	return drain_synthesize(drain, PREC_RECORD_COUNT, count, NULL, err);
}

static bool records_to_stdout(const struct rec_session *s)
{
	struct stat ours, standard;

	return fstat(s->store.files.output.fd, &ours) == 0 &&
	       fstat(STDOUT_FILENO, &standard) == 0 && ours.st_dev == standard.st_dev &&
	       ours.st_ino == standard.st_ino && !S_ISCHR(ours.st_mode);
}

int session_hold_command(struct rec_session *s, struct prec_error *err)
{
	return s->options->command
		       ? workload_hold(&s->workload, s->options->command, &s->signals.original_mask,
				       records_to_stdout(s), err)
		       : 0;
}

/* All that can be refused, while the command is still held and the previous output untouched. */
static int prepare(struct rec_session *s, char **argv, struct prec_error *err)
{
	const struct rec_options *options = s->options;

	/* Opening a FIFO can wait for ever, so signals still work until that is done. */
	if (control_init(&s->control, options, err) || targets_init(&s->targets, options, err) ||
	    store_init(&s->store, s->plan, err) || signal_fd_init(&s->signals, err) ||
	    session_hold_command(s, err) || host_note_facts(s->store.writer, s->plan, argv, err) ||
	    sleeper_reader_init(&s->sleepers, s->plan, err) ||
	    probes_define(&s->probes, s->plan, err) || notes_load(&s->notes, s->plan, err) ||
	    interpreters_init(&s->interpreters, s->plan, &s->counters, &s->store.queue, err) ||
	    session_attach(s, err))
		return -1;
	probes_unlock(&s->probes);
	size_t ring_bytes =
		rings_bytes(&s->rings, RING_SAMPLES) + rings_bytes(&s->rings, RING_OVERWRITTEN);
	size_t backlog = 2 * ring_bytes + s->rings.streams * s->plan->aux_bytes;

	if (store_start(&s->store, &s->counters, MAX(backlog, LEAST_BACKLOG_BYTES), err))
		return -1;
	const struct prec_events *events = &s->store.events;

	if (drain_init(&s->drain, &s->rings, &s->filter, &s->interpreters, &s->store, err) ||
	    filter_start(&s->filter, &s->counters, events, err) ||
	    (!options->stat && session_describe(s, 0, err)) ||
	    interpreters_catch_up(&s->interpreters, true, err) || session_tell_notices(s, err) ||
	    session_follow_cpus(s, err))
		return -1;
	if (s->filter.lookouts.kinds &&
	    drain_send_fact(&s->drain, PREC_FACT_LOOKOUTS, s->filter.lookouts.kinds, err))
		return -1;
	if (sleepers_are_wanted(s->plan))
		s->sleepers.attr = &events->items[events->count - 1].attr;
	/* Later runs would inherit the priority. */
	return options->repeats
		       ? drain_send_fact(&s->drain, PREC_FACT_REPEATS, options->repeats, err)
		       : priority_raise(options->realtime_priority, err);
}

static int start(struct rec_session *s, struct prec_error *err)
{
	const struct rec_options *options = s->options;
	uint64_t now = record_clock_ns();

	s->was_paused = options->delay_ms != 0;
	s->counts_children = !targets_may_miss_children(&s->targets);
	s->knows_cpu_time =
		targets_cpu_time(&s->targets, s->counts_children, &s->user_ns, &s->system_ns);
	if (stat_create(&s->counters, now, stderr, send_count, &s->drain, &s->stat, err) ||
	    (s->counters.paused && !options->delay_ms && session_set_enabled(s, true, err)) ||
	    (options->command && workload_release(&s->workload, err)) ||
	    queue_send(&s->store.queue, STORE_START, now, NULL, 0, err))
		return -1;
	queue_offer(&s->store.queue);
	return options->delay_ms || options_target_is_command(options)
		       ? 0
		       : session_find_sleepers(s, record_clock_ns(), err);
}

static bool sees_all_cpu_time(const struct rec_session *s)
{
	return !s->was_paused && !s->was_switched && !s->options->switch_output &&
	       !s->options->cpus && !s->options->no_inherit && !s->drain.history_limit &&
	       s->ending != CUT_SHORT;
}

/*
 * The kernel silently takes its counters from a process that gains privileges. They also miss the
 * freeing of its memory at exit, so only a large shortfall is told.
 */
static int check_counts(struct rec_session *s, const struct rusage *usage, struct prec_error *err)
{
	uint64_t used_ns = timeval_ns(usage->ru_utime) + timeval_ns(usage->ru_stime);
	uint64_t counted_ns = stat_longest_enabled_ns(s->stat);

	if (!sees_all_cpu_time(s) || !s->counters.count ||
	    used_ns < counted_ns + MAX(counted_ns, 50 * MILLISECOND))
		return 0;
	return plan_notice(
		s->plan, err, PREC_KIND(cut_counts), NULL,
		"the counts cover only %.3f s of the %.3f s of CPU time used; counting ends in a program that is setuid or has capabilities, unless rec runs as root",
		(double)counted_ns / 1e9, (double)used_ns / 1e9);
}

/* Only where one file holds the samples of all that time. */
static int send_cpu_time(struct rec_session *s, const struct rusage *usage, struct prec_error *err)
{
	uint64_t user_ns, system_ns;

	if (!sees_all_cpu_time(s))
		return 0;
	if (usage) {
		user_ns = timeval_ns(usage->ru_utime);
		system_ns = timeval_ns(usage->ru_stime);
	} else if (s->knows_cpu_time &&
		   targets_cpu_time(&s->targets, s->counts_children, &user_ns, &system_ns)) {
		user_ns -= MIN(user_ns, s->user_ns);
		system_ns -= MIN(system_ns, s->system_ns);
	} else {
		return 0;
	}
	return drain_send_fact(&s->drain, PREC_FACT_USER_NS, user_ns, err)
		       ? -1
		       : drain_send_fact(&s->drain, PREC_FACT_SYSTEM_NS, system_ns, err);
}

/* Send the last records, losses and counts. The events are off. */
static int send_remainder(struct rec_session *s, uint64_t time, struct prec_error *err)
{
	/* Beside other tasks, the command's times would be taken for theirs. */
	bool has_usage = s->ending == COMMAND_ENDED && !options_name_tasks(s->options);
	const struct rusage *usage = has_usage ? &s->workload.usage : NULL;
	bool takes_snapshot =
		s->options->snapshot && (s->options->snapshot_at_exit || !s->drain.has_snapshot);

	s->drain.is_last = true;
	if ((takes_snapshot && tracers_catch_up(&s->drain, err)) || drain_dump(&s->drain, err) ||
	    session_mark_hole(s, err) || interpreters_finish(&s->interpreters, err) ||
	    losses_send_unannounced(&s->drain, time, err) ||
	    send_cpu_time(s, options_target_is_command(s->options) ? usage : NULL, err))
		return -1;

	if (s->ending == COMMAND_ENDED && drain_send_fact(&s->drain, PREC_FACT_EXIT_STATUS,
							  workload_exit_code(&s->workload), err))
		return -1;

	/* A run's totals would mislead in a file that has a part of it, or beside whole runs. */
	bool is_partial = s->options->stat ? s->runs_done && s->ending != COMMAND_ENDED
					   : s->options->switch_output || s->drain.history_limit;

	if (!is_partial && stat_finish(s->stat, time, usage, err))
		return -1;
	stat_print_means(s->stat);
	if ((s->options->stat && usage && options_target_is_command(s->options) &&
	     check_counts(s, usage, err)) ||
	    session_tell_notices(s, err))
		return -1;
	return queue_send(&s->store.queue, STORE_FLUSH, 0, NULL, 0, err);
}

/* Wait for a signal, a change in the store's status, or @deadline. True if told to stop. */
static bool wait_a_while(struct rec_session *s, uint64_t deadline)
{
	struct pollfd fds[] = { { .fd = s->signals.fd, .events = POLLIN },
				{ .fd = s->store.status_fd, .events = POLLIN } };
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	bool from_terminal, told = false;
	eventfd_t changes;

	poll(fds, PREC_COUNT_OF(fds),
	     deadline == NEVER ? -1 : (int)((MAX(deadline, now) - now) / MILLISECOND + 1));
	eventfd_read(s->store.status_fd, &changes);
	for (int number; (number = signal_fd_next(&s->signals, &from_terminal));) {
		told |= signal_means_stop(number);
		if (signal_means_stop(number) && !from_terminal)
			workload_signal(&s->workload, number);
	}
	return told;
}

static void wait_for_command(struct rec_session *s, uint64_t deadline)
{
	while (workload_is_running(&s->workload) && clock_ns(CLOCK_MONOTONIC) < deadline)
		wait_a_while(s, deadline);
}

static void wait_for_store(struct rec_session *s)
{
	uint64_t patient_until = clock_ns(CLOCK_MONOTONIC) + PATIENCE;

	queue_close(&s->store.queue);
	while (!s->store.finished) {
		if (!wait_a_while(s, NEVER) || clock_ns(CLOCK_MONOTONIC) < patient_until ||
		    s->store.finished)
			continue;
		say_always("gave up waiting for the output; what was written can be converted");
		_exit(session_failure_status(s->options));
	}
	store_join(&s->store);
}

/* Record until there is a reason to stop, and finish the recording even after a failure. */
static int record(struct rec_session *s, struct prec_error *err)
{
	struct prec_error later;
	int result = session_loop(s, err) ? -1 : session_repeat(s, err);

	counters_stop(&s->counters);
	uint64_t time = record_clock_ns();

	if (result)
		s->ending = CUT_SHORT;
	bool whole = send_remainder(s, time, result ? &later : err) == 0 && !result;

	queue_offer(&s->store.queue);
	if (s->ending == ENOUGH)
		workload_signal(&s->workload, SIGTERM);
	if (s->ending == ENOUGH || s->ending == SIGNALLED)
		wait_for_command(s, clock_ns(CLOCK_MONOTONIC) + GRACE);

	/* Without its end, a recording that lacks something reads as truncated. */
	whole = whole && queue_send(&s->store.queue, STORE_END, time, NULL, 0, err) == 0;
	wait_for_store(s);
	if (s->store.failed)
		*err = s->store.error;
	return whole && !s->store.failed ? 0 : -1;
}

/* Say how it went, see the command out, and choose the exit status. */
static int conclude(struct rec_session *s, const struct prec_error *failure)
{
	bool stopped_early = failure || s->store.is_full;

	if (failure)
		say_error(failure);
	else if (stopped_early)
		say_always("reached the size limit of %s (--max-size)",
			   size_text(s->options->max_bytes).text);
	if (stopped_early)
		say("recording has stopped%s; what was written can be converted",
		    workload_is_running(&s->workload) ? ", and the command runs on" : "");
	if (!failure)
		session_summarize(s);
	bpf_object_close(&s->notes);
	interpreters_deinit(&s->interpreters);
	rings_deinit(&s->rings);
	counters_deinit(&s->counters);
	probes_remove(&s->probes);
	if (s->ending == SIGNALLED)
		workload_signal(&s->workload, SIGTERM);
	wait_for_command(s, NEVER);

	if (stopped_early)
		return session_failure_status(s->options);
	if (!s->options->command)
		return EXIT_SUCCESS;
	int status = workload_exit_code(&s->workload);

	return s->ending == ENOUGH && status == 128 + SIGTERM ? EXIT_SUCCESS : status;
}

static int fail_to_start(struct rec_session *s, const struct prec_error *err)
{
	say_error(err);
	if (s->workload.not_executed)
		return workload_exit_code(&s->workload);
	workload_cancel(&s->workload);
	wait_for_command(s, NEVER);
	return session_failure_status(s->options);
}

int session_run(struct event_plan *plan, char **argv)
{
	struct rec_session s = { .plan = plan, .options = plan->options, .signals.fd = -1 };
	struct prec_error err;
	int status;

	clock_init(plan->options->clockid);
	if (prepare(&s, argv, &err) || start(&s, &err))
		status = fail_to_start(&s, &err);
	else
		status = conclude(&s, record(&s, &err) ? &err : NULL);
	store_deinit(&s.store);
	stat_destroy(s.stat);
	sleeper_reader_deinit(&s.sleepers);
	prec_map_free(&s.cpus);
	drain_deinit(&s.drain);
	filter_deinit(&s.filter);
	bpf_object_close(&s.notes);
	interpreters_deinit(&s.interpreters);
	rings_deinit(&s.rings);
	counters_deinit(&s.counters);
	probes_remove(&s.probes);
	targets_deinit(&s.targets);
	pid_set_free(&s.elders);
	control_deinit(&s.control);
	if (s.signals.fd >= 0)
		close(s.signals.fd);
	return status;
}

/* The loop that waits for rings, signals, commands and timers. It never waits for the output. */
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "libformat/cli/message.h"
#include "recorder/ring/tracers.h"
#include "recorder/session/session.h"
#include "recorder/system/clock.h"
#include "recorder/system/perf_clock.h"

/* Short of a second, so that a kill costs no more than the last second. */
#define FLUSH_EVERY (750 * MILLISECOND)
#define IDLE_ROUND (250 * MILLISECOND)

/* The store's thread, once woken, can take the CPU from this one, so that is not done each round.
 */
#define OFFER_EVERY (100 * MILLISECOND)

/* While sideband or copies keep coming, or the queue is full, rounds go by the clock. */
#define BUSY_ROUND (10 * MILLISECOND)

/* An interpreter runs its first frames about this long after it is mapped. */
#define SCOUTING_ROUND (2 * MILLISECOND)

/*
 * Copies that end at an untouched page are whole again only after a round has seen them. So that
 * a short recording loses no greater share than a long one, rounds last this part of its age.
 */
#define ROUNDS_IN_AGE 50
#define YOUNG_ROUND (4 * MILLISECOND)

/* Counters without rings give no sign when their tasks have gone. */
#define WATCH_TARGETS_EVERY (50 * MILLISECOND)
#define WATCH_CPUS_EVERY (500 * MILLISECOND)

enum {
	POLL_SIGNALS,
	POLL_STORE,
	POLL_CONTROL,
	POLL_SCOUT, /* The rings of walks follow, and then the others. */
};

/* Times are on CLOCK_MONOTONIC, whatever the recording's clock is. */
struct loop {
	struct rec_session *session;
	struct pollfd *fds;
	size_t fd_capacity;
	uint64_t resume_at, stop_at, flush_at, switch_at, interval_at, samples_at, offer_at;
	uint64_t cpus_at, started_at, intervals;
	bool rings_follow_tasks;
	bool was_enabled; /* By a command. */
	bool switch_wanted, snapshot_wanted, owes_ack;
};

static uint64_t after(uint64_t start, uint64_t span)
{
	return span && span < NEVER - start ? start + span : NEVER;
}

/* Move a repeating timer on, past any turns that it has missed. */
static bool is_due(uint64_t *at, uint64_t period, uint64_t now)
{
	if (now < *at)
		return false;
	*at = period ? now + period - (now - *at) % period : NEVER;
	return true;
}

static int wait_for_work(struct loop *loop, struct prec_error *err)
{
	struct rec_session *s = loop->session;
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	bool busy = s->drain.saw_sideband || s->drain.is_behind;
	bool in_storm = joiner_sees_storm(s->drain.joiner, now);
	uint64_t span = busy || in_storm ? BUSY_ROUND : IDLE_ROUND;
	struct ring_mutes mutes = { busy, in_storm, s->drain.is_behind };
	size_t first_ring = POLL_SCOUT + 1 + s->interpreters.cpu_count;

	if (!prec_grow(loop->fds, loop->fd_capacity, first_ring + s->rings.count))
		return prec_fail_memory(err);
	if (s->drain.saw_sideband && s->interpreters.walker)
		span = SCOUTING_ROUND;
	if (options_name_tasks(s->options) && !loop->rings_follow_tasks)
		span = MIN(span, WATCH_TARGETS_EVERY);
	uint64_t timer = MIN(MIN(loop->resume_at, loop->stop_at),
			     MIN(loop->flush_at, MIN(loop->switch_at, loop->interval_at)));

	span = MIN(span, MAX(MIN(timer, loop->samples_at), now) - now);
	loop->fds[POLL_SIGNALS] = (struct pollfd){ .fd = s->signals.fd, .events = POLLIN };
	loop->fds[POLL_STORE] = (struct pollfd){ .fd = s->store.status_fd, .events = POLLIN };
	loop->fds[POLL_CONTROL] = (struct pollfd){ .fd = s->control.fd, .events = POLLIN };
	interpreters_prepare_poll(&s->interpreters, loop->fds + POLL_SCOUT);
	rings_prepare_poll(&s->rings, mutes, loop->fds + first_ring);
	if (ppoll(loop->fds, first_ring + s->rings.count,
		  &(struct timespec){ .tv_nsec = (long)span }, NULL) < 0)
		return errno == EINTR ? 0 : prec_fail_os(err, errno, "cannot wait for records");
	rings_note_poll(&s->rings, loop->fds + first_ring);
	return 0;
}

static void ask_for_switch(struct loop *loop)
{
	const struct rec_session *s = loop->session;

	if (s->options->switch_output || s->drain.history_limit)
		loop->switch_wanted = true;
	else if (s->options->snapshot)
		loop->snapshot_wanted = true;
	else
		say("there is no file to finish without --overwrite or --switch-output");
}

static void take_signals(struct loop *loop)
{
	struct rec_session *s = loop->session;
	bool from_terminal;

	for (int number; (number = signal_fd_next(&s->signals, &from_terminal));) {
		if (number == SIGUSR2) {
			ask_for_switch(loop);
		} else if (signal_means_stop(number)) {
			s->ending = SIGNALLED;
			if (!from_terminal)
				workload_signal(&s->workload, number);
		} else if (!s->ending && s->workload.pid && !workload_is_running(&s->workload)) {
			s->ending = COMMAND_ENDED;
		}
	}
}

static bool switch_event(struct rec_session *s, const char *name, bool enabled)
{
	bool found = false;

	for (size_t i = 0; i < s->plan->events.count; i++) {
		const struct event *event = &s->plan->events.items[i];

		if (event_is_helper(event) || event->tool || event->unsupported ||
		    strcmp(event->name, name) != 0)
			continue;
		counters_switch_event(&s->counters, i, enabled);
		found = true;
	}
	if (!found)
		say("--control: there is no event called %s", name);
	return found;
}

/* A reader must not pair a record from before a pause with one from after it. */
static int mark_pause(struct rec_session *s, bool resumes, uint64_t flags, struct prec_error *err)
{
	struct prec_sideband body = { .time = record_clock_ns(), .flags = flags };

	if (s->options->stat)
		return 0;
	return drain_synthesize(&s->drain, resumes ? PREC_RECORD_RESUME : PREC_RECORD_PAUSE, &body,
				NULL, err);
}

/* The marks lie outside the time that the events take to go off and to come on. */
static int switch_all(struct rec_session *s, bool enabled, struct prec_error *err)
{
	bool was_paused = s->counters.paused;

	if (!enabled)
		return mark_pause(s, false, 0, err) ? -1 : session_set_enabled(s, false, err);
	if (session_set_enabled(s, true, err) || mark_pause(s, true, 0, err))
		return -1;
	if (!was_paused)
		return 0;
	if (session_find_sleepers(s, record_clock_ns(), err))
		return -1;
	return session_describe_arguments(s, err);
}

static int set_enabled(struct rec_session *s, const char *event, bool enabled,
		       struct prec_error *err)
{
	s->was_paused = true;
	if (*event)
		return switch_event(s, event, enabled)
			       ? mark_pause(s, enabled, PREC_PAUSE_SOME, err)
			       : 0;
	say("events %s", enabled ? "enabled" : "disabled");
	return switch_all(s, enabled, err);
}

/* As in perf stat, the delay is no part of the time that was counted. */
static int end_delay(const struct loop *loop, struct prec_error *err)
{
	struct rec_session *s = loop->session;
	uint64_t time = record_clock_ns();

	if (switch_all(s, true, err))
		return -1;
	return !s->options->stat || loop->was_enabled ? 0 : session_count_from(s, time, err);
}

/* What follows the word at the start of @line, or NULL if it starts otherwise. */
static const char *operand_of(const char *line, const char *word)
{
	size_t length = strlen(word);

	if (strncmp(line, word, length) != 0 || (line[length] && line[length] != ' '))
		return NULL;
	return line + length + strspn(line + length, " ");
}

static int take_command(struct loop *loop, struct prec_error *err)
{
	struct rec_session *s = loop->session;
	const char *line = control_next(&s->control), *event;

	if (!line)
		return 0;
	loop->owes_ack = true;
	if ((event = operand_of(line, "enable"))) {
		loop->was_enabled = true;
		return set_enabled(s, event, true, err);
	}
	if ((event = operand_of(line, "disable")))
		return set_enabled(s, event, false, err);
	if (strcmp(line, "snapshot") == 0)
		ask_for_switch(loop);
	else if (strcmp(line, "stop") == 0)
		s->ending = ENOUGH;
	else if (strcmp(line, "ping") != 0)
		say("--control: '%s' is not one of enable, disable, snapshot, stop and ping", line);
	return 0;
}

static bool has_backlog(struct rec_session *s)
{
	return queue_percent_full(&s->store.queue) >= 100;
}

static int take_timers(struct loop *loop, uint64_t now, struct prec_error *err)
{
	struct rec_session *s = loop->session;
	const struct rec_options *options = s->options;

	if (is_due(&loop->resume_at, 0, now) && end_delay(loop, err))
		return -1;
	if (is_due(&loop->cpus_at, WATCH_CPUS_EVERY, now) && session_follow_cpus(s, err))
		return -1;
	if (is_due(&loop->switch_at, options->switch_output_ns, now))
		loop->switch_wanted = true;
	if (is_due(&loop->stop_at, 0, now))
		s->ending = ENOUGH;

	/* An interval that cannot be stored becomes part of the next. */
	if (s->ending || !is_due(&loop->interval_at, options->interval_ms * MILLISECOND, now) ||
	    has_backlog(s))
		return 0;
	if (++loop->intervals == options->interval_count)
		s->ending = ENOUGH;
	return stat_interval(s->stat, record_clock_ns(), err);
}

static uint64_t next_round(const struct loop *loop, uint64_t now)
{
	uint64_t span = MAX(YOUNG_ROUND, (now - loop->started_at) / ROUNDS_IN_AGE);

	return now + (loop->session->drain.pruner ? MIN(span, IDLE_ROUND) : IDLE_ROUND);
}

static int drain_rings(struct loop *loop, uint64_t now, struct prec_error *err)
{
	struct drain *drain = &loop->session->drain;

	if (now < MIN(loop->samples_at, loop->flush_at) && !loop->owes_ack &&
	    drain_samples_can_wait(drain))
		return drain_sideband(drain, err);
	loop->samples_at = next_round(loop, now);
	return drain_round(drain, err);
}

static int move_records(struct loop *loop, uint64_t now, struct prec_error *err)
{
	struct rec_session *s = loop->session;
	struct store_queue *queue = &s->store.queue;
	bool switching = loop->switch_wanted && !has_backlog(s);
	bool snaps = loop->snapshot_wanted && !has_backlog(s);

	if ((switching || snaps) && tracers_catch_up(&s->drain, err))
		return -1;
	if (now >= loop->flush_at)
		tracers_publish(&s->rings);
	uint64_t time = record_clock_ns();

	if ((switching ? drain_dump(&s->drain, err) : drain_rings(loop, now, err)) ||
	    session_mark_hole(s, err) || session_tell_notices(s, err))
		return -1;
	if (switching) {
		loop->switch_wanted = s->drain.has_snapshot = false;
		s->was_switched = s->drain.is_urgent = true;
		if (queue_send(queue, STORE_SWITCH, time, NULL, 0, err))
			return -1;
	}
	bool flushes = is_due(&loop->flush_at, FLUSH_EVERY, now) || snaps;

	loop->snapshot_wanted &= !snaps;
	if (flushes)
		perf_clock_adjust();
	if (flushes && !has_backlog(s) && queue_send(queue, STORE_FLUSH, 0, NULL, 0, err))
		return -1;
	s->drain.is_urgent |= is_due(&loop->offer_at, OFFER_EVERY, now) || flushes;
	if (s->drain.is_urgent)
		s->drain.is_urgent = !queue_offer(queue);
	return 0;
}

static bool targets_have_gone(const struct loop *loop)
{
	const struct rec_session *s = loop->session;

	if (!options_name_tasks(s->options))
		return false;
	return loop->rings_follow_tasks ? !rings_have_tasks(&s->rings)
					: !targets_are_alive(&s->targets);
}

static int take_turn(struct loop *loop, struct prec_error *err)
{
	struct rec_session *s = loop->session;

	if (wait_for_work(loop, err))
		return -1;
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (loop->fds[POLL_SCOUT].revents && interpreters_catch_up(&s->interpreters, false, err))
		return -1;
	if (loop->fds[POLL_SIGNALS].revents)
		take_signals(loop);
	if (!s->ending && (s->store.failed || s->store.is_full))
		s->ending = CUT_SHORT;
	if (!s->ending && targets_have_gone(loop))
		s->ending = ENOUGH;
	if ((!s->ending && loop->fds[POLL_CONTROL].revents && take_command(loop, err)) ||
	    (!s->ending && take_timers(loop, now, err)) ||
	    (!s->ending && move_records(loop, now, err)))
		return -1;
	if (loop->owes_ack)
		control_acknowledge(&s->control);
	loop->owes_ack = false;
	return 0;
}

int session_loop(struct rec_session *s, struct prec_error *err)
{
	const struct rec_options *options = s->options;
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	uint64_t delay = options->delay_ms > 0 ? (uint64_t)options->delay_ms * MILLISECOND : 0;
	struct loop loop = {
		.session = s,
		.cpus_at = now + WATCH_CPUS_EVERY,
		.resume_at = after(now, delay),
		.stop_at = after(now + delay, options->duration_ns),
		.flush_at = now + IDLE_ROUND,
		.started_at = now,
		.offer_at = now,
		.switch_at = after(now + delay, options->switch_output_ns),
		.interval_at = after(now + delay, options->interval_ms * MILLISECOND),
		/* Older descendants, which the rings follow too, do not keep the run going. */
		.rings_follow_tasks = rings_have_tasks(&s->rings) && !s->targets.descendants.count,
	};
	int result = 0;

	loop.samples_at = next_round(&loop, now);
	while (!result && !s->ending)
		result = take_turn(&loop, err);
	free(loop.fds);
	/* One that was asked for in the last turn is taken at the end. */
	s->drain.has_snapshot &= !loop.snapshot_wanted && !loop.switch_wanted;
	return result ? -1 : session_follow_cpus(s, err);
}

/* `rec --stat -r`: the runs of the command after the first, which all go into one recording. */
#include "libformat/cli/message.h"
#include "recorder/session/session.h"
#include "recorder/system/clock.h"

int session_count_from(struct rec_session *s, uint64_t time, struct prec_error *err)
{
	stat_start_at(s->stat, time);
	if (!s->runs_done)
		return drain_send_fact(&s->drain, PREC_FACT_START_NS, time, err);
	return drain_synthesize(&s->drain, PREC_RECORD_RESUME,
				&(struct prec_sideband){ .time = time }, NULL, err);
}

static int end_run(struct rec_session *s, struct prec_error *err)
{
	int status = workload_exit_code(&s->workload);

	if (stat_finish(s->stat, record_clock_ns(),
			options_name_tasks(s->options) ? NULL : &s->workload.usage, err))
		return -1;
	s->runs_done++;
	if (status && !s->options->separator)
		say("run %zu ended with status %d, and counts as any other", s->runs_done, status);
	return queue_send(&s->store.queue, STORE_FLUSH, 0, NULL, 0, err);
}

/* The last run's counters would go on counting whatever it has left behind. */
static int follow_new_command(struct rec_session *s, struct prec_error *err)
{
	size_t first = 0;

	while (first < s->counters.count && s->counters.items[first].tid < 0)
		first++;
	counters_drop_from(&s->counters, first);
	s->counters.has_started = false;
	return counters_add_thread(&s->counters, s->workload.pid, err) < 0
		       ? -1
		       : counters_start(&s->counters, err);
}

static int begin_run(struct rec_session *s, struct prec_error *err)
{
	const struct rec_options *options = s->options;

	if ((options->delay_ms && session_set_enabled(s, false, err)) ||
	    session_hold_command(s, err))
		return -1;
	if ((options_target_is_command(options) && follow_new_command(s, err)) ||
	    stat_start_again(s->stat, err) || session_count_from(s, record_clock_ns(), err)) {
		workload_cancel(&s->workload);
		return -1;
	}
	s->ending = STILL_RECORDING;
	return workload_release(&s->workload, err);
}

int session_repeat(struct rec_session *s, struct prec_error *err)
{
	while (s->ending == COMMAND_ENDED && s->runs_done + 1 < s->options->repeats)
		if (end_run(s, err) || begin_run(s, err) || session_loop(s, err))
			return -1;
	return 0;
}

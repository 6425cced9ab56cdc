/* The word on a recording that has no samples: the likeliest cause, and its remedy. */
#include <inttypes.h>

#include "recorder/session/session.h"

static const struct event *first_sampler(const struct event_list *list)
{
	for (const struct event *event = list->items; event < list->items + list->count; event++)
		if (!event->unsupported && !event->only_counts && !event->sideband_only &&
		    !event->takes_notes && !event_is_software(event, PERF_COUNT_SW_DUMMY))
			return event;
	return NULL;
}

/* Whether it comes whenever a thread runs. */
static bool measures_work(const struct event *event)
{
	return event_is_clock(event) ||
	       (event->attr.type == PERF_TYPE_HARDWARE &&
		(uint32_t)event->attr.config <= PERF_COUNT_HW_INSTRUCTIONS);
}

static void add_idleness(struct prec_buf *line, const struct rec_options *options,
			 const struct event *event)
{
	prec_buf_printf(line, "%s too little%s%s; %s",
			options_target_is_command(options) ? "the command ran"
							   : "the target was idle, or ran",
			event->attr.exclude_kernel ? " in user space"
			: event->attr.exclude_user ? " in the kernel"
						   : "",
			options->cpus ? " on the CPUs of -C" : "",
			event->attr.freq ? "raise -F" : "shorten the period (-c)");
	if (!options->off_cpu)
		prec_buf_text(line, ", or see where it waits with --off-cpu");
}

static void add_rarity(struct prec_buf *line, const struct rec_options *options,
		       const struct event *event)
{
	bool has_period = !event->attr.freq && event->attr.sample_period > 1;

	prec_buf_printf(line, "%s did not occur", event->name);
	if (has_period)
		prec_buf_printf(line, " %" PRIu64 " times", (uint64_t)event->attr.sample_period);
	prec_buf_printf(line, " in the target%s%s%s", options->cpus ? " on the CPUs of -C" : "",
			event->filter ? ", as far as its filter lets through" : "",
			has_period ? "; shorten the period (-c)" : "");
}

/* A command's children have gone by now, so it cannot be told whether it had any. */
static void add_unwatched(struct prec_buf *line, const struct rec_session *s)
{
	const struct rec_options *options = s->options;

	if (s->targets.forbidden.count)
		prec_buf_text(line, "; the work may be in the children that only root may watch");
	else if (!options->no_inherit || !options_target_is_tasks(options))
		return;
	else if (options->tids.count && !options->pids.count)
		prec_buf_text(line,
			      "; -t leaves out other threads and children, which -p takes in");
	else if (options_target_is_command(options) || targets_may_miss_children(&s->targets))
		prec_buf_printf(line, "; the work may be in children, which %s leaves out",
				options->per_thread ? "--per-thread" : "--no-inherit");
}

static void add_cause(struct prec_buf *line, const struct rec_session *s)
{
	const struct event *event = first_sampler(&s->plan->events);

	if (!event) {
		prec_buf_text(line, "none of the events takes any; name one that does with -e");
	} else if (s->store.totals.lost) {
		prec_buf_text(line, "all were lost; use larger rings (-m)");
	} else if (s->options->delay_ms && !s->was_resumed) {
		prec_buf_text(line, "the run ended before the events were turned on (-D)");
	} else {
		(measures_work(event) ? add_idleness : add_rarity)(line, s->options, event);
		if (s->was_paused)
			prec_buf_text(line, "; the events were off for a part of the run");
		add_unwatched(line, s);
	}
}

void session_explain_no_samples(const struct rec_session *s)
{
	struct prec_buf line = { 0 };

	add_cause(&line, s);
	if (prec_buf_cstr(&line))
		say("no samples: %s", (const char *)line.data);
	prec_buf_free(&line);
}

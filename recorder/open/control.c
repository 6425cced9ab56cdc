/* Turning counters on and off. A member runs whenever its leader does, unless it is itself off. */
#include <errno.h>
#include <sys/ioctl.h>

#include "recorder/open/opener.h"

static bool is_switchable(const struct counters *counters, size_t counter)
{
	size_t event = counters->items[counter].event;

	return counters_event(counters, counter)->leader == event &&
	       !counters->opener->states[event].stopped;
}

static int set_enabled(struct counter *counter, bool enabled)
{
	if (counter->is_dead)
		return 0;
	counter->is_on = enabled;
	/* A copier is never on without its counter, whose last sample would get a stray copy. */
	if (!enabled && counter->copier >= 0)
		ioctl(counter->copier, PERF_EVENT_IOC_DISABLE, 0);
	if (ioctl(counter->fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0))
		return -1;
	if (enabled && counter->copier >= 0)
		ioctl(counter->copier, PERF_EVENT_IOC_ENABLE, 0);
	return 0;
}

static int switch_leader(const struct counters *counters, size_t counter, bool enabled,
			 struct prec_error *err)
{
	if (!is_switchable(counters, counter) || !set_enabled(&counters->items[counter], enabled))
		return 0;
	return prec_fail_os(err, errno, "cannot %s %s", enabled ? "enable" : "disable",
			    counters_event(counters, counter)->name);
}

/* The sideband starts first, so that no sample comes before the records that explain it. */
static int start_some(struct counters *counters, bool sideband, struct prec_error *err)
{
	for (size_t i = 0; i < counters->count; i++) {
		const struct event *event = counters_event(counters, i);

		if (counters->items[i].started || event->sideband_only != sideband)
			continue;
		bool awaits_exec = event->attr.enable_on_exec && !counters->has_started;

		counters->items[i].started = true;
		counters->items[i].is_on = awaits_exec || !event->attr.disabled;
		if (!awaits_exec && (sideband || !counters->paused) &&
		    !counters->opener->states[counters->items[i].event].is_off &&
		    switch_leader(counters, i, true, err))
			return -1;
	}
	return 0;
}

int counters_start(struct counters *counters, struct prec_error *err)
{
	bool failed = start_some(counters, true, err) || start_some(counters, false, err);

	counters->has_started = true;
	return failed ? -1 : 0;
}

int counters_set_paused(struct counters *counters, bool paused, struct prec_error *err)
{
	counters->paused = paused;
	for (size_t i = 0; i < counters->opener->state_count; i++)
		counters->opener->states[i].is_off = false;
	for (size_t i = 0; i < counters->count; i++) {
		if (counters->items[i].started && !counters_event(counters, i)->sideband_only &&
		    switch_leader(counters, i, !paused, err))
			return -1;
	}
	return 0;
}

/* Notes go on to the last, or a call would get the file of an earlier one. */
void counters_stop(struct counters *counters)
{
	for (int of_notes = 0; of_notes < 2; of_notes++)
		for (size_t i = 0; i < counters->count; i++)
			if (counters_event(counters, i)->takes_notes == of_notes &&
			    is_switchable(counters, i))
				set_enabled(&counters->items[i], false);
}

void counters_switch_event(struct counters *counters, size_t event, bool enabled)
{
	counters->opener->states[event].is_off = !enabled;
	for (size_t i = 0; i < counters->count; i++) {
		if (counters->items[i].event == event)
			set_enabled(&counters->items[i], enabled);
	}
}

void counters_stop_event(struct counters *counters, size_t event)
{
	counters->opener->states[event].stopped = true;
	counters_switch_event(counters, event, false);
}

void counter_interrupt(const struct counter *counter)
{
	if (!counter->is_dead)
		ioctl(counter->fd, PERF_EVENT_IOC_DISABLE, 0);
}

void counter_restart(const struct counter *counter)
{
	if (counter->is_on && !counter->is_dead)
		ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
}

/* To set a period, even the same, the kernel stops and starts a tracer in one interrupt. */
void counters_publish_trace(const struct counters *counters, size_t counter)
{
	uint64_t period = counters_event(counters, counter)->attr.sample_period;

	if (!counters->items[counter].is_dead)
		ioctl(counters->items[counter].fd, PERF_EVENT_IOC_PERIOD, &period);
}

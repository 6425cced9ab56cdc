/* Turning counters on and off. Only leaders are touched: a member runs whenever its leader does. */
#include <errno.h>
#include <sys/ioctl.h>

#include "recorder/open/opener.h"

static const struct event *event_of(const struct counters *counters, const struct counter *counter)
{
	return &counters->plan->events.items[counter->event];
}

static bool is_switchable(const struct counters *counters, const struct counter *counter)
{
	return counter->fd >= 0 && event_of(counters, counter)->leader == counter->event &&
	       !counters->opener->states[counter->event].stopped;
}

static int set_enabled(const struct counters *counters, const struct counter *counter, bool enabled,
		       struct prec_error *err)
{
	if (ioctl(counter->fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) == 0)
		return 0;
	return prec_fail_os(err, errno, "cannot %s %s", enabled ? "enable" : "disable",
			    event_of(counters, counter)->name);
}

/* The sideband starts first, so that no sample comes before the records that explain it. */
static int start_some(struct counters *counters, bool sideband, struct prec_error *err)
{
	for (size_t i = 0; i < counters->count; i++) {
		struct counter *counter = &counters->items[i];
		const struct event *event = event_of(counters, counter);

		if (counter->started || event->sideband_only != sideband)
			continue;
		counter->started = true;
		if (is_switchable(counters, counter) && !event->attr.enable_on_exec &&
		    (sideband || !counters->paused) && set_enabled(counters, counter, true, err))
			return -1;
	}
	return 0;
}

int counters_start(struct counters *counters, struct prec_error *err)
{
	return start_some(counters, true, err) ? -1 : start_some(counters, false, err);
}

static int set_paused(struct counters *counters, bool paused, struct prec_error *err)
{
	counters->paused = paused;
	for (size_t i = 0; i < counters->count; i++) {
		const struct counter *counter = &counters->items[i];

		if (counter->started && is_switchable(counters, counter) &&
		    !event_of(counters, counter)->sideband_only &&
		    set_enabled(counters, counter, !paused, err))
			return -1;
	}
	return 0;
}

int counters_pause(struct counters *counters, struct prec_error *err)
{
	return set_paused(counters, true, err);
}

int counters_resume(struct counters *counters, struct prec_error *err)
{
	return set_paused(counters, false, err);
}

void counters_stop(struct counters *counters)
{
	for (size_t i = 0; i < counters->count; i++) {
		if (is_switchable(counters, &counters->items[i]))
			ioctl(counters->items[i].fd, PERF_EVENT_IOC_DISABLE, 0);
	}
}

void counters_stop_event(struct counters *counters, size_t event)
{
	counters->opener->states[event].stopped = true;
	for (size_t i = 0; i < counters->count; i++) {
		if (counters->items[i].event == event && counters->items[i].fd >= 0)
			ioctl(counters->items[i].fd, PERF_EVENT_IOC_DISABLE, 0);
	}
}

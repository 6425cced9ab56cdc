/* Whether the samples of the CPU's event stand for the CPU time that was used. */
#include "converter/commit/commit.h"

/* Coverage is judged only where at least this many samples were to be expected. */
#define FEWEST_EXPECTED_SAMPLES 50

static bool is_clock(const struct prec_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

static bool is_cycles(const struct prec_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE &&
	       (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES;
}

/* Nanoseconds of CPU time between an event's samples; 0 if it does not follow CPU time. */
static double sampling_interval(const struct prec_event *event)
{
	const struct prec_attr *attr = &event->attr;

	if (attr->freq && attr->sample_freq && (is_clock(attr) || is_cycles(attr)))
		return 1e9 / (double)attr->sample_freq;
	return is_clock(attr) && !attr->freq ? (double)attr->sample_period : 0;
}

/* A thread's first samples come faster than asked, so the counter's own pace is the better. */
double coverage_ns_per_period(const struct prec_event *event, const struct event_total *total)
{
	if (!is_cycles(&event->attr))
		return is_clock(&event->attr);
	if (total->counted)
		return (double)total->counted_ns / (double)total->counted;
	return total->period
		       ? sampling_interval(event) * (double)total->samples / (double)total->period
		       : 0;
}

/* Whether @event is @whole, or the same event on other CPUs or in another cgroup. */
static bool is_part_of(const struct prec_event *event, const struct prec_event *whole)
{
	return event->attr.type == whole->attr.type &&
	       (uint32_t)event->attr.config == (uint32_t)whole->attr.config &&
	       event->attr.exclude_user == whole->attr.exclude_user &&
	       event->attr.exclude_kernel == whole->attr.exclude_kernel;
}

/* The CPU time that @event should have covered, if the recorder measured it. */
static bool measured_time(const struct conversion *c, const struct prec_event *event, double *ret)
{
	uint64_t user_ns, system_ns;

	if (!prec_definitions_number(&c->recording->defs, PREC_FACT_USER_NS, &user_ns) ||
	    !prec_definitions_number(&c->recording->defs, PREC_FACT_SYSTEM_NS, &system_ns))
		return false;
	*ret = (event->attr.exclude_user ? 0 : (double)user_ns) +
	       (event->attr.exclude_kernel ? 0 : (double)system_ns);
	return true;
}

/* The lifetimes of threads that began and ended between two samples' time. */
static double short_lifetimes(const struct machine *machine, double interval_ns)
{
	double sum = 0;

	for (size_t i = 0; i < machine->thread_count; i++) {
		const struct task *thread = machine->threads[i];
		double lifetime = (double)(thread->end_ns - thread->start_ns);

		if (thread->start_ns && thread->end_ns && lifetime < interval_ns)
			sum += lifetime;
	}
	return sum;
}

/* Each new thread waits a whole period for its first sample, so brief ones are hardly seen. */
int coverage_write(struct conversion *c, const struct details *details, struct prec_error *err)
{
	const struct prec_events *events = &c->recording->defs.events;
	const struct prec_event *judged = NULL;
	double covered_ns = 0, used_ns;

	for (size_t i = 0; i < events->count - events->decoded; i++) {
		double interval_ns = sampling_interval(&events->items[i]);

		if (!judged && interval_ns > 0)
			judged = &events->items[i];
		if (judged && is_part_of(&events->items[i], judged))
			covered_ns += interval_ns * (double)c->events[i].samples;
	}
	if (!judged || c->recording->status != PREC_COMPLETE)
		return 0;
	bool is_measured = measured_time(c, judged, &used_ns);

	if (!is_measured)
		used_ns = short_lifetimes(&c->machine, sampling_interval(judged));

	/* Losses have a warning of their own, with the opposite remedy. */
	double lost_ns = details_lost_time(details, sampling_interval(judged));

	if (used_ns < FEWEST_EXPECTED_SAMPLES * sampling_interval(judged) ||
	    2 * (covered_ns + lost_ns) > used_ns)
		return 0;
	return conversion_problem(
		c, err, PROBLEM_WARNING, PREC_KIND(low_coverage), judged->name, c->samples,
		"the samples cover only %.3f s of the %.3f s %s; threads that end "
		"within one period are missed, so raise -F, or record the CPUs with -a",
		covered_ns / 1e9, used_ns / 1e9,
		is_measured ? "of CPU time used" : "that brief threads lived");
}

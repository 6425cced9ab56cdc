#include "recorder/plan/sizes.h"

#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "libformat/base/clock.h"
#include "recorder/options/sampling.h"
#include "recorder/plan/steps.h"
#include "recorder/system/pseudofs.h"

enum {
	/* For events that sample every occurrence, and so come in bursts. */
	BURST_BYTES = 2 << 20,
	/* A tenth of a second of 32 KiB stack copies at the default rate. */
	FIXED_COPY_BYTES = 4 << 20,
	COPY_RING_BYTES = 8 << 20,
	SIDEBAND_BYTES = 128 << 10,
	LEAST_SIDEBAND_BYTES = 32 << 10,
	/* Rings grow for copies up to this each, and this or a share of memory in all. */
	LARGEST_RING_BYTES = 32 << 20,
	ALL_RINGS_BYTES = 512 << 20,
	MEMORY_SHARE = 32,
	/* About what a sample takes beside its copy. */
	SAMPLE_BYTES = 512,
	/* Samples come unevenly while the kernel seeks the period for a frequency. */
	LEAST_RATE = 250,
	/* Beyond this, copying takes so much of each period that timers are missed. */
	HIGHEST_RATE = 25000,
	/* A ring with copies wakes rec when this part of it is taken. */
	WAKEUP_SHARE = 5,
	/* An AUX ring where memory allows, and where it does not; and its part that wakes rec. */
	AUX_BYTES = 4 << 20,
	LEAST_AUX_BYTES = 128 << 10,
	AUX_WAKEUP_SHARE = 4,
};

/* The most that one CPU does in a second. */
#define HARDWARE_HITS 4000000000ULL
#define SOFTWARE_HITS 2000000ULL

/* The first of these that the ring can hold for so long is chosen. */
static const struct copy_size {
	uint32_t bytes, milliseconds;
} copy_sizes[] = {
	{ 60 << 10, 120 },
	{ 32 << 10, 60 },
	{ AMPLE_STACK_BYTES, 15 },
	{ 4 << 10, 30 },
};

/* The most samples that an event takes in a second on one CPU. */
static uint64_t rate_of(const struct event *event)
{
	const struct prec_attr *attr = &event->attr;
	uint64_t limit = kernel_setting("perf_event_max_sample_rate", 100000);

	if (attr->freq)
		return MIN(attr->sample_freq, limit);
	if (!attr->sample_period)
		return 0;
	if (event_is_clock(event))
		return MIN(SECOND / attr->sample_period, limit);
	if (event_is_in_software(event))
		return SOFTWARE_HITS / attr->sample_period;
	return MIN(HARDWARE_HITS / attr->sample_period, limit);
}

/* That of all events whose copies are fitted, since they share the rings; 0 if there are none. */
static uint64_t fitted_rate(const struct event_plan *plan)
{
	uint64_t rate = 0;
	bool has_any = false;

	for (size_t i = 0; i < plan->events.count; i++) {
		if (plan->events.items[i].copies != COPIES_FITTED)
			continue;
		rate += rate_of(&plan->events.items[i]);
		has_any = true;
	}
	return has_any ? MAX(rate, LEAST_RATE) : 0;
}

static uint64_t room_for(const struct copy_size *copy, uint64_t rate)
{
	return (copy->bytes + SAMPLE_BYTES) * rate * copy->milliseconds / 1000;
}

long plan_fitted_copy(const struct event_plan *plan, size_t sample_bytes)
{
	uint64_t rate = fitted_rate(plan);

	for (size_t i = 0; rate && rate <= HIGHEST_RATE && i < PREC_COUNT_OF(copy_sizes); i++)
		if (room_for(&copy_sizes[i], rate) <= sample_bytes)
			return copy_sizes[i].bytes;
	return rate ? 0 : -1;
}

static size_t largest_ring(size_t places)
{
	size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * getpagesize();

	return MIN(LARGEST_RING_BYTES,
		   MIN(ALL_RINGS_BYTES, memory / MEMORY_SHARE) / MAX(places, 1));
}

static size_t bytes_without_copies(const struct event_plan *plan)
{
	for (size_t i = 0; i < plan->events.count; i++)
		if (event_samples_every_hit(&plan->events.items[i]))
			return BURST_BYTES;
	return MAX(USUAL_RING_BYTES, getpagesize());
}

static size_t copy_ring_bytes(const struct event_plan *plan, size_t places)
{
	size_t bytes = COPY_RING_BYTES;

	while (bytes > largest_ring(places))
		bytes /= 2;
	return plan->options->ring_pages ? plan->options->ring_pages * getpagesize() : bytes;
}

struct ring_sizes plan_ring_sizes(const struct event_plan *plan, size_t places)
{
	struct ring_sizes sizes = { .least = getpagesize(), .needed = bytes_without_copies(plan) };
	uint64_t rate = fitted_rate(plan);
	uint64_t ideal = rate <= HIGHEST_RATE ? room_for(copy_sizes, rate) : 0;

	for (size_t i = 0; i < plan->events.count; i++) {
		const struct event *event = &plan->events.items[i];

		if (event->copies != COPIES_FIXED)
			continue;
		sizes.needed = FIXED_COPY_BYTES;
		while (sizes.least <= event->attr.sample_stack_user)
			sizes.least *= 2;
	}
	sizes.wanted = sizes.needed;
	while (sizes.wanted < ideal && 2 * sizes.wanted <= largest_ring(places))
		sizes.wanted *= 2;
	if (plan->options->ring_pages)
		sizes.wanted = plan->options->ring_pages * getpagesize();
	if (event_list_has_copies(&plan->events, COPIES_APART))
		sizes.copies = copy_ring_bytes(plan, places);
	return sizes;
}

size_t plan_copies_due(struct ring_sizes sizes, size_t sample_bytes)
{
	return sample_bytes > sizes.needed ? MIN(sizes.copies, sample_bytes / 2) : 0;
}

/* The lookout for the kernel's code opens before a task's tracker, and so maps the ring for it. */
static bool is_busy(const struct prec_attr *tracker)
{
	return tracker->context_switch || tracker->text_poke || tracker->mmap_data;
}

size_t plan_sideband_bytes(const struct event_plan *plan, const struct prec_attr *tracker,
			   size_t sample_bytes)
{
	size_t least = SIDEBAND_BYTES;

	if (!plan->options->ring_pages) {
		sample_bytes = MIN(sample_bytes, bytes_without_copies(plan));
		least = MIN(least, MAX(sample_bytes, LEAST_SIDEBAND_BYTES));
	}
	return MAX(MAX(least, (size_t)getpagesize()), sample_bytes / (is_busy(tracker) ? 1 : 4));
}

/*
 * Half the usual ring is too little for copies on a busy machine. A ring that is smaller than the
 * sideband's would be is the last resort.
 */
bool plan_shares_rings(const struct event_plan *plan, size_t sample_bytes)
{
	return plan->options->ring_pages || sample_bytes < LEAST_SIDEBAND_BYTES ||
	       (sample_bytes == USUAL_RING_BYTES && bytes_without_copies(plan) == sample_bytes &&
		plan_fitted_copy(plan, sample_bytes) > 0);
}

/*
 * The sideband wakes rec at once, so that it can look at a process's files while the process lives.
 * 0 leaves it to the kernel, which waits until a ring is half full.
 */
static uint32_t watermark_of(const struct event *event, long copy, size_t sample_bytes)
{
	if (event->sideband_only)
		return !event->lookout && !is_busy(&event->attr);
	if (copy <= 0 || event->attr.write_backward)
		return 0;
	return MIN(sample_bytes, LARGEST_RING_BYTES) / WAKEUP_SHARE;
}

bool plan_fit_to_rings(struct event_plan *plan, size_t sample_bytes)
{
	long copy = plan_fitted_copy(plan, sample_bytes);
	bool changed = false;

	for (size_t i = 0; i < plan->events.count; i++) {
		struct event *event = &plan->events.items[i];
		struct prec_attr *attr = &event->attr;
		uint32_t watermark = watermark_of(event, copy, sample_bytes);

		if (event->copies == COPIES_FITTED && attr->sample_stack_user != copy) {
			event_ask_for_unwinding(event, copy ? unwinding_registers() : LINK_REGISTER,
						COPIES_FITTED, copy);
			changed = true;
		}
		if (plan->options->no_buffering && !event->sideband_only)
			continue;
		changed |= attr->wakeup_watermark != watermark;
		attr->watermark = watermark;
		attr->wakeup_watermark = watermark;
	}
	return changed;
}

/* For each CPU. Only mapping shows for sure, as the user's other processes share the allowance. */
static uint64_t likely_lockable(const struct event_plan *plan)
{
	struct rlimit limit;

	if (!geteuid() || getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY)
		return UINT64_MAX;
	return limit.rlim_cur / plan->online.count +
	       kernel_setting("perf_event_mlock_kb", 0) * 1024;
}

/*
 * A copy is joined to the sample before it, so the order in which the kernel serves two descriptors
 * must be known. It is not for a group or a return probe in the kernel. A breakpoint's copier takes
 * a debug register, which another breakpoint could need.
 */
static bool can_have_copier(const struct event_list *list, const struct event *event)
{
	for (const struct event *other = list->items; other < list->items + list->count; other++)
		if (other != event && other->attr.type == PERF_TYPE_BREAKPOINT &&
		    event->attr.type == PERF_TYPE_BREAKPOINT)
			return false;
	return event_list_group_size(list, event->leader) == 1 && !event->is_kernel_return_probe &&
	       !event->attr.write_backward;
}

static void set_copies_apart(struct event_list *list, uint32_t stack_bytes)
{
	for (struct event *event = list->items; event < list->items + list->count; event++) {
		if (event->copies != COPIES_FITTED || !event_samples_every_hit(event) ||
		    !event_is_in_software(event) || event_is_clock(event))
			continue;
		if (can_have_copier(list, event))
			event_ask_for_unwinding(event, ADDRESS_REGISTERS, COPIES_APART,
						stack_bytes);
		else
			event_ask_for_unwinding(event, LINK_REGISTER, COPIES_NONE, 0);
	}
}

void plan_fit_to_aux_rings(struct event_plan *plan, size_t aux_bytes)
{
	plan->aux_bytes = aux_bytes;
	for (size_t i = 0; !plan->options->snapshot && i < plan->events.count; i++)
		if (plan->events.items[i].is_tracer)
			plan->events.items[i].attr.aux_watermark = aux_bytes / AUX_WAKEUP_SHARE;
}

/* By default it leaves room for the usual ring of samples and for that of the sideband. */
static size_t choose_aux_bytes(const struct event_plan *plan)
{
	const struct rec_options *options = plan->options;
	size_t page = getpagesize(), bytes = options->snapshot_bytes ? 2 * page : AUX_BYTES;
	uint64_t others = 2 * (page + MAX(options->ring_pages * page, USUAL_RING_BYTES));

	if (options->aux_pages)
		return options->aux_pages * page;
	while (bytes < options->snapshot_bytes)
		bytes *= 2;
	while (!options->snapshot_bytes && bytes > LEAST_AUX_BYTES &&
	       (bytes + others > likely_lockable(plan) || bytes > largest_ring(plan->online.count)))
		bytes /= 2;
	return bytes;
}

void plan_choose_sizes(struct event_plan *plan)
{
	uint64_t lockable = plan->options->ring_pages ? UINT64_MAX : likely_lockable(plan);

	if (event_list_tracer(&plan->events))
		plan_fit_to_aux_rings(plan, choose_aux_bytes(plan));
	lockable -= MIN(lockable, plan->aux_bytes);
	bool has_room =
		MIN(lockable / 2, copy_ring_bytes(plan, plan->online.count)) >= FIXED_COPY_BYTES;

	set_copies_apart(&plan->events, has_room ? DEFAULT_STACK_BYTES : AMPLE_STACK_BYTES);
	struct ring_sizes sizes = plan_ring_sizes(plan, plan->online.count);
	size_t bytes = sizes.wanted;

	while (bytes > USUAL_RING_BYTES / 2 && !plan_shares_rings(plan, bytes) &&
	       bytes + SIDEBAND_BYTES + plan_copies_due(sizes, bytes) >= lockable)
		bytes /= 2;
	plan_fit_to_rings(plan, bytes);
}

#include "recorder/ring/rings.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "libformat/cli/values.h"
#include "recorder/plan/sizes.h"
#include "recorder/system/pseudofs.h"

#define LEAST_COPY_RING_BYTES (64 << 10)
#define LEAST_AUX_PAGES 4

static bool is_tracer(const struct rings *rings, size_t counter)
{
	return counters_event(rings->counters, counter)->is_tracer;
}

static uint64_t place_of(const struct rings *rings, size_t index, enum ring_use use)
{
	const struct counter *counter = &rings->counters->items[index];
	bool by_thread = counter->cpu.number < 0;
	uint32_t number = by_thread ? counter->tid : counter->cpu.number;

	return (uint64_t)number << 8 | (uint64_t)is_tracer(rings, index) << 5 |
	       (uint64_t)by_thread << 4 | use;
}

static enum ring_use use_of(const struct event *event)
{
	if (event->attr.write_backward)
		return RING_OVERWRITTEN;
	return event->sideband_only ? RING_SIDEBAND : RING_SAMPLES;
}

static int descriptor_for(const struct rings *rings, size_t counter, enum ring_use use)
{
	const struct counter *its = &rings->counters->items[counter];

	return use == RING_COPIES ? its->copier : its->fd;
}

/* 1 + the index of the ring of this use at a counter's place; 0 if there is none. */
static size_t find_ring(const struct rings *rings, size_t counter, enum ring_use use)
{
	const uint64_t *slot = prec_map_find(&rings->by_place, place_of(rings, counter, use));

	return slot ? *slot : 0;
}

/* Plan a ring of this use at a counter's place, unless there is one. */
static int add_ring(struct rings *rings, size_t index, enum ring_use use, struct prec_error *err)
{
	const struct counter *counter = &rings->counters->items[index];
	uint64_t *slot = prec_map_insert(&rings->by_place, place_of(rings, index, use));

	if (!slot || !prec_grow(rings->items, rings->capacity, rings->count + 1))
		return prec_fail_memory(err);
	if (!*slot) {
		rings->items[rings->count] = (struct shared_ring){
			.use = use, .cpu = counter->cpu, .owner = index, .polled = SIZE_MAX
		};
		if (is_tracer(rings, index))
			rings->items[rings->count].traced.stream = rings->streams++;
		*slot = ++rings->count;
	}
	return 0;
}

static int map_one(struct rings *rings, struct shared_ring *shared, size_t bytes)
{
	return ring_map(&shared->ring, descriptor_for(rings, shared->owner, shared->use), bytes,
			shared->use == RING_OVERWRITTEN);
}

static size_t sideband_bytes(const struct rings *rings, const struct shared_ring *shared)
{
	return plan_sideband_bytes(rings->counters->plan,
				   &counters_event(rings->counters, shared->owner)->attr,
				   rings->sample_bytes);
}

/* If no memory is left for a ring of its own, the sideband may go with the samples. */
static int map_sideband(struct rings *rings, struct shared_ring *shared)
{
	if (map_one(rings, shared, sideband_bytes(rings, shared)) == 0)
		return 0;
	size_t samples = find_ring(rings, shared->owner, RING_SAMPLES);

	if (!samples || !plan_shares_rings(rings->counters->plan, rings->sample_bytes))
		return -1;
	*prec_map_find(&rings->by_place, place_of(rings, shared->owner, RING_SIDEBAND)) = samples;
	return 0;
}

static bool holds_samples(const struct shared_ring *shared)
{
	return shared->use == RING_SAMPLES || shared->use == RING_OVERWRITTEN;
}

/* A tracer's records are small, whatever the samples need. */
static int map_samples(struct rings *rings, struct shared_ring *shared)
{
	const struct event_plan *plan = rings->counters->plan;
	size_t bytes = rings->sample_bytes;

	if (!is_tracer(rings, shared->owner))
		return map_one(rings, shared, bytes);
	if (map_one(rings, shared,
		    plan->options->ring_pages ? bytes : MIN(bytes, USUAL_RING_BYTES)))
		return -1;
	return aux_map(&shared->traced.aux, &shared->ring, plan->aux_bytes,
		       plan->options->snapshot);
}

static void unmap_one(struct shared_ring *shared)
{
	aux_unmap(&shared->traced.aux);
	ring_unmap(&shared->ring);
}

/* Map the rings from @first on, but for those of copies. Returns 0, or an errno. */
static int map_from(struct rings *rings, size_t first)
{
	for (size_t i = first; i < rings->count; i++)
		if (holds_samples(&rings->items[i]) && map_samples(rings, &rings->items[i]))
			return errno;
	for (size_t i = first; i < rings->count; i++)
		if (rings->items[i].use == RING_SIDEBAND && map_sideband(rings, &rings->items[i]))
			return errno;
	return 0;
}

/* Those from @first on get what is left, and are halved until all fit or none is worth having. */
static void map_copies(struct rings *rings, size_t first, size_t bytes)
{
	for (rings->copy_bytes = bytes; rings->copy_bytes >= LEAST_COPY_RING_BYTES;
	     rings->copy_bytes /= 2) {
		size_t i = first;

		while (i < rings->count && (rings->items[i].use != RING_COPIES ||
					    !map_one(rings, &rings->items[i], rings->copy_bytes)))
			i++;
		if (i == rings->count)
			return;
		while (i-- > first)
			if (rings->items[i].use == RING_COPIES)
				ring_unmap(&rings->items[i].ring);
	}
	rings->copy_bytes = 0;
}

/* Rings that follow threads can outnumber the CPUs, by which the allowance is reckoned. */
static size_t rings_for_each_cpu(const struct rings *rings)
{
	size_t cpus = MAX(rings->counters->plan->online.count, 1), places = 0;

	for (size_t i = 0; i < rings->count; i++)
		places += holds_samples(&rings->items[i]);
	return MAX((places + cpus - 1) / cpus, 1);
}

static int fail_to_map(const struct rings *rings, int cause, struct prec_error *err)
{
	size_t aux_bytes = rings->counters->plan->aux_bytes;
	struct rlimit limit = { 0 };

	prec_error_set(err, PREC_ERROR_SYSTEM, cause, "cannot map %srings of %s",
		       aux_bytes > rings->sample_bytes ? "AUX " : "",
		       size_text(MAX(aux_bytes, rings->sample_bytes)).text);
	if (cause != EPERM)
		return advise(err, "ask for smaller rings with -m");
	long allowed = kernel_setting("perf_event_mlock_kb", 0);
	size_t wanted = 2 * rings->sample_bytes + aux_bytes + USUAL_RING_BYTES / 2;

	/* The user's other rings may hold all that is allowed now. */
	getrlimit(RLIMIT_MEMLOCK, &limit);
	return advise(
		err,
		"all of a user's rings must fit in kernel.perf_event_mlock_kb (%ld KiB for each CPU) plus `ulimit -l` (%s): ask for less with -m, or run `sudo sysctl kernel.perf_event_mlock_kb=%zu`",
		allowed, size_text(limit.rlim_cur).text,
		(size_t)allowed + wanted * rings_for_each_cpu(rings) / 1024);
}

static void unmap_all(struct rings *rings)
{
	for (size_t i = 0; i < rings->count; i++) {
		const struct shared_ring *shared = &rings->items[i];

		unmap_one(&rings->items[i]);
		*prec_map_find(&rings->by_place, place_of(rings, shared->owner, shared->use)) =
			i + 1;
	}
}

static int tell_of_small_rings(const struct rings *rings, struct ring_sizes sizes,
			       struct prec_error *err)
{
	struct event_plan *plan = rings->counters->plan;
	long copy = plan_fitted_copy(plan, rings->sample_bytes);

	if (copy < MIN(AMPLE_STACK_BYTES, plan_fitted_copy(plan, sizes.wanted)))
		return plan_notice(
			plan, err, PREC_KIND(small_rings), "rings",
			"for lack of lockable memory, samples have %s of the stack, and follow frame pointers from there; lower the rate, or raise `ulimit -l` or kernel.perf_event_mlock_kb",
			copy ? size_text(copy).text : "no copy");

	/* The allowance that every user has holds the sideband's ring and half the usual one. */
	if (rings->sample_bytes >= MIN(sizes.needed, sizes.wanted) ||
	    (sizes.needed == USUAL_RING_BYTES && rings->sample_bytes == sizes.needed / 2))
		return 0;
	return plan_notice(
		plan, err, PREC_KIND(small_rings), "rings",
		"using rings of %s in place of %s, for lack of lockable memory; if samples are lost, raise `ulimit -l` or kernel.perf_event_mlock_kb",
		size_text(rings->sample_bytes).text, size_text(sizes.needed).text);
}

/* Halve the AUX rings or the others, whichever are larger and not of the user's choosing. */
static bool shrink(struct rings *rings, size_t least)
{
	struct event_plan *plan = rings->counters->plan;
	const struct rec_options *options = plan->options;
	bool samples_can = !options->ring_pages && rings->sample_bytes > least;
	bool aux_can = !options->aux_pages && !options->snapshot_bytes &&
		       plan->aux_bytes > (size_t)LEAST_AUX_PAGES * getpagesize();

	if (aux_can && (!samples_can || plan->aux_bytes > rings->sample_bytes))
		plan_fit_to_aux_rings(plan, plan->aux_bytes / 2);
	else if (samples_can)
		rings->sample_bytes /= 2;
	return aux_can || samples_can;
}

static int map_first_rings(struct rings *rings, struct prec_error *err)
{
	const struct event_plan *plan = rings->counters->plan;
	size_t places = 0;

	for (size_t i = 0; i < rings->count; i++)
		places += holds_samples(&rings->items[i]);
	struct ring_sizes sizes = plan_ring_sizes(plan, places);

	if (sizes.wanted < sizes.least) {
		prec_error_set(err, PREC_ERROR_ARGUMENT, 0,
			       "a ring of %s cannot hold one stack copy",
			       size_text(sizes.wanted).text);
		return advise(err, "leave -m out, or give it at least %zuK", sizes.least / 1024);
	}
	rings->sample_bytes = rings->at_most ? MIN(rings->at_most, sizes.wanted) : sizes.wanted;
	for (;;) {
		int cause = map_from(rings, 0);

		if (!cause) {
			map_copies(rings, 0, sizes.copies);
			if (plan->options->ring_pages ||
			    rings->copy_bytes >= plan_copies_due(sizes, rings->sample_bytes))
				return tell_of_small_rings(rings, sizes, err);
			rings->sample_bytes /= 2;
		} else if ((cause != EPERM && cause != ENOMEM) || !shrink(rings, sizes.least)) {
			return fail_to_map(rings, cause, err);
		}
		unmap_all(rings);
	}
}

/* Have a counter, or its copier, write to a ring that is mapped. */
static int redirect(struct rings *rings, size_t index, struct shared_ring *shared,
		    struct prec_error *err)
{
	const struct counter *counter = &rings->counters->items[index];

	if (shared->owner != index && ioctl(descriptor_for(rings, index, shared->use),
					    PERF_EVENT_IOC_SET_OUTPUT, shared->ring.fd))
		return prec_fail_os(err, errno, "cannot send the records of %s to a shared ring",
				    counters_event(rings->counters, index)->name);
	if (shared->polled == SIZE_MAX || (counter->tid >= 0 && !shared->follows_tasks))
		shared->polled = index;
	shared->follows_tasks |= counter->tid >= 0;
	return 0;
}

static int connect_counter(struct rings *rings, size_t index, struct prec_error *err)
{
	size_t ring = find_ring(rings, index, use_of(counters_event(rings->counters, index))) - 1;
	size_t copies = find_ring(rings, index, RING_COPIES);

	rings->of_counter[index] = ring;
	if (redirect(rings, index, &rings->items[ring], err))
		return -1;
	if (rings->counters->items[index].copier < 0 || !rings->items[copies - 1].ring.control)
		return 0;
	rings->items[ring].copies = copies;
	return redirect(rings, index, &rings->items[copies - 1], err);
}

static void drop_from(struct rings *rings, size_t first)
{
	while (rings->count > first) {
		struct shared_ring *shared = &rings->items[--rings->count];

		rings->streams -= is_tracer(rings, shared->owner);
		unmap_one(shared);
		prec_map_remove(&rings->by_place, place_of(rings, shared->owner, shared->use));
	}
}

int rings_connect(struct rings *rings, struct prec_error *err)
{
	const struct counters *counters = rings->counters;
	size_t first_new = rings->count;

	if (!prec_grow(rings->of_counter, rings->of_counter_capacity, counters->count))
		return prec_fail_memory(err);
	for (size_t i = rings->connected; i < counters->count; i++)
		if (add_ring(rings, i, use_of(counters_event(counters, i)), err) ||
		    (counters->items[i].copier >= 0 && add_ring(rings, i, RING_COPIES, err)))
			return -1;
	if (!rings->sample_bytes) {
		if (map_first_rings(rings, err))
			return -1;
	} else {
		int cause = map_from(rings, first_new);

		if (cause) {
			drop_from(rings, first_new);
			return fail_to_map(rings, cause, err);
		}
		map_copies(rings, first_new, rings->copy_bytes);
	}
	for (; rings->connected < counters->count; rings->connected++)
		if (connect_counter(rings, rings->connected, err))
			return -1;
	return 0;
}

void rings_deinit(struct rings *rings)
{
	for (size_t i = 0; i < rings->count; i++)
		unmap_one(&rings->items[i]);
	free(rings->items);
	free(rings->of_counter);
	prec_map_free(&rings->by_place);
	*rings = (struct rings){ 0 };
}

size_t rings_bytes(const struct rings *rings, enum ring_use use)
{
	size_t bytes = 0;

	for (size_t i = 0; i < rings->count; i++)
		if (rings->items[i].use == use)
			bytes += rings->items[i].ring.size;
	return bytes;
}

static bool is_muted(const struct rings *rings, const struct shared_ring *shared,
		     struct ring_mutes mutes)
{
	if (ring_has_tracer(shared))
		return mutes.tracers;
	if (shared->use == RING_COPIES)
		return mutes.copies;
	return mutes.sideband && shared->use == RING_SIDEBAND &&
	       counters_event(rings->counters, shared->owner)->attr.watermark;
}

void rings_prepare_poll(const struct rings *rings, struct ring_mutes mutes, struct pollfd *fds)
{
	for (size_t i = 0; i < rings->count; i++) {
		const struct shared_ring *shared = &rings->items[i];

		fds[i] = (struct pollfd){
			.fd = is_muted(rings, shared, mutes) || shared->polled == SIZE_MAX
				      ? -1
				      : descriptor_for(rings, shared->polled, shared->use),
			.events = shared->use == RING_OVERWRITTEN ? 0 : POLLIN,
		};
	}
}

static bool writes_to(const struct rings *rings, size_t counter, size_t ring)
{
	size_t own = rings->of_counter[counter];

	return own == ring || (rings->counters->items[counter].copier >= 0 &&
			       rings->items[own].copies == ring + 1);
}

static size_t next_to_poll(const struct rings *rings, size_t ring)
{
	for (size_t i = rings->items[ring].polled + 1; i < rings->connected; i++)
		if (writes_to(rings, i, ring) &&
		    (rings->counters->items[i].tid >= 0) == rings->items[ring].follows_tasks)
			return i;
	return SIZE_MAX;
}

void rings_note_poll(struct rings *rings, const struct pollfd *fds)
{
	for (size_t i = 0; i < rings->count; i++)
		if (fds[i].revents & (POLLHUP | POLLERR | POLLNVAL))
			rings->items[i].polled = next_to_poll(rings, i);
}

bool rings_have_tasks(const struct rings *rings)
{
	for (size_t i = 0; i < rings->count; i++)
		if (rings->items[i].use != RING_COPIES && rings->items[i].follows_tasks &&
		    rings->items[i].polled != SIZE_MAX)
			return true;
	return false;
}

#include "recorder/ring/losses.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "recorder/open/read.h"
#include "recorder/system/perf_event.h"

struct ring_losses {
	uint64_t total, most;
	size_t counter; /* The one that lost most. A LOST record can name only one. */
	uint64_t by_timers;
	size_t timer; /* One of the counters that lost those. */
};

static bool kernel_counts_losses(const struct rings *rings)
{
	return rings->counters->plan->events.items[0].attr.read_format & PREC_FORMAT_LOST;
}

/* An entry for each ring, for the caller to free; NULL after a failure. */
static struct ring_losses *read_losses(const struct rings *rings, struct prec_error *err)
{
	struct counter_reading *readings = calloc(rings->connected, sizeof(*readings));
	struct ring_losses *losses = readings ? calloc(rings->count, sizeof(*losses)) : NULL;

	if (losses ? counters_read(rings->counters, readings, err) : prec_fail_memory(err)) {
		free(readings);
		free(losses);
		return NULL;
	}
	for (size_t i = 0; i < rings->count; i++)
		losses[i].counter = rings->items[i].owner;
	for (size_t i = 0; i < rings->connected; i++) {
		if (!readings[i].lost)
			continue;
		struct ring_losses *ring = &losses[rings->of_counter[i]];

		ring->total += readings[i].lost;
		if (readings[i].lost > ring->most) {
			ring->most = readings[i].lost;
			ring->counter = i;
		}
		if (event_is_clock(counters_event(rings->counters, i))) {
			ring->by_timers += readings[i].lost;
			ring->timer = i;
		}
	}
	free(readings);
	return losses;
}

int losses_of_ring(const struct rings *rings, size_t ring, uint64_t *ret, struct prec_error *err)
{
	if (!kernel_counts_losses(rings))
		return 0;
	struct ring_losses *losses = read_losses(rings, err);

	if (!losses)
		return -1;
	*ret = losses[ring].total;
	free(losses);
	return 1;
}

/* Make the kernel write a record about this thread on @cpu. */
static bool rename_self_on(struct cpu cpu)
{
	cpu_set_t before, only;
	char name[16] = "";

	CPU_ZERO(&only);
	CPU_SET(cpu.number, &only);
	if (sched_getaffinity(0, sizeof(before), &before) ||
	    sched_setaffinity(0, sizeof(only), &only))
		return false;
	prctl(PR_GET_NAME, name);
	prctl(PR_SET_NAME, name);
	sched_setaffinity(0, sizeof(before), &before);
	return true;
}

/*
 * One more record in an emptied ring brings out the LOST record that is owed. False if that cannot
 * be arranged.
 */
static bool force_lost_record(const struct rings *rings, struct shared_ring *shared, uint64_t *ret)
{
	const struct prec_attr *its = &counters_event(rings->counters, shared->owner)->attr;
	struct prec_attr attr = kernel_plain_attr();
	struct {
		struct perf_event_header header;
		uint64_t id, lost;
	} first = { 0 };

	attr.disabled = false;
	attr.comm = true;
	attr.use_clockid = its->use_clockid;
	attr.clockid = its->clockid;
	int fd = shared->cpu.number < 0 ? -1 : kernel_open(&attr, 0, shared->cpu, -1, 0);

	if (fd < 0)
		return false;
	bool written = ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, shared->ring.fd) == 0 &&
		       rename_self_on(shared->cpu);

	close(fd);
	if (written && ring_unread(&shared->ring) >= sizeof(first))
		ring_peek(&shared->ring, &first, sizeof(first));
	*ret = first.header.type == PERF_RECORD_LOST ? first.lost : 0;
	return written;
}

static int send_loss(struct drain *drain, uint32_t type, size_t index, uint64_t count,
		     uint64_t time, struct prec_error *err)
{
	const struct counter *counter = &drain->rings->counters->items[index];
	struct prec_sideband body = { .id = counter->id, .lost = count };
	struct prec_sample trailer = { .identifier = counter->id,
				       .id = counter->id,
				       .pid = -1,
				       .tid = -1,
				       .time = time,
				       .cpu = (uint32_t)counter->cpu.number };

	return count ? drain_synthesize(drain, type, &body, &trailer, err) : 0;
}

/*
 * Before Linux 6.0 a counter does not say what it lost. Some later kernels also count the periods
 * that a timer was too late for, which a larger ring would not bring back.
 */
static int send_for_ring(struct drain *drain, struct shared_ring *shared,
			 const struct ring_losses *losses, uint64_t time, struct prec_error *err)
{
	uint64_t unannounced = losses->total - MIN(losses->total, shared->announced_lost);
	bool is_counted = kernel_counts_losses(drain->rings);
	uint64_t owed = 0;

	if (shared->ring.was_crowded && (!is_counted || losses->by_timers) &&
	    !force_lost_record(drain->rings, shared, &owed)) {
		if (!is_counted)
			return plan_notice(
				drain->rings->counters->plan, err, PREC_KIND(losses_unknown), "",
				"a ring was nearly full at the end, and this kernel does not say whether it lost records; use larger rings (-m)");
		owed = unannounced;
	}
	unannounced = MAX(unannounced, owed);
	uint64_t missed = MIN(unannounced - owed, losses->by_timers);

	if (send_loss(drain, PERF_RECORD_LOST, losses->counter, unannounced - missed, time, err))
		return -1;
	return send_loss(drain, PERF_RECORD_LOST_SAMPLES, losses->timer, missed, time, err);
}

int losses_send_unannounced(struct drain *drain, uint64_t time, struct prec_error *err)
{
	struct rings *rings = drain->rings;

	if (!rings->count)
		return 0;
	struct ring_losses *losses = read_losses(rings, err);
	int result = losses ? 0 : -1;

	for (size_t i = 0; !result && i < rings->count; i++)
		if ((rings->items[i].use == RING_SIDEBAND || rings->items[i].use == RING_SAMPLES) &&
		    rings->items[i].ring.control)
			result = send_for_ring(drain, &rings->items[i], &losses[i], time, err);
	free(losses);
	return result;
}

/*
 * A PMU that traces nothing, for QEMU only: while its event runs, a timer writes a known stream
 * into the AUX ring. Word N of a ring's stream is 0xa5 << 56 | (CPU & 0xff) << 48 | N.
 *
 * Like real drivers, it publishes the head only when it stops or reaches the watermark, and is
 * turned off by the kernel when the ring is full. Its terms are:
 *
 *   bytes=N  written at each tick, in place of 1001
 *   wraps    the head of an overwritten ring stays within it, as Intel PT's does
 *   quiet    a full ring is not reported, so the kernel finds it when the tracer starts again
 *   ranges   it writes, in place of the stream, each address filter's action, start and size
 *
 * It also has the files that a recorder reads of intel_pt and arm_spe_0, whose name it can take.
 */
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/slab.h>

#define FILTERS 2
#define WRAPS BIT_ULL(60)
#define QUIET BIT_ULL(61)
#define RANGES BIT_ULL(62)

static char *name = "tracer";
module_param(name, charp, 0444);

static unsigned long tick_ns = 100000;
module_param(tick_ns, ulong, 0444);

/* What has been written to all rings, for a test to read and reset. */
static unsigned long written;
module_param(written, ulong, 0644);
static DEFINE_RAW_SPINLOCK(written_lock);

struct stream {
	void **pages;
	u64 size, position, tag;
	bool is_overwritten;
};

/* One for each CPU. It runs while its handle has an event. */
struct tracer {
	struct perf_output_handle handle;
	struct hrtimer timer;
	u64 unpublished;
	bool is_taken;
};

static DEFINE_PER_CPU(struct tracer, tracers);
static struct pmu pmu;

static bool begin(struct tracer *tracer, struct perf_event *event)
{
	tracer->unpublished = 0;
	event->hw.state = perf_aux_output_begin(&tracer->handle, event) ? 0 : PERF_HES_STOPPED;
	return !event->hw.state;
}

static void end(struct tracer *tracer)
{
	struct perf_output_handle *handle = &tracer->handle;
	struct stream *stream = perf_get_aux(handle);
	bool wraps = stream->is_overwritten && handle->event->attr.config & WRAPS;

	handle->event->hw.state = PERF_HES_STOPPED;
	if (stream->is_overwritten)
		handle->head = wraps ? stream->position & (stream->size - 1) : stream->position;
	perf_aux_output_end(handle, wraps ? stream->size : tracer->unpublished);
}

static bool is_full(const struct tracer *tracer, const struct stream *stream)
{
	return !stream->is_overwritten && tracer->unpublished == tracer->handle.size;
}

static void put_byte(struct tracer *tracer, struct stream *stream, u64 word)
{
	u64 at = stream->position++ & (stream->size - 1);

	((u8 *)stream->pages[at / PAGE_SIZE])[at % PAGE_SIZE] = word >> at % 8 * 8;
	tracer->unpublished++;
}

static void put_stream(struct tracer *tracer, struct stream *stream, u64 config)
{
	unsigned int count = (u16)(config >> 36) ?: 1001;

	while (count-- && !is_full(tracer, stream))
		put_byte(tracer, stream, stream->tag | stream->position / 8);
}

static void put_ranges(struct tracer *tracer, struct stream *stream, struct perf_event *event)
{
	const struct perf_addr_filter_range *range = event->addr_filter_ranges;
	struct perf_addr_filter *filter;

	list_for_each_entry(filter, &perf_event_addr_filters(event)->list, entry) {
		u64 words[] = { filter->action, range->start, range->size };
		unsigned int i;

		for (i = 0; i < sizeof(words) && !is_full(tracer, stream); i++)
			put_byte(tracer, stream, words[i / 8]);
		range++;
	}
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	struct tracer *tracer = container_of(timer, struct tracer, timer);
	struct perf_output_handle *handle = &tracer->handle;
	struct stream *stream = perf_get_aux(handle);
	struct perf_event *event = handle->event;
	u64 before = stream->position;

	if (event->attr.config & RANGES)
		put_ranges(tracer, stream, event);
	else
		put_stream(tracer, stream, event->attr.config);
	raw_spin_lock(&written_lock);
	written += stream->position - before;
	raw_spin_unlock(&written_lock);

	if (is_full(tracer, stream) && !(event->attr.config & QUIET)) {
		perf_aux_output_flag(handle, PERF_AUX_FLAG_TRUNCATED);
		end(tracer);
		return HRTIMER_NORESTART;
	}
	if (is_full(tracer, stream) ||
	    (!stream->is_overwritten && stream->position >= handle->wakeup)) {
		end(tracer);
		if (!begin(tracer, event))
			return HRTIMER_NORESTART;
	}
	hrtimer_forward_now(timer, tick_ns);
	return HRTIMER_RESTART;
}

static void start(struct perf_event *event, int flags)
{
	struct tracer *tracer = this_cpu_ptr(&tracers);

	if (!begin(tracer, event))
		return;
	event->attach_state |= PERF_ATTACH_ITRACE;
	hrtimer_start(&tracer->timer, tick_ns, HRTIMER_MODE_REL_PINNED_HARD);
}

static void stop(struct perf_event *event, int flags)
{
	struct tracer *tracer = this_cpu_ptr(&tracers);

	if (event->hw.state)
		return;
	hrtimer_cancel(&tracer->timer);
	end(tracer);
}

static int add(struct perf_event *event, int flags)
{
	struct tracer *tracer = this_cpu_ptr(&tracers);

	if (tracer->is_taken)
		return -EBUSY;
	start(event, flags);
	tracer->is_taken = !event->hw.state;
	return tracer->is_taken ? 0 : -EINVAL;
}

static void del(struct perf_event *event, int flags)
{
	stop(event, flags);
	this_cpu_ptr(&tracers)->is_taken = false;
}

static int event_init(struct perf_event *event)
{
	return event->attr.type == pmu.type ? 0 : -ENOENT;
}

static void do_nothing(struct perf_event *event)
{
}

static void *setup_aux(struct perf_event *event, void **pages, int count, bool is_overwritten)
{
	struct stream stream = { .pages = pages,
				 .size = count * PAGE_SIZE,
				 .tag = (0xa500ULL | (u8)event->cpu) << 48,
				 .is_overwritten = is_overwritten };

	return kmemdup(&stream, sizeof(stream), GFP_KERNEL);
}

static void free_aux(void *stream)
{
	kfree(stream);
}

/* As Intel PT, it has no filter that starts the trace. */
static int validate_filters(struct list_head *filters)
{
	struct perf_addr_filter *filter;

	list_for_each_entry(filter, filters, entry)
		if (filter->action == PERF_ADDR_FILTER_ACTION_START)
			return -EOPNOTSUPP;
	return 0;
}

static ssize_t show_text(struct device *device, struct device_attribute *attribute, char *page)
{
	return sysfs_emit(page, "%s\n",
			  (char *)container_of(attribute, struct dev_ext_attribute, attr)->var);
}

#define FILE(name, text) \
	(&(struct dev_ext_attribute){ __ATTR(name, 0444, show_text, NULL), text }.attr.attr)
#define FOLDER(folder, ...)                         \
	(&(struct attribute_group){ .name = folder, \
				    .attrs = (struct attribute *[]){ __VA_ARGS__, NULL } })
#define OWN_TERMS                                                                        \
	FILE(bytes, "config:36-51"), FILE(wraps, "config:60"), FILE(quiet, "config:61"), \
		FILE(ranges, "config:62")

static const struct attribute_group *plain_files[] = { FOLDER("format", OWN_TERMS), NULL };

static const struct attribute_group *pt_files[] = {
	FOLDER("format", OWN_TERMS, FILE(pt, "config:0"), FILE(cyc, "config:1"),
	       FILE(mtc, "config:9"), FILE(tsc, "config:10"), FILE(noretcomp, "config:11"),
	       FILE(branch, "config:13"), FILE(mtc_period, "config:14-17"),
	       FILE(cyc_thresh, "config:19-22"), FILE(psb_period, "config:24-27")),
	FOLDER("caps", FILE(mtc, "1"), FILE(mtc_periods, "249"), FILE(psb_cyc, "1"),
	       FILE(psb_periods, "3f"), FILE(cycle_thresholds, "3fff"),
	       FILE(topa_multiple_entries, "1")),
	FOLDER(NULL, FILE(max_nonturbo_ratio, "24"), FILE(tsc_art_ratio, "200:2")),
	NULL,
};

static const struct attribute_group *spe_files[] = {
	FOLDER("format", OWN_TERMS, FILE(ts_enable, "config:0"), FILE(pa_enable, "config:1"),
	       FILE(jitter, "config:16"), FILE(branch_filter, "config:32"),
	       FILE(load_filter, "config:33"), FILE(store_filter, "config:34"),
	       FILE(event_filter, "config1:0-63"), FILE(min_latency, "config2:0-11")),
	FOLDER("caps", FILE(min_interval, "1024")),
	FOLDER(NULL, FILE(cpumask, "0")),
	NULL,
};

static struct pmu pmu = {
	.module = THIS_MODULE,
	.capabilities = PERF_PMU_CAP_EXCLUSIVE | PERF_PMU_CAP_ITRACE,
	.task_ctx_nr = perf_sw_context,
	.nr_addr_filters = FILTERS,
	.event_init = event_init,
	.add = add,
	.del = del,
	.start = start,
	.stop = stop,
	.read = do_nothing,
	.setup_aux = setup_aux,
	.free_aux = free_aux,
	.addr_filters_validate = validate_filters,
	.addr_filters_sync = do_nothing,
};

static int __init load(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct hrtimer *timer = &per_cpu(tracers, cpu).timer;

		hrtimer_init(timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
		timer->function = tick;
	}
	pmu.attr_groups = !strcmp(name, "intel_pt")    ? pt_files
			  : !strcmp(name, "arm_spe_0") ? spe_files
						       : plain_files;
	return perf_pmu_register(&pmu, name, -1);
}

static void __exit unload(void)
{
	perf_pmu_unregister(&pmu);
}

module_init(load);
module_exit(unload);
MODULE_DESCRIPTION("A PMU that writes a known stream into its AUX ring");
MODULE_LICENSE("Dual MIT/GPL");

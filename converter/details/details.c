/* Hands each record to the files whose tables it feeds. */
#include "converter/details/details.h"

#include <stdlib.h>

#include "converter/details/counters/counts.h"
#include "converter/details/counters/sample_counts.h"
#include "converter/details/fields/sample_fields.h"
#include "converter/details/pairs/holes.h"
#include "converter/details/pairs/off_cpu.h"
#include "converter/details/pairs/syscalls.h"
#include "converter/details/pairs/wakeups.h"
#include "converter/details/sideband/losses.h"
#include "converter/details/sideband/sideband.h"

#define DETAIL_FIELDS                                                                         \
	(PERF_SAMPLE_RAW | PERF_SAMPLE_READ | PERF_SAMPLE_AUX | MEMORY_FIELDS | RARE_FIELDS | \
	 REGISTER_FIELDS)

struct details {
	struct detail_context ctx;
	bool *samples_switches; /* One for each event. */
	bool reads_counters;

	struct holes holes;
	struct tracepoints tracepoints;
	struct off_cpu off_cpu;
	struct wakeups wakeups;
	struct syscalls syscalls;
	struct sample_counts sample_counts;
	struct counts counts;
	struct losses losses;
	struct sideband sideband;
};

static int begin(struct details *d, struct conversion *conversion, struct prec_error *err)
{
	struct detail_context *ctx = &d->ctx;

	if (detail_context_init(ctx, conversion, err))
		return -1;
	d->samples_switches = calloc(ctx->events->count + 1, sizeof(*d->samples_switches));
	if (!d->samples_switches)
		return prec_fail_memory(err);
	for (size_t i = 0; i < ctx->events->count; i++) {
		d->samples_switches[i] = off_cpu_samples_switches(&ctx->events->items[i]);
		d->reads_counters |= !!(ctx->events->items[i].attr.sample_type & PERF_SAMPLE_READ);
		d->holes.matter |= ctx->events->items[i].attr.context_switch;
	}
	if (tracepoints_begin(&d->tracepoints, ctx, err) || off_cpu_begin(&d->off_cpu, ctx, err) ||
	    wakeups_begin(&d->wakeups, ctx, &d->tracepoints, err) ||
	    syscalls_begin(&d->syscalls, ctx, &d->tracepoints, err) ||
	    counts_begin(&d->counts, ctx, err) || losses_begin(&d->losses, ctx, err))
		return -1;
	sample_counts_begin(&d->sample_counts, ctx);
	d->holes.matter |= d->wakeups.sees_switches || d->syscalls.has_pairs;
	return holes_begin(&d->holes, ctx, err);
}

int details_begin(struct conversion *conversion, struct details **ret, struct prec_error *err)
{
	struct details *d = calloc(1, sizeof(*d));

	if (!d)
		return prec_fail_memory(err);
	if (begin(d, conversion, err)) {
		details_destroy(d);
		return -1;
	}
	*ret = d;
	return 0;
}

static int take_payload(struct details *d, const struct prec_record *record,
			const struct sample_keys *keys, struct prec_error *err)
{
	if (tracepoints_sample(&d->tracepoints, &d->ctx, record, keys->id, err) ||
	    wakeups_sample(&d->wakeups, &d->ctx, record, keys, err))
		return -1;
	return syscalls_sample(&d->syscalls, &d->ctx, record, keys, err);
}

int details_sample(struct details *d, const struct prec_record *record,
		   const struct sample_keys *keys, struct prec_error *err)
{
	const struct prec_sample *sample = &record->sample;
	struct detail_context *ctx = &d->ctx;
	uint64_t has = sample->fields;

	if (d->holes.matter)
		holes_step(&d->holes, ctx, record);
	if (d->samples_switches[record->event] &&
	    off_cpu_sample(&d->off_cpu, ctx, record, keys, err))
		return -1;
	if (!(has & DETAIL_FIELDS))
		return 0;
	if ((has & PERF_SAMPLE_RAW) && take_payload(d, record, keys, err))
		return -1;
	if ((has & PERF_SAMPLE_READ) &&
	    sample_counts_sample(&d->sample_counts, ctx, record, keys->id, err))
		return -1;
	if ((has & PERF_SAMPLE_BRANCH_STACK) && branches_sample(ctx, sample, keys, err))
		return -1;
	if ((has & MEMORY_FIELDS) && memory_sample(ctx, sample, keys, err))
		return -1;
	if ((has & REGISTER_FIELDS) && registers_sample(ctx, record, keys->id, err))
		return -1;
	if ((has & RARE_FIELDS) && rare_fields_sample(ctx, sample, keys->id, err))
		return -1;
	if (has & PERF_SAMPLE_AUX)
		return detail_add_payload(ctx, keys->id, "aux", sample->aux, err);
	return 0;
}

/* The tid may be used again, by a thread that has nothing to do with this one. */
static int take_exit(struct details *d, int32_t tid, struct prec_error *err)
{
	off_cpu_exit(&d->off_cpu, tid);
	sample_counts_exit(&d->sample_counts, tid);
	if (wakeups_exit(&d->wakeups, &d->ctx, tid, err))
		return -1;
	return syscalls_exit(&d->syscalls, &d->ctx, tid, err);
}

static int take_pause(struct details *d, const struct prec_record *record, struct prec_error *err)
{
	holes_pause(&d->holes, &d->ctx, record);
	return d->holes.is_paused ? off_cpu_cut(&d->off_cpu, &d->ctx, record->time, err) : 0;
}

int details_record(struct details *d, const struct prec_record *record, struct prec_error *err)
{
	struct detail_context *ctx = &d->ctx;

	if (d->holes.matter)
		holes_step(&d->holes, ctx, record);
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
	case PREC_RECORD_CALLCHAIN_DEFERRED:
		return 0;
	case PREC_RECORD_GAP_BEGIN:
	case PREC_RECORD_GAP_END:
		ctx->holes++;
		return 0;
	case PREC_RECORD_PAUSE:
	case PREC_RECORD_RESUME:
		return take_pause(d, record, err);
	case PERF_RECORD_FORK:
		return d->reads_counters ? sample_counts_fork(&d->sample_counts, record, err) : 0;
	case PERF_RECORD_EXIT:
		return take_exit(d, record->sideband.tid, err);
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		if (!d->holes.is_paused && off_cpu_switch(&d->off_cpu, ctx, record, err))
			return -1;
		return wakeups_switch(&d->wakeups, ctx, record, err);
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		return losses_record(&d->losses, ctx, record, err);
	case PERF_RECORD_READ:
		return counts_thread_totals(&d->counts, ctx, record, err);
	case PREC_RECORD_COUNT:
		return counts_interval(&d->counts, ctx, record, err);
	default:
		return sideband_record(&d->sideband, ctx, record, err);
	}
}

double details_lost_time(const struct details *d, double interval_ns)
{
	return losses_time(&d->losses, &d->ctx, interval_ns);
}

int details_end(struct details *d, uint64_t end_ns, struct prec_error *err)
{
	struct detail_context *ctx = &d->ctx;

	if (losses_end(&d->losses, ctx, err) || tracepoints_end(&d->tracepoints, ctx, err) ||
	    off_cpu_end(&d->off_cpu, ctx, end_ns, err) || wakeups_end(&d->wakeups, ctx, err) ||
	    syscalls_end(&d->syscalls, ctx, err) || holes_end(&d->holes, ctx, err) ||
	    sample_counts_end(&d->sample_counts, ctx, err) || counts_end(&d->counts, ctx, err))
		return -1;
	return sideband_end(&d->sideband, ctx, err);
}

void details_destroy(struct details *d)
{
	if (!d)
		return;
	sideband_deinit(&d->sideband);
	losses_deinit(&d->losses);
	counts_deinit(&d->counts);
	sample_counts_deinit(&d->sample_counts);
	syscalls_deinit(&d->syscalls);
	wakeups_deinit(&d->wakeups);
	off_cpu_deinit(&d->off_cpu);
	tracepoints_deinit(&d->tracepoints);
	holes_deinit(&d->holes);
	free(d->samples_switches);
	detail_context_deinit(&d->ctx);
	free(d);
}

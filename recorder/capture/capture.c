#include "recorder/capture/capture.h"

#include <stdlib.h>

#include "libformat/base/clock.h"
#include "libformat/record/mapping.h"
#include "libformat/record/record.h"
#include "recorder/capture/binaries.h"
#include "recorder/capture/interpreted.h"
#include "recorder/capture/jit.h"
#include "recorder/capture/kernel.h"
#include "recorder/capture/vdso.h"

/* A record that waits in `changes` for the end of its round. */
struct change {
	uint64_t time;
	size_t offset;
};

struct target_capture {
	struct prec_writer *writer;
	const struct rec_options *options;
	const struct prec_events *events;
	bool has_branches, traces_kernel;

	/* Each ring is in order of time, but a process moves between them. */
	struct prec_buf changes;
	struct change *order;
	size_t change_count, order_capacity;

	struct kernel_names kernel;
	struct mapped_binaries binaries;
	struct vdso_images vdso;
	struct jit_files jit;
	struct interpreted_frames frames;
	atomic_bool follows_jit; /* As of the last round. */
};

int capture_create(struct prec_writer *writer, const struct rec_options *options,
		   struct target_capture **ret, struct prec_error *err)
{
	struct target_capture *c = calloc(1, sizeof(*c));

	if (!c)
		return prec_fail_memory(err);
	*ret = c;
	c->writer = c->kernel.writer = c->binaries.writer = c->vdso.writer = c->jit.writer = writer;
	c->options = options;
	c->events = &prec_writer_definitions(writer)->events;
	c->binaries.embed = options->embed;
	c->binaries.repeats = options->switch_output;
	for (size_t i = 0; i < c->events->count; i++) {
		c->has_branches |= c->events->items[i].attr.branch_sample_type != 0;
		c->traces_kernel |= c->events->items[i].flags & PREC_EVENT_TRACER &&
				    !c->events->items[i].attr.exclude_kernel;
		c->binaries.repeats |= c->events->items[i].attr.write_backward;
	}
	return kernel_is_sampled(c->events) ? kernel_note_build_ids(writer, err) : 0;
}

void capture_destroy(struct target_capture *c)
{
	if (!c)
		return;
	prec_buf_free(&c->changes);
	free(c->order);
	kernel_names_deinit(&c->kernel);
	binaries_deinit(&c->binaries);
	vdso_deinit(&c->vdso);
	jit_deinit(&c->jit);
	interpreted_deinit(&c->frames);
	free(c);
}

static int keep_change(struct target_capture *c, const uint8_t *record, size_t size,
		       struct prec_error *err)
{
	struct change change = { .offset = c->changes.size };

	prec_events_time(c->events, prec_events_owner(c->events, record), record, &change.time);
	prec_buf_put(&c->changes, record, size);
	if (c->changes.failed || !prec_grow(c->order, c->order_capacity, c->change_count + 1))
		return prec_fail_memory(err);
	c->order[c->change_count++] = change;
	return 0;
}

int capture_add_frame(struct target_capture *c, struct prec_bytes row, struct prec_error *err)
{
	return interpreted_add(&c->frames, row, err);
}

int capture_see(struct target_capture *c, struct prec_header header, const uint8_t *bytes,
		struct prec_error *err)
{
	bool in_kernel = (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	struct prec_record record;

	switch (header.type) {
	case PERF_RECORD_SAMPLE:
		if (!in_kernel && !c->has_branches && !c->frames.count)
			return 0;
		break;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
		return keep_change(c, bytes, header.size, err);
	default:
		return binaries_maps_user_code(header) ? keep_change(c, bytes, header.size, err)
						       : 0;
	}
	if (prec_record_parse(c->events, bytes, &record) != PREC_PARSED)
		return 0;
	interpreted_see(&c->frames, &record.sample);
	return kernel_names_see(&c->kernel, &record.sample, in_kernel, err);
}

void capture_see_trace(struct target_capture *c)
{
	c->kernel.wants_all |= c->traces_kernel;
}

bool capture_is_urgent(const struct target_capture *c, const struct prec_events *events,
		       const uint8_t *bytes)
{
	struct prec_record record;

	if (c->follows_jit)
		return true;
	if (!binaries_maps_user_code(prec_header_load(bytes, PREC_HOST_BIG_ENDIAN)) ||
	    prec_record_parse(events, bytes, &record) != PREC_PARSED)
		return false;
	if (strcmp(record.sideband.name, VDSO_PATH) == 0)
		return vdso_is_compat(&record.sideband);
	return !binaries_are_known(&c->binaries, &record.sideband);
}

static int take_mapping(struct target_capture *c, const struct prec_record *record,
			struct prec_error *err)
{
	const struct prec_sideband *mapping = &record->sideband;
	uint64_t time = record->sample.time;

	if (strcmp(mapping->name, VDSO_PATH) == 0)
		return vdso_see(&c->vdso, mapping, err);
	if (!c->options->no_jit && jit_see_mapping(&c->jit, mapping, time, err))
		return -1;
	return binaries_see(&c->binaries, mapping, time, err);
}

static int take_change(struct target_capture *c, const uint8_t *bytes, struct prec_error *err)
{
	struct prec_record record;
	const struct prec_sideband *body = &record.sideband;

	if (prec_record_parse(c->events, bytes, &record) != PREC_PARSED || body->pid <= 0)
		return 0;
	if (record.type == PERF_RECORD_COMM)
		return record.misc & PERF_RECORD_MISC_COMM_EXEC
			       ? jit_see_exec(&c->jit, body->pid, record.sample.time, err)
			       : 0;
	if (record.type != PERF_RECORD_FORK)
		return take_mapping(c, &record, err);
	if (body->pid == body->ppid || record.misc & PERF_RECORD_MISC_FORK_EXEC)
		return 0;
	return jit_see_fork(&c->jit, body->ppid, body->pid, record.sample.time, err);
}

static int by_time(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return a->offset < b->offset ? -1 : 1;
}

int capture_end_round(struct target_capture *c, struct prec_error *err)
{
	if (c->change_count)
		qsort(c->order, c->change_count, sizeof(*c->order), by_time);
	for (size_t i = 0; i < c->change_count; i++)
		if (take_change(c, c->changes.data + c->order[i].offset, err))
			return -1;
	c->change_count = c->changes.size = 0;
	c->follows_jit = c->jit.running.count;
	return jit_look(&c->jit, false, err);
}

uint64_t capture_patience(const struct target_capture *c)
{
	return c->jit.has_maps ? JIT_WATCH_EVERY : 0;
}

int capture_watch(struct target_capture *c, struct prec_error *err)
{
	return jit_watch(&c->jit, err);
}

void capture_advance(struct target_capture *c, uint64_t watermark)
{
	jit_advance(&c->jit, watermark);
}

void capture_begin_file(struct target_capture *c)
{
	kernel_names_begin_file(&c->kernel);
	binaries_begin_file(&c->binaries);
	vdso_begin_file(&c->vdso);
	jit_begin_file(&c->jit);
	interpreted_begin_file(&c->frames);
}

int capture_flush(struct target_capture *c, struct prec_error *err)
{
	if (vdso_flush(&c->vdso, err) || kernel_names_flush(&c->kernel, err) ||
	    jit_flush(&c->jit, err) || interpreted_flush(&c->frames, c->writer, err))
		return -1;

	/* However busy the store is, embedding makes some headway. */
	return capture_is_embedding(c) ? capture_embed_piece(c, err) : 0;
}

bool capture_is_embedding(const struct target_capture *c)
{
	return binaries_have_pieces(&c->binaries);
}

int capture_embed_piece(struct target_capture *c, struct prec_error *err)
{
	return binaries_embed_piece(&c->binaries, err);
}

int capture_end_file(struct target_capture *c, bool briefly, struct prec_error *err)
{
	if (capture_end_round(c, err) || capture_flush(c, err))
		return -1;
	while (!briefly && capture_is_embedding(c))
		if (capture_embed_piece(c, err))
			return -1;
	jit_end_file(&c->jit);
	return binaries_report_missing(&c->binaries, err);
}

#include "recorder/snapshot/snapshot.h"

#include <stdlib.h>

#include "libformat/record/record.h"
#include "recorder/snapshot/binaries.h"
#include "recorder/snapshot/jit.h"
#include "recorder/snapshot/kernel.h"
#include "recorder/snapshot/vdso.h"

/* A record that waits in `changes` for the end of its round. */
struct change {
	uint64_t time;
	size_t offset;
};

struct snapshot {
	struct prec_writer *writer;
	const struct rec_options *options;
	const struct prec_events *events;
	bool has_branches;

	/* Each ring is in order of time, but a process moves between them. */
	struct prec_buf changes;
	struct change *order;
	size_t change_count, order_capacity;

	struct kernel_names kernel;
	struct mapped_binaries binaries;
	struct vdso_images vdso;
	struct jit_files jit;
	atomic_bool follows_jit; /* As of the last round. */
};

int snapshot_create(struct prec_writer *writer, const struct rec_options *options,
		    struct snapshot **ret, struct prec_error *err)
{
	struct snapshot *s = calloc(1, sizeof(*s));

	if (!s)
		return prec_fail_memory(err);
	*ret = s;
	s->writer = s->kernel.writer = s->binaries.writer = s->vdso.writer = s->jit.writer = writer;
	s->options = options;
	s->events = &prec_writer_definitions(writer)->events;
	s->binaries.clock = s->jit.clock = options->clockid;
	s->binaries.embed = options->embed;
	s->binaries.repeats = options->switch_output;
	for (size_t i = 0; i < s->events->count; i++) {
		s->has_branches |= s->events->items[i].attr.branch_sample_type != 0;
		s->binaries.repeats |= s->events->items[i].attr.write_backward;
	}
	return kernel_is_sampled(s->events) ? kernel_note_build_ids(writer, err) : 0;
}

void snapshot_destroy(struct snapshot *s)
{
	if (!s)
		return;
	prec_buf_free(&s->changes);
	free(s->order);
	kernel_names_deinit(&s->kernel);
	binaries_deinit(&s->binaries);
	vdso_deinit(&s->vdso);
	jit_deinit(&s->jit);
	free(s);
}

static int keep_change(struct snapshot *s, const uint8_t *record, size_t size,
		       struct prec_error *err)
{
	struct change change = { .offset = s->changes.size };

	prec_events_time(s->events, prec_events_owner(s->events, record), record, &change.time);
	prec_buf_put(&s->changes, record, size);
	if (s->changes.failed || !prec_grow(s->order, s->order_capacity, s->change_count + 1))
		return prec_fail_memory(err);
	s->order[s->change_count++] = change;
	return 0;
}

static bool maps_user_code(struct prec_header header)
{
	return (header.type == PERF_RECORD_MMAP || header.type == PERF_RECORD_MMAP2) &&
	       (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_KERNEL &&
	       !(header.misc & PERF_RECORD_MISC_MMAP_DATA);
}

int snapshot_see(struct snapshot *s, struct prec_header header, const uint8_t *bytes,
		 struct prec_error *err)
{
	bool in_kernel = (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	struct prec_record record;

	switch (header.type) {
	case PERF_RECORD_SAMPLE:
		if (!in_kernel && !s->has_branches)
			return 0;
		break;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
		return keep_change(s, bytes, header.size, err);
	default:
		return maps_user_code(header) ? keep_change(s, bytes, header.size, err) : 0;
	}
	if (prec_record_parse(s->events, bytes, &record) != PREC_PARSED)
		return 0;
	return kernel_names_see(&s->kernel, &record.sample, in_kernel, err);
}

bool snapshot_is_urgent(const struct snapshot *s, const uint8_t *bytes)
{
	struct prec_record record;

	if (s->follows_jit)
		return true;
	if (!maps_user_code(prec_header_load(bytes, PREC_HOST_BIG_ENDIAN)) ||
	    prec_record_parse(s->events, bytes, &record) != PREC_PARSED)
		return false;
	if (strcmp(record.sideband.name, "[vdso]") == 0)
		return vdso_is_narrow(&record.sideband);
	return !binaries_are_familiar(&s->binaries, &record.sideband);
}

static int take_mapping(struct snapshot *s, const struct prec_record *record,
			struct prec_error *err)
{
	const struct prec_sideband *mapping = &record->sideband;
	uint64_t time = record->sample.time;

	if (strcmp(mapping->name, "[vdso]") == 0)
		return vdso_see(&s->vdso, mapping, err);
	if (!s->options->no_jit && jit_see_mapping(&s->jit, mapping, time, err))
		return -1;
	return binaries_see(&s->binaries, mapping, time, err);
}

static int take_change(struct snapshot *s, const uint8_t *bytes, struct prec_error *err)
{
	struct prec_record record;
	const struct prec_sideband *body = &record.sideband;

	if (prec_record_parse(s->events, bytes, &record) != PREC_PARSED || body->pid <= 0)
		return 0;
	if (record.type == PERF_RECORD_COMM)
		return record.misc & PERF_RECORD_MISC_COMM_EXEC
			       ? jit_see_exec(&s->jit, body->pid, record.sample.time, err)
			       : 0;
	if (record.type != PERF_RECORD_FORK)
		return take_mapping(s, &record, err);
	if (body->pid == body->ppid || record.misc & PERF_RECORD_MISC_FORK_EXEC)
		return 0;
	return jit_see_fork(&s->jit, body->ppid, body->pid, record.sample.time, err);
}

static int by_time(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return a->offset < b->offset ? -1 : 1;
}

int snapshot_end_round(struct snapshot *s, struct prec_error *err)
{
	if (s->change_count)
		qsort(s->order, s->change_count, sizeof(*s->order), by_time);
	for (size_t i = 0; i < s->change_count; i++)
		if (take_change(s, s->changes.data + s->order[i].offset, err))
			return -1;
	s->change_count = s->changes.size = 0;
	s->follows_jit = s->jit.running.count;
	return jit_look(&s->jit, false, err);
}

void snapshot_advance(struct snapshot *s, uint64_t watermark)
{
	jit_advance(&s->jit, watermark);
}

void snapshot_begin_file(struct snapshot *s)
{
	kernel_names_begin_file(&s->kernel);
	binaries_begin_file(&s->binaries);
	vdso_begin_file(&s->vdso);
	jit_begin_file(&s->jit);
}

int snapshot_flush(struct snapshot *s, struct prec_error *err)
{
	if (vdso_flush(&s->vdso, err) || kernel_names_flush(&s->kernel, err) ||
	    jit_flush(&s->jit, err))
		return -1;

	/* However busy the store is, embedding makes some headway. */
	return snapshot_is_embedding(s) ? snapshot_embed_piece(s, err) : 0;
}

bool snapshot_is_embedding(const struct snapshot *s)
{
	return binaries_have_pieces(&s->binaries);
}

int snapshot_embed_piece(struct snapshot *s, struct prec_error *err)
{
	return binaries_embed_piece(&s->binaries, err);
}

int snapshot_end_file(struct snapshot *s, bool briefly, struct prec_error *err)
{
	if (snapshot_end_round(s, err) || snapshot_flush(s, err))
		return -1;
	while (!briefly && snapshot_is_embedding(s))
		if (snapshot_embed_piece(s, err))
			return -1;
	jit_end_file(&s->jit);
	return binaries_report_missing(&s->binaries, err);
}

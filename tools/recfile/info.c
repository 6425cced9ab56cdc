/* recfile info: a summary of each recording, for people to read. */
#include "libformat/base/clock.h"
#include "libformat/base/text.h"
#include "libformat/container/block.h"
#include "tools/recfile/attr_text.h"
#include "tools/recfile/tally.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

static const char *const attachment_kinds[] = {
	[PREC_ATTACHMENT_KERNEL_SYMBOLS] = "kernel symbols",
	[PREC_ATTACHMENT_KALLSYMS] = "kallsyms",
	[PREC_ATTACHMENT_ELF] = "ELF file",
	[PREC_ATTACHMENT_JIT_MAP] = "JIT map",
	[PREC_ATTACHMENT_JIT_DUMP] = "jitdump",
	[PREC_ATTACHMENT_JIT_GROWTH] = "JIT map times",
	[PREC_ATTACHMENT_JIT_CLOCKS] = "jitdump clocks",
	[PREC_ATTACHMENT_JIT_ORIGIN] = "JIT origin",
	[PREC_ATTACHMENT_FRAMES] = "interpreted frames",
	[PREC_ATTACHMENT_SYMBOLS] = "symbols",
	[PREC_ATTACHMENT_PERF_FEATURE] = "perf feature",
};

/* No line for a text that is absent. */
static void put_text_line(struct prec_buf *out, const char *label, const char *text)
{
	if (!text)
		return;
	put_label(out, label);
	put_line(out, "%s", text);
}

static void put_number_line(struct prec_buf *out, const char *label, uint64_t number)
{
	put_label(out, label);
	prec_buf_printf(out, "%" PRIu64 "\n", number);
}

static void put_times(struct prec_buf *out, const struct prec_definitions *defs,
		      const struct recording_tally *tally)
{
	uint64_t wall_ns, then_ns;
	char text[40];
	struct tm utc;

	if (!tally->first_time)
		return;
	put_label(out, "time span");
	put_seconds(out, tally->last_time - tally->first_time);
	prec_buf_text(out, " s, from ");
	put_seconds(out, tally->first_time);
	prec_buf_text(out, " to ");
	put_seconds(out, tally->last_time);
	prec_buf_u8(out, '\n');
	if (!prec_definitions_number(defs, PREC_FACT_WALL_NS, &wall_ns) ||
	    !prec_definitions_number(defs, PREC_FACT_CLOCK_NS, &then_ns))
		return;
	time_t start = (time_t)((wall_ns - then_ns + tally->first_time) / SECOND);

	if (gmtime_r(&start, &utc) && strftime(text, sizeof(text), "%FT%TZ", &utc))
		put_text_line(out, "first record at", text);
}

static void put_overview(struct prec_buf *out, const struct prec_recording *recording,
			 const struct recording_tally *tally)
{
	put_text_line(out, "format", recording->format);
	put_text_line(out, "status", prec_status_name(recording->status));
	put_text_line(out, "byte order",
		      recording->defs.events.big_endian ? "big-endian" : "little-endian");
	put_label(out, "uuid");
	prec_text_hex(out, recording->uuid, sizeof(recording->uuid));
	prec_buf_u8(out, '\n');
	put_label(out, "size");
	prec_buf_printf(out, "%" PRIu64 " bytes", recording->size);
	if (tally->samples)
		prec_buf_printf(out, ", %.1f a sample", (double)recording->size / tally->samples);
	prec_buf_u8(out, '\n');
	put_times(out, &recording->defs, tally);
	put_number_line(out, "samples", tally->samples);
	put_number_line(out, "lost in full rings", tally->lost_records);
	put_number_line(out, "lost by hardware", tally->lost_samples[PREC_LOST_IN_HARDWARE]);
	put_number_line(out, "times throttled", tally->throttles);

	if (recording->defs.fact_count)
		prec_buf_text(out, "\nHost and recorder\n");
	for (size_t i = 0; i < recording->defs.fact_count; i++)
		put_text_line(out, recording->defs.facts[i].key, recording->defs.facts[i].value);
}

static void put_event(struct prec_buf *out, size_t number, const struct prec_event *event,
		      const struct event_tally *tally)
{
	prec_buf_u8(out, '\n');
	put_line(out, "Event %zu: %s", number, event->name ? event->name : "(no name)");
	if (!event->stored_attr.size)
		return;
	put_number_line(out, "samples", tally->samples);
	if (tally->counts)
		put_number_line(out, "counted", tally->counted);
	put_number_line(out, "ids", tally->ids);
	put_text_line(out, "pmu", event->pmu);
	if (event->leader)
		put_number_line(out, "group leader", event->leader - 1);
	put_text_line(out, "group", event->group_name);
	put_text_line(out, "cgroup", event->cgroup);
	put_text_line(out, "tracepoint", event->tracepoint);
	put_text_line(out, "filter", event->filter);
	put_text_line(out, "unit", event->unit);
	if (event->flags & PREC_EVENT_PRUNED)
		put_text_line(out, "stacks", "pruned to addresses of code and of the stack");
	if (event->scale != 0) {
		put_label(out, "scale");
		prec_buf_printf(out, "%g\n", event->scale);
	}
	put_attr(out, &event->attr);
}

static void put_sizes(struct prec_buf *out, const struct prec_recording *recording,
		      const struct recording_tally *tally)
{
	if (tally->type_count)
		prec_buf_printf(out, "\n%-24s%12s %14s\n", "Records", "count", "bytes");
	for (size_t i = 0; i < tally->type_count; i++) {
		const struct type_tally *type = &tally->types[i];

		put_label(out, prec_record_type_name(type->type));
		prec_buf_printf(out, "%12" PRIu64 " %14" PRIu64 "\n", type->count, type->bytes);
	}
	if (!recording->is_container)
		return;
	prec_buf_printf(out, "\n%-24s%12s %14s %14s\n", "Blocks", "count", "bytes stored",
			"before zstd");
	for (unsigned type = 0; type < PREC_COUNT_OF(recording->blocks); type++) {
		const struct prec_block_total *total = &recording->blocks[type];
		const char *name = prec_block_type_name(type);

		if (!total->count)
			continue;
		put_label(out, name ? name : "unknown");
		prec_buf_printf(out, "%12" PRIu64 " %14" PRIu64 " %14" PRIu64 "\n", total->count,
				total->stored_bytes, total->raw_bytes);
	}
}

/* The definitions' ids join those of the mappings, so that each is listed once. */
static void put_build_ids(struct prec_buf *out, const struct prec_definitions *defs,
			  struct recording_tally *tally)
{
	for (size_t i = 0; i < defs->binary_count; i++) {
		const struct prec_binary *binary = &defs->binaries[i];
		struct prec_bytes id = { binary->build_id.bytes, binary->build_id.size };

		out->failed |= !tally_note_build_id(tally, binary->path, id);
	}
	if (tally->build_ids.count)
		prec_buf_text(out, "\nBuild ids\n");
	for (size_t i = 0; i < tally->build_ids.count; i++) {
		struct prec_bytes pair = tally->build_ids.items[i];
		size_t path_size = strlen((const char *)pair.data) + 1;

		prec_buf_text(out, "  ");
		prec_text_hex(out, pair.data + path_size, pair.size - path_size);
		put_line(out, " %s", (const char *)pair.data);
	}
}

/* Each stream stands at its first piece. */
static void put_streams(struct prec_buf *out, const struct prec_recording *recording)
{
	struct prec_map sizes = { 0 };
	char label[48];

	for (size_t i = 0; i < recording->trace_count && !out->failed; i++) {
		uint64_t *size = prec_map_insert(&sizes, recording->trace[i].head.stream);

		if (size)
			*size += recording->trace[i].extent.raw_size;
		out->failed |= !size;
	}
	for (size_t i = 0; i < recording->trace_count; i++) {
		const struct prec_trace_head *head = &recording->trace[i].head;
		const uint64_t *size = prec_map_find(&sizes, head->stream);

		if (!size)
			continue;
		snprintf(label, sizeof(label), head->cpu < 0 ? "thread %d" : "CPU %d",
			 head->cpu < 0 ? head->tid : head->cpu);
		put_label(out, label);
		prec_buf_printf(out, "%12" PRIu64 "\n", *size);
		prec_map_remove(&sizes, head->stream);
	}
	prec_map_free(&sizes);
}

static void put_trace(struct prec_buf *out, const struct prec_recording *recording)
{
	uint64_t kind = PREC_TRACER_UNKNOWN;

	if (!recording->trace_count)
		return;
	prec_definitions_numbers(&recording->defs, PREC_FACT_TRACER, &kind, 1);
	prec_buf_printf(out, "\n%-24s%12s\n", "Hardware trace (AUX)", "bytes");
	put_label(out, prec_tracer_name(kind));
	prec_buf_printf(out, "%12" PRIu64 "\n", prec_recording_trace_bytes(recording));
	put_streams(out, recording);
}

static void put_attachments(struct prec_buf *out, const struct prec_recording *recording)
{
	if (recording->attachment_count)
		prec_buf_printf(out, "\n%-24s%12s\n", "Attachments", "bytes");
	for (size_t i = 0; i < recording->attachment_count; i++) {
		const struct prec_attachment *attachment = &recording->attachments[i];
		uint32_t kind = attachment->info.kind;
		const char *label =
			kind < PREC_COUNT_OF(attachment_kinds) ? attachment_kinds[kind] : NULL;

		put_label(out, label ? label : "unknown");
		put_line(out, "%12" PRIu64 " %s%s", attachment->size, attachment->info.name,
			 attachment->damaged ? " (damaged)" : "");
	}
}

static void put_problems(struct prec_buf *out, const struct prec_definitions *defs)
{
	if (defs->problem_count)
		prec_buf_printf(out, "\n%-24s%12s\n", "Problems", "count");
	for (size_t i = 0; i < defs->problem_count; i++) {
		const struct prec_problem *problem = &defs->problems[i];

		put_label(out, problem->kind);
		put_line(out, "%12" PRIu64 " %s%s%s", problem->count,
			 problem->subject ? problem->subject : "", problem->subject ? ": " : "",
			 problem->message);
	}
}

static void put_recording(struct prec_buf *out, const struct prec_recording *recording,
			  struct recording_tally *tally)
{
	const struct prec_events *events = &recording->defs.events;

	put_overview(out, recording, tally);
	for (size_t i = 0; i < events->count; i++)
		put_event(out, i, &events->items[i], &tally->events[i]);
	put_sizes(out, recording, tally);
	put_trace(out, recording);
	put_build_ids(out, &recording->defs, tally);
	put_attachments(out, recording);
	put_problems(out, &recording->defs);
}

int info_recording(struct recfile_job *job, struct prec_error *err)
{
	struct prec_buf *out = &job->text;
	struct recording_tally tally;
	int result = tally_recording(job->reader, &tally, err);

	if (!result) {
		prec_buf_text(out, job->number > 1 ? "\n" : "");
		put_line(out, "Recording %u of %s", job->number, job->input);
		put_recording(out, job->recording, &tally);
	}
	tally_free(&tally);
	return result;
}

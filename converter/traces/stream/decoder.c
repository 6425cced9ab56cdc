#include "converter/traces/stream/decoder.h"

#include "libformat/record/names.h"

#include <stdio.h>
#include <sys/param.h>

static bool is_name_taken(const struct prec_events *events, const char *name)
{
	char wanted[PREC_EVENT_NAME_SIZE], other[PREC_EVENT_NAME_SIZE];

	prec_event_base_name(name, wanted, sizeof(wanted));
	for (size_t i = 0; i < events->count - events->decoded; i++) {
		prec_event_base_name(events->items[i].name ?: "", other, sizeof(other));
		if (!strcmp(wanted, other))
			return true;
	}
	return false;
}

int trace_add_event(struct trace_context *ctx, const struct prec_event *event,
		    struct prec_error *err)
{
	struct prec_events *events = &ctx->conversion->recording->defs.events;
	struct prec_event copy = *event;
	char name[PREC_EVENT_NAME_SIZE];

	/* Reports add up the events of one name. */
	snprintf(name, sizeof(name), "%s%s", is_name_taken(events, event->name) ? "decoded-" : "",
		 event->name);
	copy.name = name;
	copy.flags |= PREC_EVENT_TOOL;
	copy.attr.exclude_user = ctx->attr.exclude_user;
	copy.attr.exclude_kernel = ctx->attr.exclude_kernel;
	copy.attr.exclude_hv = ctx->attr.exclude_hv;
	if (prec_events_set(events, events->count, &copy, err))
		return -1;
	events->decoded++;
	return (int)events->count - 1;
}

int trace_emit(struct trace_context *ctx, const struct trace_stream *stream,
	       struct prec_record *record, struct prec_error *err)
{
	struct prec_sample *sample = &record->sample;

	record->type = PERF_RECORD_SAMPLE;
	record->ring = stream->cpu;
	if (stream->cpu >= 0) {
		sample->fields |= PERF_SAMPLE_CPU;
		sample->cpu = (uint32_t)stream->cpu;
	}
	if (!ctx->is_timed)
		sample->fields &= ~(uint64_t)PERF_SAMPLE_TIME;
	if (sample->fields & PERF_SAMPLE_TIME)
		ctx->now_ns = MAX(ctx->now_ns, sample->time);
	else
		sample->time = 0;
	record->time = ctx->now_ns;
	return ctx->sink(ctx->sink_context, record, err);
}

int trace_count_untrusted(struct trace_context *ctx, uint64_t bytes, struct prec_error *err)
{
	return TRACE_PROBLEM(
		ctx, err, trace_without_mappings, NULL, bytes,
		"part of the trace is not decoded, since the recording does not tell what was mapped then: %s",
		ctx->is_timed
			? "it is from before the file's start, from a hole, or from after the last record"
			: "it has no timestamps, and spans an exec, a hole or an end of the file");
}

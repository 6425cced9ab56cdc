/* Which decoders this build has, whether a trace is given to one, and the notice if it is not. */
#include "converter/traces/traces.h"

#include "converter/traces/pt/pt.h"
#include "converter/traces/spe/spe.h"

#include <stdlib.h>

/* The kinds of trace that some build decodes. */
static const struct decodable {
	enum prec_tracer kind;
	const struct trace_decoder *decoder; /* NULL in a build that lacks the library. */
	const char *library;
} decodables[] = {
#ifdef HAVE_IPT
	{ PREC_TRACER_INTEL_PT, &pt_decoder, "libipt" },
#else
	{ PREC_TRACER_INTEL_PT, NULL, "libipt" },
#endif
	{ PREC_TRACER_ARM_SPE, &spe_decoder, NULL },
};

static const struct decodable *find_decodable(uint32_t kind)
{
	for (size_t i = 0; i < PREC_COUNT_OF(decodables); i++)
		if (decodables[i].kind == kind)
			return &decodables[i];
	return NULL;
}

void traces_describe_build(struct prec_buf *out)
{
	for (const struct decodable *d = decodables; d < decodables + PREC_COUNT_OF(decodables);
	     d++) {
		if (d->decoder)
			prec_buf_printf(out, "decodes %s\n", prec_tracer_name(d->kind));
		else
			prec_buf_printf(out, "does not decode %s: built without %s\n",
					prec_tracer_name(d->kind), d->library);
	}
}

/* Without the fact, the tracer is unknown. */
static int read_info(const struct prec_recording *recording, struct prec_tracer_info *ret,
		     struct prec_error *err)
{
	*ret = (struct prec_tracer_info){ 0 };
	return prec_tracer_read(&recording->defs, ret, err) < 0 ? -1 : 0;
}

int traces_can_decode(const struct prec_recording *recording, const struct itrace_options *options,
		      bool *ret, struct prec_error *err)
{
	struct prec_tracer_info info;

	if (read_info(recording, &info, err))
		return -1;
	const struct decodable *d = find_decodable(info.kind);

	*ret = options->is_asked && recording->trace_count && d && d->decoder &&
	       d->decoder->letters & options->letters;
	free(info.words);
	return 0;
}

/* Say that the trace is not decoded; @why and @detail go on with the sentence. */
static int notice(struct trace_context *ctx, const char *why, const char *detail,
		  struct prec_error *err)
{
	uint64_t bytes = prec_recording_trace_bytes(ctx->conversion->recording);

	return TRACE_PROBLEM(
		ctx, err, aux_trace, NULL, bytes,
		"the recording carries %llu bytes of hardware trace (%s), which are not decoded%s%s",
		(unsigned long long)bytes, prec_tracer_name(ctx->info.kind), why, detail);
}

static int note_idle_letters(struct trace_context *ctx, const struct trace_decoder *decoder,
			     struct prec_error *err)
{
	unsigned idle = ctx->options->letters & ~decoder->letters;

	if (!idle)
		return 0;
	return TRACE_PROBLEM(ctx, err, nothing_to_decode, NULL, 0,
			     "%s has nothing for --itrace's %s; its letters are %s",
			     prec_tracer_name(ctx->info.kind), itrace_spell(idle).text,
			     itrace_spell(decoder->letters).text);
}

static void take_tracer(struct traces *traces, const struct prec_events *events)
{
	int tracer = conversion_tracer(traces->ctx.conversion);

	if (tracer < 0)
		return;
	traces->ctx.attr = events->items[tracer].attr;
	traces->follows_tasks = traces->ctx.attr.enable_on_exec;
	for (size_t i = 0; i < events->id_count; i++)
		traces->follows_tasks |=
			events->ids[i].event == (uint32_t)tracer && events->ids[i].tid > 0;
}

static int begin_decoder(struct traces *traces, const struct trace_decoder *decoder,
			 struct prec_error *err)
{
	struct trace_context *ctx = &traces->ctx;
	const struct prec_definitions *defs = &ctx->conversion->recording->defs;
	bool records_are_timed = prec_events_have_field(&defs->events, PERF_SAMPLE_TIME);

	traces->decoder = decoder;
	take_tracer(traces, &defs->events);
	if (!prec_ticks_parse(prec_definitions_fact(defs, PREC_FACT_TIME_CONV), &ctx->ticks))
		ctx->ticks = (struct prec_ticks){ 0 };
	ctx->state = calloc(1, decoder->state_size + 1);
	if (!ctx->state)
		return prec_fail_memory(err);
	for (size_t i = 0; i < traces->lane_count; i++) {
		traces->lanes[i].stream.state = calloc(1, decoder->stream_size + 1);
		if (!traces->lanes[i].stream.state)
			return prec_fail_memory(err);
	}
	if (decoder->begin(ctx, err))
		return -1;
	ctx->is_timed &= records_are_timed;
	return ctx->is_timed
		       ? 0
		       : TRACE_PROBLEM(
				 ctx, err, untimed_trace, NULL, 0,
				 "the trace has no usable timestamps, so its samples have no times, a period of time counts instructions in place of nanoseconds, and the mappings are those of when the kernel handed it over");
}

int traces_begin(struct traces *traces, struct conversion *conversion,
		 const struct itrace_options *options, struct prec_error *err)
{
	struct trace_context *ctx = &traces->ctx;

	*ctx = (struct trace_context){ .conversion = conversion, .options = options };
	if (!conversion->recording->trace_count)
		return options->is_asked
			       ? TRACE_PROBLEM(
					 ctx, err, nothing_to_decode, NULL, 0,
					 "--itrace has no effect, since the recording has no hardware trace")
			       : 0;
	if (read_info(conversion->recording, &ctx->info, err))
		return -1;
	const struct decodable *d = find_decodable(ctx->info.kind);

	if (!d)
		return notice(ctx, "; perf2sql has no decoder for that kind, ",
			      "but recfile convert keeps the bytes for perf", err);
	if (!d->decoder)
		return notice(ctx, ", since this perf2sql was built without ", d->library, err);
	if (note_idle_letters(ctx, d->decoder, err))
		return -1;
	if (!(d->decoder->letters & options->letters))
		return notice(ctx, "", "", err);
	if (lanes_survey(traces, err))
		return -1;
	if (!options->is_asked && traces->has_more_to_show)
		return notice(ctx, "; to decode them, add ", "--itrace", err);
	return begin_decoder(traces, d->decoder, err);
}

void traces_free(struct traces *traces)
{
	for (size_t i = 0; i < traces->lane_count; i++) {
		struct trace_lane *lane = &traces->lanes[i];

		if (lane->stream.state && traces->decoder->free_stream)
			traces->decoder->free_stream(&lane->stream);
		free(lane->stream.state);
		trace_cursor_free(&lane->stream.cursor);
		free(lane->stream.cursor.pieces);
		free(lane->stops.at);
		free(lane->losses.at);
	}
	if (traces->ctx.state && traces->decoder->free)
		traces->decoder->free(&traces->ctx);
	free(traces->ctx.state);
	free(traces->ctx.info.words);
	free(traces->lanes);
	free(traces->due.items);
	prec_map_free(&traces->lane_by_place);
}

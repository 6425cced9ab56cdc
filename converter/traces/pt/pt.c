/* Sets the decoder up from what the recording says of the CPU, its clocks and the tracer. */
#include "converter/traces/pt/pt.h"

#include "converter/traces/pt/flow.h"

#include <stdlib.h>
#include <sys/param.h>

/* The field of the tracer's config whose mask is that word. */
static uint64_t term(const struct trace_context *ctx, enum prec_pt_word word)
{
	uint64_t mask = prec_tracer_word(&ctx->info, word);

	return mask ? (ctx->attr.config & mask) >> __builtin_ctzll(mask) : 0;
}

/* From "GenuineIntel,FAMILY,MODEL,STEPPING". */
static void set_errata(struct pt_config *config, const char *cpu_id)
{
	char *rest = cpu_id ? strchr(cpu_id, ',') : NULL;
	unsigned long numbers[3] = { 0 };

	for (size_t i = 0; i < PREC_COUNT_OF(numbers) && rest && *rest == ','; i++)
		numbers[i] = strtoul(rest + 1, &rest, 10);
	config->cpu = (struct pt_cpu){ pcv_intel, (uint16_t)numbers[0], (uint8_t)numbers[1],
				       (uint8_t)numbers[2] };
	/* For a CPU that libipt does not know, it leaves none. */
	pt_cpu_errata(&config->errata, &config->cpu);
	/* Many have this one, and allowing for it does no harm. */
	config->errata.bdm70 = 1;
}

static void set_clocks(struct trace_context *ctx, struct pt_state *state)
{
	const struct prec_tracer_info *info = &ctx->info;
	struct pt_config *config = &state->config;

	config->cpuid_0x15_eax = (uint32_t)prec_tracer_word(info, PREC_PT_TSC_CTC_DENOMINATOR);
	config->cpuid_0x15_ebx = (uint32_t)prec_tracer_word(info, PREC_PT_TSC_CTC_NUMERATOR);
	config->mtc_freq = term(ctx, PREC_PT_MTC_PERIOD_BITS) & 15;
	config->nom_freq = (uint8_t)prec_tracer_word(info, PREC_PT_MAX_NONTURBO_RATIO);
	state->has_fine_time = term(ctx, PREC_PT_MTC_BIT) || term(ctx, PREC_PT_CYC_BIT);
	if (!ctx->ticks.mult && prec_tracer_word(info, PREC_PT_HAS_TIME_ZERO) &&
	    prec_tracer_word(info, PREC_PT_TIME_SHIFT) < 64)
		ctx->ticks =
			(struct prec_ticks){ .shift = prec_tracer_word(info, PREC_PT_TIME_SHIFT),
					     .mult = prec_tracer_word(info, PREC_PT_TIME_MULT),
					     .zero = prec_tracer_word(info, PREC_PT_TIME_ZERO) };
	ctx->is_timed =
		term(ctx, PREC_PT_TSC_BIT) && ctx->ticks.mult &&
		prec_events_have_field(&ctx->conversion->recording->defs.events, PERF_SAMPLE_TIME);
}

/* Without a clock, each instruction counts as a nanosecond or a tick. */
static void set_period(const struct trace_context *ctx, struct pt_state *state)
{
	const struct itrace_options *options = ctx->options;
	struct prec_ticks length = { .shift = ctx->ticks.shift, .mult = ctx->ticks.mult };

	state->period_instructions = state->period_ns = UINT64_MAX;
	if (options->unit == ITRACE_EVERY_INSTRUCTIONS || !ctx->is_timed)
		state->period_instructions = options->period;
	else if (options->unit == ITRACE_EVERY_TICKS)
		state->period_ns = MAX(prec_ticks_ns(&length, options->period), 1);
	else
		state->period_ns = options->period;
}

static int begin(struct trace_context *ctx, struct prec_error *err)
{
	struct pt_state *state = ctx->state;

	pt_config_init(&state->config);
	set_errata(&state->config,
		   prec_definitions_fact(&ctx->conversion->recording->defs, PREC_FACT_CPU_ID));
	set_clocks(ctx, state);
	set_period(ctx, state);
	if (pt_filters_read(&ctx->info, &state->filters, err))
		return -1;
	return pt_output_begin(&state->output, ctx, err);
}

static void free_stream(struct trace_stream *stream)
{
	pt_packets_free(&((struct pt_flow *)stream->state)->packets);
}

static void free_state(struct trace_context *ctx)
{
	struct pt_state *state = ctx->state;
	struct pt_stack *stack;

	for (size_t position = 0; (stack = state_next(&state->stacks, &position));)
		free(stack->frames);
	states_free(&state->stacks);
	free(state->filters.text);
}

const struct trace_decoder pt_decoder = {
	.letters = ITRACE_INSTRUCTIONS | ITRACE_BRANCHES | ITRACE_CALLS | ITRACE_RETURNS,
	.state_size = sizeof(struct pt_state),
	.stream_size = sizeof(struct pt_flow),
	.begin = begin,
	.advance = pt_flow_advance,
	.switched = pt_flow_switched,
	.free_stream = free_stream,
	.free = free_state,
};

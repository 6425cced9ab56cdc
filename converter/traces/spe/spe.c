#include "converter/traces/spe/spe.h"

#include "converter/traces/spe/reader.h"
#include "converter/traces/spe/source.h"

#include <sys/param.h>

enum {
	CONFIG_TIMESTAMPS = 1 << 0,
	ANY_CLASS = -1,

	/* The flags of a perf_branch_entry. */
	BRANCH_MISPREDICTED = 1 << 0,
	BRANCH_PREDICTED = 1 << 1,
	BRANCH_IN_TRANSACTION = 1 << 2,
	BRANCH_TYPE_SHIFT = 20,
	BRANCH_WORDS = 3,
};

#define SAMPLE_TYPE                                                                             \
	(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |                \
	 PERF_SAMPLE_PERIOD | PERF_SAMPLE_ADDR | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_DATA_SRC | \
	 PERF_SAMPLE_WEIGHT | PERF_SAMPLE_BRANCH_STACK)

/* The events, by perf's names, and which records are samples of each. */
static const struct selection {
	const char *name;
	unsigned letter;
	int class;
	uint64_t events; /* 0 for any. */
} selections[] = {
	{ "instructions", ITRACE_INSTRUCTIONS, ANY_CLASS, 0 },
	{ "memory", ITRACE_MEMORY, SPE_CLASS_MEMORY, 0 },
	{ "branch", ITRACE_BRANCHES, SPE_CLASS_BRANCH, 0 },
	{ "l1d-miss", ITRACE_FIRST_LEVEL, ANY_CLASS, SPE_L1D_REFILL },
	{ "l1d-access", ITRACE_FIRST_LEVEL, ANY_CLASS, SPE_L1D_ACCESS },
	{ "llc-miss", ITRACE_LAST_LEVEL, ANY_CLASS, SPE_LLC_MISS },
	{ "llc-access", ITRACE_LAST_LEVEL, ANY_CLASS, SPE_LLC_ACCESS },
	{ "tlb-miss", ITRACE_TLB, ANY_CLASS, SPE_TLB_WALK },
	{ "tlb-access", ITRACE_TLB, ANY_CLASS, SPE_TLB_ACCESS },
	{ "remote-access", ITRACE_REMOTE, ANY_CLASS, SPE_REMOTE },
};

struct spe {
	int events[PREC_COUNT_OF(selections)]; /* The number of each that was asked for. */
	uint64_t untrusted_bytes;
};

struct spe_stream {
	struct spe_reader reader;
	struct spe_record record;
	uint64_t time_ns; /* Of that record, or else of the last that had one. */
	bool has_begun, has_record, knows_sources;
};

/* The first record shows it, even where the recording does not tell which event the tracer is. */
static int find_timestamps(const struct trace_context *ctx, bool *ret, struct prec_error *err)
{
	size_t first = 0;
	struct trace_cursor cursor = { .recording = ctx->conversion->recording,
				       .pieces = &first,
				       .piece_count = 1,
				       .limit_piece = 1 };
	struct spe_reader reader = { 0 };
	struct spe_record record;
	int got = spe_read(&reader, &cursor, &record, err);

	*ret = got > 0 ? record.has[SPE_TIMESTAMP] : ctx->attr.config & CONFIG_TIMESTAMPS;
	trace_cursor_free(&cursor);
	return got < 0 ? -1 : 0;
}

static int begin(struct trace_context *ctx, struct prec_error *err)
{
	const struct itrace_options *options = ctx->options;
	struct spe *spe = ctx->state;

	if (ctx->ticks.mult && find_timestamps(ctx, &ctx->is_timed, err))
		return -1;
	for (size_t i = 0; i < PREC_COUNT_OF(selections); i++) {
		struct prec_event event = {
			.name = selections[i].name,
			.pmu = SPE_PMU,
			.attr = { .type = ctx->attr.type,
				  .config = ctx->attr.config,
				  .sample_type = SAMPLE_TYPE },
		};

		if (options->letters & selections[i].letter &&
		    (spe->events[i] = trace_add_event(ctx, &event, err)) < 0)
			return -1;
	}
	if (!options->has_period || options->period == 1)
		return 0;
	return TRACE_PROBLEM(
		ctx, err, nothing_to_decode, "period", 0,
		"--itrace's period has no effect on Arm SPE, each of whose records is a sample");
}

static uint16_t mode_of(const struct spe_record *record)
{
	unsigned level = spe_level(record, SPE_PC);

	if (!level)
		return PERF_RECORD_MISC_USER;
	/* A host's kernel can run at EL2 too, but then it has the upper addresses. */
	return level == 1 || spe_address(record, SPE_PC) >> 63 ? PERF_RECORD_MISC_KERNEL
							       : PERF_RECORD_MISC_HYPERVISOR;
}

/*
 * The context is a thread's id in the first pid namespace, which need not be the recorder's. So
 * where it is unknown, the switches are the better guide.
 */
static void set_thread(const struct trace_context *ctx, const struct trace_stream *stream,
		       const struct spe_record *record, struct prec_sample *sample)
{
	enum spe_field field = record->has[SPE_CONTEXT_EL2] ? SPE_CONTEXT_EL2 : SPE_CONTEXT_EL1;
	int32_t tid = (int32_t)spe_value(record, field);
	bool is_told = record->has[field] && stream->cpu >= 0 && (tid || spe_level(record, SPE_PC));
	const struct task *task =
		is_told ? machine_find_thread(&ctx->conversion->machine, tid) : NULL;

	is_told &= task || !tid || stream->tid == -1;
	sample->tid = is_told ? tid : stream->tid;
	sample->pid = task ? task->pid : is_told ? tid : stream->pid;
	if (sample->tid != -1)
		sample->fields |= PERF_SAMPLE_TID;
}

/* An older core does not tell a call or a return from a jump. */
static uint64_t branch_type(uint64_t subclass)
{
	bool is_indirect = subclass & SPE_IS_INDIRECT;

	if (subclass & SPE_IS_CONDITIONAL)
		return PERF_BR_COND;
	switch (subclass & SPE_LINK_MASK) {
	case SPE_LINK_CALL:
		return is_indirect ? PERF_BR_IND_CALL : PERF_BR_CALL;
	case SPE_LINK_RETURN:
		return PERF_BR_RET;
	case SPE_LINK_JUMP:
		return is_indirect ? PERF_BR_IND : PERF_BR_UNCOND;
	default:
		return PERF_BR_UNKNOWN;
	}
}

static void set_branch(const struct spe_record *record, uint8_t entry[8 * BRANCH_WORDS],
		       struct prec_sample *sample)
{
	uint64_t events = spe_value(record, SPE_EVENTS);
	uint64_t flags = (events & SPE_MISPREDICTED ? BRANCH_MISPREDICTED : BRANCH_PREDICTED) |
			 (events & SPE_TRANSACTIONAL ? BRANCH_IN_TRANSACTION : 0) |
			 branch_type(record->values[SPE_OPERATION]) << BRANCH_TYPE_SHIFT;

	if (!record->has[SPE_TARGET] || events & SPE_NOT_TAKEN)
		return;
	prec_store(entry, 8, sample->ip, false);
	prec_store(entry + 8, 8, spe_address(record, SPE_TARGET), false);
	prec_store(entry + 16, 8, flags, false);
	sample->fields |= PERF_SAMPLE_BRANCH_STACK;
	sample->branches =
		(struct prec_branch_stack){ .count = 1, .entries = { entry, BRANCH_WORDS, false } };
}

static void set_access(const struct spe_stream *s, struct prec_sample *sample)
{
	const struct spe_record *record = &s->record;

	sample->fields |= PERF_SAMPLE_DATA_SRC | (record->has[SPE_VIRTUAL] ? PERF_SAMPLE_ADDR : 0) |
			  (record->has[SPE_PHYSICAL] ? PERF_SAMPLE_PHYS_ADDR : 0);
	sample->addr = spe_address(record, SPE_VIRTUAL);
	sample->phys_addr = spe_address(record, SPE_PHYSICAL);
	sample->data_src = spe_data_source(record, s->knows_sources);
}

static bool selects(const struct selection *selection, const struct spe_record *record)
{
	return (selection->class == ANY_CLASS || selection->class == (int)spe_class(record)) &&
	       (!selection->events || selection->events & spe_value(record, SPE_EVENTS));
}

static int emit(struct trace_context *ctx, const struct trace_stream *stream,
		struct prec_error *err)
{
	const struct spe *spe = ctx->state;
	const struct spe_stream *s = stream->state;
	const struct spe_record *record = &s->record;
	uint8_t branch[8 * BRANCH_WORDS];
	struct prec_record made = {
		.misc = mode_of(record) | PERF_RECORD_MISC_EXACT_IP,
		.sample = { .fields = PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW |
				      (record->has[SPE_TIMESTAMP] ? PERF_SAMPLE_TIME : 0) |
				      (record->has[SPE_TOTAL_LATENCY] ? PERF_SAMPLE_WEIGHT : 0),
			    .ip = spe_address(record, SPE_PC),
			    .time = s->time_ns,
			    .period = ctx->attr.freq ? 1 : MAX(ctx->attr.sample_period, 1),
			    .weight = spe_value(record, SPE_TOTAL_LATENCY),
			    .raw = { (const uint8_t *)record, sizeof(*record) } },
	};

	set_thread(ctx, stream, record, &made.sample);
	if (spe_class(record) == SPE_CLASS_MEMORY)
		set_access(s, &made.sample);
	else if (spe_class(record) == SPE_CLASS_BRANCH)
		set_branch(record, branch, &made.sample);
	for (size_t i = 0; i < PREC_COUNT_OF(selections); i++) {
		made.event = spe->events[i];
		if (ctx->options->letters & selections[i].letter &&
		    selects(&selections[i], record) && trace_emit(ctx, stream, &made, err))
			return -1;
	}
	return 0;
}

static int note_errors(struct trace_context *ctx, const struct trace_stream *stream,
		       struct spe_reader *reader, struct prec_error *err)
{
	uint64_t count = reader->errors;

	reader->errors = 0;
	return TRACE_PROBLEM(
		ctx, err, trace_error, NULL, count,
		"the trace has bytes that are no whole SPE record, first at offset %llu of %s %d; decoding went on at the next record",
		(unsigned long long)reader->first_error, stream->cpu < 0 ? "thread" : "CPU",
		stream->cpu < 0 ? stream->tid : stream->cpu);
}

static int fetch(struct trace_context *ctx, struct trace_stream *stream, struct prec_error *err)
{
	struct spe_stream *s = stream->state;
	int got = spe_read(&s->reader, &stream->cursor, &s->record, err);

	if (got < 0 || (s->reader.errors && note_errors(ctx, stream, &s->reader, err)))
		return -1;
	s->has_record = got;
	if (got && ctx->is_timed && s->record.has[SPE_TIMESTAMP])
		s->time_ns = MIN(prec_ticks_ns(&ctx->ticks, s->record.values[SPE_TIMESTAMP]),
				 (uint64_t)INT64_MAX);
	return 0;
}

static int advance(struct trace_context *ctx, struct trace_stream *stream, uint64_t until,
		   struct prec_error *err)
{
	struct spe *spe = ctx->state;
	struct spe_stream *s = stream->state;

	if (!s->has_begun)
		s->knows_sources = spe_knows_sources(ctx, stream->cpu);
	s->has_begun = true;
	if (!s->has_record && fetch(ctx, stream, err))
		return -1;
	while (s->has_record && s->time_ns < until) {
		if (!trace_is_trusted(ctx, s->time_ns))
			spe->untrusted_bytes += s->reader.size;
		else if (emit(ctx, stream, err))
			return -1;
		if (fetch(ctx, stream, err))
			return -1;
	}
	stream->next_ns = s->has_record ? s->time_ns : TRACE_ENDED;
	return 0;
}

static int end(struct trace_context *ctx, struct prec_error *err)
{
	const struct spe *spe = ctx->state;

	return spe->untrusted_bytes ? trace_count_untrusted(ctx, spe->untrusted_bytes, err) : 0;
}

const struct trace_decoder spe_decoder = {
	.letters = ITRACE_INSTRUCTIONS | ITRACE_BRANCHES | ITRACE_MEMORY | ITRACE_FIRST_LEVEL |
		   ITRACE_LAST_LEVEL | ITRACE_TLB | ITRACE_REMOTE,
	.state_size = sizeof(struct spe),
	.stream_size = sizeof(struct spe_stream),
	.begin = begin,
	.advance = advance,
	.end = end,
};

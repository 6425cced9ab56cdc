#include "converter/details/spans/decoded.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const statuses[] = {
	[DECODED_RETURNS] = "complete",
	[DECODED_UNWOUND] = "unwound",
	[DECODED_HANDS_ON] = "tail_call",
	[DECODED_IS_LOST] = "uncertain",
};

/* As perfq shows it. NULL if memory ran out. */
static const char *name_of(struct open_spans *open, int64_t function_id)
{
	const struct sym_function *function =
		catalog_function(&open->ctx->conversion->output->catalog, (uint32_t)function_id);
	char name[320];

	if (!function || function->name)
		return function ? function->name : "[unknown]";
	snprintf(name, sizeof(name), "%.255s+0x%" PRIx64, function->module->name,
		 function->address);
	return prec_intern_text(&open->names, name);
}

static int begin(struct open_spans *open, struct span_lane *lane, const struct prec_sample *sample,
		 struct prec_error *err)
{
	struct conversion *c = open->ctx->conversion;
	struct open_span *span = spans_begin(open, lane, NULL, err);

	if (!span)
		return -1;
	struct span_facts *facts = &span->facts;

	facts->is_decoded = true;
	if (sample->period == DECODED_UNSTARTED || !(sample->fields & PERF_SAMPLE_TIME))
		facts->start_ns = value_null();
	if (conversion_function_id(c, sample->ip, &facts->function_id, err) ||
	    (sample->addr && conversion_function_id(c, sample->addr - 1, &facts->caller_id, err)))
		return -1;
	facts->name = name_of(open, facts->function_id);
	if (!facts->name)
		return prec_fail_memory(err);
	return sample->period == DECODED_BEGINS ? 0 : spans_end(open, span, "unstarted", true, err);
}

int decoded_take_call(struct open_spans *open, struct span_lane *lane,
		      const struct prec_sample *sample, struct prec_error *err)
{
	size_t at = lane->count;

	if (sample->period == DECODED_IS_LOST)
		lane->decoded_ns = sample->time;
	else
		lane->decoded_ns = open->ctx->conversion->time_ns;
	if (sample->period == DECODED_BEGINS || sample->period == DECODED_UNSTARTED)
		return begin(open, lane, sample, err);
	while (at && !lane->spans[at - 1]->facts.is_decoded)
		at--;
	if (!at)
		return 0;
	lane->spans[at - 1]->facts.is_complete = sample->period == DECODED_RETURNS;
	return spans_end(open, lane->spans[at - 1], statuses[sample->period], true, err);
}

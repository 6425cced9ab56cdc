#include "converter/traces/pt/output.h"

#define USUAL_FIELDS (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD)

/* In the flags of a branch record. */
enum {
	IN_TRANSACTION_SHIFT = 2,
	TYPE_SHIFT = 20,
};

static int add_event(struct trace_context *ctx, unsigned letters, struct prec_event event, int *ret,
		     struct prec_error *err)
{
	*ret = -1;
	if (!(ctx->options->letters & letters))
		return 0;
	event.attr.type = PERF_TYPE_HARDWARE;
	event.attr.sample_type |= USUAL_FIELDS | PERF_SAMPLE_CPU;
	*ret = trace_add_event(ctx, &event, err);
	return *ret < 0 ? -1 : 0;
}

int pt_output_begin(struct pt_output *output, struct trace_context *ctx, struct prec_error *err)
{
	const struct prec_event instructions = {
		.name = "instructions",
		.attr = { .config = PERF_COUNT_HW_INSTRUCTIONS,
			  .sample_type = PERF_SAMPLE_CALLCHAIN },
	};
	const struct prec_event branches = {
		.name = "branches",
		.attr = { .config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
			  .sample_type = PERF_SAMPLE_BRANCH_STACK },
	};
	const struct prec_event calls = { .name = "calls", .flags = PREC_EVENT_CALLS };

	output->ctx = ctx;
	if (add_event(ctx, ITRACE_INSTRUCTIONS, instructions, &output->instructions, err) ||
	    add_event(ctx, ITRACE_BRANCHES, branches, &output->branches, err))
		return -1;
	return add_event(ctx, ITRACE_CALLS | ITRACE_RETURNS, calls, &output->calls, err);
}

/* The record is large, so only what differs from the last is set. */
static int emit(const struct pt_moment *now, int event, uint64_t fields, uint64_t ip,
		uint64_t period, struct prec_error *err)
{
	struct prec_record *record = &now->output->record;

	record->event = event;
	record->misc = PERF_RECORD_MISC_USER;
	record->sample.fields = USUAL_FIELDS | fields;
	record->sample.ip = ip;
	record->sample.pid = now->task->pid;
	record->sample.tid = now->task->tid;
	record->sample.time = now->ns;
	record->sample.period = period;
	return trace_emit(now->output->ctx, now->stream, record, err);
}

int pt_output_instruction(const struct pt_moment *now, uint64_t ip, uint64_t count,
			  struct prec_words chain, struct prec_error *err)
{
	now->output->record.sample.callchain = chain;
	return emit(now, now->output->instructions, PERF_SAMPLE_CALLCHAIN, ip, count, err);
}

int pt_output_branch(const struct pt_moment *now, const struct pt_spot *from, uint64_t to,
		     bool is_in_transaction, struct prec_error *err)
{
	static const uint8_t types[] = {
		[PT_JUMPS] = PERF_BR_UNCOND,
		[PT_CALLS] = PERF_BR_CALL,
		[PT_BRANCHES] = PERF_BR_COND,
		[PT_JUMPS_COMPUTED] = PERF_BR_IND,
		[PT_CALLS_COMPUTED] = PERF_BR_IND_CALL,
		[PT_RETURNS] = PERF_BR_RET,
		[PT_GOES_FAR] = PERF_BR_UNKNOWN,
	};
	const uint64_t entry[] = { from->ip + from->block.last, to,
				   (uint64_t)types[from->block.exit] << TYPE_SHIFT |
					   (uint64_t)is_in_transaction << IN_TRANSACTION_SHIFT };

	now->output->record.sample.branches = (struct prec_branch_stack){
		.count = 1,
		.entries = { .data = (const uint8_t *)entry, .count = PREC_COUNT_OF(entry) },
	};
	return emit(now, now->output->branches, PERF_SAMPLE_BRANCH_STACK, entry[0], 1, err);
}

int pt_output_call(const struct pt_moment *now, enum decoded_call what, uint64_t ip,
		   uint64_t return_address, struct prec_error *err)
{
	if (now->output->calls < 0)
		return 0;
	now->output->record.sample.addr = return_address;
	return emit(now, now->output->calls, 0, ip, what, err);
}

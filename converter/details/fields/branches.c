/*
 * The `branches` table. The numbers of types are the kernel's ABI; they are spelt out because
 * older headers lack their names.
 */
#include "converter/details/fields/fields.h"

enum {
	TYPE_EXTENDED = 15, /* The type is in new_type. */
};

static const char *const types[] = {
	[1] = "conditional",	   [2] = "unconditional",
	[3] = "indirect",	   [4] = "call",
	[5] = "indirect_call",	   [6] = "return",
	[7] = "syscall",	   [8] = "sysret",
	[9] = "conditional_call",  [10] = "conditional_return",
	[11] = "exception_return", [12] = "irq",
	[13] = "system_error",	   [14] = "not_in_transaction",
};

static const char *const extended_types[] = {
	[0] = "alignment_fault", [1] = "data_fault", [2] = "instruction_fault",
	[3] = "arch_1",		 [4] = "arch_2",     [5] = "arch_3",
	[6] = "arch_4",		 [7] = "arch_5",
};

static const char *const speculations[] = {
	[1] = "wrong_path",
	[2] = "not_speculative",
	[3] = "correct_path",
};

static const char *const privileges[] = { [1] = "user", [2] = "kernel", [3] = "hypervisor" };

static const char *type_name(const struct prec_branch *branch)
{
	if (branch->type == TYPE_EXTENDED)
		return DETAIL_NAME(extended_types, branch->new_type);
	return DETAIL_NAME(types, branch->type);
}

static int take_sample(void *state, struct detail_context *ctx, const struct prec_record *record,
		       const struct sample_keys *keys, struct prec_error *err)
{
	const struct prec_branch_stack *stack = &record->sample.branches;

	(void)state;
	for (size_t i = 0; i < stack->count; i++) {
		struct prec_branch branch = prec_branch(stack, i);
		int64_t from, to;

		if (conversion_function_id(ctx->conversion, branch.from, &from, err) ||
		    conversion_function_id(ctx->conversion, branch.to, &to, err))
			return -1;
		struct db_branch_rows row = {
			.sample_id = value_id(keys->id),
			.position = value_int(i),
			.from_ip = value_int(branch.from),
			.to_ip = value_int(branch.to),
			.from_function_id = value_id(from),
			.to_function_id = value_id(to),
			.mispredicted = value_int_if(branch.mispredicted || branch.predicted,
						     branch.mispredicted),
			.cycles = value_int_if(branch.cycles, branch.cycles),
			.type = value_string(type_name(&branch)),
			.speculation = value_string(DETAIL_NAME(speculations, branch.spec)),
			.privilege = value_string(DETAIL_NAME(privileges, branch.priv)),
			.in_transaction = value_int(branch.in_tx),
			.aborted = value_int(branch.abort),
			.counters = i < stack->counters.count
					    ? value_int(prec_word(stack->counters, i))
					    : value_null(),
		};

		if (ROW_ADD(ctx->db, &row, err))
			return -1;
	}
	return 0;
}

const struct detail_handler branches_handler = {
	.fields = PERF_SAMPLE_BRANCH_STACK,
	.sample = take_sample,
};

/* Samples and trailers as named values. */
#include "libformat/record/sample_fields.h"

static void visit_branches(const struct prec_branch_stack *stack, const struct prec_visitor *v)
{
	if (stack->has_hw_index)
		prec_visit(v, PREC_VALUE_SIGNED, "hw_index", stack->hw_index);
	prec_visit(v, PREC_VALUE_LIST, "branches", 0);
	for (size_t i = 0; i < stack->count; i++) {
		struct prec_branch branch = prec_branch(stack, i);

		prec_visit(v, PREC_VALUE_OBJECT, NULL, 0);
		prec_visit(v, PREC_VALUE_HEX, "from", branch.from);
		prec_visit(v, PREC_VALUE_HEX, "to", branch.to);
		prec_visit(v, PREC_VALUE_UNSIGNED, "mispredicted", branch.mispredicted);
		prec_visit(v, PREC_VALUE_UNSIGNED, "predicted", branch.predicted);
		prec_visit(v, PREC_VALUE_UNSIGNED, "in_tx", branch.in_tx);
		prec_visit(v, PREC_VALUE_UNSIGNED, "abort", branch.abort);
		prec_visit(v, PREC_VALUE_UNSIGNED, "cycles", branch.cycles);
		prec_visit(v, PREC_VALUE_UNSIGNED, "type", branch.type);
		prec_visit(v, PREC_VALUE_UNSIGNED, "spec", branch.spec);
		prec_visit(v, PREC_VALUE_UNSIGNED, "new_type", branch.new_type);
		prec_visit(v, PREC_VALUE_UNSIGNED, "priv", branch.priv);
		if (stack->counters.count)
			prec_visit(v, PREC_VALUE_HEX, "counters", prec_word(stack->counters, i));
		prec_visit(v, PREC_VALUE_END, NULL, 0);
	}
	prec_visit(v, PREC_VALUE_END, NULL, 0);
}

static void visit_regs(const char *name, const struct prec_regs *regs, const struct prec_visitor *v)
{
	prec_visit(v, PREC_VALUE_OBJECT, name, 0);
	prec_visit(v, PREC_VALUE_UNSIGNED, "abi", regs->abi);
	prec_visit_words(v, "values", regs->values);
	if (regs->simd.count)
		prec_visit_words(v, "simd", regs->simd);
	prec_visit(v, PREC_VALUE_END, NULL, 0);
}

static void visit_stack(const char *name, const struct prec_user_stack *stack,
			const struct prec_visitor *v)
{
	const struct prec_pruned_stack *pruned = &stack->pruned;

	prec_visit(v, PREC_VALUE_UNSIGNED, "stack_size", stack->size);
	if (!pruned->word_size) {
		prec_visit_bytes(v, PREC_VALUE_BYTES, name, stack->used);
		return;
	}
	prec_visit(v, PREC_VALUE_UNSIGNED, "stack_copied", pruned->copied);
	prec_visit(v, PREC_VALUE_LIST, "stack_words", 0);
	for (size_t i = 0; i < pruned->count; i++) {
		prec_visit(v, PREC_VALUE_OBJECT, NULL, 0);
		prec_visit(v, PREC_VALUE_UNSIGNED, "offset", prec_pruned_offset(pruned, i));
		prec_visit(v, PREC_VALUE_HEX, "value", prec_pruned_value(pruned, i));
		prec_visit(v, PREC_VALUE_END, NULL, 0);
	}
	prec_visit(v, PREC_VALUE_END, NULL, 0);
}

static void visit_field(const struct sample_field *field, const struct prec_sample *sample,
			const struct prec_visitor *v)
{
	const void *member = sample_member(sample, field);

	switch (field->shape) {
	case SHAPE_NUMBER:
		prec_visit(v, PREC_VALUE_UNSIGNED, field->name, *(const uint64_t *)member);
		break;
	case SHAPE_ADDRESS:
		prec_visit(v, PREC_VALUE_HEX, field->name, *(const uint64_t *)member);
		break;
	case SHAPE_TID:
		prec_visit(v, PREC_VALUE_SIGNED, "pid", sample->pid);
		prec_visit(v, PREC_VALUE_SIGNED, "tid", sample->tid);
		break;
	case SHAPE_CPU:
		prec_visit(v, PREC_VALUE_SIGNED, field->name, (int32_t)sample->cpu);
		break;
	case SHAPE_READ:
		prec_read_visit(&sample->read, v);
		break;
	case SHAPE_CALLCHAIN:
		prec_visit_words(v, field->name, sample->callchain);
		break;
	case SHAPE_RAW:
	case SHAPE_AUX:
		prec_visit_bytes(v, PREC_VALUE_BYTES, field->name,
				 *(const struct prec_bytes *)member);
		break;
	case SHAPE_BRANCHES:
		visit_branches(&sample->branches, v);
		break;
	case SHAPE_REGS:
		visit_regs(field->name, member, v);
		break;
	case SHAPE_STACK:
		visit_stack(field->name, &sample->stack, v);
		break;
	}
}

void prec_sample_visit(const struct prec_sample *sample, const struct prec_visitor *visitor)
{
	for_each_sample_field(field, sample->fields) visit_field(field, sample, visitor);
}

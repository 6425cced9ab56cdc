/* Each step must move up the stack, or else be one of the few that cannot repeat. */
#include "converter/unwind/step.h"

/* A frame pointer further than this above the stack pointer is some other number. */
#define MAX_STACK_BYTES (64 << 20)

static bool find_cfa(const struct unwind_target *target, const struct rule *rule,
		     struct stack_copy *stack, const struct frame_state *state, uint64_t *ret)
{
	if (rule->cfa_expression.count)
		return expression_evaluate(rule->cfa_expression, state, 0, stack, ret);
	if (state_get(state, rule->cfa_register, ret)) {
		*ret += (uint64_t)rule->cfa_offset;
		return true;
	}
	/* After a step by frame pointer on arm64. That pointer is where this frame saved the last.
	 */
	const struct saved_register *record = rule_saved(rule, target->fp);

	if (rule->cfa_register != target->sp || !record || record->expression.count ||
	    !state_get(state, target->fp, ret))
		return false;
	*ret -= (uint64_t)record->offset;
	return true;
}

/* *@slot is where on the stack the value was to be found, or 0 if elsewhere. */
static bool restore(const struct saved_register *saved, const struct frame_state *state,
		    uint64_t cfa, bool is_innermost, struct stack_copy *stack, uint64_t *slot,
		    uint64_t *ret)
{
	uint64_t address = cfa + (uint64_t)saved->offset;

	*slot = 0;
	if (saved->expression.count &&
	    !expression_evaluate(saved->expression, state, cfa, stack, &address))
		return false;
	if (saved->is_value) {
		*ret = address;
		return true;
	}
	/* An epilogue has popped it, though compilers leave the rule as it was. */
	if (is_innermost && address < stack->address)
		return state_get(state, saved->number, ret);
	*slot = address;
	return stack_read(stack, address, ret);
}

static enum step_result step_by_cfi(const struct unwind_target *target, const struct rule *rule,
				    bool is_return, struct stack_copy *stack,
				    struct frame_state *state)
{
	uint64_t values[UNWIND_REGISTERS], cfa = 0, sp = 0, slot;
	uint32_t restored = 0;

	/* After a signal that came on another stack, the interrupted function is still known. */
	if (!find_cfa(target, rule, stack, state, &cfa) && !(rule->is_signal && stack->is_pruned))
		return STEP_NO_FRAME;
	state_get(state, target->sp, &sp);
	if (!rule->is_signal && (is_return ? cfa <= sp : cfa < sp))
		return STEP_INVALID;
	for (size_t i = 0; i < rule->saved_count; i++) {
		if (restore(&rule->saved[i], state, cfa, !is_return, stack, &slot, &values[i]))
			restored |= 1U << i;
		if (slot && rule->saved[i].number == target->fp)
			state->origin.fp_slot = slot;
		else if (slot && rule->saved[i].number == rule->return_column)
			state->origin.return_slot = slot;
	}
	/* The return column is the caller's program counter, so its old value is of no more use. */
	if (is_return || target->call_push)
		state->known &= ~(1U << rule->return_column);
	state_set(state, target->sp, cfa);
	for (size_t i = 0; i < rule->saved_count; i++)
		if (restored >> i & 1)
			state_set(state, rule->saved[i].number, values[i]);
		else
			state->known &= ~(1U << rule->saved[i].number);
	return state_get(state, rule->return_column, &state->pc) ? STEP_DONE : STEP_NO_RETURN;
}

/* Nothing says what else the function saved, so the other registers are lost. */
static enum step_result step_by_frame_pointer(const struct unwind_target *target,
					      struct stack_copy *stack, struct frame_state *state)
{
	uint64_t fp, callers_fp, sp = 0;

	state_get(state, target->sp, &sp);
	if (!state_get(state, target->fp, &fp))
		return STEP_NO_FRAME;
	if (fp < sp || fp < stack->address || fp % target->word_size ||
	    fp - stack->address > MAX_STACK_BYTES)
		return STEP_INVALID;
	if (!stack_read(stack, fp + target->word_size, &state->pc))
		return STEP_NO_RETURN;
	state->known = 0;
	state->origin = (struct frame_origin){ fp + target->word_size, fp };
	if (stack_read(stack, fp, &callers_fp) && (callers_fp > fp || target->call_push))
		state_set(state, target->fp, callers_fp);
	/* An arm64 function may keep its record anywhere in its frame. */
	if (target->call_push)
		state_set(state, target->sp, fp + 2 * target->word_size);
	return STEP_DONE;
}

static enum step_result step_over_signal(const struct unwind_target *target,
					 struct stack_copy *stack, struct frame_state *state)
{
	const struct signal_return *layout = target->signal_return;
	uint64_t sp, value;

	if (!state_get(state, target->sp, &sp))
		return STEP_NO_FRAME;
	if (!stack_read(stack, sp + layout->pc_offset, &state->pc))
		return STEP_NO_RETURN;
	state->known = 0;
	state->origin.return_slot = sp + layout->pc_offset;
	/* On x86 a handler begins with the frame pointer of the code that was interrupted. */
	if (!target->call_push)
		state->origin.fp_slot = sp + layout->register_offsets[target->fp];
	for (unsigned i = 0; i < target->register_count; i++)
		if (layout->register_offsets[i] &&
		    stack_read(stack, sp + layout->register_offsets[i], &value))
			state_set(state, i, value);
	return STEP_DONE;
}

enum step_result unwind_step(const struct unwind_target *target, const struct rule *rule,
			     bool is_return, struct stack_copy *stack, struct frame_state *state)
{
	switch (rule->kind) {
	case RULE_CFI:
		return step_by_cfi(target, rule, is_return, stack, state);
	case RULE_FRAME_POINTER:
		return step_by_frame_pointer(target, stack, state);
	case RULE_SIGNAL_RETURN:
		return step_over_signal(target, stack, state);
	default:
		return STEP_INVALID;
	}
}

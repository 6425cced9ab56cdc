/* A stack machine without branches, so an expression's length bounds its time. */
#include "converter/unwind/expression.h"

#include <dwarf.h>

#define MAX_DEPTH 32

struct operands {
	uint64_t values[MAX_DEPTH];
	size_t depth;
	bool failed;
};

static void push(struct operands *operands, uint64_t value)
{
	if (operands->depth == MAX_DEPTH)
		operands->failed = true;
	else
		operands->values[operands->depth++] = value;
}

static uint64_t peek(struct operands *operands, uint64_t below_top)
{
	if (below_top >= operands->depth) {
		operands->failed = true;
		return 0;
	}
	return operands->values[operands->depth - 1 - below_top];
}

static uint64_t pop(struct operands *operands)
{
	uint64_t value = peek(operands, 0);

	if (operands->depth)
		operands->depth--;
	return value;
}

static bool combine(uint8_t atom, uint64_t a, uint64_t b, uint64_t *ret)
{
	switch (atom) {
	case DW_OP_plus:
		*ret = a + b;
		break;
	case DW_OP_minus:
		*ret = a - b;
		break;
	case DW_OP_mul:
		*ret = a * b;
		break;
	case DW_OP_and:
		*ret = a & b;
		break;
	case DW_OP_or:
		*ret = a | b;
		break;
	case DW_OP_xor:
		*ret = a ^ b;
		break;
	case DW_OP_shl:
		*ret = b < 64 ? a << b : 0;
		break;
	case DW_OP_shr:
		*ret = b < 64 ? a >> b : 0;
		break;
	case DW_OP_eq:
		*ret = a == b;
		break;
	case DW_OP_ne:
		*ret = a != b;
		break;
	case DW_OP_ge:
		*ret = (int64_t)a >= (int64_t)b;
		break;
	case DW_OP_gt:
		*ret = (int64_t)a > (int64_t)b;
		break;
	case DW_OP_le:
		*ret = (int64_t)a <= (int64_t)b;
		break;
	case DW_OP_lt:
		*ret = (int64_t)a < (int64_t)b;
		break;
	default:
		return false;
	}
	return true;
}

/* The operations that need nothing but their operands. */
static void compute(struct operands *operands, const Dwarf_Op *op)
{
	uint64_t top, second, result = 0;

	switch (op->atom) {
	case DW_OP_nop:
	case DW_OP_stack_value:
		break;
	case DW_OP_dup:
		push(operands, peek(operands, 0));
		break;
	case DW_OP_over:
		push(operands, peek(operands, 1));
		break;
	case DW_OP_pick:
		push(operands, peek(operands, op->number));
		break;
	case DW_OP_drop:
		pop(operands);
		break;
	case DW_OP_swap:
		top = pop(operands);
		second = pop(operands);
		push(operands, top);
		push(operands, second);
		break;
	case DW_OP_neg:
		push(operands, -pop(operands));
		break;
	case DW_OP_not:
		push(operands, ~pop(operands));
		break;
	case DW_OP_plus_uconst:
		push(operands, pop(operands) + op->number);
		break;
	default:
		top = pop(operands);
		second = pop(operands);
		operands->failed |= !combine(op->atom, second, top, &result);
		push(operands, result);
	}
}

static void push_register(struct operands *operands, const struct frame_state *state,
			  uint64_t number, uint64_t addend)
{
	uint64_t value = number == ARM64_VG ? state->vector_granules : 0;

	operands->failed |= !value && !state_get(state, number, &value);
	push(operands, value + addend);
}

bool expression_evaluate(struct expression expression, const struct frame_state *state,
			 uint64_t cfa, struct stack_copy *stack, uint64_t *ret)
{
	struct operands operands = { 0 };

	for (size_t i = 0; i < expression.count && !operands.failed; i++) {
		const Dwarf_Op *op = &expression.ops[i];
		uint64_t word = 0;

		if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
			push(&operands, op->atom - DW_OP_lit0);
		} else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts) {
			push(&operands, op->number);
		} else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
			push_register(&operands, state, op->atom - DW_OP_breg0, op->number);
		} else if (op->atom == DW_OP_bregx) {
			push_register(&operands, state, op->number, op->number2);
		} else if (op->atom == DW_OP_regx) {
			push_register(&operands, state, op->number, 0);
		} else if (op->atom == DW_OP_call_frame_cfa) {
			push(&operands, cfa);
		} else if (op->atom == DW_OP_deref) {
			operands.failed |= !stack_read(stack, pop(&operands), &word);
			push(&operands, word);
		} else {
			compute(&operands, op);
		}
	}
	*ret = pop(&operands);
	return !operands.failed;
}

/* Single steps and expressions, on stacks that are written by hand. */
#include <dwarf.h>
#include <elf.h>
#include <stdlib.h>

#include "converter/unwind/step.h"
#include "libformat/base/bytes.h"
#include "tests/unit/unit.h"

#define BASE 0x7000

static uint64_t words[128];

static struct stack_copy stack_of(size_t count)
{
	return (struct stack_copy){ (const uint8_t *)words, BASE, 8 * count, .word_size = 8 };
}

static struct frame_state state_of(const struct unwind_target *target, uint64_t sp, uint64_t fp)
{
	struct frame_state state = { 0 };

	state_set(&state, target->sp, sp);
	state_set(&state, target->fp, fp);
	return state;
}

/* The frame pointer and the return address lie @depth bytes below a CFA at sp + @size. */
static struct rule *saving_rule(const struct unwind_target *target, int64_t size, int64_t depth)
{
	struct rule *rule = calloc(1, sizeof(*rule) + 2 * sizeof(*rule->saved));

	ck_assert_ptr_nonnull(rule);
	rule->return_column = target->return_column;
	rule->cfa_register = target->sp;
	rule->cfa_offset = size;
	rule->saved_count = 2;
	rule->saved[0] = (struct saved_register){ .number = target->fp, .offset = -depth };
	rule->saved[1] =
		(struct saved_register){ .number = target->return_column, .offset = 8 - depth };
	return rule;
}

TEST_LOOP(the_linkers_expression_for_a_lazy_stub, 16)
{
	static const Dwarf_Op ops[] = {
		{ .atom = DW_OP_breg7, .number = 8 },
		{ .atom = DW_OP_breg16 },
		{ .atom = DW_OP_lit15 },
		{ .atom = DW_OP_and },
		{ .atom = DW_OP_lit11 },
		{ .atom = DW_OP_ge },
		{ .atom = DW_OP_lit3 },
		{ .atom = DW_OP_shl },
		{ .atom = DW_OP_plus },
	};
	struct stack_copy stack = stack_of(0);
	struct frame_state state = { 0 };
	uint64_t cfa;

	state_set(&state, 7, BASE);
	state_set(&state, 16, 0x1020 + _i);
	ck_assert(expression_evaluate((struct expression){ ops, PREC_COUNT_OF(ops) }, &state, 0,
				      &stack, &cfa));
	ck_assert_uint_eq(cfa, BASE + (_i < 11 ? 8 : 16));
}
END_TEST

TEST(an_sve_frame_is_sized_by_the_vector_length)
{
	static const Dwarf_Op ops[] = {
		{ .atom = DW_OP_breg31, .number = 16 },
		{ .atom = DW_OP_bregx, .number = ARM64_VG },
		{ .atom = DW_OP_lit8 },
		{ .atom = DW_OP_mul },
		{ .atom = DW_OP_plus },
	};
	const struct expression expression = { ops, PREC_COUNT_OF(ops) };
	struct frame_state state = state_of(unwind_target_for_machine(EM_AARCH64), BASE, 0);
	struct stack_copy stack = stack_of(0);
	uint64_t cfa;

	ck_assert(!expression_evaluate(expression, &state, 0, &stack, &cfa));
	state.vector_granules = 4;
	ck_assert(expression_evaluate(expression, &state, 0, &stack, &cfa));
	ck_assert_uint_eq(cfa, BASE + 16 + 32);
}
END_TEST

static const Dwarf_Op impossible[][2] = {
	{ { .atom = DW_OP_lit1 }, { .atom = DW_OP_plus } },
	{ { .atom = DW_OP_lit1 }, { .atom = DW_OP_deref } },
	{ { .atom = DW_OP_lit1 }, { .atom = DW_OP_breg3 } },
	{ { .atom = DW_OP_lit1 }, { .atom = DW_OP_bregx, .number = 999 } },
	{ { .atom = DW_OP_lit1 }, { .atom = DW_OP_pick, .number = 1 } },
	{ { .atom = DW_OP_lit1 }, { .atom = DW_OP_skip } },
};

TEST_LOOP(an_expression_that_cannot_be_known_fails, PREC_COUNT_OF(impossible))
{
	struct stack_copy stack = stack_of(4);
	struct frame_state state = { 0 };
	uint64_t value;

	ck_assert(!expression_evaluate((struct expression){ impossible[_i], 2 }, &state, 0, &stack,
				       &value));
}
END_TEST

TEST(an_epilogue_has_popped_what_lies_below_the_stack_pointer)
{
	const struct unwind_target *target = unwind_target_for_machine(EM_X86_64);
	struct rule *rule = saving_rule(target, 8, 16);
	struct frame_state state = state_of(target, BASE, 0x7777);
	struct stack_copy stack = stack_of(1);

	words[0] = 0x401000;
	ck_assert_int_eq(unwind_step(target, rule, false, &stack, &state), STEP_DONE);
	ck_assert_uint_eq(state.pc, 0x401000);
	ck_assert(state.known >> target->fp & 1);
	ck_assert_uint_eq(state.values[target->fp], 0x7777);

	ck_assert(!stack.overrun);
	ck_assert_int_eq(unwind_step(target, rule, true, &stack, &state), STEP_NO_RETURN);
	ck_assert(stack.overrun);
	free(rule);
}
END_TEST

TEST(a_caller_must_lie_further_up)
{
	const struct unwind_target *target = unwind_target_for_machine(EM_X86_64);
	struct rule *rule = saving_rule(target, 0, 16), by_pointer = { .kind = RULE_FRAME_POINTER };
	struct frame_state state = state_of(target, BASE + 32, BASE + 16);
	struct stack_copy stack = stack_of(8);

	ck_assert_int_eq(unwind_step(target, rule, true, &stack, &state), STEP_INVALID);
	ck_assert_int_eq(unwind_step(target, &by_pointer, true, &stack, &state), STEP_INVALID);
	ck_assert(!stack.overrun);
	free(rule);
}
END_TEST

TEST(arm64_finds_its_stack_pointer_again_after_jit_code)
{
	const struct unwind_target *target = unwind_target_for_machine(EM_AARCH64);
	struct rule *native = saving_rule(target, 48, 48), jit = { .kind = RULE_FRAME_POINTER };
	struct frame_state state = state_of(target, BASE, BASE);
	struct stack_copy stack = stack_of(16);

	words[0] = BASE + 64;
	words[1] = 0x401000;
	words[9] = 0x402000;
	ck_assert_int_eq(unwind_step(target, &jit, false, &stack, &state), STEP_DONE);
	ck_assert_uint_eq(state.pc, 0x401000);
	ck_assert_int_eq(unwind_step(target, native, true, &stack, &state), STEP_DONE);
	ck_assert_uint_eq(state.pc, 0x402000);
	ck_assert_uint_eq(state.values[target->sp], BASE + 64 + 48);
	free(native);
}
END_TEST

TEST(a_recording_without_an_architecture_goes_by_its_mask)
{
	ck_assert_uint_eq(unwind_target_for_sample(NULL, 2, 0xff0fff)->machine, EM_X86_64);
	ck_assert_uint_eq(unwind_target_for_sample(NULL, 1, 0xff0fff)->machine, EM_386);
	ck_assert_uint_eq(unwind_target_for_sample(NULL, 2, 0x1ffffffff)->machine, EM_AARCH64);
	ck_assert_ptr_null(unwind_target_for_sample("aarch64", 1, 0x1ffffffff));
	ck_assert_ptr_null(unwind_target_for_sample("riscv64", 2, 0xffffffff));
}
END_TEST

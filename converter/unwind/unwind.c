/* The loop over frames, with a direct-mapped cache of rules in front of the store's. */
#include "converter/unwind/unwind.h"

#include "converter/unwind/step.h"
#include "libformat/base/map.h"

#define PREFETCHED_BYTES 2048
#define CACHE_LINE_BYTES 64

/* A signal frame is not this large, so a handler whose caller is further off has its own stack. */
#define MAX_SIGNAL_FRAME_BYTES (64 << 10)

const char *unwind_status_name(enum unwind_status status)
{
	static const char *const names[] = {
		[UNWIND_COMPLETE] = "complete",		[UNWIND_STACK_CUT] = "stack_cut",
		[UNWIND_NO_BINARY] = "no_binary",	[UNWIND_NO_INFO] = "no_unwind_info",
		[UNWIND_BAD_FRAME] = "bad_frame",	[UNWIND_TOO_DEEP] = "too_deep",
		[UNWIND_OTHER_STACK] = "other_stack",	[UNWIND_UNMAPPED] = "unmapped",
		[UNWIND_NO_REGISTERS] = "no_registers", [UNWIND_UNKNOWN_TARGET] = "unknown_target",
	};

	return names[status];
}

static bool sampled_register(const struct unwind_input *input, const struct unwind_target *target,
			     unsigned bit, uint64_t *ret)
{
	struct prec_words values = input->record->sample.regs_user.values;
	size_t index = (size_t)__builtin_popcountll(input->mask & ((1ULL << bit) - 1));

	if (!(input->mask >> bit & 1) || index >= values.count)
		return false;
	*ret = prec_word(values, index);
	if (target->word_size == 4)
		*ret = (uint32_t)*ret;
	return true;
}

static bool load_registers(const struct unwind_input *input, const struct unwind_target *target,
			   struct frame_state *state)
{
	uint64_t value;

	state->known = 0;
	for (unsigned i = 0; i < target->register_count; i++)
		if (sampled_register(input, target, target->perf_bits[i], &value))
			state_set(state, i, value);
	return sampled_register(input, target, target->perf_pc, &state->pc) &&
	       state_get(state, target->sp, &value);
}

static int rule_of(struct unwinder *unwinder, const struct unwind_input *input,
		   const struct unwind_target *target, const struct site *frame,
		   struct sym_binding binding, const struct rule **ret, struct prec_error *err)
{
	struct sym_module *module = binding.module;
	uint64_t offset = frame->address - binding.bias;
	uint64_t key = offset << 1 | frame->is_return;
	struct cached_rule *slot =
		&unwinder->cache[prec_mix(key ^ (uintptr_t)module) % UNWIND_CACHED_RULES];

	if (slot->module != module || slot->key != key || slot->target != target) {
		bool is_lasting = true;

		if (module->kind == SYM_KIND_JIT
			    ? rule_find_jit(module, offset, frame->is_return, input->record->time,
					    target, ret, &is_lasting, err)
			    : rule_find(module, offset, frame->is_return, target, ret, err))
			return -1;
		if (!is_lasting)
			return 0;
		*slot = (struct cached_rule){ module, target, key, *ret };
	}
	*ret = slot->rule;
	return 0;
}

/* NULL unless @address is in a module. A caller is mostly in its callee's mapping, @near. */
static const struct mapping *find_code(const struct space *space, const struct mapping *near,
				       uint64_t address)
{
	if (!near || address < near->address || address > near->last)
		near = space_find(space, address);
	return near && near->binding.module ? near : NULL;
}

/* On arm64 a return address may be signed, in the bits above however many the kernel maps. */
static const struct mapping *find_caller(const struct space *space, const struct mapping *near,
					 const struct unwind_target *target, struct site *caller)
{
	static const uint8_t address_bits[] = { 52, 48, 47, 42, 39 };
	const struct mapping *found = find_code(space, near, caller->address - caller->is_return);

	for (size_t i = 0;
	     !found && target->machine == EM_AARCH64 && i < PREC_COUNT_OF(address_bits); i++) {
		caller->address &= (1ULL << address_bits[i]) - 1;
		found = find_code(space, near, caller->address - caller->is_return);
	}
	return found;
}

static enum unwind_status why_stopped(const struct rule *rule, const struct stack_copy *stack)
{
	switch (rule->kind) {
	case RULE_OUTERMOST:
		return UNWIND_COMPLETE;
	case RULE_OTHER_STACK:
		return UNWIND_OTHER_STACK;
	case RULE_NO_BINARY:
		return UNWIND_NO_BINARY;
	case RULE_NO_INFO:
		return UNWIND_NO_INFO;
	default:
		return stack->overrun ? UNWIND_STACK_CUT : UNWIND_BAD_FRAME;
	}
}

static int walk(struct unwinder *unwinder, const struct unwind_input *input,
		const struct unwind_target *target, const struct mapping *mapping,
		struct frame_state *state, struct unwind_result *result, struct prec_error *err)
{
	struct stack_copy stack = {
		.bytes = input->record->sample.stack.used.data,
		.address = state->values[target->sp],
		.size = input->record->sample.stack.used.size,
		.word_size = target->word_size,
	};
	bool left_stack = false;
	const struct rule *rule;

	for (struct site *frame = unwinder->frames;; frame++) {
		if (rule_of(unwinder, input, target, frame, mapping->binding, &rule, err))
			return -1;
		if (rule->after_clone && state->known & 1 && !state->values[0]) {
			result->status = UNWIND_COMPLETE;
			return 0;
		}
		uint64_t sp = state->values[target->sp];
		bool stepped = unwind_step(target, rule, frame->is_return, &stack, state);

		/* A handler returns to the start of its trampoline, which made no call. */
		frame->is_return &= !rule->is_signal;
		if (!stepped) {
			result->status = why_stopped(rule, &stack);
			if (left_stack && result->status == UNWIND_STACK_CUT)
				result->status = UNWIND_OTHER_STACK;
			return 0;
		}
		left_stack |=
			rule->is_signal && state->values[target->sp] - sp > MAX_SIGNAL_FRAME_BYTES;
		struct site caller = { state->pc, SPACE_USER, !rule->is_signal };

		mapping = find_caller(input->space, mapping, target, &caller);
		if (!mapping) {
			bool is_marked_end =
				!state->pc && rule->kind == RULE_CFI && frame->is_return;

			result->status = is_marked_end ? UNWIND_COMPLETE : UNWIND_BAD_FRAME;
			result->bad_address = state->pc;
			return 0;
		}
		if (result->frame_count == UNWIND_MAX_FRAMES) {
			result->status = UNWIND_TOO_DEEP;
			return 0;
		}
		unwinder->frames[result->frame_count++] = caller;
	}
}

int unwind_stack(struct unwinder *unwinder, const struct unwind_input *input,
		 struct unwind_result *ret, struct prec_error *err)
{
	const struct prec_sample *sample = &input->record->sample;
	struct prec_bytes stack = sample->stack.used;
	struct frame_state state;

	*ret = (struct unwind_result){ .frames = unwinder->frames, .status = UNWIND_NO_REGISTERS };
	if (!sample->regs_user.abi)
		return 0;
	const struct unwind_target *target =
		unwind_target_for_sample(input->arch, sample->regs_user.abi, input->mask);

	if (!target) {
		ret->status = UNWIND_UNKNOWN_TARGET;
		return 0;
	}
	if (!load_registers(input, target, &state))
		return 0;
	/* Each read tells where the next is, so their cache misses would come one after another. */
	for (size_t at = 0; at < stack.size && at < PREFETCHED_BYTES; at += CACHE_LINE_BYTES)
		__builtin_prefetch(stack.data + at);
	unwinder->frames[0] = (struct site){ state.pc, SPACE_USER, false };
	const struct mapping *mapping = find_code(input->space, NULL, state.pc);

	/* In the middle of an exec, the registers are still those of a program that is gone. */
	if (!mapping && !stack.size)
		return 0;
	ret->frame_count = 1;
	ret->status = UNWIND_UNMAPPED;
	return mapping ? walk(unwinder, input, target, mapping, &state, ret, err) : 0;
}

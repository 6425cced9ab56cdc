/* The loop over frames, with a direct-mapped cache of rules in front of the store's. */
#include "converter/unwind/unwind.h"

#include "converter/unwind/frame_height.h"
#include "converter/unwind/join.h"
#include "converter/unwind/step.h"
#include "libformat/base/map.h"
#include "libformat/base/thread.h"

#define PREFETCHED_BYTES 2048

/* A signal frame is not this large, so a handler whose caller is further off has its own stack. */
#define MAX_SIGNAL_FRAME_BYTES (64 << 10)

/* A stack is taken to have ended where so many bytes hold no return address. */
#define BLANK_BYTES 2048
#define USUAL_JIT_FRAME_BYTES 256

/* The DWARF numbers of x86-64's %rax and %rsi. */
enum {
	CLONE_RESULT = 0,
	CLONE_STACK = 4,
};

/* One sample on its way up. */
struct walk {
	const struct unwind_input *input;
	const struct unwind_target *target;
	struct stack_copy stack;
	struct frame_state state;
	struct frame_anchor before_last, last; /* Of the last frame that is certain. */
	size_t jit_frames;		       /* So many of the last are of JIT code. */
	uint64_t last_sp; /* That frame's; or below it, where it is not known. */
	bool is_asleep;
	bool left_stack; /* A signal had come on another stack. */
};

static bool is_pruned(const struct unwind_input *input)
{
	return input->event->flags & PREC_EVENT_PRUNED;
}

static bool sampled_register(const struct unwind_input *input, const struct unwind_target *target,
			     unsigned bit, uint64_t *ret)
{
	if (!prec_regs_get(&input->record->sample.regs_user, bit, ret))
		return false;
	if (target->word_size == 4)
		*ret = (uint32_t)*ret;
	return *ret || !is_pruned(input);
}

static bool load_registers(const struct unwind_input *input, const struct unwind_target *target,
			   struct frame_state *state)
{
	uint64_t value;

	state->known = 0;
	state->origin = (struct frame_origin){ 0 };
	for (unsigned i = 0; i < target->register_count; i++)
		if (sampled_register(input, target, target->perf_bits[i], &value))
			state_set(state, i, value);
	if (target->machine != EM_AARCH64 ||
	    !sampled_register(input, target, ARM64_VG, &state->vector_granules))
		state->vector_granules = 0;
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

/* On arm64 a return address may be signed, in the bits above however many the kernel maps. */
static const struct mapping *find_caller(const struct space *space, const struct mapping *near,
					 const struct unwind_target *target, struct site *caller)
{
	static const uint8_t address_bits[] = { 52, 48, 47, 42, 39 };
	const struct mapping *found =
		space_find_code(space, near, caller->address - caller->is_return);

	for (size_t i = 0;
	     !found && target->machine == EM_AARCH64 && i < PREC_COUNT_OF(address_bits); i++) {
		caller->address &= (1ULL << address_bits[i]) - 1;
		found = space_find_code(space, near, caller->address - caller->is_return);
	}
	return found;
}

static bool is_copy_full(const struct walk *walk)
{
	return walk->stack.size == walk->input->record->sample.stack.size;
}

/* Whether frame pointers have led to the last frame, and that lies at the end of a full copy. */
static bool has_climbed_copy(const struct walk *walk)
{
	const struct stack_copy *stack = &walk->stack;

	return is_copy_full(walk) &&
	       walk->last.origin.fp_slot + stack->word_size == walk->last.origin.return_slot &&
	       stack->address + stack->size - walk->last_sp < USUAL_JIT_FRAME_BYTES;
}

static enum unwind_status why_step_failed(const struct walk *walk, const struct rule *rule,
					  enum step_result step)
{
	const struct stack_copy *stack = &walk->stack;
	bool is_by_fp = !rule->cfa_expression.count && rule->cfa_register == walk->target->fp;
	/* A frame's address is dropped if it lies past the copy, which an untouched page also ends.
	 */
	bool is_past_end = stack->is_pruned && step == STEP_NO_FRAME &&
			   (is_by_fp || walk->left_stack || is_copy_full(walk));

	/* Only the chain tells that from a frame pointer that is in other use. */
	if (stack->overrun ||
	    (is_past_end && (rule->kind != RULE_FRAME_POINTER || has_climbed_copy(walk))))
		return walk->left_stack ? UNWIND_OTHER_STACK : UNWIND_STACK_CUT;
	if (rule->kind == RULE_FRAME_POINTER)
		return UNWIND_NO_FRAME_POINTER;
	return stack->is_pruned && step != STEP_INVALID ? UNWIND_DROPPED_WORD : UNWIND_BAD_FRAME;
}

static enum unwind_status why_stopped(const struct walk *walk, const struct rule *rule,
				      enum step_result step)
{
	switch (rule->kind) {
	case RULE_OUTERMOST:
		return UNWIND_COMPLETE;
	case RULE_PLANTED:
		return UNWIND_BAD_FRAME;
	case RULE_OTHER_STACK:
		return UNWIND_OTHER_STACK;
	case RULE_NO_BINARY:
		return UNWIND_NO_BINARY;
	case RULE_NO_INFO:
	case RULE_SMALL_FRAME:
		return UNWIND_NO_INFO;
	default:
		return why_step_failed(walk, rule, step);
	}
}

/*
 * clone() gives the new thread 0. Where that was dropped, the thread is told by its stack: it is
 * the one that was asked for, or has no return address.
 */
static bool is_new_thread(struct walk *walk)
{
	const struct frame_state *state = &walk->state;
	uint64_t sp = state->values[walk->target->sp], value;

	if (state_get(state, CLONE_RESULT, &value))
		return !value;
	return walk->stack.is_pruned && ((state_get(state, CLONE_STACK, &value) && value == sp) ||
					 !stack_read(&walk->stack, sp, &value));
}

static void note_anchor(struct walk *walk)
{
	walk->before_last = walk->last;
	walk->last = (struct frame_anchor){ .origin = walk->state.origin };
	state_get(&walk->state, walk->target->fp, &walk->last.fp);
	if (!state_get(&walk->state, walk->target->sp, &walk->last_sp))
		walk->last_sp = walk->state.origin.return_slot + walk->target->word_size;
}

/* Step out of @frame, and tell the stack's status if that fails; else UNWIND_NOT_TRIED. */
static enum unwind_status leave(struct walk *walk, const struct rule *rule, struct site *frame)
{
	const struct unwind_target *target = walk->target;
	uint64_t sp = walk->state.values[target->sp], next_sp;

	if (rule->after_clone && is_new_thread(walk))
		return UNWIND_COMPLETE;
	enum step_result step =
		unwind_step(target, rule, frame->is_return, &walk->stack, &walk->state);

	/* A handler returns to the start of its trampoline, which made no call. */
	frame->is_return &= !rule->is_signal;
	if (step != STEP_DONE)
		return why_stopped(walk, rule, step);
	if (walk->input->wants_tops && state_get(&walk->state, target->sp, &next_sp) &&
	    (next_sp - walk->stack.address) / SITE_TOP_UNIT <= UINT16_MAX)
		frame->top = (next_sp - walk->stack.address) / SITE_TOP_UNIT;
	if (rule->is_signal)
		walk->left_stack |= !state_get(&walk->state, target->sp, &next_sp) ||
				    next_sp - sp > MAX_SIGNAL_FRAME_BYTES;
	return UNWIND_NOT_TRIED;
}

/* A rule that leads to a null return address marks the outermost frame. */
static enum unwind_status why_no_caller(const struct rule *rule, const struct site *frame,
					uint64_t address)
{
	if (rule->kind == RULE_FRAME_POINTER)
		return UNWIND_NO_FRAME_POINTER;
	return !address && rule->kind == RULE_CFI && frame->is_return ? UNWIND_COMPLETE
								      : UNWIND_BAD_FRAME;
}

/* Without a frame, x86 code has its return address on top, or under a frame pointer just pushed. */
static uint64_t code_on_top(struct walk *walk, const struct rule *rule)
{
	struct stack_copy stack = walk->stack;
	uint64_t word;

	if (!walk->target->call_push ||
	    (rule->kind != RULE_FRAME_POINTER && rule->kind != RULE_NO_BINARY &&
	     rule->kind != RULE_NO_INFO) ||
	    !stack_read(&stack, stack.address, &word) ||
	    (word == walk->last.fp && !stack_read(&stack, stack.address + stack.word_size, &word)))
		return 0;
	return space_find_code(walk->input->space, NULL, word - 1) ? word : 0;
}

/*
 * Whether the copy has no return address from @sp on. For JIT code all of it is searched. If frame
 * pointers have led through such code, its addresses are of the runtime's other stacks.
 */
static int is_blank_above(struct unwinder *unwinder, const struct walk *walk, uint64_t sp,
			  bool is_jit, bool *ret, struct prec_error *err)
{
	struct stack_copy stack = walk->stack;
	const struct space *space = walk->input->space;
	uint64_t blank_from = sp, end = stack.address + stack.size;

	*ret = false;
	if (!stack.size || sp < stack.address || sp > end)
		return 0;
	for (; sp + stack.word_size <= end && (is_jit || sp - blank_from < BLANK_BYTES);
	     sp += stack.word_size) {
		struct site word = { 0, SPACE_USER, true, 0 };
		const struct mapping *code = stack_read(&stack, sp, &word.address)
						     ? find_caller(space, NULL, walk->target, &word)
						     : NULL;
		const struct rule *rule;

		if (!code || !code->executable)
			continue;
		if (code->is_jit && is_jit && walk->jit_frames > 1) {
			blank_from = sp;
			continue;
		}
		if (rule_of(unwinder, walk->input, walk->target, &word, space_binding(space, code),
			    &rule, err))
			return -1;
		/* That is how the address of a function reads. */
		if (rule->kind != RULE_PLANTED)
			return 0;
	}
	*ret = sp - blank_from >= BLANK_BYTES || !is_copy_full(walk);
	return 0;
}

/*
 * The first frame of a coroutine returns to nowhere, or is a few instructions that have no rules.
 * Code that a JIT runtime runs on a stack of its own has no native caller there.
 */
static int judge_end(struct unwinder *unwinder, struct walk *walk, const struct rule *rule,
		     struct unwind_result *result, struct prec_error *err)
{
	uint64_t sp = walk->last_sp;
	bool is_jit = walk->jit_frames;
	bool has_no_caller =
		rule->kind == RULE_CFI && !rule->is_signal &&
		(result->status == UNWIND_BAD_FRAME || result->status == UNWIND_DROPPED_WORD) &&
		state_get(&walk->state, walk->target->sp, &sp) && sp != walk->last_sp;

	if (rule->has_own_stack) {
		result->is_at_top = result->status != UNWIND_STACK_CUT || !has_climbed_copy(walk);
		return 0;
	}
	if (!has_no_caller && rule->kind != RULE_SMALL_FRAME && rule->kind != RULE_PLANTED &&
	    !(is_jit && result->status == UNWIND_NO_FRAME_POINTER))
		return 0;
	if (is_blank_above(unwinder, walk, sp, is_jit, &result->is_at_top, err))
		return -1;
	/* So it was a pointer to a function, which wrong rules took for a return address. */
	if (rule->kind == RULE_PLANTED && !result->is_at_top) {
		result->frame_count--;
		walk->last = walk->before_last;
	}
	return 0;
}

/* Of a thread that was found asleep, /proc gives no frame pointer. A callee may have saved none. */
static int infer_frame_pointer(struct walk *walk, const struct rule *rule, const struct site *frame,
			       struct sym_binding binding, struct prec_error *err)
{
	const struct unwind_target *target = walk->target;
	uint64_t sp, fp;
	int64_t height;

	if (target->machine != EM_X86_64 || rule->kind != RULE_CFI || rule->cfa_expression.count ||
	    rule->cfa_register != target->fp || state_get(&walk->state, target->fp, &fp) ||
	    !state_get(&walk->state, target->sp, &sp))
		return 0;
	if (frame_height(binding.module, frame->address - binding.bias, &height, err))
		return -1;
	if (height >= 0)
		state_set(&walk->state, target->fp, sp + (uint64_t)height);
	return 0;
}

static int climb(struct unwinder *unwinder, struct walk *walk, const struct mapping *mapping,
		 struct unwind_result *result, struct prec_error *err)
{
	const struct rule *rule;

	for (struct site *frame = unwinder->frames;; frame++) {
		struct sym_binding binding = space_binding(walk->input->space, mapping);

		if (rule_of(unwinder, walk->input, walk->target, frame, binding, &rule, err) ||
		    (walk->is_asleep && infer_frame_pointer(walk, rule, frame, binding, err)))
			return -1;
		if (frame == unwinder->frames)
			result->top_word = code_on_top(walk, rule);
		result->status = leave(walk, rule, frame);
		walk->jit_frames = mapping->is_jit ? walk->jit_frames + 1 : 0;
		if (result->status)
			return judge_end(unwinder, walk, rule, result, err);
		struct site caller = { walk->state.pc, SPACE_USER, !rule->is_signal, 0 };

		mapping = find_caller(walk->input->space, mapping, walk->target, &caller);
		if (!mapping) {
			result->status = why_no_caller(rule, frame, walk->state.pc);
			result->bad_address = walk->state.pc;
			return judge_end(unwinder, walk, rule, result, err);
		}
		if (result->frame_count == UNWIND_MAX_FRAMES) {
			result->status = UNWIND_TOO_DEEP;
			return 0;
		}
		unwinder->frames[result->frame_count++] = caller;
		note_anchor(walk);
	}
}

static void go_on_by_chain(struct unwinder *unwinder, struct walk *walk, uint64_t sampled_fp,
			   struct unwind_result *result)
{
	struct prec_words chain = walk->input->chain;
	size_t next = join_chain(chain, sampled_fp, &walk->stack, walk->last, &result->is_joined);

	for (; next < chain.count && result->frame_count < UNWIND_MAX_FRAMES; result->chained++)
		unwinder->frames[result->frame_count++] =
			(struct site){ prec_word(chain, next++), SPACE_USER, true, 0 };
	/* So it was a frame pointer after all, which led out of the copy. */
	if (result->status == UNWIND_NO_FRAME_POINTER && result->chained && result->is_joined &&
	    !walk->last.fp)
		result->status = is_copy_full(walk) ? UNWIND_STACK_CUT : UNWIND_OTHER_STACK;
}

static int unwind_copy(struct unwinder *unwinder, struct walk *walk, struct unwind_result *ret,
		       struct prec_error *err)
{
	const struct mapping *mapping = space_find_code(walk->input->space, NULL, walk->state.pc);

	/* In the middle of an exec, the registers are still those of a program that is gone. */
	if (!mapping && !walk->stack.size)
		return 0;
	unwinder->frames[0] = (struct site){ walk->state.pc, SPACE_USER, false, 0 };
	ret->frame_count = 1;
	ret->status = UNWIND_UNMAPPED;
	note_anchor(walk);
	uint64_t sampled_fp = walk->last.fp;

	if (mapping && climb(unwinder, walk, mapping, ret, err))
		return -1;
	if (ret->status != UNWIND_COMPLETE && walk->input->chain.count > 1)
		go_on_by_chain(unwinder, walk, sampled_fp, ret);
	return 0;
}

/*
 * A precise event gives its own address as the program counter. Beside it are the registers of the
 * later interrupt, at which the chain begins; or on some CPUs and kernels those of that address.
 */
static int unwind_either_way(struct unwinder *unwinder, struct walk *walk,
			     struct unwind_result *ret, struct prec_error *err)
{
	const struct unwind_input *input = walk->input;
	bool has_skidded = input->event->attr.precise_ip && input->chain.count &&
			   walk->state.pc == input->record->sample.ip &&
			   walk->state.pc != prec_word(input->chain, 0);

	if (!has_skidded && !input->likely_pc)
		return unwind_copy(unwinder, walk, ret, err);
	uint64_t likely = input->likely_pc ? input->likely_pc : prec_word(input->chain, 0);
	/* Code that has no rules can seem to have a caller, so a copied instruction is no start. */
	bool is_near = !input->likely_pc || walk->state.pc == likely + 1;
	const uint64_t starts[] = { likely, is_near ? walk->state.pc : likely, likely };
	const struct unwind_result blank = *ret;

	for (size_t i = 0; i < PREC_COUNT_OF(starts) && ret->status != UNWIND_COMPLETE; i++) {
		struct walk attempt = *walk;

		*ret = blank;
		attempt.state.pc = starts[i];
		if (unwind_copy(unwinder, &attempt, ret, err))
			return -1;
	}
	return 0;
}

/* Put each word that was kept in its place. A copy of @pruned can stay in registers. */
static void spread(uint8_t *bytes, struct prec_pruned_stack pruned)
{
	memset(bytes, 0, pruned.copied);
	for (size_t i = 0; i < pruned.count; i++) {
		uint8_t *at = bytes + prec_pruned_offset(&pruned, i);

		if (pruned.word_size == 8)
			prec_store(at, 8, prec_pruned_value(&pruned, i), false);
		else
			prec_store(at, 4, prec_pruned_value(&pruned, i), false);
	}
}

int unwind_stack(struct unwinder *unwinder, const struct unwind_input *input,
		 struct unwind_result *ret, struct prec_error *err)
{
	const struct prec_sample *sample = &input->record->sample;
	const struct prec_pruned_stack *pruned = &sample->stack.pruned;
	struct prec_bytes copy = sample->stack.used;
	struct walk walk;

	*ret = (struct unwind_result){ .frames = unwinder->frames, .status = UNWIND_NO_REGISTERS };
	if (!sample->regs_user.abi)
		return 0;
	walk.input = input;
	walk.is_asleep = prec_event_is_of_sleepers(input->event);
	walk.left_stack = false;
	walk.last = (struct frame_anchor){ 0 };
	walk.jit_frames = 0;
	walk.target = unwind_target_for_sample(input->arch, sample->regs_user.abi,
					       sample->regs_user.mask);
	if (!walk.target) {
		ret->status = UNWIND_UNKNOWN_TARGET;
		return 0;
	}
	if (!load_registers(input, walk.target, &walk.state))
		return 0;
	/* Each read tells where the next is, so their cache misses would come one after another. */
	for (size_t at = 0; at < copy.size && at < PREFETCHED_BYTES; at += CACHE_LINE_BYTES)
		__builtin_prefetch(copy.data + at);
	walk.stack = (struct stack_copy){
		.bytes = pruned->word_size ? unwinder->spread : copy.data,
		.address = walk.state.values[walk.target->sp],
		.size = pruned->word_size ? pruned->copied : copy.size,
		.word_size = walk.target->word_size,
		.is_pruned = pruned->word_size || is_pruned(input),
	};
	ret->sp = walk.stack.address;
	spread(unwinder->spread, *pruned);
	return unwind_either_way(unwinder, &walk, ret, err);
}

uint64_t unwind_link_register(const struct unwind_input *input)
{
	const struct prec_regs *regs = &input->record->sample.regs_user;
	const struct unwind_target *target =
		regs->abi ? unwind_target_for_sample(input->arch, regs->abi, regs->mask) : NULL;
	struct site caller = { 0, SPACE_USER, true, 0 };

	if (!target || target->call_push ||
	    !sampled_register(input, target, target->perf_bits[target->return_column],
			      &caller.address))
		return 0;
	return find_caller(input->space, NULL, target, &caller) ? caller.address : 0;
}

/* A user part out of a sample for the encoder, and back into a record for the decoder. */
#include "libformat/container/user_model.h"

#include <stdlib.h>

/* Past this, contexts crowd each other's lists. */
enum {
	FULL_GUESSES = 2 * GUESSER_SLOTS
};

struct prec_user_coder *prec_user_coder_create(struct prec_buf *out, struct prec_cursor *in)
{
	struct prec_user_coder *coder = calloc(1, sizeof(*coder));

	if (!coder || !prec_grow(coder->words, coder->word_capacity, 1)) {
		free(coder);
		return NULL;
	}
	guesser_start(&coder->guesser, out, in);
	return coder;
}

void prec_user_coder_destroy(struct prec_user_coder *coder)
{
	if (!coder)
		return;
	free(coder->guesser.guesses);
	free(coder->words);
	free(coder->chain);
	free(coder->expected);
	free(coder);
}

bool prec_user_coder_failed(const struct prec_user_coder *coder)
{
	return coder->guesser.failed;
}

bool prec_user_coder_is_full(const struct prec_user_coder *coder)
{
	return coder->guesser.guess_count > FULL_GUESSES;
}

void prec_user_coder_finish(struct prec_user_coder *coder)
{
	range_coder_finish(&coder->guesser.coder);
}

static bool is_padded_with_zeros(const uint8_t *array, size_t size)
{
	return size % 8 == 0 || !(prec_load64(array + size / 8 * 8, false) >> size % 8 * 8);
}

static bool words_fit(const struct prec_pruned_stack *stack)
{
	uint64_t values = 0;
	size_t offsets = stack->copied, end = 0;
	bool rising = true;

	for (size_t i = 0; i < stack->count; i++) {
		size_t offset = prec_pruned_offset(stack, i);

		rising &= offset >= end;
		end = offset + stack->word_size;
		offsets |= offset;
		values |= prec_pruned_value(stack, i);
	}
	return rising && end <= stack->copied && offsets % 4 == 0 &&
	       !(values >> (64 - STEP_BITS)) &&
	       is_padded_with_zeros(stack->offsets, 2 * stack->count) &&
	       is_padded_with_zeros(stack->values, stack->word_size * stack->count);
}

bool prec_user_part_fits(const struct prec_sample *sample, struct prec_frame_registers registers)
{
	const struct prec_regs *regs = &sample->regs_user;
	struct prec_words chain = prec_sample_user_chain(sample);
	uint64_t sp, ip;

	if (~sample->fields & (PERF_SAMPLE_TID | PERF_SAMPLE_REGS_USER) || regs->abi > UINT8_MAX ||
	    regs->simd.count || registers.sp == registers.ip ||
	    !prec_regs_get(regs, registers.sp, &sp) || !prec_regs_get(regs, registers.ip, &ip) ||
	    ip >> PAGE_SHIFT >> (64 - STEP_BITS))
		return false;
	for (size_t i = 0; i < regs->values.count; i++)
		if (prec_word(regs->values, i) - REGISTER_POINTS < POINTER_REACH)
			return false;
	for (size_t i = 0; i < chain.count; i++)
		if (!prec_word(chain, i))
			return false;
	return words_fit(&sample->stack.pruned);
}

static uint8_t position_of(const struct prec_regs *regs, unsigned index)
{
	if (!(regs->mask >> index & 1))
		return UINT8_MAX;
	return __builtin_popcountll(regs->mask & ((1ull << index) - 1));
}

/* The outer words that are as they were keep their contexts. */
static void load_words(struct prec_user_coder *c, const struct prec_pruned_stack *stack)
{
	uint64_t sp = c->registers[c->shape.sp];

	c->top = sp + stack->copied;
	c->unchanged = 0;
	for (size_t i = 1; i <= stack->count; i++) {
		uint64_t address = sp + prec_pruned_offset(stack, stack->count - i);
		uint64_t value = prec_pruned_value(stack, stack->count - i);
		struct user_word *word = &c->words[i];

		if (c->unchanged == i - 1 && i <= c->word_count && word->address == address &&
		    word->value == value)
			c->unchanged = i;
		word->address = address;
		word->value = value;
	}
	c->word_count = stack->count;
}

size_t prec_user_part_put(struct prec_user_coder *coder, const struct prec_sample *sample,
			  struct prec_frame_registers registers)
{
	const struct prec_pruned_stack *stack = &sample->stack.pruned;
	const struct prec_regs *regs = &sample->regs_user;
	struct prec_words chain = prec_sample_user_chain(sample);

	coder->guesser.failed |= !prec_grow(coder->words, coder->word_capacity, stack->count + 1) ||
				 !prec_grow(coder->chain, coder->chain_capacity, chain.count);
	if (coder->guesser.failed)
		return 0;
	coder->shape = (struct user_shape){ .size = sample->stack.size,
					    .word_size = stack->word_size,
					    .abi = regs->abi,
					    .register_count = regs->values.count,
					    .sp = position_of(regs, registers.sp),
					    .ip = position_of(regs, registers.ip),
					    .fp = position_of(regs, registers.fp) };
	for (size_t i = 0; i < regs->values.count; i++)
		coder->registers[i] = prec_word(regs->values, i);
	load_words(coder, stack);
	for (size_t i = 0; i < chain.count; i++)
		coder->chain[i] = prec_word(chain, i);
	coder->chain_count = chain.count;
	prec_user_model_code(coder, (uint64_t)(uint32_t)sample->tid << 32 | (uint32_t)sample->pid);
	return chain.count;
}

bool prec_user_part_get(struct prec_user_coder *coder, uint64_t thread)
{
	return prec_user_model_code(coder, thread);
}

uint64_t prec_user_part_ip(const struct prec_user_coder *coder)
{
	return coder->registers[coder->shape.ip];
}

size_t prec_user_field_size(const struct prec_user_coder *coder, enum prec_user_field field)
{
	if (field == PREC_USER_CHAIN)
		return 8 * coder->chain_count;
	if (field == PREC_USER_REGISTERS)
		return 8 + 8 * (size_t)coder->shape.register_count;
	return prec_pruned_bytes(coder->word_count, coder->shape.word_size);
}

static void store_numbers(uint8_t *to, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		prec_store(to + 8 * i, 8, numbers[i], false);
}

CODER_INLINE void store_stack(const struct prec_user_coder *c, size_t word_size, uint8_t *to)
{
	const struct user_word *word = &c->words[c->word_count];
	size_t count = c->word_count;
	uint64_t sp = c->registers[c->shape.sp];
	uint8_t *values = to + 8 + prec_pruned_array_bytes(count, 2);

	/* The last word of each array, for its padding. */
	prec_store(values - 8, 8, 0, false);
	prec_store(values + prec_pruned_array_bytes(count, word_size) - 8, 8, 0, false);
	prec_store(to, 8, prec_pruned_head(c->shape.size, c->top - sp, count, word_size), false);
	for (size_t i = 0; i < count; i++, word--) {
		prec_store(to + 8 + 2 * i, 2, word->address - sp, false);
		prec_store(values + word_size * i, word_size, word->value, false);
	}
}

void prec_user_field_store(const struct prec_user_coder *coder, enum prec_user_field field,
			   uint8_t *to)
{
	if (field == PREC_USER_CHAIN) {
		store_numbers(to, coder->chain, coder->chain_count);
	} else if (field == PREC_USER_REGISTERS) {
		prec_store(to, 8, coder->shape.abi, false);
		store_numbers(to + 8, coder->registers, coder->shape.register_count);
	} else if (coder->shape.word_size == 8) {
		store_stack(coder, 8, to);
	} else {
		store_stack(coder, 4, to);
	}
}

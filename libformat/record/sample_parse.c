/* Samples and trailers from bytes. */
#include "libformat/record/member.h"
#include "libformat/record/sample_fields.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

/* A cursor whose address is never taken can stay in registers, so these are given another. */
static ALWAYS_INLINE struct prec_cursor rest_of(const struct prec_cursor *c)
{
	return prec_cursor_over(c->data + c->pos, prec_cursor_left(c), c->big_endian);
}

static ALWAYS_INLINE void catch_up(struct prec_cursor *c, const struct prec_cursor *rest)
{
	c->pos += rest->pos;
	c->failed |= rest->failed;
}

static ALWAYS_INLINE void parse_read(struct prec_cursor *c, uint64_t format, struct prec_read *read)
{
	struct prec_cursor rest = rest_of(c);

	prec_read_parse(&rest, format, read);
	catch_up(c, &rest);
}

/* With @other_form, take the attr's word on the optional parts to be wrong. */
static ALWAYS_INLINE void parse_branches(struct prec_cursor *c, const struct prec_attr *attr,
					 bool other_form, struct prec_branch_stack *stack)
{
	uint64_t count = prec_cursor_u64(c);
	bool hw_index = attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX;
	bool counters = attr->branch_sample_type & PREC_BRANCH_COUNTERS;

	stack->has_hw_index = hw_index && !(other_form && count == 0);
	stack->hw_index = stack->has_hw_index ? prec_cursor_u64(c) : 0;
	stack->entries = prec_cursor_words(c, count, 3);
	stack->count = stack->entries.count / 3;
	stack->counters = prec_cursor_words(c, counters != other_form ? count : 0, 1);
}

static ALWAYS_INLINE void parse_regs(struct prec_cursor *c, uint64_t mask, struct prec_regs *regs)
{
	*regs = (struct prec_regs){ .abi = prec_cursor_u64(c), .mask = mask };
	if (!regs->abi)
		return;
	regs->values = prec_cursor_words(c, __builtin_popcountll(mask), 1);
	if (!(regs->abi & PREC_REGS_ABI_SIMD))
		return;

	struct prec_cursor peek = *c;
	uint64_t words = 4;

	/* Vectors, then predicates: how many, and of how many words. */
	for (int i = 0; i < 2; i++) {
		uint64_t count = prec_cursor_u64(&peek), each = prec_cursor_u64(&peek);

		c->failed |= count > UINT16_MAX || each > UINT16_MAX;
		words += count * each;
	}
	regs->simd = prec_cursor_words(c, words, 1);
}

bool prec_pruned_head_read(uint64_t head, struct prec_user_stack *ret)
{
	uint64_t word_size = (head ^ PREC_STACK_PRUNED) >> 48;
	uint16_t size = head, copied = head >> 16, count = head >> 32;

	*ret = (struct prec_user_stack){ size, .pruned = { (uint8_t)word_size, .copied = copied,
							   .count = count } };
	return (word_size == 4 || word_size == 8) && copied <= size;
}

static void parse_pruned_stack(struct prec_cursor *c, uint64_t head, struct prec_user_stack *stack)
{
	struct prec_pruned_stack *pruned = &stack->pruned;

	c->failed |= !prec_pruned_head_read(head, stack);
	pruned->big_endian = c->big_endian;
	pruned->offsets = prec_cursor_words(c, (2 * pruned->count + 7) / 8, 1).data;
	pruned->values = prec_cursor_words(c, (pruned->word_size * pruned->count + 7) / 8, 1).data;
	if (c->failed)
		*pruned = (struct prec_pruned_stack){ 0 };
}

static ALWAYS_INLINE void parse_stack(struct prec_cursor *c, struct prec_user_stack *stack)
{
	stack->size = prec_cursor_u64(c);
	if (stack->size & PREC_STACK_PRUNED) {
		struct prec_cursor rest = rest_of(c);

		parse_pruned_stack(&rest, stack->size, stack);
		catch_up(c, &rest);
		return;
	}
	stack->pruned = (struct prec_pruned_stack){ 0 };
	stack->has_rest = false;
	stack->used = prec_cursor_bytes(c, stack->size);
	uint64_t used = stack->size ? prec_cursor_u64(c) : 0;

	c->failed |= used > stack->size;
	stack->used.size = c->failed ? 0 : used;
}

static ALWAYS_INLINE void parse_field(struct prec_cursor *c, const struct sample_field *field,
				      const struct prec_attr *attr, bool other_form,
				      struct prec_sample *sample)
{
	void *member = (uint8_t *)sample + field->member;

	switch (field->shape) {
	case SHAPE_NUMBER:
	case SHAPE_ADDRESS:
		*(uint64_t *)member = prec_cursor_u64(c);
		break;
	case SHAPE_TID:
		sample->pid = (int32_t)prec_cursor_u32(c);
		sample->tid = (int32_t)prec_cursor_u32(c);
		break;
	case SHAPE_CPU:
		sample->cpu = prec_cursor_u32(c);
		sample->cpu_reserved = prec_cursor_u32(c);
		break;
	case SHAPE_READ:
		parse_read(c, attr->read_format, &sample->read);
		break;
	case SHAPE_CALLCHAIN:
		sample->callchain = prec_cursor_words(c, prec_cursor_u64(c), 1);
		break;
	case SHAPE_RAW:
		sample->raw = prec_cursor_bytes(c, prec_cursor_u32(c));
		break;
	case SHAPE_BRANCHES:
		parse_branches(c, attr, other_form, &sample->branches);
		break;
	case SHAPE_REGS:
		parse_regs(c,
			   member == &sample->regs_user ? attr->sample_regs_user
							: attr->sample_regs_intr,
			   member);
		break;
	case SHAPE_STACK:
		parse_stack(c, &sample->stack);
		break;
	case SHAPE_AUX:
		sample->aux = prec_cursor_bytes(c, prec_cursor_u64(c));
		break;
	}
}

/* Member by member: for a memset() this long, compilers pick an instruction that starts slowly. */
static ALWAYS_INLINE void clear(struct prec_sample *sample, uint64_t fields)
{
#pragma GCC unroll 24
	for (size_t i = 0; i < PREC_SAMPLE_MAX_FIELDS; i++)
		if (sample_fields[i].shape <= SHAPE_ADDRESS)
			*(uint64_t *)((uint8_t *)sample + sample_fields[i].member) = 0;
	sample->pid = sample->tid = 0;
	sample->cpu = sample->cpu_reserved = 0;
	sample->unparsed = 0;
	sample->fields = fields;
}

static ALWAYS_INLINE const char *parse_form(const struct prec_attr *attr, const void *body,
					    size_t size, bool big_endian, bool other_form,
					    struct prec_sample *sample,
					    struct prec_sample_layout *layout)
{
	const uint64_t wanted = attr->sample_type & PREC_SAMPLE_KNOWN;
	struct prec_cursor c = prec_cursor_over(body, size, big_endian);
	uint64_t left = wanted;
	size_t count = 0;

	clear(sample, wanted);
#pragma GCC unroll 24
	for (size_t i = 0; i < PREC_SAMPLE_MAX_FIELDS; i++) {
		const struct sample_field *field = &sample_fields[i];
		size_t start = c.pos;

		if (!(field->bits & wanted))
			continue;
		parse_field(&c, field, attr, other_form, sample);
		if (c.failed)
			return field->name;
		if (layout)
			layout->spans[count++] =
				(struct prec_sample_span){ field->bits & -field->bits,
							   { c.data + start, c.pos - start } };
		left &= ~field->bits;
		if (!left)
			break;
	}
	if (layout)
		layout->count = count;
	sample->unparsed = prec_cursor_left(&c);
	return NULL;
}

const char *prec_sample_split(const struct prec_attr *attr, const void *body, size_t size,
			      bool big_endian, struct prec_sample *ret,
			      struct prec_sample_layout *layout)
{
	/*
	 * The kernel leaves hw_idx out of an empty branch stack, and another member of the group
	 * can bring counters in. Only the record's size tells, so try the usual form, then the
	 * other, and if neither fits exactly settle for the usual one.
	 */
	for (int attempt = 0;; attempt++) {
		const char *failed =
			parse_form(attr, body, size, big_endian, attempt == 1, ret, layout);

		if ((!failed && !ret->unparsed) ||
		    !(attr->sample_type & PERF_SAMPLE_BRANCH_STACK) || attempt == 2)
			return failed;
	}
}

const char *prec_sample_parse(const struct prec_attr *attr, const void *body, size_t size,
			      bool big_endian, struct prec_sample *ret)
{
	return prec_sample_split(attr, body, size, big_endian, ret, NULL);
}

static uint64_t trailer_fields(const struct prec_attr *attr)
{
	if (!attr || !attr->sample_id_all)
		return 0;
	return attr->sample_type & (TRAILER_FIELDS | PERF_SAMPLE_IDENTIFIER);
}

size_t prec_trailer_size(const struct prec_attr *attr)
{
	return 8 * (size_t)__builtin_popcountll(trailer_fields(attr));
}

void prec_trailer_parse(const struct prec_attr *attr, struct prec_cursor *c,
			struct prec_sample *ret)
{
	clear(ret, trailer_fields(attr));
	if (!ret->fields)
		return;
	for_each_sample_field(field, ret->fields & TRAILER_FIELDS)
		parse_field(c, field, attr, false, ret);
	if (ret->fields & PERF_SAMPLE_IDENTIFIER)
		ret->identifier = prec_cursor_u64(c);
}

struct prec_branch prec_branch(const struct prec_branch_stack *stack, size_t index)
{
	uint64_t flags = prec_word(stack->entries, 3 * index + 2);
	bool big_endian = stack->entries.big_endian;

	return (struct prec_branch){
		.from = prec_word(stack->entries, 3 * index),
		.to = prec_word(stack->entries, 3 * index + 1),
		.mispredicted = prec_bit_field(flags, 0, 1, big_endian),
		.predicted = prec_bit_field(flags, 1, 1, big_endian),
		.in_tx = prec_bit_field(flags, 2, 1, big_endian),
		.abort = prec_bit_field(flags, 3, 1, big_endian),
		.cycles = prec_bit_field(flags, 4, 16, big_endian),
		.type = prec_bit_field(flags, 20, 4, big_endian),
		.spec = prec_bit_field(flags, 24, 2, big_endian),
		.new_type = prec_bit_field(flags, 26, 4, big_endian),
		.priv = prec_bit_field(flags, 30, 3, big_endian),
	};
}

struct prec_words prec_sample_user_chain(const struct prec_sample *sample)
{
	struct prec_words chain = prec_sample_chain(sample);

	for (; chain.count && prec_word(chain, 0) != PERF_CONTEXT_USER; chain.count--)
		chain.data += 8;
	return chain;
}

bool prec_regs_get(const struct prec_regs *regs, unsigned index, uint64_t *ret)
{
	if (!regs->abi || index >= 64 || !(regs->mask >> index & 1))
		return false;
	*ret = prec_word(regs->values, __builtin_popcountll(regs->mask & ((1ull << index) - 1)));
	return true;
}

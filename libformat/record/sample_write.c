/* Samples and trailers into bytes. */
#include "libformat/base/limits.h"
#include "libformat/record/member.h"
#include "libformat/record/sample_fields.h"

static size_t stack_field_size(const struct prec_user_stack *stack)
{
	const struct prec_pruned_stack *pruned = &stack->pruned;

	if (pruned->word_size)
		return prec_pruned_bytes(pruned->count, pruned->word_size);
	return stack->size ? 16 + stack->size : 8;
}

static size_t field_size(const struct sample_field *field, const struct prec_sample *sample)
{
	const struct prec_branch_stack *branches = &sample->branches;
	const struct prec_regs *regs;

	switch (field->shape) {
	case SHAPE_READ:
		return prec_read_size(&sample->read);
	case SHAPE_CALLCHAIN:
		return 8 + 8 * sample->callchain.count;
	case SHAPE_RAW:
		return 4 + sample->raw.size;
	case SHAPE_BRANCHES:
		return 8 * (1 + branches->has_hw_index + branches->entries.count +
			    branches->counters.count);
	case SHAPE_REGS:
		regs = sample_member(sample, field);
		return 8 * (1 + regs->values.count + regs->simd.count);
	case SHAPE_STACK:
		return stack_field_size(&sample->stack);
	case SHAPE_AUX:
		return 8 + sample->aux.size;
	default:
		return 8;
	}
}

size_t prec_sample_size(const struct prec_sample *sample)
{
	size_t size = PREC_HEADER_BYTES;

	for_each_sample_field(field, sample->fields) size += field_size(field, sample);
	return size;
}

/* A branch's flags are bit-fields, which lie elsewhere in the other byte order. */
static uint64_t reorder_branch_flags(uint64_t flags, bool from_big_endian)
{
	static const uint8_t widths[] = { 1, 1, 1, 1, 16, 4, 2, 4, 3, 31 };
	uint64_t reordered = 0;

	for (unsigned i = 0, bit = 0; i < PREC_COUNT_OF(widths); bit += widths[i++])
		reordered |= prec_bit_field(flags, bit, widths[i], from_big_endian)
			     << prec_bit_shift(bit, widths[i], !from_big_endian);
	return reordered;
}

static void write_branches(const struct prec_branch_stack *stack, struct prec_buf *out)
{
	prec_buf_u64(out, stack->count);
	if (stack->has_hw_index)
		prec_buf_u64(out, stack->hw_index);
	for (size_t i = 0; i < stack->entries.count; i++) {
		uint64_t word = prec_word(stack->entries, i);

		if (i % 3 == 2 && stack->entries.big_endian != out->big_endian)
			word = reorder_branch_flags(word, stack->entries.big_endian);
		prec_buf_u64(out, word);
	}
	prec_buf_words(out, stack->counters);
}

static void write_regs(const struct prec_regs *regs, struct prec_buf *out)
{
	prec_buf_u64(out, regs->abi);
	prec_buf_words(out, regs->values);
	prec_buf_words(out, regs->simd);
}

static void write_array(const uint8_t *items, size_t width, const struct prec_pruned_stack *pruned,
			struct prec_buf *out)
{
	size_t size = width * pruned->count;

	if (pruned->big_endian == out->big_endian)
		prec_buf_put(out, items, size);
	else
		for (size_t at = 0; at < size; at += width)
			prec_buf_uint(out, width, prec_load(items + at, width, pruned->big_endian));
	prec_buf_zeros(out, prec_pruned_array_bytes(pruned->count, width) - size);
}

static void write_stack(const struct prec_user_stack *stack, struct prec_buf *out)
{
	const struct prec_pruned_stack *pruned = &stack->pruned;

	if (pruned->word_size) {
		prec_buf_u64(out, prec_pruned_head(stack->size, pruned->copied, pruned->count,
						   pruned->word_size));
		write_array(pruned->offsets, 2, pruned, out);
		write_array(pruned->values, pruned->word_size, pruned, out);
		return;
	}
	prec_buf_u64(out, stack->size);
	if (!stack->size)
		return;
	size_t given = stack->has_rest ? stack->size : stack->used.size;

	prec_buf_put(out, stack->used.data, given);
	prec_buf_zeros(out, stack->size - given);
	prec_buf_u64(out, stack->used.size);
}

static void write_field(const struct sample_field *field, const struct prec_sample *sample,
			struct prec_buf *out)
{
	switch (field->shape) {
	case SHAPE_NUMBER:
	case SHAPE_ADDRESS:
		prec_buf_u64(out, *(const uint64_t *)sample_member(sample, field));
		break;
	case SHAPE_TID:
		prec_buf_u32(out, sample->pid);
		prec_buf_u32(out, sample->tid);
		break;
	case SHAPE_CPU:
		prec_buf_u32(out, sample->cpu);
		prec_buf_u32(out, sample->cpu_reserved);
		break;
	case SHAPE_READ:
		prec_read_write(&sample->read, out);
		break;
	case SHAPE_CALLCHAIN:
		prec_buf_u64(out, sample->callchain.count);
		prec_buf_words(out, sample->callchain);
		break;
	case SHAPE_RAW:
		prec_buf_u32(out, sample->raw.size);
		prec_buf_put(out, sample->raw.data, sample->raw.size);
		break;
	case SHAPE_BRANCHES:
		write_branches(&sample->branches, out);
		break;
	case SHAPE_REGS:
		write_regs(sample_member(sample, field), out);
		break;
	case SHAPE_STACK:
		write_stack(&sample->stack, out);
		break;
	case SHAPE_AUX:
		prec_buf_u64(out, sample->aux.size);
		prec_buf_put(out, sample->aux.data, sample->aux.size);
		break;
	}
}

size_t prec_record_begin(struct prec_buf *out, uint32_t type, uint16_t misc)
{
	size_t start = out->size;

	prec_buf_u32(out, type);
	prec_buf_u16(out, misc);
	prec_buf_u16(out, 0);
	return start;
}

bool prec_record_end(struct prec_buf *out, size_t start)
{
	prec_buf_zeros(out, (start - out->size) % 8);
	if (out->size - start > PREC_MAX_RECORD_BYTES) {
		out->size = start;
		return false;
	}
	prec_buf_fill_in(out, start + offsetof(struct prec_header, size), 2, out->size - start);
	return true;
}

bool prec_sample_write(const struct prec_sample *sample, uint16_t misc, struct prec_buf *out)
{
	size_t size = prec_sample_size(sample);

	if (size > PREC_MAX_RECORD_BYTES)
		return false;
	size_t start = prec_record_begin(out, PERF_RECORD_SAMPLE, misc);

	prec_buf_fill_in(out, start + offsetof(struct prec_header, size), 2, size);
	for_each_sample_field(field, sample->fields) write_field(field, sample, out);
	return true;
}

void prec_trailer_write(const struct prec_attr *attr, const struct prec_sample *sample,
			struct prec_buf *out)
{
	if (!prec_trailer_size(attr))
		return;
	for_each_sample_field(field, attr->sample_type & TRAILER_FIELDS)
		write_field(field, sample, out);
	if (attr->sample_type & PERF_SAMPLE_IDENTIFIER)
		prec_buf_u64(out, sample->identifier);
}

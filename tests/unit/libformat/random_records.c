#include "tests/unit/libformat/random_records.h"

#include "libformat/base/text.h"

#include <inttypes.h>

struct prec_attr random_attr(uint64_t *seed)
{
	struct prec_attr attr = {
		.sample_type = unit_random(seed) & PREC_SAMPLE_KNOWN,
		.read_format = random_below(seed, 32),
		.branch_sample_type =
			unit_random(seed) & (PERF_SAMPLE_BRANCH_HW_INDEX | PREC_BRANCH_COUNTERS),
		.sample_regs_user = unit_random(seed),
		.sample_regs_intr = random_below(seed, 256),
		.sample_id_all = random_below(seed, 4),
	};

	if (attr.sample_type & PERF_SAMPLE_WEIGHT)
		attr.sample_type &= ~PREC_SAMPLE_WEIGHT_STRUCT;
	if (attr.sample_type & PERF_SAMPLE_STACK_USER)
		attr.sample_stack_user = sizeof(((struct sample_storage *)0)->stack);
	return attr;
}

static uint64_t random_value(uint64_t *seed)
{
	switch (random_below(seed, 8)) {
	case 0:
		return unit_random(seed);
	case 1:
		return 0;
	case 2:
		return 0x401000 + 8 * random_below(seed, 100);
	default:
		return 0x401000 + random_below(seed, 3);
	}
}

static struct prec_words random_words(uint64_t *storage, size_t count, uint64_t *seed)
{
	for (size_t i = 0; i < count; i++)
		storage[i] = random_value(seed);
	return (struct prec_words){ (const uint8_t *)storage, count, PREC_HOST_BIG_ENDIAN };
}

static struct prec_bytes random_bytes(uint64_t *storage, size_t size, uint64_t *seed)
{
	return (struct prec_bytes){ random_words(storage, (size + 7) / 8, seed).data, size };
}

static struct prec_read random_read(uint64_t format, uint64_t *storage, uint64_t *seed)
{
	struct prec_cursor c = prec_cursor_over(random_words(storage, 32, seed).data, 32 * 8,
						PREC_HOST_BIG_ENDIAN);
	struct prec_read read;

	storage[0] = random_below(seed, 6);
	prec_read_parse(&c, format, &read);
	return read;
}

static struct prec_regs random_regs(uint64_t mask, uint64_t *values, uint64_t *simd, uint64_t *seed)
{
	static const uint64_t abis[] = { 0, 1, 2, 2, 2, 2 | PREC_REGS_ABI_SIMD };
	struct prec_regs regs = { abis[random_below(seed, PREC_COUNT_OF(abis))], .mask = mask };

	if (regs.abi)
		regs.values = random_words(values, __builtin_popcountll(mask), seed);
	if (regs.abi & PREC_REGS_ABI_SIMD) {
		regs.simd = random_words(simd, 10, seed);
		memcpy(simd, (uint64_t[]){ 2, 2, 2, 1 }, 4 * sizeof(*simd));
	}
	return regs;
}

static struct prec_branch_stack random_branches(const struct prec_attr *attr,
						struct sample_storage *storage, uint64_t *seed)
{
	struct prec_branch_stack stack = { .count = random_below(seed, 5) };

	stack.has_hw_index = attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX;
	stack.hw_index = stack.has_hw_index ? random_value(seed) : 0;
	stack.entries = random_words(storage->branches, 3 * stack.count, seed);
	if (attr->branch_sample_type & PREC_BRANCH_COUNTERS)
		stack.counters = random_words(storage->counters, stack.count, seed);
	return stack;
}

struct prec_sample random_sample(const struct prec_attr *attr, struct sample_storage *storage,
				 uint64_t *seed)
{
	struct prec_sample s = { .fields = attr->sample_type };
	uint64_t *const numbers[] = {
		&s.identifier, &s.ip,	  &s.time,	     &s.addr,	       &s.id,
		&s.stream_id,  &s.period, &s.weight,	     &s.data_src,      &s.transaction,
		&s.phys_addr,  &s.cgroup, &s.data_page_size, &s.code_page_size
	};

	for (size_t i = 0; i < PREC_COUNT_OF(numbers); i++)
		*numbers[i] = random_value(seed);
	s.pid = (int32_t)random_below(seed, 3) - 1;
	s.tid = (int32_t)random_below(seed, 3) - 1;
	s.cpu = random_below(seed, 4);
	s.read = random_read(attr->read_format, storage->read, seed);
	s.callchain = random_words(storage->chain, random_below(seed, 24), seed);
	if (random_below(seed, 4))
		storage->chain[0] = random_below(seed, 4) ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL;
	s.raw = random_bytes(storage->raw, 4 + 8 * random_below(seed, 7), seed);
	s.branches = random_branches(attr, storage, seed);
	s.regs_user = random_regs(attr->sample_regs_user, storage->regs[0], storage->simd[0], seed);
	s.regs_intr = random_regs(attr->sample_regs_intr, storage->regs[1], storage->simd[1], seed);
	s.stack.size = random_below(seed, 8) ? attr->sample_stack_user : 0;
	s.stack.used = random_bytes(storage->stack, random_below(seed, s.stack.size + 1), seed);
	s.aux = random_bytes(storage->aux, 8 * random_below(seed, 4), seed);
	return s;
}

static void spell_value(void *context, const struct prec_value *value)
{
	struct prec_buf *out = context;

	if (value->kind == PREC_VALUE_END) {
		prec_buf_text(out, "} ");
		return;
	}
	if (value->name)
		prec_buf_printf(out, "%s=", value->name);
	if (value->kind == PREC_VALUE_LIST || value->kind == PREC_VALUE_OBJECT)
		prec_buf_text(out, "{");
	else if (value->kind == PREC_VALUE_TEXT)
		prec_buf_put(out, value->bytes.data, value->bytes.size);
	else if (value->kind == PREC_VALUE_BYTES)
		prec_text_hex(out, value->bytes.data, value->bytes.size);
	else
		prec_buf_printf(out, "%" PRId64, value->number);
	prec_buf_text(out, " ");
}

char *spell_sample(const struct prec_sample *sample)
{
	struct prec_buf out = { 0 };

	prec_sample_visit(sample, &(struct prec_visitor){ spell_value, &out });
	return prec_buf_cstr(&out);
}

char *spell_record(const struct prec_record *record)
{
	struct prec_buf out = { 0 };

	prec_record_visit(record, &(struct prec_visitor){ spell_value, &out });
	return prec_buf_cstr(&out);
}

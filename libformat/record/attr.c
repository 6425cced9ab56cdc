#include "libformat/record/attr.h"

#include "libformat/record/member.h"

enum {
	FLAGS_AT = 40
};

/* `at` is the field's place in the kernel's layout. A flag has `bits` bits from `bit` there. */
static const struct attr_field {
	const char *name;
	struct prec_member member;
	uint8_t at;
	enum prec_value_kind kind;
	uint8_t bit, bits;
} fields[] = {
/* clang-format off */
#define FIELD(name, at, kind) { #name, PREC_MEMBER(struct prec_attr, name), at, PREC_VALUE_##kind, 0, 0 }
#define FLAG(name, bit, bits) { #name, PREC_MEMBER(struct prec_attr, name), FLAGS_AT, PREC_VALUE_UNSIGNED, bit, bits }
	/* clang-format on */
	FIELD(type, 0, UNSIGNED),
	FIELD(size, 4, UNSIGNED),
	FIELD(config, 8, HEX),
	FIELD(sample_period, 16, UNSIGNED),
	FIELD(sample_type, 24, HEX),
	FIELD(read_format, 32, HEX),
	FLAG(disabled, 0, 1),
	FLAG(inherit, 1, 1),
	FLAG(pinned, 2, 1),
	FLAG(exclusive, 3, 1),
	FLAG(exclude_user, 4, 1),
	FLAG(exclude_kernel, 5, 1),
	FLAG(exclude_hv, 6, 1),
	FLAG(exclude_idle, 7, 1),
	FLAG(mmap, 8, 1),
	FLAG(comm, 9, 1),
	FLAG(freq, 10, 1),
	FLAG(inherit_stat, 11, 1),
	FLAG(enable_on_exec, 12, 1),
	FLAG(task, 13, 1),
	FLAG(watermark, 14, 1),
	FLAG(precise_ip, 15, 2),
	FLAG(mmap_data, 17, 1),
	FLAG(sample_id_all, 18, 1),
	FLAG(exclude_host, 19, 1),
	FLAG(exclude_guest, 20, 1),
	FLAG(exclude_callchain_kernel, 21, 1),
	FLAG(exclude_callchain_user, 22, 1),
	FLAG(mmap2, 23, 1),
	FLAG(comm_exec, 24, 1),
	FLAG(use_clockid, 25, 1),
	FLAG(context_switch, 26, 1),
	FLAG(write_backward, 27, 1),
	FLAG(namespaces, 28, 1),
	FLAG(ksymbol, 29, 1),
	FLAG(bpf_event, 30, 1),
	FLAG(aux_output, 31, 1),
	FLAG(cgroup, 32, 1),
	FLAG(text_poke, 33, 1),
	FLAG(build_id, 34, 1),
	FLAG(inherit_thread, 35, 1),
	FLAG(remove_on_exec, 36, 1),
	FLAG(sigtrap, 37, 1),
	FLAG(defer_callchain, 38, 1),
	FLAG(defer_output, 39, 1),
	FIELD(wakeup_events, 48, UNSIGNED),
	FIELD(bp_type, 52, UNSIGNED),
	FIELD(config1, 56, HEX),
	FIELD(config2, 64, HEX),
	FIELD(branch_sample_type, 72, HEX),
	FIELD(sample_regs_user, 80, HEX),
	FIELD(sample_stack_user, 88, UNSIGNED),
	FIELD(clockid, 92, SIGNED),
	FIELD(sample_regs_intr, 96, HEX),
	FIELD(aux_watermark, 104, UNSIGNED),
	FIELD(sample_max_stack, 108, UNSIGNED),
	FIELD(aux_sample_size, 112, UNSIGNED),
	FIELD(aux_action, 116, HEX),
	FIELD(sig_data, 120, HEX),
	FIELD(config3, 128, HEX),
	FIELD(config4, 136, HEX),
};

static size_t stored_width(const struct attr_field *field)
{
	return field->bits ? 8 : field->member.size;
}

void prec_attr_decode(struct prec_attr *attr, const void *data, size_t size, bool big_endian)
{
	memset(attr, 0, sizeof(*attr));
	for (const struct attr_field *f = fields; f < fields + PREC_COUNT_OF(fields); f++) {
		if (f->at + stored_width(f) > size)
			break;
		uint64_t value =
			prec_load((const uint8_t *)data + f->at, stored_width(f), big_endian);

		if (f->bits)
			value = prec_bit_field(value, f->bit, f->bits, big_endian);
		prec_member_set(attr, f->member, value);
	}
}

void prec_attr_encode(const struct prec_attr *attr, void *data, size_t size, bool big_endian)
{
	struct prec_attr sized = *attr;

	sized.size = size;
	memset(data, 0, size);
	for (const struct attr_field *f = fields; f < fields + PREC_COUNT_OF(fields); f++) {
		if (f->at + stored_width(f) > size)
			break;
		uint8_t *at = (uint8_t *)data + f->at;
		uint64_t value = prec_member_get(&sized, f->member);

		if (f->bits) {
			value &= (1ull << f->bits) - 1;
			value <<= prec_bit_shift(f->bit, f->bits, big_endian);
			value |= prec_load64(at, big_endian);
		}
		prec_store(at, stored_width(f), value, big_endian);
	}
}

size_t prec_attr_needed_size(const struct prec_attr *attr)
{
	size_t needed = PREC_ATTR_MIN_BYTES;

	for (const struct attr_field *f = fields; f < fields + PREC_COUNT_OF(fields); f++)
		if (f->at >= needed && prec_member_get(attr, f->member))
			needed = (f->at & ~7u) + 8;
	/* The two words from byte 80 came together. */
	return needed == 88 ? 96 : needed;
}

static const char *field_name(const struct prec_attr *attr, const struct attr_field *field)
{
	bool breakpoint = attr->type == PERF_TYPE_BREAKPOINT;

	switch (field->member.offset) {
	case offsetof(struct prec_attr, sample_period):
		return attr->freq ? "sample_freq" : field->name;
	case offsetof(struct prec_attr, wakeup_events):
		return attr->watermark ? "wakeup_watermark" : field->name;
	case offsetof(struct prec_attr, config1):
		return breakpoint ? "bp_addr" : field->name;
	case offsetof(struct prec_attr, config2):
		return breakpoint ? "bp_len" : field->name;
	default:
		return field->name;
	}
}

void prec_attr_visit(const struct prec_attr *attr, const struct prec_visitor *visitor)
{
	for (const struct attr_field *f = fields; f < fields + PREC_COUNT_OF(fields); f++) {
		uint64_t value = prec_member_get(attr, f->member);

		if (f->kind == PREC_VALUE_SIGNED)
			value = (int32_t)value;
		prec_visit(visitor, f->kind, field_name(attr, f), value);
	}
}

int prec_attr_id_pos(const struct prec_attr *attr)
{
	const uint64_t before =
		PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;

	if (attr->sample_type & PERF_SAMPLE_IDENTIFIER)
		return 0;
	if (attr->sample_type & PERF_SAMPLE_ID)
		return __builtin_popcountll(attr->sample_type & before);
	return -1;
}

int prec_attr_is_pos(const struct prec_attr *attr)
{
	const uint64_t after = PERF_SAMPLE_CPU | PERF_SAMPLE_STREAM_ID;

	if (!attr->sample_id_all)
		return -1;
	if (attr->sample_type & PERF_SAMPLE_IDENTIFIER)
		return 1;
	if (attr->sample_type & PERF_SAMPLE_ID)
		return 1 + __builtin_popcountll(attr->sample_type & after);
	return -1;
}

#include "tools/recfile/attr_text.h"

#include "libformat/base/text.h"
#include "tools/recfile/fields.h"

enum {
	VALUE_COLUMN = 24,
};

/* Each list names a mask's bits from the lowest, or an enumeration's values from 0. */
static const struct vocabulary {
	const char *field;
	bool is_mask;
	const char *words;
} vocabularies[] = {
	{ "type", false, "hardware software tracepoint hw_cache raw breakpoint" },
	{ "clockid", false,
	  "realtime monotonic process_cputime thread_cputime monotonic_raw realtime_coarse "
	  "monotonic_coarse boottime" },
	{ "sample_type", true,
	  "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER "
	  "STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP "
	  "DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT" },
	{ "read_format", true, "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST" },
	{ "branch_sample_type", true,
	  "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK "
	  "IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS" },
	{ "bp_type", true, "R W X" },
};

struct attr_printer {
	struct prec_buf *out;
	struct prec_buf flags;
	bool among_flags;
};

void put_label(struct prec_buf *out, const char *label)
{
	size_t start = out->size;

	prec_buf_text(out, "  ");
	prec_text_printable(out, label, strlen(label));
	size_t used = out->size - start;

	prec_buf_printf(out, "%*s", used < VALUE_COLUMN ? (int)(VALUE_COLUMN - used) : 1, "");
}

/* Word number @index of @words; empty past the last. */
static struct prec_bytes nth_word(const char *words, uint64_t index)
{
	for (; index && *words; index--) {
		words = strchrnul(words, ' ');
		words += *words == ' ';
	}
	return (struct prec_bytes){ (const uint8_t *)words, strcspn(words, " ") };
}

static void put_bits(struct prec_buf *out, const char *words, uint64_t mask)
{
	for (const char *separator = " ("; mask; mask &= mask - 1, separator = "|") {
		int bit = __builtin_ctzll(mask);
		struct prec_bytes word = nth_word(words, bit);

		prec_buf_text(out, separator);
		if (word.size)
			prec_buf_put(out, word.data, word.size);
		else
			prec_buf_printf(out, "bit%d", bit);
	}
	prec_buf_u8(out, ')');
}

static void put_meaning(struct prec_buf *out, const struct prec_value *value)
{
	for (size_t i = 0; i < PREC_COUNT_OF(vocabularies); i++) {
		const struct vocabulary *vocabulary = &vocabularies[i];

		if (strcmp(vocabulary->field, value->name) != 0)
			continue;
		struct prec_bytes word = nth_word(vocabulary->words, value->number);

		if (vocabulary->is_mask)
			put_bits(out, vocabulary->words, value->number);
		else if (word.size)
			prec_buf_printf(out, " (%.*s)", (int)word.size, (const char *)word.data);
	}
}

static void put_field(void *context, const struct prec_value *value)
{
	struct attr_printer *attrs = context;
	struct field_printer printer = { .out = attrs->out };
	struct prec_value unnamed = { .kind = value->kind, .number = value->number };
	bool always = strcmp(value->name, "type") == 0 || strcmp(value->name, "config") == 0;

	/* The flags lie between these two fields; all but precise_ip are single bits. */
	if (strcmp(value->name, "disabled") == 0 || prec_starts_with(value->name, "wakeup_"))
		attrs->among_flags = *value->name == 'd';
	if (!value->number && !always)
		return;
	if (attrs->among_flags && strcmp(value->name, "precise_ip") != 0) {
		prec_buf_printf(&attrs->flags, "%s%s", attrs->flags.size ? " " : "", value->name);
		return;
	}
	put_label(attrs->out, value->name);
	field_print(&printer, &unnamed);
	put_meaning(attrs->out, value);
	prec_buf_u8(attrs->out, '\n');
}

void put_attr(struct prec_buf *out, const struct prec_attr *attr)
{
	struct attr_printer attrs = { .out = out };

	prec_attr_visit(attr, &(struct prec_visitor){ put_field, &attrs });
	if (attrs.flags.size) {
		put_label(out, "flags");
		prec_buf_put(out, attrs.flags.data, attrs.flags.size);
		prec_buf_u8(out, '\n');
	}
	out->failed |= attrs.flags.failed;
	prec_buf_free(&attrs.flags);
}

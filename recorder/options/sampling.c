#include "recorder/options/sampling.h"

#include <linux/perf_event.h>
#include <sys/auxv.h>
#include <time.h>

/* A record's size is 16 bits, and a stack copy is whole words. */
#define MAX_STACK_BYTES 65528

#define BRANCH_PRIVILEGES \
	(PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_HV)

static const struct keyword call_graph_modes[] = {
	{ "none", CALL_GRAPH_NONE },
	{ "no", CALL_GRAPH_NONE },
	{ "pruned", CALL_GRAPH_PRUNED },
	{ "fp", CALL_GRAPH_FP },
	{ "dwarf", CALL_GRAPH_DWARF },
	{ "lbr", CALL_GRAPH_LBR },
	{ NULL, 0 },
};

/* Bit numbers in branch_sample_type, which outruns the installed header. */
static const struct keyword branch_bits[] = {
	{ "u", 0 },	     { "k", 1 },	 { "hv", 2 },	     { "any", 3 },
	{ "any_call", 4 },   { "any_ret", 5 },	 { "ind_call", 6 },  { "abort_tx", 7 },
	{ "in_tx", 8 },	     { "no_tx", 9 },	 { "cond", 10 },     { "stack", 11 },
	{ "ind_jmp", 12 },   { "call", 13 },	 { "no_flags", 14 }, { "no_cycles", 15 },
	{ "save_type", 16 }, { "hw_index", 17 }, { "priv", 18 },     { "counter", 19 },
	{ NULL, 0 },
};

static const struct keyword clocks[] = {
	{ "monotonic", CLOCK_MONOTONIC },
	{ "mono", CLOCK_MONOTONIC },
	{ "monotonic_raw", CLOCK_MONOTONIC_RAW },
	{ "raw", CLOCK_MONOTONIC_RAW },
	{ "realtime", CLOCK_REALTIME },
	{ "real", CLOCK_REALTIME },
	{ "boottime", CLOCK_BOOTTIME },
	{ "boot", CLOCK_BOOTTIME },
	{ "tai", CLOCK_TAI },
	{ NULL, 0 },
};

/* Registers that have a name of their own, and those that are a letter and a number. */
#if defined(__x86_64__)
#define REGISTER_NAMES "ax, bx, cx, dx, si, di, bp, sp, ip, flags, cs, ss, r8 to r15, xmm0 to xmm15"
static const struct keyword register_bits[] = {
	{ "ax", 0 },  { "bx", 1 },  { "cx", 2 }, { "dx", 3 }, { "si", 4 },
	{ "di", 5 },  { "bp", 6 },  { "sp", 7 }, { "ip", 8 }, { "flags", 9 },
	{ "cs", 10 }, { "ss", 11 }, { NULL, 0 },
};
#else
#define REGISTER_NAMES "x0 to x29, lr, sp, pc, vg"
static const struct keyword register_bits[] = {
	{ "lr", 30 }, { "sp", 31 }, { "pc", 32 }, { "vg", 46 }, { NULL, 0 },
};
#endif

static const struct register_bank {
	const char *prefix;
	unsigned first, last, first_bit, words;
} register_banks[] = {
#if defined(__x86_64__)
	{ .prefix = "r", .first = 8, .last = 15, .first_bit = 16, .words = 1 },
	{ .prefix = "xmm", .first = 0, .last = 15, .first_bit = 32, .words = 2 },
#else
	{ .prefix = "x", .first = 0, .last = 29, .first_bit = 0, .words = 1 },
#endif
	{ .prefix = NULL },
};

int value_stack_bytes(const char *text, uint32_t *ret, struct prec_error *err)
{
	uint64_t bytes = 0;

	if (!parse_number(text, &bytes) && parse_size(text, 1, &bytes, err))
		return -1;
	if (!bytes || bytes > MAX_STACK_BYTES)
		return refuse(err, "a stack copy is from 8 to %d bytes, not %s", MAX_STACK_BYTES,
			      text);
	*ret = (bytes + 7) / 8 * 8;
	return 0;
}

/* What may follow "fp,": a depth, "defer", or both. */
static int parse_chain_options(const char *text, struct call_graph *graph, struct prec_error *err)
{
	uint64_t depth = 0;
	char item[32];

	while (text) {
		if (parse_next_item(&text, item, sizeof(item), err))
			return -1;
		if (strcmp(item, "defer") == 0)
			graph->defer = true;
		else if (parse_in_range(item, 1, UINT16_MAX, &depth, err))
			return -1;
	}
	graph->max_stack = depth;
	return 0;
}

int value_call_graph(const char *text, struct call_graph *ret, struct prec_error *err)
{
	const char *size = text;
	uint64_t mode;
	char name[32];

	if (parse_next_item(&size, name, sizeof(name), err))
		return -1;
	if (!parse_keyword(call_graph_modes, name, &mode))
		return refuse(err, "'%s' is not pruned, fp, dwarf, lbr or none", name);
	*ret = (struct call_graph){ .mode = mode };
	if (!size)
		return 0;
	if (mode == CALL_GRAPH_PRUNED || mode == CALL_GRAPH_DWARF)
		return value_stack_bytes(size, &ret->stack_bytes, err);
	if (mode != CALL_GRAPH_FP)
		return refuse(err, "%s takes no size", name);
	return parse_chain_options(size, ret, err);
}

int value_branch_filter(const char *text, uint64_t *ret, struct prec_error *err)
{
	uint64_t mask = 0, bit;
	char name[32];

	while (text) {
		if (parse_next_item(&text, name, sizeof(name), err))
			return -1;
		if (!parse_keyword(branch_bits, name, &bit))
			return refuse(
				err,
				"'%s' is not a branch filter such as any, any_call, any_ret, cond, u or k",
				name);
		mask |= 1ULL << bit;
	}
	*ret = mask & ~(uint64_t)BRANCH_PRIVILEGES ? mask : mask | PERF_SAMPLE_BRANCH_ANY;
	return 0;
}

int value_clock(const char *text, int *ret, struct prec_error *err)
{
	const char *name = strncasecmp(text, "CLOCK_", 6) == 0 ? text + 6 : text;
	uint64_t id;

	if (parse_keyword(clocks, name, &id) || parse_number(text, &id)) {
		for (const struct keyword *clock = clocks; clock->name; clock++) {
			if (clock->value == id) {
				*ret = (int)id;
				return 0;
			}
		}
	}
	return refuse(err, "'%s' is not monotonic, monotonic_raw, realtime, boottime or tai", text);
}

uint64_t unwinding_registers(void)
{
#ifdef HWCAP_SVE
	if (getauxval(AT_HWCAP) & HWCAP_SVE)
		return ADDRESS_REGISTERS | VECTOR_LENGTH_REGISTER;
#endif
	return ADDRESS_REGISTERS;
}

/* 0 for a name that is no register. */
static uint64_t register_mask(const char *name)
{
	uint64_t number;

	if (parse_keyword(register_bits, name, &number))
		return 1ULL << number;
	for (const struct register_bank *bank = register_banks; bank->prefix; bank++) {
		size_t length = strlen(bank->prefix);

		if (strncasecmp(name, bank->prefix, length) == 0 &&
		    parse_number(name + length, &number) && number >= bank->first &&
		    number <= bank->last)
			return ((1ULL << bank->words) - 1)
			       << (bank->first_bit + (number - bank->first) * bank->words);
	}
	return 0;
}

int value_registers(const char *text, uint64_t *ret, struct prec_error *err)
{
	char name[32];

	*ret = text ? 0 : GENERAL_REGISTERS;
	while (text) {
		if (parse_next_item(&text, name, sizeof(name), err))
			return -1;
		if (!register_mask(name))
			return refuse(err, "'%s' is not one of the registers " REGISTER_NAMES,
				      name);
		*ret |= register_mask(name);
	}
	return 0;
}

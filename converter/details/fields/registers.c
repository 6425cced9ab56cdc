/* The `registers` table. A register is known by its bit in the attr's mask. */
#include <stdio.h>

#include "converter/details/fields/fields.h"

enum {
	NAME_ROOM = 16,
	/* From here on x86 has its XMM registers, each as two words. */
	X86_FIRST_XMM = 32,
};

static const char *const x86_names[] = {
	[0] = "ax",  [1] = "bx",  [2] = "cx",  [3] = "dx",    [4] = "si",  [5] = "di",
	[6] = "bp",  [7] = "sp",  [8] = "ip",  [9] = "flags", [10] = "cs", [11] = "ss",
	[12] = "ds", [13] = "es", [14] = "fs", [15] = "gs",
};
static const char *const arm64_names[] = { [30] = "lr", [31] = "sp", [32] = "pc", [46] = "vg" };
static const char *const arm_names[] = {
	[11] = "fp", [12] = "ip", [13] = "sp", [14] = "lr", [15] = "pc",
};

static const char *register_name(enum detail_arch arch, unsigned bit, char room[NAME_ROOM])
{
	bool x86 = arch == ARCH_X86_64 || arch == ARCH_I386;
	const char *name = x86			? DETAIL_NAME(x86_names, bit)
			   : arch == ARCH_ARM64 ? DETAIL_NAME(arm64_names, bit)
			   : arch == ARCH_ARM	? DETAIL_NAME(arm_names, bit)
						: NULL;

	if (name)
		return name;
	if (x86 && bit >= X86_FIRST_XMM)
		snprintf(room, NAME_ROOM, "xmm%u_%s", (bit - X86_FIRST_XMM) / 2,
			 bit % 2 ? "hi" : "lo");
	else if (x86 && bit < 24)
		snprintf(room, NAME_ROOM, "r%u", bit - 8);
	else if (arch == ARCH_ARM64 && bit < 30)
		snprintf(room, NAME_ROOM, "x%u", bit);
	else if (arch == ARCH_ARM && bit < 11)
		snprintf(room, NAME_ROOM, "r%u", bit);
	else
		snprintf(room, NAME_ROOM, "reg%u", bit);
	return room;
}

static int add_set(struct detail_context *ctx, int64_t sample_id, const struct prec_regs *regs,
		   bool user, uint64_t asked, struct prec_error *err)
{
	char room[NAME_ROOM];
	uint64_t value;

	if (!regs->abi)
		return 0;
	for (unsigned bit = 0; bit < 64; bit++) {
		if (!(asked >> bit & 1) || !prec_regs_get(regs, bit, &value))
			continue;
		struct db_registers row = {
			.sample_id = value_id(sample_id),
			.kind = value_string(user ? "user" : "intr"),
			.name = value_string(register_name(ctx->arch, bit, room)),
			.value = value_int(value),
		};

		if (ROW_ADD(ctx->db, &row, err))
			return -1;
	}
	if (!(regs->abi & PREC_REGS_ABI_SIMD))
		return 0;
	return detail_add_payload(ctx, sample_id, user ? "user_simd" : "intr_simd",
				  (struct prec_bytes){ regs->simd.data, 8 * regs->simd.count },
				  err);
}

static int take_sample(void *state, struct detail_context *ctx, const struct prec_record *record,
		       const struct sample_keys *keys, struct prec_error *err)
{
	const struct prec_sample *sample = &record->sample;
	uint64_t asked = ctx->traits[record->event].asked_registers;

	(void)state;
	if ((sample->fields & PERF_SAMPLE_REGS_USER) && asked &&
	    add_set(ctx, keys->id, &sample->regs_user, true, asked, err))
		return -1;
	if (sample->fields & PERF_SAMPLE_REGS_INTR)
		return add_set(ctx, keys->id, &sample->regs_intr, false, UINT64_MAX, err);
	return 0;
}

const struct detail_handler registers_handler = {
	.fields = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR,
	.sample = take_sample,
};

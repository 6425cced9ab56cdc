/* x86 cannot be decoded backwards with certainty, so whatever reads as a call counts as one. */
#include "converter/symbols/modules/calls.h"

#include "converter/symbols/elf/instructions.h"

enum {
	X86_DIRECT_BYTES = 5,
	X86_LONGEST_INDIRECT_BYTES = 7,
	ARM64_BYTES = 4,
};

/* The length of `call *OPERAND` at @code, of which two bytes and any third can be read; or 0. */
static size_t x86_indirect_length(struct prec_bytes code)
{
	if (code.size < 2 || code.data[0] != 0xff || (code.data[1] & 0x38) != 0x10)
		return 0;
	unsigned mode = code.data[1] >> 6, base = code.data[1] & 7;
	bool has_index = mode != 3 && base == 4;

	if (has_index && code.size > 2)
		base = code.data[2] & 7;
	return 2 + has_index + (mode == 1 ? 1 : mode == 2 || (!mode && base == 5) ? 4 : 0);
}

static enum call_form x86_call_before(const struct binary *binary, uint64_t end, uint64_t *target)
{
	struct prec_bytes code = binary_code(binary, end - X86_DIRECT_BYTES);

	if (code.size >= X86_DIRECT_BYTES && code.data[0] == 0xe8) {
		*target = end + (uint64_t)(int32_t)prec_load32(code.data + 1, false);
		if (binary_code(binary, *target).size)
			return CALL_FORM_DIRECT;
	}
	for (size_t size = 2; size <= X86_LONGEST_INDIRECT_BYTES; size++)
		if (x86_indirect_length(binary_code(binary, end - size)) == size)
			return CALL_FORM_UNKNOWN;
	return CALL_FORM_NONE;
}

static enum call_form arm64_call_before(const struct binary *binary, uint64_t end, uint64_t *target)
{
	struct prec_bytes code = binary_code(binary, end - ARM64_BYTES);

	if (end % ARM64_BYTES || code.size < ARM64_BYTES)
		return CALL_FORM_NONE;
	uint32_t instruction = prec_load32(code.data, false);

	*target = arm64_branch_target(instruction, end - ARM64_BYTES);
	if (arm64_is_bl(instruction) && binary_code(binary, *target).size)
		return CALL_FORM_DIRECT;
	return arm64_is_blr(instruction) ? CALL_FORM_UNKNOWN : CALL_FORM_NONE;
}

enum call_form call_before(const struct binary *binary, uint64_t end, uint64_t *target)
{
	uint16_t machine = binary_machine(binary);

	if (!binary_code(binary, end - 1).size)
		return CALL_FORM_UNKNOWN;
	if (machine == EM_AARCH64)
		return arm64_call_before(binary, end, target);
	return machine == EM_X86_64 || machine == EM_386 ? x86_call_before(binary, end, target)
							 : CALL_FORM_UNKNOWN;
}

bool is_planted_return(const struct binary *binary, uint64_t address)
{
	const struct range *range = ranges_find(&binary->frames, address);
	struct go_frame go;
	uint64_t target;

	if ((!range || range->start != address) && ranges_find(&binary->frames, address - 1))
		return false;
	return call_before(binary, address, &target) == CALL_FORM_NONE &&
	       !go_table_frame(&binary->go, address, &go);
}

bool ends_coroutine(const struct binary *binary, uint64_t address)
{
	/* glibc's, for x86-64 and i386, and Boost's. */
	static const char *const planted[] = { "\x48\x89\xdc", "\x8d\x24\x9c", "\x48\x31\xff\xe8" };
	struct prec_bytes code = binary_code(binary, address);
	bool is_arm64 = binary_machine(binary) == EM_AARCH64;
	uint64_t target;

	for (size_t i = 0; !is_arm64 && i < PREC_COUNT_OF(planted); i++)
		if (code_begins_with(code, planted[i], strlen(planted[i])))
			return is_planted_return(binary, address);
	/* Code that calls through a pointer, and traps if that returns. */
	bool traps = is_arm64 ? code.size >= 4 && code.data[3] == 0xd4 && code.data[2] >> 5 == 1
			      : code_begins_with(code, "\x0f\x0b", 2) ||
					code_begins_with(code, "\xf4", 1);

	return traps && call_before(binary, address, &target) == CALL_FORM_UNKNOWN;
}

#include "libformat/binary/instruction.h"

#include <elf.h>

static bool decode_arm64(struct prec_bytes code, struct instruction *ret)
{
	static const struct {
		uint32_t mask, bits;
		uint8_t kind;
		uint8_t at, width; /* Of its distance, in instructions. */
		uint8_t call;
	} forms[] = {
		{ 0xfffff000, 0xd65f0000, INSTRUCTION_RETURN, 0, 0, CALLS_NOTHING },
		{ 0xfefff000, 0xd61f0000, INSTRUCTION_COMPUTED_JUMP, 0, 0, CALLS_NOTHING },
		{ 0xfc000000, 0x14000000, INSTRUCTION_JUMP, 0, 26, CALLS_NOTHING },
		{ 0xff000000, 0x54000000, INSTRUCTION_BRANCH, 5, 19, CALLS_NOTHING }, /* b.cond */
		{ 0x7e000000, 0x34000000, INSTRUCTION_BRANCH, 5, 19,
		  CALLS_NOTHING }, /* cbz, cbnz */
		{ 0x7e000000, 0x36000000, INSTRUCTION_BRANCH, 5, 14,
		  CALLS_NOTHING }, /* tbz, tbnz */
		{ 0xfc000000, 0x94000000, INSTRUCTION_OTHER, 0, 26, CALLS_TARGET },
		{ 0xfefff000, 0xd63f0000, INSTRUCTION_OTHER, 0, 0, CALLS_COMPUTED },
		{ 0xff000000, 0x8b000000, INSTRUCTION_ADD, 0, 0, CALLS_NOTHING },
		{ 0xfec00000, 0xf8400000, INSTRUCTION_LOAD, 0, 0, CALLS_NOTHING },
		{ 0xffffffff, 0xd503201f, INSTRUCTION_FILLER, 0, 0, CALLS_NOTHING }, /* nop */
		{ 0xffff0000, 0x00000000, INSTRUCTION_FILLER, 0, 0, CALLS_NOTHING }, /* udf */
	};

	if (code.size < 4)
		return false;
	uint32_t word = prec_load32(code.data, false);

	ret->size = 4;
	for (size_t i = 0; i < PREC_COUNT_OF(forms); i++) {
		if ((word & forms[i].mask) != forms[i].bits)
			continue;
		size_t width = forms[i].width;
		uint64_t distance = word >> forms[i].at & ((1ULL << width) - 1);

		ret->kind = forms[i].kind;
		ret->call = forms[i].call;
		ret->reg =
			(int8_t)((ret->kind == INSTRUCTION_COMPUTED_JUMP ? word >> 5 : word) & 31);
		ret->target = width ? ret->address + 4 * prec_sign_extend(distance, width) : 0;
		break;
	}
	return true;
}

bool instruction_decode(uint16_t machine, struct prec_bytes code, struct instruction *instruction)
{
	*instruction = (struct instruction){ .address = instruction->address, .reg = -1 };
	if (machine == EM_X86_64 || machine == EM_386)
		return instruction_decode_x86(machine == EM_X86_64, code, instruction);
	return machine == EM_AARCH64 && decode_arm64(code, instruction);
}

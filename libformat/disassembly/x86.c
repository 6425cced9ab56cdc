/* x86 by Zydis, in Intel's syntax. Its AT&T syntax drops sizes, and swaps fsub with fsubr. */
#include "libformat/disassembly/decoders.h"

#include <Zydis/Zydis.h>
#include <stdio.h>

static const ZydisFormatter *formatter(void)
{
	static const ZydisFormatterProperty unwanted[] = {
		ZYDIS_FORMATTER_PROP_HEX_UPPERCASE,
		ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
		ZYDIS_FORMATTER_PROP_DISP_PADDING,
		ZYDIS_FORMATTER_PROP_IMM_PADDING,
	};
	static ZydisFormatter one;
	static bool is_ready;

	if (!is_ready) {
		ZydisFormatterInit(&one, ZYDIS_FORMATTER_STYLE_INTEL);
		for (size_t i = 0; i < PREC_COUNT_OF(unwanted); i++)
			ZydisFormatterSetProperty(&one, unwanted[i], 0);
		ZydisFormatterSetProperty(&one, ZYDIS_FORMATTER_PROP_FORCE_SIZE, 1);
		ZydisFormatterSetProperty(&one, ZYDIS_FORMATTER_PROP_IMM_SIGNEDNESS,
					  ZYDIS_SIGNEDNESS_UNSIGNED);
	}
	is_ready = true;
	return &one;
}

/* Zydis names some conditions by what they are not: jnbe for what everyone knows as ja. */
static void use_common_condition(struct listed_instruction *instruction)
{
	static const char *const stems[] = { "j", "set", "cmov" };
	static const char *const names[][2] = { { "z", "e" },	{ "nz", "ne" }, { "nbe", "a" },
						{ "nb", "ae" }, { "nle", "g" }, { "nl", "ge" } };
	char *text = strstr(instruction->text, instruction->mnemonic);

	for (size_t i = 0; text && i < PREC_COUNT_OF(stems) * PREC_COUNT_OF(names); i++) {
		const char *stem = stems[i / PREC_COUNT_OF(names)],
			   *const *name = names[i % PREC_COUNT_OF(names)];
		size_t at = strlen(stem), old = strlen(name[0]), new = strlen(name[1]);

		if (strncmp(instruction->mnemonic, stem, at) != 0 ||
		    strcmp(instruction->mnemonic + at, name[0]) != 0)
			continue;
		memcpy(instruction->mnemonic + at, name[1], new + 1);
		memmove(text + at + new, text + at + old, strlen(text + at + old) + 1);
		memcpy(text + at, name[1], new);
		return;
	}
}

size_t spell_x86(bool is_64_bit, struct prec_bytes code, struct listed_instruction *ret)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder,
			 is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
			 is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	if (ZYAN_FAILED(
		    ZydisDecoderDecodeFull(&decoder, code.data, code.size, &decoded, operands)) ||
	    ZYAN_FAILED(ZydisFormatterFormatInstruction(formatter(), &decoded, operands,
							decoded.operand_count_visible, ret->text,
							sizeof(ret->text), ret->address, NULL)))
		return 0;
	snprintf(ret->mnemonic, sizeof(ret->mnemonic), "%s",
		 ZydisMnemonicGetString(decoded.mnemonic));
	if (decoded.meta.category == ZYDIS_CATEGORY_COND_BR ||
	    decoded.meta.category == ZYDIS_CATEGORY_SETCC ||
	    decoded.meta.category == ZYDIS_CATEGORY_CMOV)
		use_common_condition(ret);
	/* The operands of a long one are only padding. */
	if (decoded.mnemonic == ZYDIS_MNEMONIC_NOP)
		memcpy(ret->text, "nop", sizeof("nop"));
	return decoded.length;
}

#include "converter/traces/pt/blocks.h"

#include "libformat/binary/instruction.h"

#include <sys/param.h>

enum {
	/* As many as `starts` has bits. */
	MAX_BYTES = 64
};

static enum pt_exit exit_of(const struct instruction *instruction)
{
	static const uint8_t by_call[] = {
		[CALLS_TARGET] = PT_CALLS,
		[CALLS_COMPUTED] = PT_CALLS_COMPUTED,
		[CALLS_FAR] = PT_GOES_FAR,
	};
	static const uint8_t by_kind[] = {
		[INSTRUCTION_RETURN] = PT_RETURNS,
		[INSTRUCTION_JUMP] = PT_JUMPS,
		[INSTRUCTION_BRANCH] = PT_BRANCHES,
		[INSTRUCTION_COMPUTED_JUMP] = PT_JUMPS_COMPUTED,
	};

	return instruction->call ? by_call[instruction->call] : by_kind[instruction->kind];
}

static enum pt_role role_of(const struct sym_code *code)
{
	const char *name = code->linkage_name ?: "";

	if (!code->left || code->before > UINT32_MAX)
		return PT_UNBOUNDED;
	if (strstr(name, ".cold"))
		return PT_COLD_PART;
	if (!strcmp(name, "_Unwind_Resume"))
		return PT_RETHROW;
	name += strspn(name, "_");
	return !strcmp(name, "setjmp") || !strcmp(name, "sigsetjmp") ? PT_SETJMP : PT_ORDINARY;
}

int pt_blocks_fill(struct pt_blocks *blocks, struct sym_module *module, uint64_t offset,
		   bool is_64_bit, struct pt_code_block *ret, struct prec_error *err)
{
	struct sym_code code;

	if (sym_code(module, offset, &code, err))
		return -1;
	*ret = (struct pt_code_block){ .offset = offset,
				       .before = (uint32_t)code.before,
				       .role = role_of(&code),
				       .is_64_bit = is_64_bit };
	size_t limit = MIN(code.bytes.size, MIN(code.left ?: MAX_BYTES, MAX_BYTES));

	while (ret->size < limit && ret->exit == PT_FALLS_THROUGH) {
		struct prec_bytes rest = { code.bytes.data + ret->size,
					   code.bytes.size - ret->size };
		struct instruction instruction = { .address = ret->size };

		if (!instruction_decode_x86(is_64_bit, rest, &instruction))
			break;
		ret->count++;
		ret->starts |= UINT64_C(1) << ret->size;
		ret->last = ret->size;
		ret->size += instruction.size;
		ret->leap = (int64_t)instruction.target;
		ret->exit = exit_of(&instruction);
	}
	if (ret->count)
		ret->module = module;
	else
		blocks->reason = limit ? "it has an instruction that is not known" : code.reason;
	return 0;
}

/* x86 cannot be decoded backwards with certainty, so whatever reads as a call counts as one. */
#include "converter/unwind/call_site.h"

#include "converter/symbols/elf/instructions.h"
#include "converter/symbols/modules/module.h"

#include <elf.h>
#include <sys/param.h>

enum {
	X86_DIRECT_BYTES = 5,
	X86_LONGEST_INDIRECT_BYTES = 7,
	ARM64_BYTES = 4,
};

struct call_question {
	const struct module *module;
	const struct sym_function *callee;
};

static enum call_evidence judge_target(const struct call_question *question, uint64_t target)
{
	const struct binary *binary = question->module->binary;
	const struct symbol *symbol = symbol_table_find(&binary->table, target);
	const struct sym_function *callee = question->callee;
	bool is_near = callee && callee->module == &question->module->public;

	if (!binary_code(binary, target).size)
		return CALL_NONE;
	if (is_near && callee->has_range && target - callee->address < callee->size)
		return CALL_CERTAIN;
	return (symbol && symbol->stub) || (is_near && !callee->has_range) ? CALL_POSSIBLE
									   : CALL_ELSEWHERE;
}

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

static enum call_evidence judge_x86(const struct call_question *question, uint64_t end)
{
	const struct binary *binary = question->module->binary;
	struct prec_bytes code = binary_code(binary, end - X86_DIRECT_BYTES);
	enum call_evidence evidence = CALL_NONE;

	if (code.size >= X86_DIRECT_BYTES && code.data[0] == 0xe8)
		evidence = judge_target(question,
					end + (uint64_t)(int32_t)prec_load32(code.data + 1, false));
	for (size_t size = 2; !evidence && size <= X86_LONGEST_INDIRECT_BYTES; size++)
		if (x86_indirect_length(binary_code(binary, end - size)) == size)
			evidence = CALL_POSSIBLE;
	return evidence;
}

static enum call_evidence judge_arm64(const struct call_question *question, uint64_t end)
{
	struct prec_bytes code = binary_code(question->module->binary, end - ARM64_BYTES);

	if (end % ARM64_BYTES || code.size < ARM64_BYTES)
		return CALL_NONE;
	uint32_t instruction = prec_load32(code.data, false);

	if (arm64_is_bl(instruction))
		return judge_target(question, arm64_branch_target(instruction, end - ARM64_BYTES));
	return arm64_is_blr(instruction) ? CALL_POSSIBLE : CALL_NONE;
}

static enum call_evidence judge(const struct call_question *question, uint64_t address,
				size_t slack)
{
	const struct binary *binary = question->module->binary;
	uint16_t machine = binary_machine(binary);
	enum call_evidence best = CALL_NONE;

	if ((machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64) ||
	    !binary_code(binary, address - 1).size)
		return CALL_POSSIBLE;
	for (size_t back = 0; back <= slack; back++) {
		enum call_evidence found =
			(machine == EM_AARCH64 ? judge_arm64 : judge_x86)(question, address - back);

		best = MAX(best, found);
	}
	return best;
}

int call_site_judge(const struct sym_location *caller, size_t slack,
		    const struct sym_function *callee, enum call_evidence *ret,
		    struct prec_error *err)
{
	struct module *module = module_of(caller->frames[caller->frame_count - 1].function->module);

	*ret = CALL_POSSIBLE;
	/* The kernel's code is patched as it runs. */
	if (module->public.kind != SYM_KIND_FILE && module->public.kind != SYM_KIND_VDSO)
		return 0;
	if (store_lock(module->store) && module_open(module))
		*ret = judge(&(struct call_question){ module, callee }, caller->address, slack);
	return store_unlock(module->store, err);
}

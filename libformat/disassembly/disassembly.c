#include "libformat/disassembly/disassembly.h"

#include "libformat/binary/instruction.h"
#include "libformat/disassembly/decoders.h"

#include <elf.h>
#include <stdio.h>

static const struct {
	uint16_t machine;
	const char *name;
} arches[] = { { EM_X86_64, "x86_64" }, { EM_386, "i386" }, { EM_AARCH64, "aarch64" } };

const char *disassembly_arch(uint16_t machine)
{
	for (size_t i = 0; i < PREC_COUNT_OF(arches); i++)
		if (arches[i].machine == machine)
			return arches[i].name;
	return NULL;
}

static uint16_t machine_of(const char *arch)
{
	for (size_t i = 0; i < PREC_COUNT_OF(arches); i++)
		if (!strcmp(arches[i].name, arch))
			return arches[i].machine;
	return EM_NONE;
}

int disassembly_check(const char *arch, struct prec_error *err)
{
	if (machine_of(arch) == EM_NONE)
		return prec_fail(err, PREC_ERROR_MALFORMED, "cannot list code for %s", arch);
	return machine_of(arch) == EM_AARCH64 ? arm64_load(err) : 0;
}

static void find_flow(const struct instruction *known, struct listed_instruction *ret)
{
	ret->has_target = known->call == CALLS_TARGET || known->kind == INSTRUCTION_JUMP ||
			  known->kind == INSTRUCTION_BRANCH;
	ret->target = known->target;
	if (known->call == CALLS_TARGET || known->call == CALLS_COMPUTED)
		ret->flow = "call";
	else if (known->kind == INSTRUCTION_JUMP || known->kind == INSTRUCTION_COMPUTED_JUMP)
		ret->flow = "jump";
	else if (known->kind == INSTRUCTION_BRANCH)
		ret->flow = "branch";
	else if (known->kind == INSTRUCTION_RETURN)
		ret->flow = "return";
}

static void spell_bytes(struct listed_instruction *ret)
{
	char *end = ret->text + sprintf(ret->text, ".byte");

	for (size_t i = 0; i < ret->bytes.size; i++)
		end += sprintf(end, "%s0x%02x", i ? ", " : " ", ret->bytes.data[i]);
}

/* An instruction that the library does not know can still have a known length and target. */
static void decode(uint16_t machine, struct prec_bytes code, struct listed_instruction *ret)
{
	struct instruction known = { .address = ret->address };
	bool is_known = instruction_decode(machine, code, &known);
	size_t size = machine == EM_AARCH64 ? spell_arm64(code, ret)
					    : spell_x86(machine == EM_X86_64, code, ret);

	ret->bytes = (struct prec_bytes){ code.data, size ? size : is_known ? known.size : 1 };
	if (!size)
		spell_bytes(ret);
	if (is_known)
		find_flow(&known, ret);
}

/* A list whose entries each begin with their distance from the one before. */
struct code_notes {
	struct prec_cursor rest;
	uint64_t offset; /* Of the entry that comes next; UINT64_MAX after the last. */
};

static void notes_advance(struct code_notes *notes)
{
	notes->offset += prec_cursor_varint(&notes->rest);
	if (notes->rest.failed)
		notes->offset = UINT64_MAX;
}

static struct code_notes notes_of(struct prec_bytes bytes)
{
	struct code_notes notes = { prec_cursor_over(bytes.data, bytes.size, false), 0 };

	notes_advance(&notes);
	return notes;
}

int disassemble(const struct function_code *code, instruction_visitor *visit, void *context,
		struct prec_error *err)
{
	struct code_notes lines = notes_of(code->lines), targets = notes_of(code->targets);
	uint16_t machine = machine_of(code->arch);
	struct listed_instruction at = { 0 };

	if (disassembly_check(code->arch, err))
		return -1;
	for (size_t offset = 0; offset < code->bytes.size; offset += at.bytes.size) {
		at.address = code->address + offset;
		at.flow = at.target_name = NULL;
		at.has_target = false;
		*at.mnemonic = '\0';
		decode(machine,
		       (struct prec_bytes){ code->bytes.data + offset, code->bytes.size - offset },
		       &at);
		for (; lines.offset <= offset; notes_advance(&lines)) {
			at.file_id = prec_cursor_varint(&lines.rest);
			at.line = prec_cursor_varint(&lines.rest);
		}
		for (; targets.offset <= offset; notes_advance(&targets)) {
			const char *name = prec_cursor_cstr(&targets.rest);

			if (targets.offset == offset && !targets.rest.failed)
				at.target_name = name;
		}
		if (visit(context, &at, err))
			return -1;
	}
	return 0;
}

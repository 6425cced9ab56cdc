#include "recorder/probe/code.h"

#include <inttypes.h>
#include <stdlib.h>

#include "libformat/binary/elf_symtab.h"
#include "libformat/cli/message.h"
#include "recorder/probe/frames.h"

#define X86_LOCK_PREFIX 0xf0

bool code_address(const struct elf_file *file, uint64_t offset, uint64_t *ret)
{
	elf_for_each_section(file, section) {
		*ret = section->address + (offset - section->offset);
		if (section->flags & SHF_EXECINSTR &&
		    offset - section->offset < section->contents.size)
			return true;
	}
	return false;
}

bool code_offset(const struct elf_file *file, uint64_t address, uint64_t *ret)
{
	elf_for_each_section(file, section) {
		*ret = section->offset + (address - section->address);
		if (section->flags & SHF_EXECINSTR &&
		    address - section->address < section->contents.size)
			return true;
	}
	return false;
}

bool code_is_go(const struct elf_file *file)
{
	return elf_file_section(file, ".gopclntab") || elf_file_section(file, ".go.buildinfo");
}

static void find_symbol(struct elf_symtab table, uint64_t address, struct code_stretch *ret)
{
	struct elf_symbol symbol;

	for (size_t i = 0; !ret->name && elf_symtab_get(&table, i, &symbol); i++) {
		if (symbol.type != STT_FUNC || symbol.section != ret->section ||
		    address - symbol.value >= symbol.size)
			continue;
		ret->name = symbol.name;
		ret->start = symbol.value;
		ret->end = symbol.value + symbol.size;
	}
}

bool stretch_find(const struct elf_file *file, uint64_t address, struct code_stretch *ret)
{
	struct frame_facts facts;

	*ret = (struct code_stretch){ 0 };
	elf_for_each_section(file, section)
		if (section->flags & SHF_EXECINSTR &&
		    address - section->address < section->contents.size)
			ret->section = section;
	if (!ret->section)
		return false;
	find_symbol(elf_symtab_of(file, SHT_SYMTAB), address, ret);
	find_symbol(elf_symtab_of(file, SHT_DYNSYM), address, ret);
	if (!ret->name && frames_look_up(file, address, &facts)) {
		ret->start = facts.start;
		ret->end = facts.end;
	}
	return stretch_holds(ret, address) && ret->start >= ret->section->address &&
	       ret->end - ret->section->address <= ret->section->contents.size;
}

static int compare_address(const void *address, const void *instruction)
{
	uint64_t a = *(const uint64_t *)address,
		 b = ((const struct instruction *)instruction)->address;

	return (a > b) - (a < b);
}

static bool begins_instruction(const struct code_stretch *stretch, uint64_t address)
{
	return stretch->count && bsearch(&address, stretch->instructions, stretch->count,
					 sizeof(*stretch->instructions), compare_address);
}

static const uint8_t *bytes_at(const struct code_stretch *stretch, uint64_t address)
{
	return stretch->section->contents.data + (address - stretch->section->address);
}

/* Data that was taken for code would put the instructions out of step with the jumps. */
static bool jumps_agree(const struct code_stretch *stretch)
{
	for (size_t i = 0; i < stretch->count; i++) {
		const struct instruction *jump = &stretch->instructions[i];

		if ((jump->kind != INSTRUCTION_JUMP && jump->kind != INSTRUCTION_BRANCH) ||
		    !stretch_holds(stretch, jump->target) ||
		    begins_instruction(stretch, jump->target))
			continue;
		/* Older glibc jumps over that prefix while there is one thread. */
		if (*bytes_at(stretch, jump->target - 1) != X86_LOCK_PREFIX)
			return false;
	}
	return true;
}

int stretch_decode(const struct elf_file *file, struct code_stretch *stretch,
		   struct prec_error *err)
{
	for (uint64_t at = stretch->start; at < stretch->end;) {
		struct instruction instruction = { .address = at };
		struct prec_bytes code = { bytes_at(stretch, at), stretch->end - at };

		if (!instruction_decode(file->machine, code, &instruction))
			return 0;
		if (!prec_grow(stretch->instructions, stretch->capacity, stretch->count + 1))
			return prec_fail_memory(err);
		stretch->instructions[stretch->count++] = instruction;
		at += instruction.size;
	}
	return jumps_agree(stretch);
}

/* Where the bytes at @address lead if they are a call or a long jump, which they need not be. */
static uint64_t far_target(const struct elf_file *file, const uint8_t *bytes, uint64_t address)
{
	uint32_t word = prec_load32(bytes + (file->machine != EM_AARCH64), false);

	if (file->machine != EM_AARCH64)
		return (*bytes & 0xfe) == 0xe8 ? address + 5 + (int32_t)word : 0;
	return (word >> 26 & 31) == 5 ? address + ((int32_t)(word << 6) >> 4) : 0;
}

size_t code_count_callers(const struct elf_file *file, const struct code_stretch *function)
{
	const struct elf_section *section = function->section;
	size_t count = 0, step = file->machine == EM_AARCH64 ? 4 : 1;

	for (size_t at = 0; at + 5 <= section->contents.size; at += step) {
		uint64_t address = section->address + at;

		if (far_target(file, section->contents.data + at, address) != function->start)
			continue;
		if (stretch_holds(function, address))
			return SIZE_MAX;
		count++;
	}
	return count;
}

int code_check_place(const struct elf_file *file, uint64_t offset, struct prec_error *err)
{
	struct code_stretch stretch;
	uint64_t address;

	if (!code_address(file, offset, &address) || !stretch_find(file, address, &stretch))
		return 0;
	int result = stretch_decode(file, &stretch, err);
	bool is_inside = result > 0 && !begins_instruction(&stretch, address);

	free(stretch.instructions);
	if (!is_inside)
		return result < 0 ? -1 : 0;
	(void)refuse(err,
		     "offset %#" PRIx64
		     " of %s is inside an instruction, which a probe would corrupt",
		     offset, file->source);
	return advise(err, "objdump -dF shows where each begins");
}

/*
 * libdw reads an .eh_frame only out of an ELF file, so a function's is wrapped in one for each
 * look-up. That costs a pass over its table, which is why the parser bounds its size.
 *
 * libdw can crash on a malformed table, so it is given only the plain form that runtimes write: a
 * common entry and one description, whose instructions have been checked.
 */
#include "converter/symbols/jit/jit_cfi.h"

#include <dwarf.h>
#include <stdlib.h>

/* Runtimes number a table's addresses as if it followed the code, at a multiple of this. */
#define TABLE_ALIGNMENT 8

/* libdw makes room for every register up to the highest that is named. */
#define MAX_REGISTERS 128

#define ADDRESS_ENCODING (DW_EH_PE_pcrel | DW_EH_PE_sdata4)
#define SECTION_NAMES "\0.eh_frame"

struct image {
	Elf64_Ehdr header;
	Elf64_Shdr none, names_section, table_section;
	char names[16];
	uint8_t table[];
};

/* A digit is that many bytes, `r` a register and `v` any varint. NULL for what is refused. */
static const char *operands_of(uint8_t instruction)
{
	static const char *const operands[UINT8_MAX + 1] = {
		[DW_CFA_nop] = "",
		[DW_CFA_advance_loc] = "",
		[DW_CFA_advance_loc1] = "1",
		[DW_CFA_advance_loc2] = "2",
		[DW_CFA_advance_loc4] = "4",
		[DW_CFA_offset] = "v",
		[DW_CFA_offset_extended] = "rv",
		[DW_CFA_offset_extended_sf] = "rv",
		[DW_CFA_restore] = "",
		[DW_CFA_restore_extended] = "r",
		[DW_CFA_undefined] = "r",
		[DW_CFA_same_value] = "r",
		[DW_CFA_def_cfa] = "rv",
		[DW_CFA_def_cfa_register] = "r",
		[DW_CFA_def_cfa_offset] = "v",
		[DW_CFA_AARCH64_negate_ra_state] = "",
	};

	/* Those that use the top two bits have an operand in the rest. */
	return operands[instruction & 0xc0 ? instruction & 0xc0 : instruction];
}

static bool instructions_are_sound(struct prec_cursor *in)
{
	while (prec_cursor_left(in)) {
		const char *operand = operands_of(prec_cursor_u8(in));

		if (!operand)
			return false;
		for (; *operand; operand++)
			if (*operand != 'r' && *operand != 'v')
				prec_cursor_take(in, *operand - '0');
			else if (prec_cursor_varint(in) >= MAX_REGISTERS && *operand == 'r')
				return false;
	}
	return !in->failed;
}

static bool common_entry_is_sound(struct prec_cursor in)
{
	uint32_t id = prec_cursor_u32(&in);
	uint8_t version = prec_cursor_u8(&in);
	const char *augmentation = prec_cursor_cstr(&in);
	bool has_handler = !strcmp(augmentation, "zLR");

	if (id || (version != 1 && version != 3) ||
	    (!has_handler && strcmp(augmentation, "zR") != 0))
		return false;
	prec_cursor_varint(&in); /* The factors for code and for data. */
	prec_cursor_varint(&in);
	uint8_t return_column = prec_cursor_u8(&in), augmentation_size = prec_cursor_u8(&in);

	if (has_handler && prec_cursor_u8(&in) != DW_EH_PE_omit)
		return false;
	return return_column < MAX_REGISTERS && augmentation_size == 1 + has_handler &&
	       prec_cursor_u8(&in) == ADDRESS_ENCODING && instructions_are_sound(&in);
}

static uint64_t table_distance(const struct jit_function *function)
{
	return (function->size + TABLE_ALIGNMENT - 1) / TABLE_ALIGNMENT * TABLE_ALIGNMENT;
}

/* The size of the two entries; 0 unless they are sound and begin where the function does. */
static size_t sound_size(const struct jit_function *function)
{
	struct prec_cursor in =
		prec_cursor_over(function->eh_frame.data, function->eh_frame.size, false);
	struct prec_cursor common = prec_cursor_split(&in, prec_cursor_u32(&in));
	uint32_t size = prec_cursor_u32(&in);
	size_t position = in.pos;
	struct prec_cursor description = prec_cursor_split(&in, size);
	uint32_t common_distance = prec_cursor_u32(&description);
	int64_t code_distance = -(int64_t)(int32_t)prec_cursor_u32(&description);

	prec_cursor_take(&description, 4); /* The size of the code. */
	uint8_t augmentation_size = prec_cursor_u8(&description);
	bool is_sound = common_entry_is_sound(common) && common_distance == position &&
			(uint64_t)code_distance == table_distance(function) + position + 4 &&
			!augmentation_size && instructions_are_sound(&description);

	return is_sound ? in.pos : 0;
}

static void fill_image(struct image *image, const struct jit_function *function, size_t table_size,
		       uint16_t machine)
{
	image->header = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = machine,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct image, none),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = 3,
		.e_shstrndx = 1,
	};
	image->names_section = (Elf64_Shdr){
		.sh_type = SHT_STRTAB,
		.sh_offset = offsetof(struct image, names),
		.sh_size = sizeof(SECTION_NAMES),
	};
	image->table_section = (Elf64_Shdr){
		.sh_name = 1,
		.sh_type = SHT_PROGBITS,
		.sh_flags = SHF_ALLOC,
		.sh_addr = function->address + table_distance(function),
		.sh_offset = offsetof(struct image, table),
		.sh_size = table_size,
	};
	memcpy(image->names, SECTION_NAMES, sizeof(SECTION_NAMES));
	memcpy(image->table, function->eh_frame.data, table_size);
}

struct jit_cfi jit_cfi_open(struct pool *pool, const struct jit_function *function,
			    uint16_t machine, uint64_t address)
{
	size_t table_size = sound_size(function), size = sizeof(struct image) + table_size;
	struct jit_cfi result = { 0 };

	if (!table_size)
		return result;
	result.image = calloc(1, size);
	if (!pool_check(pool, result.image))
		return result;
	fill_image(result.image, function, table_size, machine);
	result.elf = elf_memory(result.image, size);
	result.cfi = result.elf ? dwarf_getcfi_elf(result.elf) : NULL;
	if (dwarf_cfi_addrframe(result.cfi, address, &result.frame) != 0)
		result.frame = NULL;
	pool_check_errno(pool);
	return result;
}

void jit_cfi_close(struct jit_cfi *cfi)
{
	free(cfi->frame);
	if (cfi->cfi)
		dwarf_cfi_end(cfi->cfi);
	elf_end(cfi->elf);
	free(cfi->image);
}

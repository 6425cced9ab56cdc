#include "converter/symbols/dwarf/line_program.h"

#include <dwarf.h>

#include "converter/symbols/dwarf/debug_info.h"

/* Returns the opcodes. @operands gets the number of each standard one's, from opcode 1 on. */
static struct prec_cursor skip_header(struct prec_cursor program, struct prec_bytes *operands)
{
	size_t offset_size = prec_cursor_u32(&program) == UINT32_MAX ? 8 : 4;

	prec_cursor_take(&program, offset_size == 8 ? 8 : 0);
	uint16_t version = prec_cursor_u16(&program);

	prec_cursor_take(&program, version >= 5 ? 2 : 0);
	struct prec_cursor header =
		prec_cursor_split(&program, prec_cursor_uint(&program, offset_size));

	prec_cursor_take(&header, version >= 4 ? 5 : 4);
	*operands = prec_cursor_bytes(&header, prec_cursor_u8(&header) - 1U);
	program.failed |= header.failed;
	return program;
}

static void skip_operands(struct prec_cursor *in, uint8_t opcode, struct prec_bytes operands)
{
	if (opcode == DW_LNS_fixed_advance_pc)
		prec_cursor_take(in, 2);
	else if (opcode <= operands.size)
		for (uint8_t count = operands.data[opcode - 1]; count; count--)
			while (prec_cursor_u8(in) & 0x80)
				;
}

struct prec_cursor line_program_at(const struct elf_file *file, Dwarf_Die *unit, uint64_t offset)
{
	Elf_Data *data = debug_section(file, unit, ".debug_line")
				 ?: debug_section(file, unit, ".zdebug_line");

	if (!data || !data->d_buf || offset > data->d_size)
		return (struct prec_cursor){ 0 };
	const uint8_t *start = (const uint8_t *)data->d_buf + offset;
	struct prec_cursor in = prec_cursor_over(start, data->d_size - offset, file->big_endian);
	uint64_t length = prec_cursor_u32(&in);

	prec_cursor_take(&in, length == UINT32_MAX ? prec_cursor_u64(&in) : length);
	return prec_cursor_over(start, in.failed ? 0 : in.pos, file->big_endian);
}

void line_program_hide_discarded(const struct elf_file *file, struct prec_cursor in,
				 uint64_t code_start)
{
	struct prec_bytes operands;
	bool is_discarded = false;

	for (in = skip_header(in, &operands); !in.failed && prec_cursor_left(&in);) {
		uint8_t opcode = prec_cursor_u8(&in);

		if (opcode) {
			skip_operands(&in, opcode, operands);
			continue;
		}
		struct prec_cursor extended = prec_cursor_split(&in, prec_cursor_varint(&in));

		opcode = prec_cursor_u8(&extended);
		is_discarded &= opcode != DW_LNE_end_sequence;
		if (opcode != DW_LNE_set_address || prec_cursor_left(&extended) != file->word_size)
			continue;
		uint8_t *address = (uint8_t *)extended.data + extended.pos;

		is_discarded |= prec_load(address, file->word_size, file->big_endian) < code_start;
		if (is_discarded)
			address[file->big_endian ? 0 : file->word_size - 1] = 0xf0;
	}
}

/*
 * libdw allocates each row and sorts them all, which takes far longer, and mixes the rows of
 * discarded code with those of live code. So it is left only the names of the files.
 */
#include "converter/symbols/dwarf/line_table.h"

#include <dwarf.h>
#include <stdlib.h>
#include <sys/param.h>

#include "converter/symbols/dwarf/debug_info.h"

uint64_t line_table_offset(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;

	return dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) ? UINT64_MAX
										       : offset;
}

struct line_program line_program_of(const struct elf_file *file, Dwarf_Die *unit)
{
	Elf_Data *data = debug_section(file, unit, ".debug_line")
				 ?: debug_section(file, unit, ".zdebug_line");
	struct line_program program = { .length_size = 4 };

	if (!data || !data->d_buf)
		return program;
	struct prec_cursor in = prec_cursor_over(data->d_buf, data->d_size, file->big_endian);

	prec_cursor_take(&in, line_table_offset(unit));
	uint64_t size = prec_cursor_u32(&in);

	if (size == UINT32_MAX) {
		program.length_size = 8;
		size = prec_cursor_u64(&in);
	}
	size_t start = in.pos;

	in = prec_cursor_split(&in, size);
	uint16_t version = prec_cursor_u16(&in);

	prec_cursor_take(&in, version >= 5 ? 2 : 0);
	struct prec_cursor header =
		prec_cursor_split(&in, prec_cursor_uint(&in, program.length_size));

	program.instruction_size = prec_cursor_u8(&header);
	prec_cursor_take(&header, version >= 4 ? 2 : 1);
	program.line_base = (int8_t)prec_cursor_u8(&header);
	program.line_range = prec_cursor_u8(&header);
	program.opcode_base = prec_cursor_u8(&header);
	program.operand_counts = prec_cursor_bytes(&header, program.opcode_base - 1U);
	if (!header.failed && program.line_range && version >= 2 && version <= 5) {
		program.length = (uint8_t *)data->d_buf + start - program.length_size;
		program.opcodes = in;
	}
	return program;
}

/*
 * libdw reads the rows along with the files, so for a moment the program is said to have none. That
 * hides any DW_LNE_define_file too, which DWARF 5 has dropped; the rows of such a file get no line.
 */
Dwarf_Files *line_table_files(const struct elf_file *file, Dwarf_Die *unit)
{
	struct line_program program =
		file ? line_program_of(file, unit) : (struct line_program){ 0 };
	Dwarf_Files *files;
	size_t count;

	if (program.length)
		prec_store(program.length, program.length_size, program.opcodes.pos,
			   file->big_endian);
	int result = dwarf_getsrcfiles(unit, &files, &count);

	if (program.length)
		prec_store(program.length, program.length_size, program.opcodes.size,
			   file->big_endian);
	return result ? NULL : files;
}

struct builder {
	struct pool *pool;
	struct line_table *table;
	uint64_t code_start;
	size_t first; /* The first row of the open sequence. */
};

static void end_sequence(struct builder *builder, uint64_t end)
{
	struct line_table *table = builder->table;
	size_t number = table->sequences.count;
	uint64_t start =
		table->row_count > builder->first ? table->rows[builder->first].address : end;

	if (start < builder->code_start || start >= end ||
	    !pool_grow(builder->pool, table->starts, table->start_capacity, number + 2)) {
		table->row_count = builder->first;
		return;
	}
	ranges_add(builder->pool, &table->sequences, start, end, number);
	table->starts[number] = (uint32_t)builder->first;
	table->starts[number + 1] = (uint32_t)table->row_count;
	builder->first = table->row_count;
}

/* Of the rows at one address, the last holds. Most others differ only in their columns. */
static inline void add_row(struct builder *builder, struct line_row row)
{
	struct line_table *table = builder->table;

	if (table->row_count > builder->first) {
		struct line_row *last = &table->rows[table->row_count - 1];

		if (row.address == last->address)
			*last = row;
		if (row.address < last->address)
			end_sequence(builder, last->address + 1);
		else if (row.file == last->file && row.line == last->line)
			return;
	}
	if (pool_grow(builder->pool, table->rows, table->row_capacity, table->row_count + 1))
		table->rows[table->row_count++] = row;
}

static uint64_t take_signed(struct prec_cursor *in)
{
	size_t start = in->pos;
	uint64_t value = prec_cursor_varint(in);

	return value ? prec_sign_extend(value, MIN(7 * (in->pos - start), 64)) : 0;
}

static void add_to_line(struct line_row *row, uint64_t step)
{
	row->line = (int32_t)((uint32_t)row->line + step);
}

static void run(struct line_program program, struct builder *builder)
{
	const struct line_row first = { .file = 1, .line = 1 };
	struct prec_cursor in = program.opcodes, extended;
	struct line_row row = first;

	while (prec_cursor_left(&in)) {
		uint8_t opcode = prec_cursor_u8(&in), special = opcode - program.opcode_base;

		if (opcode >= program.opcode_base) {
			row.address +=
				(uint64_t)program.instruction_size * (special / program.line_range);
			add_to_line(&row, program.line_base + special % program.line_range);
			add_row(builder, row);
			continue;
		}
		switch (opcode) {
		case DW_LNS_copy:
			add_row(builder, row);
			break;
		case DW_LNS_advance_pc:
			row.address += program.instruction_size * prec_cursor_varint(&in);
			break;
		case DW_LNS_const_add_pc:
			row.address += (uint64_t)program.instruction_size *
				       ((UINT8_MAX - program.opcode_base) / program.line_range);
			break;
		case DW_LNS_fixed_advance_pc:
			row.address += prec_cursor_u16(&in);
			break;
		case DW_LNS_advance_line:
			add_to_line(&row, take_signed(&in));
			break;
		case DW_LNS_set_file:
			row.file = (uint32_t)prec_cursor_varint(&in);
			break;
		case 0:
			extended = prec_cursor_split(&in, prec_cursor_varint(&in));
			opcode = prec_cursor_u8(&extended);
			if (opcode == DW_LNE_end_sequence) {
				end_sequence(builder, row.address);
				row = first;
			} else if (opcode == DW_LNE_set_address) {
				row.address = prec_cursor_uint(
					&extended, prec_cursor_left(&extended) == 4 ? 4 : 8);
			}
			break;
		default:
			for (uint8_t i = 0; i < program.operand_counts.data[opcode - 1]; i++)
				prec_cursor_varint(&in);
		}
	}
	end_sequence(builder, row.address);
}

void line_table_read(struct pool *pool, struct line_program program, uint64_t code_start,
		     struct line_table *table)
{
	run(program, &(struct builder){ pool, table, code_start, 0 });
	ranges_sort(&table->sequences);
}

void line_table_free(struct line_table *table)
{
	free(table->rows);
	free(table->starts);
	ranges_free(&table->sequences);
}

const struct line_row *line_table_find(const struct line_table *table, uint64_t address,
				       uint64_t *until)
{
	const struct range *sequence = ranges_find(&table->sequences, address);
	const struct range *next = ranges_after(&table->sequences, address);

	*until = next ? next->start : UINT64_MAX;
	if (!sequence)
		return NULL;
	size_t low = table->starts[sequence->value], high = table->starts[sequence->value + 1];

	*until = MIN(*until, sequence->end);
	for (size_t middle; (middle = low + (high - low) / 2) > low;) {
		if (table->rows[middle].address <= address) {
			low = middle;
		} else {
			high = middle;
			*until = MIN(*until, table->rows[middle].address);
		}
	}
	return &table->rows[low];
}

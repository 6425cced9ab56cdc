/* A unit's line program (DWARF 5, section 6.2): which line of which file each address is from. */
#pragma once

#include <elfutils/libdw.h>

#include "converter/symbols/base/ranges.h"
#include "converter/symbols/elf/elf_handle.h"

struct line_program {
	uint8_t *length; /* Where it says how long it is; NULL if the unit has no sound one. */
	size_t length_size;
	uint8_t instruction_size, line_range, opcode_base;
	int8_t line_base;
	struct prec_bytes operand_counts; /* Of each standard opcode, from 1 on. */
	struct prec_cursor opcodes;
};

/* It holds from its address up to the next row's. */
struct line_row {
	uint64_t address;
	uint32_t file; /* Its number among the unit's. */
	int32_t line;  /* Not above 0 for code that has none. */
};

/* A zeroed one is empty. */
struct line_table {
	struct line_row *rows;
	size_t row_count, row_capacity;
	struct ranges sequences; /* Each one's value is an index of `starts`. */
	uint32_t *starts;	 /* Of the sequences, among the rows; and then their end. */
	size_t start_capacity;
};

/* Of its program, in their section; UINT64_MAX if it has none. */
uint64_t line_table_offset(Dwarf_Die *unit);

struct line_program line_program_of(const struct elf_file *file, Dwarf_Die *unit);

/*
 * Code below @code_start is taken to have been discarded. A damaged program gives what it can. This
 * does not call libdw.
 */
void line_table_read(struct pool *pool, struct line_program program, uint64_t code_start,
		     struct line_table *table);
void line_table_free(struct line_table *table);

/* The row that holds at @address, or NULL. The answer stays the same below *@until. */
const struct line_row *line_table_find(const struct line_table *table, uint64_t address,
				       uint64_t *until);

/* The files that @unit numbers; or NULL. If it is one of @file's, its rows are left unread. */
Dwarf_Files *line_table_files(const struct elf_file *file, Dwarf_Die *unit);

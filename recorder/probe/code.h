/* A stretch of code that a symbol or the unwind data gives as one: a function, or a part of one. */
#pragma once

#include "libformat/binary/elf_file.h"
#include "libformat/binary/instruction.h"

struct code_stretch {
	const struct elf_section *section;
	const char *name; /* NULL if it has no symbol. */
	uint64_t start, end;
	struct instruction *instructions; /* From stretch_decode(), for the caller to free. */
	size_t count, capacity;
};

/* The address of the code at @offset of @file, which is in memory. False if there is none. */
bool code_address(const struct elf_file *file, uint64_t offset, uint64_t *ret);

/* The other way. */
bool code_offset(const struct elf_file *file, uint64_t address, uint64_t *ret);

bool code_is_go(const struct elf_file *file);

/* False if nothing says where the code around @address begins and ends. */
bool stretch_find(const struct elf_file *file, uint64_t address, struct code_stretch *ret);

/* Returns 1; 0 if it holds anything but known instructions, such as data; or -1. */
int stretch_decode(const struct elf_file *file, struct code_stretch *stretch,
		   struct prec_error *err);

static inline bool stretch_holds(const struct code_stretch *stretch, uint64_t address)
{
	return address >= stretch->start && address < stretch->end;
}

/* At least as many as the direct calls and jumps to a function; SIZE_MAX if it calls itself. */
size_t code_count_callers(const struct elf_file *file, const struct code_stretch *function);

/* Fail if a probe at @offset is sure to land inside an instruction, which it would corrupt. */
int code_check_place(const struct elf_file *file, uint64_t offset, struct prec_error *err);

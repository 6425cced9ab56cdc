/*
 * Lines and inlined calls from DWARF. Opening reads only each unit's address ranges; a unit's
 * functions, and a function's inlined calls, are indexed when an address first falls in them.
 */
#pragma once

#include <elfutils/libdw.h>
#include <pthread.h>

#include "converter/symbols/base/signature.h"
#include "converter/symbols/dwarf/entries.h"
#include "converter/symbols/dwarf/split_unit.h"
#include "converter/symbols/elf/elf_handle.h"

struct debug_info;

struct source_line {
	const char *file; /* In the pool; NULL if unknown. */
	uint32_t line;
};

struct inlined_call {
	Dwarf_Die origin; /* The function that was called. */
	struct source_line site;
};

struct debug_place {
	struct source_line source; /* Of the address itself. */
	const char *missing_unit;  /* The .dwo file that would tell the rest; or NULL. */
	size_t call_count;
	struct inlined_call calls[DEBUG_MAX_NESTING]; /* Innermost first. */
};

struct debug_function {
	Dwarf_Die die;
	uint64_t start, end; /* Of the part of it that was asked about. */
};

/* A libdw handle whose failed allocations jump to the pool's `escape`; or NULL. */
Dwarf *debug_begin(struct pool *pool, struct elf_file *file);

/* An entry's text, or that of the entry it stems from; or NULL. */
const char *debug_text(Dwarf_Die *die, unsigned name);

/* A section of @file as libdw has it for @unit: unpacked, private and writable. Or NULL. */
Elf_Data *debug_section(const struct elf_file *file, Dwarf_Die *unit, const char *name);

struct debug_options {
	uint64_t shift; /* The addresses that are taken and given are this much above the file's. */
	bool with_lines;
	struct split_source split;
};

/* Both files are borrowed, and @shared may be NULL. NULL if there is no usable DWARF. */
struct debug_info *debug_info_open(struct pool *pool, struct elf_file *file,
				   struct elf_file *shared, struct debug_options options);
void debug_info_close(struct debug_info *info);

void debug_info_place(struct debug_info *info, uint64_t address, struct debug_place *ret);

/* Whether its units are worth reading ahead. */
bool debug_info_is_large(const struct debug_info *info);

/* Read what debug_info_place() would. @lock is the store's, and is let go for most of the time. */
void debug_info_read_ahead(struct debug_info *info, uint64_t address, pthread_mutex_t *lock);

/* Show @visit each offset in the @size bytes at @address from which the line is another. */
void debug_info_lines(struct debug_info *info, uint64_t address, uint64_t size,
		      void (*visit)(void *context, uint64_t offset, struct source_line source),
		      void *context);

/* Each .dwo file that is found. Start with *@position at 0; false after the last. */
bool debug_info_next_split(struct debug_info *info, size_t *position, struct split_unit *ret);

/* The real function around @address. */
bool debug_info_function(struct debug_info *info, uint64_t address, struct debug_function *ret);

/* The function that the compiler says is called by the call that returns to @address. */
bool debug_info_callee(struct debug_info *info, uint64_t address, Dwarf_Die *ret);

/* The entry point of a real copy of @origin in the unit around @address. */
bool debug_info_real_copy(struct debug_info *info, uint64_t address, const Dwarf_Die *origin,
			  uint64_t *ret);

/* The file in which a function is defined; or NULL. */
const char *debug_info_defining_file(struct debug_info *info, Dwarf_Die *function);

/* A function's mangled name if it has one, else its name with its namespaces; or NULL. */
const char *debug_function_name(struct pool *pool, Dwarf_Die *function);

/*
 * Put right what @function shows to be otherwise in *@ret. @entry is its address in the file of its
 * DWARF. A clone takes its arguments where it likes.
 */
void debug_signature(struct debug_function *function, uint16_t machine, uint64_t entry,
		     bool is_clone, struct sym_signature *ret);

/* DWARF that was made only for backtraces has none, and so shows each function as void(void). */
bool debug_has_types(Dwarf_Die *function);

/* One object for each function of a module. These return NULL only on failure. */
#pragma once

#include "converter/symbols/modules/module.h"

/* The real function at an address of an opened module, named or not. It may stand for several. */
struct sym_function *function_at(struct module *module, uint64_t address);

/* The function of that very symbol. */
struct sym_function *function_of_symbol(struct module *module, const struct symbol *symbol);

/* A function that Go's table says is inlined, at a line of @file. */
struct sym_function *function_inlined_by_go(struct module *module, const char *name,
					    const char *file);

/* The function whose entry is @origin, which is inlined at @address. */
struct sym_function *function_inlined(struct module *module, Dwarf_Die *origin, uint64_t address);

/* A new one, which the caller keeps track of. A size of 0 means that it has no range. */
struct sym_function *function_create(struct module *module, const char *linkage_name,
				     uint64_t address, uint64_t size);

/* All the code of a module that nothing else accounts for. */
struct sym_function *function_remainder(struct module *module);

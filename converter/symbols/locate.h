/* For the other files of this folder. Hold the store's lock. */
#pragma once

#include "converter/symbols/dwarf/debug_info.h"
#include "converter/symbols/modules/module.h"

/* A new location in which nothing is inlined. NULL on failure. */
struct sym_location *location_single(struct module *module, uint64_t address,
				     struct sym_function *function, struct source_line source);

/* A new location like @model, but in @function. NULL on failure, or if that is NULL. */
struct sym_location *location_renamed(const struct sym_location *model,
				      struct sym_function *function);

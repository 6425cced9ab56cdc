/* For the other files of this folder. Hold the store's lock. */
#pragma once

#include "converter/symbols/modules/module.h"

/* A new location like @model, but in @function. NULL on failure, or if that is NULL. */
struct sym_location *location_renamed(const struct sym_location *model,
				      struct sym_function *function);

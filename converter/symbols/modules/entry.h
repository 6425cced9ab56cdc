/* Names for `_start` and `main` in a stripped program. */
#pragma once

#include "converter/symbols/modules/binary.h"

/* Add those that the table lacks. It must be finished before, and again after. */
void entry_symbols_add(struct pool *pool, struct binary *binary);

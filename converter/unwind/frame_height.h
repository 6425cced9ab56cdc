/* Where a function's frame pointer must be, for a thread of which only the stack pointer is known.
 */
#pragma once

#include "converter/symbols/symbols.h"

/*
 * How far the frame pointer of x86-64 code lies above the stack pointer, on reaching @offset; or -1
 * if that cannot be told. Takes the store's lock.
 */
int frame_height(struct sym_module *module, uint64_t offset, int64_t *ret, struct prec_error *err);

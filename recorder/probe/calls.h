/*
 * The places of the probe that --trace sets on functions, and what it fetches. They are the entry
 * and the function's own exits, so the program's stack is left alone.
 *
 * A function that ends by a jump to another returns when that does. The other is probed
 * too if few places call it. Otherwise it may be so hot that the probes would swamp the program.
 */
#pragma once

#include "recorder/probe/functions.h"

/* Append the places of all the functions that were found, as places.h has them. */
int calls_add_places(const struct elf_file *file, const struct function_search *found,
		     struct prec_buf *places, struct prec_error *err);

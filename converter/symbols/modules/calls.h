/* The instruction before a return address. */
#pragma once

#include "converter/symbols/modules/binary.h"

enum call_form {
	CALL_FORM_NONE,
	CALL_FORM_DIRECT,
	CALL_FORM_UNKNOWN, /* Through a pointer; or the code is not at hand, or cannot be read. */
};

/* The call that ends at @end. A direct one has a @target. */
enum call_form call_before(const struct binary *binary, uint64_t end, uint64_t *target);

/*
 * Whether @address is one that whoever makes a coroutine or a signal frame puts on the stack, for
 * the first function there to return to: it follows no call, and begins a function or has no rules.
 */
bool is_planted_return(const struct binary *binary, uint64_t address);

/* Whether @address, which is planted or has no rules, is known to be where a coroutine ends. */
bool ends_coroutine(const struct binary *binary, uint64_t address);

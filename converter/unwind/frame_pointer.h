/* Whether a frame-pointer chain can be followed through a function. */
#pragma once

#include "converter/symbols/symbols.h"

enum frame_pointer_use {
	FRAME_POINTER_UNKNOWN, /* No unwind data; or code that breaks no chain. */
	FRAME_POINTER_KEPT,
	FRAME_POINTER_OMITTED,
	/* These two are not for return addresses. The chain is sound, but skips the caller. */
	FRAME_POINTER_NO_FRAME, /* The function has no frame of its own at this point. */
	FRAME_POINTER_ENTRY,	/* Likewise, at x86's `push %rbp` or `endbr64`. */
};

/* The arguments are those of sym_locate(). Takes the store's lock. */
int frame_pointer_judge(struct sym_module *module, uint64_t offset, bool is_return,
			enum frame_pointer_use *ret, struct prec_error *err);

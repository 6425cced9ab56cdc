/* What the code at an address does with the frame pointer, and so what a chain shows beyond it. */
#pragma once

#include "converter/symbols/symbols.h"
#include "converter/unwind/status.h"

enum frame_pointer_use {
	FRAME_POINTER_UNKNOWN, /* No rules say. */
	FRAME_POINTER_KEPT,    /* The chain's next entry is the caller. */
	/* With these the register is still an outer function's, so the chain skips the caller. */
	FRAME_POINTER_UNTOUCHED,
	FRAME_POINTER_AT_ENTRY, /* At x86's `push %rbp` or `endbr64`, which uprobes allow for. */
	FRAME_POINTER_LINKED,	/* On arm64, where the link register has the caller. */
	FRAME_POINTER_SIGNAL,	/* A handler's trampoline: the interrupted function is skipped. */
	/* The function has saved the register, to put it to other use. */
	FRAME_POINTER_REUSED,
};

struct frame_pointer_facts {
	uint8_t use;	/* An enum frame_pointer_use. */
	uint8_t ending; /* The enum unwind_status of a chain that gets no further. */
	/* It has no name, but is where a thread begins if it calls into another module. */
	bool may_start_threads;
	bool is_outermost;   /* Nothing called it, so the register is left from elsewhere. */
	bool is_planted;     /* If the frame before it returns here, it is a coroutine's first. */
	bool has_own_stacks; /* JIT code whose stacks begin in such code. */
	/* These are set by the resolver, which has the name and keeps the facts. */
	bool is_main : 1, is_known : 1;
	bool is_plain : 1; /* It keeps one, and none of the above holds. */
};

/* The arguments are those of sym_locate(). Takes the store's lock. */
int frame_pointer_judge(struct sym_module *module, uint64_t offset, bool is_return,
			struct frame_pointer_facts *ret, struct prec_error *err);

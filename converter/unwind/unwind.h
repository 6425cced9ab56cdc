/*
 * Turns a sample's user registers and stack copy into frames, for x86-64, i386 and arm64 targets,
 * whichever machine converts.
 *
 * An unwinder belongs to one thread at a time, and any number may run at once. Each keeps the rule
 * for every address it has met, so it takes the store's lock only for a new one, and for JIT code
 * that has rules. The result depends on the input alone. Destroy unwinders before the store.
 */
#pragma once

#include "converter/symbols/symbols.h"

#define UNWIND_MAX_FRAMES 8192

struct unwinder;

enum unwind_status {
	UNWIND_COMPLETE,
	UNWIND_STACK_CUT,      /* The stack goes on past the copy: record a larger one. */
	UNWIND_NO_BINARY,      /* The last frame's file is missing. */
	UNWIND_NO_INFO,	       /* The last frame has no usable unwind data. */
	UNWIND_BAD_FRAME,      /* The next frame would be outside all code, or no further up. */
	UNWIND_OTHER_STACK,    /* The rest is on a stack that was not copied. */
	UNWIND_UNMAPPED,       /* The only frame is outside every mapping. */
	UNWIND_TOO_DEEP,       /* UNWIND_MAX_FRAMES */
	UNWIND_NO_REGISTERS,   /* No frames: a kernel thread, or a task in exit or exec. */
	UNWIND_UNKNOWN_TARGET, /* No frames: another architecture. */
};

struct unwind_input {
	const char *arch;	   /* The recording's, as uname has it; NULL to go by the mask. */
	uint64_t abi;		   /* PERF_SAMPLE_REGS_ABI_* */
	uint64_t mask;		   /* attr.sample_regs_user */
	const uint64_t *registers; /* One for each bit of the mask, in host byte order. */
	const uint8_t *stack;
	size_t stack_size; /* The valid part: dyn_size. */
	uint64_t time_ns;  /* The sample's, which matters only to JIT code. */

	/* The user mapping that holds @address at the sample's time; module NULL if none does. */
	struct sym_binding (*find)(void *context, uint64_t address);
	void *context;
};

/* Ready for sym_locate(binding.module, address - binding.bias, is_return, ...). */
struct unwind_frame {
	uint64_t address;
	struct sym_binding binding; /* Only the first frame's module can be NULL. */
	bool is_return;
};

struct unwind_result {
	const struct unwind_frame *frames; /* Innermost first. Valid until the next call. */
	size_t frame_count;
	enum unwind_status status;
	uint64_t bad_address; /* The return address outside all code, if that ended it; or 0. */
};

int unwinder_create(struct unwinder **ret, struct prec_error *err);
void unwinder_destroy(struct unwinder *unwinder);

/* Fails only for want of memory. A stack that stops early keeps the frames that are certain. */
int unwind_stack(struct unwinder *unwinder, const struct unwind_input *input,
		 struct unwind_result *ret, struct prec_error *err);

/* The text of `stacks.status`. */
const char *unwind_status_name(enum unwind_status status);

/*
 * Turns a sample's user registers and stack copy into frames, for x86-64, i386 and arm64 targets,
 * whichever machine converts.
 *
 * An unwinder belongs to one thread at a time, and any number may run at once. Each keeps the rule
 * for every address it has met, so it takes the store's lock only for a new one, and for JIT code
 * that has rules. The result depends on the input alone.
 */
#pragma once

#include "converter/machine/space.h"
#include "libformat/record/record.h"

#define UNWIND_MAX_FRAMES 8192
#define UNWIND_CACHED_RULES 16384

enum unwind_status {
	UNWIND_NOT_TRIED, /* There is no stack copy, so the chain is the kernel's. */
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
	UNWIND_STATUS_COUNT,
};

struct unwind_input {
	const char *arch; /* The recording's, as uname has it; NULL to go by the mask. */
	uint64_t mask;	  /* attr.sample_regs_user */
	const struct prec_record *record;
	const struct space *space;
};

struct unwind_result {
	const struct site *frames; /* Innermost first. Valid until the next call. */
	size_t frame_count;
	enum unwind_status status;
	uint64_t bad_address; /* The return address outside all code, if that ended it; or 0. */
};

struct cached_rule {
	const struct sym_module *module;
	const struct unwind_target *target;
	uint64_t key; /* The offset, and is_return. */
	const struct rule *rule;
};

/* To begin, zero it. It must not outlive the store. */
struct unwinder {
	struct cached_rule cache[UNWIND_CACHED_RULES];
	struct site frames[UNWIND_MAX_FRAMES];
};

/* Fails only for want of memory. A stack that stops early keeps the frames that are certain. */
int unwind_stack(struct unwinder *unwinder, const struct unwind_input *input,
		 struct unwind_result *ret, struct prec_error *err);

/* The text of `stacks.status`; NULL for UNWIND_NOT_TRIED. */
const char *unwind_status_name(enum unwind_status status);

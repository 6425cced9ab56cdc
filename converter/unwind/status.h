/* Whether a stack is whole, and else the first reason why not. */
#pragma once

enum unwind_status {
	UNWIND_NOT_TRIED, /* It has no user callers to judge, or they are as the kernel gave them.
			   */
	UNWIND_COMPLETE,
	UNWIND_STACK_CUT,	 /* The stack goes on past the copy: record a larger one. */
	UNWIND_NO_BINARY,	 /* A frame's file is missing. */
	UNWIND_NO_INFO,		 /* A frame has no usable unwind data. */
	UNWIND_BAD_FRAME,	 /* The next frame would be outside all code, or no further up. */
	UNWIND_OTHER_STACK,	 /* The rest is on a stack that was not copied. */
	UNWIND_UNMAPPED,	 /* The innermost user frame is outside every mapping. */
	UNWIND_TOO_DEEP,	 /* The kernel's limit on a chain, or UNWIND_MAX_FRAMES. */
	UNWIND_NO_REGISTERS,	 /* No user frames: a kernel thread, or a task in exit or exec. */
	UNWIND_UNKNOWN_TARGET,	 /* No user frames: another architecture. */
	UNWIND_DROPPED_WORD,	 /* The next step needs a word that rec did not keep. */
	UNWIND_NO_FRAME_POINTER, /* Following frame pointers, it came to code that keeps none. */
	UNWIND_GAP,		 /* It reaches its start, but callers may be missing on the way. */
	UNWIND_BRANCHES_CUT,	 /* The CPU's branch records do not reach back to its start. */
	UNWIND_STATUS_COUNT,
};

/* The text of `stacks.status`; NULL for UNWIND_NOT_TRIED. */
static inline const char *unwind_status_name(enum unwind_status status)
{
	static const char *const names[] = {
		[UNWIND_COMPLETE] = "complete",
		[UNWIND_STACK_CUT] = "stack_cut",
		[UNWIND_NO_BINARY] = "no_binary",
		[UNWIND_NO_INFO] = "no_unwind_info",
		[UNWIND_BAD_FRAME] = "bad_frame",
		[UNWIND_OTHER_STACK] = "other_stack",
		[UNWIND_UNMAPPED] = "unmapped",
		[UNWIND_TOO_DEEP] = "too_deep",
		[UNWIND_NO_REGISTERS] = "no_registers",
		[UNWIND_UNKNOWN_TARGET] = "unknown_target",
		[UNWIND_DROPPED_WORD] = "dropped_word",
		[UNWIND_NO_FRAME_POINTER] = "no_frame_pointer",
		[UNWIND_GAP] = "gap",
		[UNWIND_BRANCHES_CUT] = "branches_cut",
	};

	return names[status];
}

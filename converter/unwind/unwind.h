/*
 * Turns a sample's user registers and stack copy into frames, for x86-64, i386 and arm64 targets,
 * whichever machine converts.
 *
 * An unwinder belongs to one thread at a time, and any number may run at once. Each keeps the rule
 * for every address it has met, so it takes a lock only for a new one, and for JIT code
 * that has rules. The result depends on the input alone.
 */
#pragma once

#include "converter/machine/space.h"
#include "converter/unwind/status.h"
#include "libformat/record/record.h"

#define UNWIND_MAX_FRAMES 8192
#define UNWIND_CACHED_RULES 16384

struct unwind_input {
	const char *arch; /* The recording's, as uname has it; NULL to go by the mask. */
	const struct prec_event *event;
	const struct prec_record *record;
	const struct space *space;
	struct prec_words chain; /* The user part of the frame-pointer chain, if there is one. */
	uint64_t likely_pc;	 /* To try before the sample's own; or 0. */
	bool wants_tops;	 /* Of the frames. */
};

struct unwind_result {
	const struct site *frames; /* Innermost first. Valid until the next call. */
	size_t frame_count;
	size_t chained; /* So many of the last are from the frame-pointer chain, and not judged. */
	bool is_joined; /* Those begin where the frame pointer of the one before them points. */
	bool is_at_top; /* The others end where a stack of their own does, though no rule says so.
			 */
	enum unwind_status status; /* Of the others. */
	uint64_t bad_address; /* The return address outside all code, if that ended them; or 0. */
	uint64_t top_word; /* Code that may be the caller of an innermost frame without rules; or 0.
			    */
	uint64_t link;	   /* For an arm64 sample without a copy: its link register, or 0. */
	uint64_t sp;	   /* From which the tops of frames are counted. */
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
	/* A pruned copy is spread out here. */
	uint8_t spread[UINT16_MAX + sizeof(uint64_t)];
};

/*
 * Fails only for want of memory. Where unwinding stops early, the frames that are certain are
 * followed by what the chain has beyond them.
 */
int unwind_stack(struct unwinder *unwinder, const struct unwind_input *input,
		 struct unwind_result *ret, struct prec_error *err);

/* The link register of an arm64 sample, without any signature, if it points into code; or 0. */
uint64_t unwind_link_register(const struct unwind_input *input);

/* The frames of an interpreter, which rec puts in front of a sample's chain: spec/container.md. */
#pragma once

#include "libformat/record/sample.h"

#define PREC_CONTEXT_INTERPRETED ((uint64_t)-3072)

/* An entry with this bit is an address in the native frame that runs the frames before it. */
#define PREC_INTERPRETED_ANCHOR (UINT64_C(1) << 56)
/* More frames followed. Any other entry is the number of a frame. */
#define PREC_INTERPRETED_CUT 0

struct prec_interpreted {
	struct prec_words entries;	   /* Innermost first. */
	uint64_t evaluator, evaluator_end; /* The native function that runs them; or 0. */
};

/* Take them off the front of a chain. Most have none. */
static inline struct prec_interpreted prec_chain_split(struct prec_words *chain)
{
	size_t count = 1;

	if (!chain->count || prec_word(*chain, 0) != PREC_CONTEXT_INTERPRETED)
		return (struct prec_interpreted){ 0 };
	while (count < chain->count && !prec_is_context_marker(prec_word(*chain, count)))
		count++;
	struct prec_words all = *chain;

	chain->data += 8 * count;
	chain->count -= count;
	if (count < 3)
		return (struct prec_interpreted){ 0 };
	return (struct prec_interpreted){ { all.data + 8, count - 3, all.big_endian },
					  prec_word(all, count - 2),
					  prec_word(all, count - 1) };
}

/* A row of an attachment of kind PREC_ATTACHMENT_FRAMES. A line is 0, and a text empty, if unknown.
 */
struct prec_interpreted_frame {
	uint32_t number, first_line, line;
	const char *module, *name, *file;
};

static inline void prec_interpreted_frame_write(const struct prec_interpreted_frame *frame,
						struct prec_buf *out)
{
	prec_buf_u32(out, frame->number);
	prec_buf_u32(out, frame->first_line);
	prec_buf_u32(out, frame->line);
	prec_buf_string(out, frame->module);
	prec_buf_string(out, frame->name);
	prec_buf_string(out, frame->file);
}

/* It borrows from the cursor's bytes. False if they are too few. */
static inline bool prec_interpreted_frame_read(struct prec_cursor *c,
					       struct prec_interpreted_frame *ret)
{
	ret->number = prec_cursor_u32(c);
	ret->first_line = prec_cursor_u32(c);
	ret->line = prec_cursor_u32(c);
	ret->module = prec_cursor_cstr(c);
	ret->name = prec_cursor_cstr(c);
	ret->file = prec_cursor_cstr(c);
	return !c->failed;
}

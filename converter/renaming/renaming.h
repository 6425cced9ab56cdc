/*
 * Symbols that come late. A frame that was stored without all that its build's files can tell
 * has a row of `layouts`, by which it is looked up again when a recording of that build
 * brings more. At the end, the stacks that hold them are replaced, and the totals made anew.
 */
#pragma once

#include "converter/ids/conversion.h"

/* A stored frame, and what is there now. Nothing says whether it is a return address. */
struct renamed_frame {
	uint32_t id, function_id;
	bool has_range, has_name; /* The real function around it. */
	bool inlined;
	uint64_t address;
	const struct sym_location *as_ip, *as_return;
};

/* A zeroed one has nothing to do. */
struct renaming {
	struct renamed_frame *frames;
	size_t count, capacity;
	struct prec_map by_id; /* An index, plus 1. */
	uint64_t samples;      /* Whose stacks have changed. */
};

/* Look again at the builds that the recording maps. Its scope is open, and its rows are there. */
int renaming_find(struct renaming *renaming, struct conversion *c, struct prec_error *err);

/* After this, nothing more can be added to @output. */
int renaming_apply(struct renaming *renaming, struct conversion_output *output,
		   struct prec_error *err);

void renaming_free(struct renaming *renaming);

/* Its parts. */

/* Put the stacks that change into temp.moves, and give each stored one's number in the tree. */
int renaming_move_stacks(const struct renaming *renaming, struct conversion_output *output,
			 struct prec_map *numbers, struct prec_error *err);

/* Make the totals of the events in temp.touched anew. */
int renaming_add_up(struct conversion_output *output, const struct prec_map *numbers,
		    struct prec_error *err);

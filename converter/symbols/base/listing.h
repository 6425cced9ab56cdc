/*
 * Symbols listed as text, one a line: JIT maps, kallsyms, and a recording's own lists. The text is
 * cut up in place, and the names point into it.
 */
#pragma once

#include "converter/symbols/base/table.h"

struct listing {
	char *next, *end;
	size_t bad_lines;
	bool unterminated; /* The line just read is the last, and has no line end. */
};

void listing_begin(struct pool *pool, struct listing *listing, struct prec_buf *text);

/* "START SIZE NAME", in hex. Blank lines are skipped, and others that do not parse are counted. */
bool listing_next_sized(struct listing *listing, struct symbol *ret);

/* "ADDRESS TYPE NAME". The size is left 0, and @is_code says whether the type is text. */
bool listing_next_kallsyms(struct listing *listing, struct symbol *ret, bool *is_code);

/* Move a " [MODULE]" at the end of a kernel symbol's name into its group, brackets and all. */
void listing_split_group(struct symbol *symbol);

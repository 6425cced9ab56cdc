/*
 * Symbols listed as text, one a line: kallsyms, JIT maps, and a recording's own lists. The text is
 * cut up in place, and the names point into it.
 */
#pragma once

#include "libformat/base/buf.h"

struct listed_symbol {
	uint64_t address, size;
	char *name;
	/* For kernel symbols only. */
	size_t name_length;
	const char *module; /* With its brackets; or NULL. */
	char type;
};

struct listing {
	char *next, *end;
	size_t bad_lines;
	bool unterminated; /* The line just read is the last, and has no line end. */
};

/* False, with an empty listing, if memory ran out. */
bool listing_begin(struct listing *listing, struct prec_buf *text);

/* "START SIZE NAME", in hex. Blank lines are skipped, and others that do not parse are counted. */
bool listing_next_sized(struct listing *listing, struct listed_symbol *ret);

/* "ADDRESS TYPE NAME [MODULE]", as in /proc/kallsyms. The size is left 0. */
bool listing_next_kallsyms(struct listing *listing, struct listed_symbol *ret);

/* The same for one line by itself, which may end in a newline. */
bool kallsyms_parse_line(char *line, struct listed_symbol *ret);

/* Take a "[MODULE]" off the end of a kernel symbol's name. */
void kallsyms_split_module(struct listed_symbol *symbol);

static inline bool kallsyms_is_code(char type)
{
	return type == 't' || type == 'T' || type == 'w' || type == 'W';
}

/* These are listed as code, but only bound the function before them. */
static inline bool kallsyms_ends_section(const char *name)
{
	return name[0] == '_' && name[1] == 'e' &&
	       (strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0);
}
